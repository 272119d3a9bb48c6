//! Why a task gave no value.

use std::borrow::Cow;
use std::sync::Arc;
use std::{error, fmt, io};

use super::Site;

/// Why a task gave no value. Its text names the function and the pool.
///
/// ```
/// use pool_runtime::{Pool, TaskError};
///
/// let pool = Pool::builder("parser").build()?;
/// match pool.submit(|| -> u32 { panic!("bad digit") }).join() {
///     Err(TaskError::Panicked(failure)) => assert_eq!(failure.message(), "bad digit"),
///     other => unreachable!("{other:?}"),
/// }
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskError {
    /// The task panicked. [`Failure::message`] is the panic's message.
    Panicked(Failure),
    /// The pool was full, could start no thread, or cannot run a task of this kind.
    Rejected(Failure),
    /// The policy `discard` or `discard_oldest` dropped the task.
    Discarded(Failure),
    /// The task was cancelled before it started, or its [`TaskContext`](crate::TaskContext) was.
    Cancelled(Failure),
    /// The task did not start in the time allowed, and never will, so it is safe to repeat.
    /// [`invoke_all_timeout`](crate::Pool::invoke_all_timeout) also gives this for one that was
    /// still running.
    Expired(Failure),
    /// The task started, and had not finished at its deadline. It may still be running.
    TimedOut(Failure),
    /// The pool shut down before the task started.
    ShutDown(Failure),
    /// The wait could never have ended. [`Failure::message`] names the chain of waits.
    Deadlock(Failure),
}

/// The particulars of a [`TaskError`].
///
/// ```
/// let pool = pool_runtime::Pool::builder("mail").build()?;
/// pool.shutdown();
/// let error = pool.execute(|| ()).unwrap_err();
/// assert_eq!(error.failure().pool(), "mail");
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct Failure {
    site: &'static Site,
    /// Shared, so that a pool which turns many tasks away need not allocate for each.
    details: Arc<Details>,
}

struct Details {
    pool: Arc<str>,
    message: Cow<'static, str>,
}

impl Failure {
    pub(crate) fn new(
        site: &'static Site,
        pool: &Arc<str>,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self { site, details: Arc::new(Details { pool: pool.clone(), message: message.into() }) }
    }

    /// The same failure, of another function.
    #[inline]
    pub(crate) fn of(&self, site: &'static Site) -> Self {
        Self { site, details: self.details.clone() }
    }

    #[inline]
    pub(crate) fn is_on(&self, pool: &Arc<str>) -> bool {
        Arc::ptr_eq(&self.details.pool, pool)
    }

    /// The path of the function, or the `name` given in its attribute.
    pub fn function(&self) -> &'static str {
        self.site.name()
    }

    /// The name of the pool.
    pub fn pool(&self) -> &str {
        &self.details.pool
    }

    /// What happened, without the names of the function and the pool.
    pub fn message(&self) -> &str {
        &self.details.message
    }
}

impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        (self.function(), self.pool(), self.message())
            == (other.function(), other.pool(), other.message())
    }
}

impl Eq for Failure {}

/// A variant of [`TaskError`], before it has its particulars.
pub(crate) type Cause = fn(Failure) -> TaskError;

/// Why a task gives no value: an error that has yet to be given its function and its pool.
#[derive(Clone)]
pub(crate) struct Reason {
    cause: Cause,
    message: Cow<'static, str>,
}

impl Reason {
    pub const CANCELLED: Self = Self::fixed(TaskError::Cancelled, "it had not started");
    pub const CONTEXT_CANCELLED: Self =
        Self::fixed(TaskError::Cancelled, "its context was cancelled");
    pub const SERIES_ENDED: Self = Self::fixed(TaskError::Cancelled, "schedules have stopped");
    pub const QUEUE_TIMEOUT: Self =
        Self::fixed(TaskError::Expired, "it did not start within its `queue_timeout`");
    pub const EXPIRED: Self = Self::fixed(TaskError::Expired, "it did not start by its deadline");
    pub const TIMED_OUT: Self =
        Self::fixed(TaskError::TimedOut, "it did not finish by its deadline");
    pub const SHUT_DOWN: Self = Self::fixed(TaskError::ShutDown, "the pool has shut down");
    pub const QUEUE_NOT_FORKED: Self = Self::fixed(
        TaskError::ShutDown,
        "a queue that was given in code cannot be copied by `fork()`; build the pool in the child",
    );
    pub const LEFT_IN_PARENT: Self = Self::fixed(
        TaskError::ShutDown,
        "it was submitted before `fork()`, and belongs to the parent",
    );
    pub const TOO_LATE: Self = Self::fixed(
        TaskError::ShutDown,
        "the pool is shutting down, and it would fall due after `shutdown_timeout`",
    );

    pub const fn fixed(cause: Cause, message: &'static str) -> Self {
        Self { cause, message: Cow::Borrowed(message) }
    }

    pub fn new(cause: Cause, message: String) -> Self {
        Self { cause, message: message.into() }
    }

    pub fn no_thread(error: &io::Error) -> Self {
        Self::new(TaskError::Rejected, format!("no thread could be started: {error}"))
    }

    #[cold]
    pub fn error(&self, site: &'static Site, pool: &Arc<str>) -> TaskError {
        (self.cause)(Failure::new(site, pool, self.message.clone()))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failure")
            .field("function", &self.function())
            .field("pool", &self.pool())
            .field("message", &self.message())
            .finish()
    }
}

impl TaskError {
    /// The particulars, whatever the variant.
    pub fn failure(&self) -> &Failure {
        self.parts().1
    }

    fn parts(&self) -> (&'static str, &Failure) {
        match self {
            Self::Panicked(failure) => ("panicked", failure),
            Self::Rejected(failure) => ("was rejected", failure),
            Self::Discarded(failure) => ("was discarded", failure),
            Self::Cancelled(failure) => ("was cancelled", failure),
            Self::Expired(failure) => ("expired", failure),
            Self::TimedOut(failure) => ("timed out", failure),
            Self::ShutDown(failure) => ("did not run", failure),
            Self::Deadlock(failure) => ("would deadlock", failure),
        }
    }

    /// Reports an error that nobody will read, unless its owner asked for it.
    pub(crate) fn report_unread(&self) {
        if !matches!(self, Self::Cancelled(_)) {
            crate::report::error(self);
        }
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, failure) = self.parts();
        let (function, pool, message) = (failure.function(), failure.pool(), failure.message());
        write!(f, "`{function}` on pool `{pool}` {what}: {message}")
    }
}

impl error::Error for TaskError {}

/// Lets a `wait` function return `io::Result`.
impl From<TaskError> for io::Error {
    fn from(error: TaskError) -> Self {
        Self::other(error)
    }
}

/// What a `wait` function returns: something with room for a [`TaskError`].
#[diagnostic::on_unimplemented(
    message = "a `wait` function has no way to return a `TaskError` in `{Self}`",
    label = "the pool may reject the call, or the body may panic",
    note = "return `Result<T, E>` where `E: From<pool_runtime::TaskError>`"
)]
pub trait WaitResult: Sized {
    /// The body's own result, or the reason that there is none.
    fn flatten(outcome: Result<Self, TaskError>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T, E: From<TaskError>> WaitResult for Result<T, E> {
    fn flatten(outcome: Result<Self, TaskError>) -> Self {
        outcome?
    }
}
