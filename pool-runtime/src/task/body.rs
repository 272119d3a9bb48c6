//! The code of a task, and what it says about its run.

use std::fmt::Display;

use crate::spec::Backoff;
use crate::sync::{Clock, Moment};

/// What a body tells its pool, beside its value. Only generated code names this.
#[derive(Default)]
pub struct Report {
    /// The text of the `Err` that it returned.
    pub failure: Option<String>,
    /// Whether `failure` is instead the message of its panic.
    pub(crate) has_panicked: bool,
    pub(crate) retry: Option<Box<RetryTerms>>,
}

impl Report {
    pub(crate) fn outcome(&self) -> Outcome {
        let failed = if self.has_panicked { Outcome::Panicked } else { Outcome::Failed };
        self.failure.clone().map_or(Outcome::Returned, failed)
    }
}

/// What a pool offers a body that may want to run again.
pub(crate) struct RetryTerms {
    pub backoff: Backoff,
    pub clock: Clock,
    /// No attempt may be set for this time or later.
    pub horizon: Moment,
    /// Whether the body waits on its thread, because no other task may run before it has ended.
    pub in_place: bool,
    /// How many attempts have failed and been followed by another in that way.
    pub made_in_place: u32,
    /// The body's answer, if it gives itself back.
    pub due: Moment,
}

/// The code of a task with a cell. Only generated code names this.
pub trait Body: Sized + Send {
    /// What the task's handle gets.
    type Output: Send;

    /// Runs once.
    ///
    /// # Errors
    ///
    /// Gives itself back, to be run again at the time that it has left in `report`.
    fn run(self, report: &mut Report) -> Result<Self::Output, Self>;
}

/// A body that runs once. Only generated code names this.
pub struct Once<F>(pub F);

impl<F: FnOnce(&mut Report) -> T + Send, T: Send> Body for Once<F> {
    type Output = T;

    #[inline(always)]
    fn run(self, report: &mut Report) -> Result<T, Self> {
        Ok(self.0(report))
    }
}

/// What a task with no handle may return: `()`, or `Result<(), E>` whose `Err` is reported.
///
/// ```
/// let pool = pool_runtime::Pool::builder("cleanup").build()?;
/// pool.execute(|| println!("nothing can go wrong"))?;
/// pool.execute(|| std::fs::metadata(".").map(drop))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "nobody would receive the `{Self}` that this task returns",
    label = "a task with no handle returns `()` or `Result<(), E>` with `E: Display`",
    note = "to get the value, use a handle: remove `detach`, or call `submit`"
)]
pub trait Detached {
    /// The text to report, if the task failed.
    fn complaint(self) -> Option<String>;
}

impl Detached for () {
    #[inline]
    fn complaint(self) -> Option<String> {
        None
    }
}

impl<E: Display> Detached for Result<(), E> {
    #[inline]
    fn complaint(self) -> Option<String> {
        self.err().map(|error| format!("{error:#}"))
    }
}

/// For a closure that only panics or loops.
impl Detached for ! {
    fn complaint(self) -> Option<String> {
        self
    }
}

/// How a task that ran ended, as [`PoolHooks::after_task`](crate::PoolHooks::after_task) is told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned.
    Returned,
    /// It returned an `Err` with this text. That is known of a `#[pooled]` function and of a
    /// closure with no handle.
    Failed(String),
    /// It panicked with this message.
    Panicked(String),
}
