//! What a task can ask while it runs.

use std::time::Duration;
use std::{error, fmt, io};

use super::with_any;
use crate::pool::backlog::HalfContext;
use crate::sync::{Clock, Moment, Parker};
use crate::task::{self, CellRef, TaskContext, ThreadToken};

/// Whether the running code should stop: its [`TaskContext`] has been cancelled or has passed its
/// deadline, its task has been [cancelled](crate::Task::cancel) or its future dropped, its pool has
/// been [stopped](crate::Pool::shutdown_now), or the process is about to give up waiting for it.
///
/// ```
/// let task = pool_runtime::pool("cpu")?.submit(|| {
///     (0..1000).take_while(|_| !pool_runtime::cancelled()).count()
/// });
/// assert_eq!(task.join()?, 1000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn cancelled() -> bool {
    task::running(|task| task.is_some_and(CellRef::is_cancelling))
        || with_any(|worker| worker.is_some_and(|worker| worker.is_asked_to_stop()))
        || HalfContext::with_origin(|origin| origin.is_some_and(|it| it.is_asked_to_stop()))
        || TaskContext::with_current(|context| context.is_some_and(TaskContext::is_cancelled))
}

/// Sleeps for `time` on the pool's clock.
///
/// # Errors
///
/// Returns early if [`cancelled`] becomes true.
///
/// ```
/// use std::time::Duration;
///
/// let pool = pool_runtime::Pool::builder("poller").build()?;
/// let task = pool.submit(|| pool_runtime::sleep(Duration::from_secs(3600)));
/// pool.shutdown_now();
/// assert!(task.join()?.is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn sleep(time: Duration) -> Result<(), Cancelled> {
    let (engine, parker) = (super::current_engine(), Parker::new());
    let mut context = TaskContext::with_current(|it| it.cloned()).unwrap_or_default();
    let clock: Clock = engine.as_ref().map_or(context.clock(), |engine| &engine.clock).clone();
    context.move_to(&clock);
    let end = clock.after(Some(time));
    let deadline: Moment = context.deadline_moment();

    // Each cause of `cancelled()` wakes this sleeper and no other.
    let _watching = context.watch(parker.waker());
    task::running(|task| task.map(|task| task.wake_when_cancelled(parker.waker())));
    let origin = HalfContext::with_origin(|origin| origin.map(|it| it.token));
    let _asleep = [Some(ThreadToken::current()), origin]
        .map(|thread| Some(engine.as_ref()?.wake_on_interrupt(thread?, parker.waker())));
    loop {
        if cancelled() || clock.has_reached(deadline) {
            return Err(Cancelled(()));
        } else if clock.has_reached(end) {
            return Ok(());
        }
        clock.park_until(&parker, end.min(deadline));
    }
}

/// [`sleep`] was cut short because its task was asked to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled(());

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was asked to stop")
    }
}

impl error::Error for Cancelled {}

impl From<Cancelled> for io::Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::other(cancelled)
    }
}
