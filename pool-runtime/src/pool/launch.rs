//! Starting workers, and undoing a start that fails.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use super::state::State;
use super::verdict::Verdict;
use super::{Engine, PoolState, Setup, thread_settings, worker};
use crate::sync::{Guard, Moment, has_ended, thread};
use crate::task::Job;
use crate::{report, unwind};

/// How long after a failed start the pool makes do with the threads it has.
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// A worker that is counted but not yet started.
pub(super) struct Launch {
    pub setup: Arc<Setup>,
    pub first: Option<Job>,
    number: u64,
    /// The pool's size with this worker.
    threads: usize,
}

impl State {
    /// A worker's first task takes no slot in the queue.
    pub fn reserve_thread(&mut self, first: Option<Job>) -> Launch {
        (self.threads, self.live, self.started) =
            (self.threads + 1, self.live + 1, self.started + 1);
        self.accepted += u64::from(first.is_some());
        Launch { setup: self.setup.clone(), first, number: self.started, threads: self.threads }
    }

    pub fn keep_handle(&mut self, handle: thread::JoinHandle<()>) {
        // Only when the list would grow, so that starting n threads is not quadratic.
        if self.join_handles.len() == self.join_handles.capacity() {
            self.join_handles.retain(|handle| !has_ended(handle));
        }
        self.join_handles.push(handle);
    }
}

impl Engine {
    pub fn prestart(self: &Arc<Self>) -> bool {
        let mut state = self.state.lock();
        // As in Java, a pool that is shutting down may start a thread for what is still queued.
        let wanted = match state.phase {
            PoolState::Running => true,
            PoolState::Shutdown => state.ready.len() > 0,
            _ => false,
        };
        if !wanted || state.threads >= state.spec().core {
            return false;
        }
        let launch = state.reserve_thread(None);
        self.settle(state);
        self.launch(launch).is_ok()
    }

    pub fn prestart_if_asked(self: &Arc<Self>) {
        let spec = &self.setup().spec;
        (0..spec.core).take_while(|_| spec.prestart && self.prestart()).for_each(drop);
    }

    /// Grows a pool whose workers all wait for what is in its queue.
    pub(super) fn start_thread_for_backlog(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.threads < state.spec().max {
            state.ceiling = state.ceiling.max(state.threads + 1);
            let launch = state.reserve_thread(None);
            self.settle(state);
            drop(self.launch(launch));
        }
    }

    pub(super) fn may_start(&self, state: &State) -> bool {
        state.threads == 0 || state.retry_at == Moment(0) || self.clock.now() >= state.retry_at
    }

    /// Starts a reserved worker. If that fails, the reservation is undone and its task returned.
    pub(super) fn launch(self: &Arc<Self>, launch: Launch) -> Result<(), (Option<Job>, io::Error)> {
        let (setup, threads) = (launch.setup.clone(), launch.threads);
        let name = setup.spec.threads.name.replace("{n}", &launch.number.to_string());
        let name = name.replace("{pool}", &self.name);
        let pending = Arc::new(Pending { engine: self.clone(), launch: Mutex::new(Some(launch)) });
        let worker = WorkerThread {
            name,
            stack_size: setup.spec.threads.stack_size,
            pending: pending.clone(),
        };
        let start = move || match &setup.factory {
            None => worker.builder().spawn(|| worker.run()),
            Some(factory) => unwind::catch(|| factory.spawn(worker)).unwrap_or_else(|panic| {
                Err(io::Error::other(format!("the thread factory panicked: {panic}")))
            }),
        };
        let error = match thread_settings::start_unhindered(&self.baseline, start) {
            Ok(handle) => {
                let mut state = self.state.lock();
                state.largest = state.largest.max(threads);
                state.keep_handle(handle);
                return Ok(());
            }
            Err(error) => error,
        };
        // The factory may have started the worker before it failed.
        let Some(launch) = pending.take() else { return Ok(()) };
        let mut state = self.state.lock();
        state.accepted -= u64::from(launch.first.is_some());
        self.undo_start(state, &error);
        Err((launch.first, error))
    }

    /// Forgets a worker that never ran. With no other, what is queued would never run either.
    fn undo_start(self: &Arc<Self>, mut state: Guard<'_, State>, error: &io::Error) {
        (state.threads, state.live) = (state.threads - 1, state.live - 1);
        state.retry_at = self.clock.now() + RETRY_AFTER;
        state.refresh(&self.progress);
        let orphans = if state.threads == 0 { state.drain() } else { Vec::new() };
        self.settle(state);
        report::warn(format_args!("pool `{}` could not start a thread: {error}", self.name));
        self.fail_all(orphans, &Verdict::no_thread(error));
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
        let Some(launch) = self.take() else { return };
        let mut state = self.engine.state.lock();
        if let Some(job) = launch.first {
            state.accepted -= 1;
            state.enqueue(job, 0, &self.engine.clock);
        }
        self.engine
            .undo_start(state, &io::Error::other("the thread factory did not run its worker"));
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
            worker::run(&self.pending.engine, self.name, launch);
        }
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WorkerThread").field(&self.name).finish()
    }
}
