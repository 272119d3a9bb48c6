//! The half of a task that its submitter holds.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::pool::engine::{Engine, EngineRef};
use crate::pool::join::{self, Awaited, Until};
use crate::pool::worker::{self, Help};
use crate::sync::Moment;
use crate::task::{Abandoned, Handle, Member, Reason, Shared, Site, TaskError};

/// A handle to a task's result: [`join`](Self::join) it, or `.await` it on any executor.
///
/// Every handle resolves. Dropping one lets the task run, and a [`TaskError`] is then reported.
///
/// ```
/// use std::time::Duration;
///
/// let task = pool_runtime::pool("cpu")?.submit(|| 6 * 7);
/// match task.join_timeout(Duration::from_secs(10)) {
///     Ok(result) => assert_eq!(result?, 42),
///     Err(unfinished) => drop(unfinished.cancel()),
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "join or await the task; if nobody needs its result, use `detach` or `execute`"]
pub struct Task<T> {
    handle: Handle<T>,
    site: &'static Site,
    home: Shared<EngineRef>,
    was_polled: bool,
    cancels_on_drop: bool,
}

impl<T> Task<T> {
    #[inline]
    pub(super) fn new(site: &'static Site, handle: Handle<T>, home: Shared<EngineRef>) -> Self {
        Self { handle, site, home, was_polled: false, cancels_on_drop: false }
    }

    /// Waits for the result. If the task is still queued and no worker is free for it, a worker of
    /// the same pool runs it itself.
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran, or if the wait could never end.
    #[inline]
    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.handle.cell().is_answered() {
            join::wait(&self.home, self.site, self.handle.cell(), Until::Answered)
                .map_err(|reason| reason.error(self.site, &self.home.name))?;
        }
        self.result()
    }

    /// Waits at most `timeout` for the result.
    ///
    /// # Errors
    ///
    /// Gives the handle back if the time runs out. The task is not affected.
    pub fn join_timeout(mut self, timeout: Duration) -> Result<Result<T, TaskError>, Self> {
        if self.finishes_by(self.home.clock.after(Some(timeout))) {
            Ok(self.result())
        } else {
            Err(self)
        }
    }

    /// Whether `join` would return at once.
    #[inline]
    pub fn is_finished(&self) -> bool {
        let cell = self.handle.cell();
        if !cell.is_answered() && self.home.clock.has_reached(cell.deadline()) {
            self.home.expire(self.site, cell);
        }
        cell.is_answered()
    }

    /// Stops the task from starting: its slot is freed, its closure is dropped, and it resolves
    /// as [`TaskError::Cancelled`].
    ///
    /// Returns false if it has started. Then [`cancelled`](crate::cancelled) becomes true inside
    /// it, and its result is whatever it returns. The tasks that it has submitted are cancelled in
    /// turn, if they are in a scope that it has opened, or their handles still exist.
    pub fn cancel(&self) -> bool {
        let cell = self.handle.cell();
        !cell.is_done()
            && (self.home.is_ours() && self.home.revoke(self.site, cell, None)
                || self.member().cancel())
    }

    /// Has the task [cancelled](Self::cancel) if this handle is dropped before it has a result.
    ///
    /// ```
    /// let pool = pool_runtime::pool("io")?;
    /// let task = pool.schedule(std::time::Duration::from_secs(3600), || ()).cancel_on_drop();
    /// drop(task);
    /// assert_eq!(pool.stats().cancelled, 1);
    /// # Ok::<(), pool_runtime::ConfigError>(())
    /// ```
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    pub(super) fn stop(&self, reason: &Reason) {
        if !self.home.revoke(self.site, self.handle.cell(), Some(reason)) {
            self.cancel();
        }
    }

    pub(super) fn site(&self) -> &'static Site {
        self.site
    }

    pub(super) fn finishes_by(&self, deadline: Moment) -> bool {
        join::wait_until(&self.home, self.site, self.handle.cell(), deadline)
    }

    /// Has `waker` woken when the task is answered. Returns true if it is already.
    pub(crate) fn watch(&self, waker: &Waker) -> bool {
        self.is_finished()
            || join::watch(&self.home, self.site, self.handle.cell(), Until::Answered, waker)
    }

    /// For a waiter that cannot keep time itself: has it answered at the task's deadline.
    pub(crate) fn set_alarm(&self) {
        let cell = self.handle.cell();
        if cell.deadline() != Moment::NEVER {
            self.home.set_alarm(cell.deadline(), self.site, cell);
        }
    }

    pub(crate) fn awaited(&self) -> Awaited {
        Awaited {
            engine: Arc::clone(&self.home),
            site: self.site,
            cell: self.handle.cell().clone(),
        }
    }

    fn member(&self) -> Member {
        Member { site: self.site, cell: self.handle.cell().clone(), owner: self.home.to_owner() }
    }

    #[inline(always)]
    fn result(&mut self) -> Result<T, TaskError> {
        assert!(!self.handle.is_taken(), "a task's result is taken once");
        result(&mut self.handle, self.site, &self.home)
    }

    fn poll_answer(&mut self, cx: &Context<'_>) -> Poll<()> {
        let is_first = !std::mem::replace(&mut self.was_polled, true);
        if is_first && let Some(poll) = join::first_poll(self.handle.cell(), cx) {
            return poll;
        }
        // An async body may be racing this task against a timer, so its worker steps in only when
        // no other is free.
        worker::help(&self.home, self.handle.cell(), Help::IfNoWorkerIsFree);
        if self.watch(cx.waker()) {
            return Poll::Ready(());
        }
        if is_first {
            self.set_alarm();
        }
        join::note_pending(cx.waker(), || self.awaited());
        Poll::Pending
    }

    #[cold]
    fn let_go(&self) {
        let cell = self.handle.cell();
        if self.cancels_on_drop {
            self.cancel();
        } else if !(self.was_polled && self.home.leave_waiting(cell)) {
            // An async caller was not held back when it submitted, in case it would await.
            let _ = join::wait(&self.home, self.site, cell, Until::Admitted);
        }
    }
}

/// What the handle of a task that has been answered gives.
#[inline(always)]
pub(super) fn result<T>(
    handle: &mut Handle<T>,
    site: &'static Site,
    engine: &Engine,
) -> Result<T, TaskError> {
    let reason = match handle.cell().abandoned() {
        None if let Some(result) = handle.take() => return result,
        None => &Reason::CANCELLED,
        Some(Abandoned::Cancelled) => &Reason::CONTEXT_CANCELLED,
        Some(Abandoned::TimedOut) => &Reason::TIMED_OUT,
    };
    Err(reason.error(site, &engine.name))
}

impl<T> Future for Task<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if self.was_polled {
            join::note_resumed(cx);
        }
        if !self.handle.cell().is_answered() {
            if !self.home.is_ours() {
                return Poll::Ready(Err(Reason::LEFT_IN_PARENT.error(self.site, &self.home.name)));
            }
            std::task::ready!(self.poll_answer(cx));
        }
        Poll::Ready(self.result())
    }
}

impl<T> Drop for Task<T> {
    #[inline]
    fn drop(&mut self) {
        if !self.handle.is_taken() && (self.cancels_on_drop || self.handle.cell().is_blocked()) {
            self.let_go();
        }
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("function", &self.site.name())
            .field("pool", &self.home.name)
            .field("finished", &self.is_finished())
            .finish()
    }
}
