//! What a task can ask while it runs.

use std::time::Duration;
use std::{error, fmt, io};

use super::{Engine, worker};
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::{self, CellRef};

/// Whether the running task has been asked to stop, by [`Task::cancel`](crate::Task::cancel), by
/// its future being dropped, or by [`Pool::shutdown_now`](crate::Pool::shutdown_now). False
/// outside a task.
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
        || worker::with_any(|it| it.is_some_and(|it| it.engine.signals.stopping.load(Relaxed)))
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
    let Some(engine) = worker::current_engine() else {
        // Nothing can wake a task that runs outside its pool.
        std::thread::sleep(time);
        return if cancelled() { Err(Cancelled(())) } else { Ok(()) };
    };
    let mut turn = None;
    let interrupted = engine.clock.wait(engine.clock.after(Some(time)), |waker| {
        let _ours = engine.state.lock().nappers.wait(&mut turn, waker.clone());
        cancelled().then_some(Cancelled(()))
    });
    let _ours = turn.and_then(|turn| engine.state.lock().nappers.leave(turn));
    interrupted.map_or(Ok(()), Err)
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

pub(crate) fn is_worker() -> bool {
    worker::with_any(|worker| worker.is_some())
}

/// If this thread is a worker, it is ending the process from inside a task and will never come
/// back. Returns what makes its pool carry on without it, to be called on another thread.
pub(crate) fn leave_pool_for_exit() -> Option<impl FnOnce() + Send> {
    let (engine, seat) = worker::with_any(|it| it.map(|it| (it.engine.clone(), it.seat.clone())))?;

    Some(move || {
        let mut state = engine.state.lock();
        while let Some(fork) = seat.forks.steal() {
            state.enqueue(fork, 0, &engine.clock);
        }
        state.vacate(&seat);
        state.live -= 1;
        state.exiting = Some(seat.thread_id);
        engine.progress.finish();
        Engine::settle(&engine, state);
    })
}
