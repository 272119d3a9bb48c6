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
    /// The task was cancelled before it started.
    Cancelled(Failure),
    /// The task did not start, or did not finish, in the time allowed.
    Expired(Failure),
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
#[derive(Clone, PartialEq, Eq)]
pub struct Failure(Box<Particulars>);

#[derive(Clone, PartialEq, Eq)]
struct Particulars {
    function: &'static str,
    pool: Arc<str>,
    message: Cow<'static, str>,
}

/// A variant of [`TaskError`], before it has its particulars.
pub(crate) type Cause = fn(Failure) -> TaskError;

impl Failure {
    pub(crate) fn new(site: &Site, pool: &Arc<str>, message: impl Into<Cow<'static, str>>) -> Self {
        let (function, pool, message) = (site.name(), pool.clone(), message.into());
        Self(Box::new(Particulars { function, pool, message }))
    }

    /// The path of the function, or the `name` given in its attribute.
    pub fn function(&self) -> &'static str {
        self.0.function
    }

    /// The name of the pool.
    pub fn pool(&self) -> &str {
        &self.0.pool
    }

    /// What happened, without the names of the function and the pool.
    pub fn message(&self) -> &str {
        &self.0.message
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
