//! Starting workers, and undoing a start that fails.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use super::{Engine, Locked, Setup, State, thread_settings};
use crate::pool::metrics::PoolState;
use crate::sync::{Moment, thread};
use crate::task::{Job, Reason};
use crate::{report, unwind};

/// How long after a failed start the pool makes do with the threads it has.
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// A pool whose only worker fails in its `thread_start` hook gives up its tasks at this many in a
/// row. Their submitters have gone, and cannot be told to try again.
const HOOK_ATTEMPTS: u32 = 3;

/// A worker that is counted but not yet started.
pub(crate) struct Launch {
    pub setup: Arc<Setup>,
    pub first: Option<Job>,
    pub number: u64,
    /// The pool's size with this worker.
    threads: usize,
}

impl State {
    /// A worker's first task takes no slot in the queue.
    pub fn reserve_thread(&mut self, first: Option<Job>) -> Launch {
        if first.is_some() {
            self.backlog.count_direct();
        }
        let number = self.roster.reserve();
        Launch { setup: self.setup.clone(), first, number, threads: self.roster.threads() }
    }
}

impl Engine {
    pub fn prestart(self: &Arc<Self>) -> bool {
        let mut state = self.lock();
        state.backlog.refresh();
        // As in Java, a pool that is shutting down may start a thread for what is still queued.
        let wanted = match state.phase {
            PoolState::Running => true,
            PoolState::Shutdown => state.unserved() > 0,
            _ => false,
        };
        wanted && state.roster.threads() < state.spec().core && self.add_workers(state, 1)
    }

    pub fn prestart_if_asked(self: &Arc<Self>) {
        let spec = &self.setup().spec;
        (0..spec.core).take_while(|_| spec.prestart && self.prestart()).for_each(drop);
    }

    /// Starts workers that have no first task, and returns whether all did start.
    pub fn add_workers(self: &Arc<Self>, mut state: Locked<'_>, count: usize) -> bool {
        let launches: Vec<_> = (0..count).map(|_| state.reserve_thread(None)).collect();
        self.settle(state);
        launches.into_iter().filter_map(|launch| self.launch(launch).err()).count() == 0
    }

    /// False soon after a failed start, unless the pool has no thread at all.
    pub fn may_start(&self, state: &State) -> bool {
        let retry_at = state.roster.retry_at;
        state.roster.threads() == 0 || retry_at == Moment(0) || self.clock.now() >= retry_at
    }

    /// Starts a reserved worker. If that fails, the reservation is undone and its task returned.
    pub fn launch(self: &Arc<Self>, launch: Launch) -> Result<(), (Option<Job>, io::Error)> {
        let (setup, threads) = (launch.setup.clone(), launch.threads);
        let name = setup.spec.threads.name.replace("{n}", &launch.number.to_string());
        let name = name.replace("{pool}", &self.name);
        let pending = Arc::new(Pending { engine: self.clone(), launch: Mutex::new(Some(launch)) });
        let stack_size = setup.spec.threads.stack_size;
        let worker = WorkerThread { name, stack_size, pending: pending.clone() };
        let start = move || match &setup.factory {
            None => worker.builder().spawn(|| worker.run()),
            Some(factory) => unwind::catch(|| factory.spawn(worker)).unwrap_or_else(|panic| {
                Err(io::Error::other(format!("the thread factory panicked: {panic}")))
            }),
        };
        let error = match thread_settings::start_unhindered(&self.baseline, start) {
            Ok(handle) => {
                self.lock().roster.note_start(Some(threads), handle);
                return Ok(());
            }
            Err(error) => error,
        };
        // The factory may have started the worker before it failed.
        let Some(launch) = pending.take() else { return Ok(()) };
        let mut state = self.lock();
        if launch.first.is_some() {
            state.backlog.uncount_direct();
        }
        self.undo_start(state, &error, true);
        Err((launch.first, error))
    }

    /// A worker's thread was started, but it will never run a task. `first` goes to another.
    pub fn fail_start(self: &Arc<Self>, first: Option<Job>, error: &io::Error) {
        let mut state = self.lock();
        if let Some(job) = first {
            state.backlog.uncount_direct();
            state.backlog.push(job);
        }
        state.roster.failures += 1;
        let gives_up = state.roster.failures.is_multiple_of(HOOK_ATTEMPTS);
        self.undo_start(state, error, gives_up);
    }

    /// Forgets a worker that never ran. With no other, what is queued would never run either.
    fn undo_start(self: &Arc<Self>, mut state: Locked<'_>, error: &io::Error, gives_up: bool) {
        state.roster.unreserve();
        state.roster.retry_at = self.clock.now() + RETRY_AFTER;
        let mut orphans = Vec::new();
        if gives_up && state.roster.threads() == 0 {
            orphans = state.backlog.drain();
            if state.timers.thread_retry().is_some() {
                orphans.extend(std::iter::from_fn(|| state.remove_oldest_delayed()));
            }
        }
        self.settle(state);
        report::warn(format_args!("pool `{}` could not start a thread: {error}", self.name));
        self.abort_all(orphans, &Reason::no_thread(error));
    }
}

/// A launch that goes to whoever takes it first: the new thread, or a starter that has failed.
struct Pending {
    engine: Arc<Engine>,
    launch: Mutex<Option<Launch>>,
}

impl Pending {
    fn take(&self) -> Option<Launch> {
        unwind::lock(&self.launch).take()
    }
}

/// A factory said that it had started the worker, but never ran it.
impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(launch) = self.take() {
            let error = io::Error::other("the thread factory did not run its worker");
            self.engine.fail_start(launch.first, &error);
        }
    }
}

/// A worker for a [`ThreadFactory`](crate::ThreadFactory) to start: call [`run`](Self::run) on a
/// new thread.
///
/// ```
/// use pool_runtime::{Pool, WorkerThread};
///
/// let pool = Pool::builder("jobs")
///     .thread_factory(|worker: WorkerThread| {
///         worker.builder().spawn(|| {
///             println!("{} starts", worker.name());
///             worker.run();
///         })
///     })
///     .build()?;
/// pool.submit(|| ()).join()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WorkerThread {
    name: String,
    stack_size: Option<usize>,
    pending: Arc<Pending>,
}

impl WorkerThread {
    /// The thread's name, from `threads.name`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The pool's name.
    pub fn pool(&self) -> &str {
        &self.pending.engine.name
    }

    /// A builder with the configured name and stack size.
    pub fn builder(&self) -> thread::Builder {
        let builder = thread::Builder::new().name(self.name.clone());
        self.stack_size.into_iter().fold(builder, thread::Builder::stack_size)
    }

    /// Works for the pool on this thread, until the worker retires.
    pub fn run(self) {
        if let Some(launch) = self.pending.take() {
            (self.pending.engine.work)(&self.pending.engine, self.name, launch);
        }
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WorkerThread").field(&self.name).finish()
    }
}
