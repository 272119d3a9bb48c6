//! A request's values, deadline and cancellation.
#![allow(unsafe_code)] // One pin projection.

use std::any::Any;
use std::fmt;
use std::mem::DropGuard;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::tree::{Node, Value};
use crate::sync::{Clock, ManualClock, Moment, Scoped, per_thread};
use crate::task::Member;

per_thread! {
    static CURRENT: Scoped<TaskContext> = Scoped::new();
}

/// The values, deadline and cancellation of a request. Every task that the request causes inherits
/// them, at any depth and on any pool. Clones are the same context.
///
/// ```
/// use pool_runtime::{TaskContext, TaskError};
/// use std::time::Duration;
///
/// struct Tenant(u32);
///
/// let io = pool_runtime::pool("io")?;
/// let request = TaskContext::current().with_timeout(Duration::from_secs(60)).with_value(Tenant(7));
/// let tenant = || TaskContext::current().value::<Tenant>().map(|tenant| tenant.0);
/// assert_eq!(request.run(|| io.submit(tenant)).join()?, Some(7));
///
/// request.cancel();
/// assert!(matches!(request.run(|| io.submit(tenant)).join(), Err(TaskError::Cancelled(_))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// At the deadline or on [`cancel`](Self::cancel), a task that has not started never does. One that
/// is running sees [`cancelled`](crate::cancelled), and whoever waits for it is answered at once. A
/// task with no handle keeps only the values.
#[derive(Clone)]
pub struct TaskContext {
    node: Option<Arc<Node>>,
    /// False if `node` is kept only for its values.
    follows_node: bool,
    deadline: Moment,
    clock: Clock,
}

/// A context with no values and no deadline, below no other. Use [`child`](Self::child) to get one
/// that can be cancelled.
impl Default for TaskContext {
    #[inline(always)]
    fn default() -> Self {
        Self { node: None, follows_node: false, deadline: Moment::NEVER, clock: Clock::System }
    }
}

impl TaskContext {
    /// The context that this code runs in: the one that the running task was submitted in, or that
    /// of the innermost [`run`](Self::run) or [`wrap`](Self::wrap). Outside any, it is a new one.
    #[must_use]
    pub fn current() -> Self {
        let current = Self::inherited();
        if current.follows_node { current } else { current.child() }
    }

    /// A context below this one. Cancelling it reaches nothing above.
    #[must_use]
    pub fn child(&self) -> Self {
        self.child_with(self.values().into())
    }

    /// A [`child`](Self::child) whose deadline is at most `timeout` from now.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { deadline: self.deadline.min(self.clock.now() + timeout), ..self.child() }
    }

    /// A [`child`](Self::child) whose deadline is no later than `deadline`.
    #[must_use]
    pub fn with_deadline(&self, deadline: Instant) -> Self {
        self.with_timeout(deadline.saturating_duration_since(Instant::now()))
    }

    /// A [`child`](Self::child) that has `value`, in place of any other of its type.
    #[must_use]
    pub fn with_value<T: Any + Send + Sync>(&self, value: T) -> Self {
        let others = self.values().iter().filter(|other| !other.is::<T>()).cloned();
        self.child_with(others.chain([Arc::new(value) as Value]).collect())
    }

    /// A [`child`](Self::child) that takes its time from `clock`, for tests.
    #[must_use]
    pub fn with_clock(&self, clock: &ManualClock) -> Self {
        let mut child = self.child();
        child.move_to(&Clock::Manual(clock.clone()));
        child
    }

    /// A context with these values, but no deadline, that cancelling this one does not reach. It
    /// is for cleaning up.
    #[must_use]
    pub fn without_cancel(&self) -> Self {
        let mut values = self.clone();
        values.detach();
        values.child()
    }

    /// The value of this type, if it has one.
    pub fn value<T: Any>(&self) -> Option<&T> {
        self.values().iter().find_map(|value| value.downcast_ref())
    }

    /// The time until the deadline, if there is one. It is zero once that has passed.
    pub fn remaining(&self) -> Option<Duration> {
        (self.deadline != Moment::NEVER).then(|| self.deadline - self.clock.now())
    }

    /// Whether it has been cancelled, or its deadline has passed.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.was_cancelled() || self.clock.has_reached(self.deadline)
    }

    /// Cancels this context, all below it, and their tasks.
    pub fn cancel(&self) {
        self.cancellable().inspect(|node| node.cancel());
    }

    /// Calls `body` in this context.
    #[inline]
    pub fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        let context = (!self.is_empty()).then_some(self);
        crate::steal::boundary(|| Scoped::set(&CURRENT, context, body))
    }

    /// Makes `future` run in this context, on any executor.
    ///
    /// ```
    /// # async fn handle() {}
    /// # async {
    /// let request = pool_runtime::TaskContext::current().with_value("request 7");
    /// request.wrap(handle()).await;
    /// # };
    /// ```
    pub fn wrap<F: Future>(&self, future: F) -> WithContext<F> {
        WithContext { context: self.clone(), future }
    }

    fn values(&self) -> &[Value] {
        self.node.as_ref().map_or(&[], |node| &node.values)
    }

    #[inline]
    fn cancellable(&self) -> Option<&Node> {
        self.node.as_deref().filter(|_| self.follows_node)
    }

    fn child_with(&self, values: Box<[Value]>) -> Self {
        let node = Some(Node::new(self.cancellable(), values));
        Self { node, follows_node: true, deadline: self.deadline, clock: self.clock.clone() }
    }
}

/// What pools ask of a context.
impl TaskContext {
    /// Lends `read` this thread's context, unless that is empty.
    #[inline]
    pub(crate) fn with_current<R>(read: impl FnOnce(Option<&Self>) -> R) -> R {
        Scoped::get(&CURRENT, read)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.node.is_none() && self.deadline == Moment::NEVER
    }

    #[inline]
    pub(crate) fn is_set() -> bool {
        Self::with_current(|current| current.is_some())
    }

    #[inline]
    pub(super) fn inherited() -> Self {
        Self::with_current(|current| current.cloned().unwrap_or_default())
    }

    /// Keeps only the values.
    #[inline]
    pub(crate) fn detach(&mut self) {
        (self.follows_node, self.deadline) = (false, Moment::NEVER);
    }

    /// Has the deadline count on `clock`, and keeps the time that is left.
    #[inline]
    pub(crate) fn move_to(&mut self, clock: &Clock) {
        if !self.clock.is(clock) {
            (self.deadline, self.clock) = (clock.after(self.remaining()), clock.clone());
        }
    }

    #[inline]
    pub(crate) fn shorten_to(&mut self, deadline: Moment) {
        self.deadline = self.deadline.min(deadline);
    }

    #[inline]
    pub(crate) fn deadline_moment(&self) -> Moment {
        self.deadline
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    pub(crate) fn can_be_cancelled(&self) -> bool {
        self.cancellable().is_some()
    }

    /// As `is_cancelled`, whatever the deadline.
    #[inline]
    pub(crate) fn was_cancelled(&self) -> bool {
        self.cancellable().is_some_and(Node::is_cancelled)
    }

    /// Has a task stopped when this is cancelled.
    #[inline]
    pub(crate) fn enrol(&self, member: impl FnOnce() -> Member) {
        self.cancellable().inspect(|node| node.enrol(member()));
    }

    /// Has `waker` woken if this is cancelled while the guard lives.
    pub(crate) fn watch(&self, waker: Waker) -> impl Drop {
        let (node, mut turn) = (self.cancellable(), None);
        node.inspect(|node| node.watch(&mut turn, waker));
        DropGuard::new(node.zip(turn), |it| {
            it.into_iter().for_each(|(node, turn)| node.forget(turn))
        })
    }
}

impl fmt::Debug for TaskContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskContext")
            .field("remaining", &self.remaining())
            .field("cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}

/// The future of [`TaskContext::wrap`].
#[derive(Debug)]
#[must_use = "futures do nothing unless they are awaited"]
pub struct WithContext<F> {
    context: TaskContext,
    future: F,
}

impl<F: Future> Future for WithContext<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: `future` is never moved out: there is no other access to it, and no `Drop`.
        let (context, future) = unsafe {
            let Self { context, future } = self.get_unchecked_mut();
            (context, Pin::new_unchecked(future))
        };
        context.run(|| future.poll(cx))
    }
}
