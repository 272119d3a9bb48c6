//! The parts of a pool that users can supply.

use std::io;

use super::{Pool, Ticket, WorkerThread};
use crate::sync::thread::JoinHandle;
use crate::task::{Outcome, Site};

/// Decides what becomes of a task that a full pool cannot take. Functions and closures qualify.
///
/// It is called on the submitting thread or, for an `async fn`, on a helper thread. Tasks with a
/// key or a delay are rejected without it, since it could run them out of turn.
///
/// ```
/// use pool_runtime::{Pool, Ticket, rejection_handler};
///
/// // In pools.yaml: `rejection: log_and_run`.
/// #[rejection_handler(name = "log_and_run")]
/// fn log_and_run(job: Ticket, pool: &Pool) {
///     eprintln!("{} is full; running {} here", pool.name(), job.function());
///     job.run();
/// }
/// ```
pub trait RejectionHandler: Send + Sync + 'static {
    /// Run the job, keep it for later, or drop it to reject it.
    fn rejected(&self, job: Ticket, pool: &Pool);
}

impl<F: Fn(Ticket, &Pool) + Send + Sync + 'static> RejectionHandler for F {
    fn rejected(&self, job: Ticket, pool: &Pool) {
        self(job, pool);
    }
}

/// Starts a pool's threads. Functions and closures qualify.
///
/// ```
/// use pool_runtime::{WorkerThread, thread_factory};
/// use std::{io, thread::JoinHandle};
///
/// // In pools.yaml: `threads: { factory: traced }`.
/// #[thread_factory(name = "traced")]
/// fn traced(worker: WorkerThread) -> io::Result<JoinHandle<()>> {
///     eprintln!("starting {}", worker.name());
///     worker.builder().spawn(|| worker.run())
/// }
/// ```
pub trait ThreadFactory: Send + Sync + 'static {
    /// Starts a thread that calls [`WorkerThread::run`].
    ///
    /// # Errors
    ///
    /// On an error or a panic the pool uses a worker that it has. With none, it rejects the task.
    fn spawn(&self, worker: WorkerThread) -> io::Result<JoinHandle<()>>;
}

impl<F: Fn(WorkerThread) -> io::Result<JoinHandle<()>> + Send + Sync + 'static> ThreadFactory
    for F
{
    fn spawn(&self, worker: WorkerThread) -> io::Result<JoinHandle<()>> {
        self(worker)
    }
}

/// Code that a pool calls at points in its life. A hook that panics is reported.
///
/// ```
/// use pool_runtime::{Outcome, PoolHooks, TaskInfo, pool_hooks};
///
/// struct Audit;
///
/// impl PoolHooks for Audit {
///     fn after_task(&self, task: &TaskInfo<'_>, outcome: &Outcome) {
///         eprintln!("{} on {}: {outcome:?}", task.function(), task.pool());
///     }
/// }
///
/// // In pools.yaml: `hooks: [audit]`.
/// #[pool_hooks(name = "audit")]
/// fn audit() -> Audit {
///     Audit
/// }
/// ```
#[allow(unused_variables)]
pub trait PoolHooks: Send + Sync + 'static {
    /// On a new worker, before its first task. A panic here counts as a failure to start the thread:
    /// it runs no task, and gets no `thread_stop`.
    fn thread_start(&self, pool: &str) {}

    /// On a worker that has retired.
    fn thread_stop(&self, pool: &str) {}

    /// On a worker, before each task.
    fn before_task(&self, task: &TaskInfo<'_>) {}

    /// On a worker, after each task and before its handle resolves.
    fn after_task(&self, task: &TaskInfo<'_>, outcome: &Outcome) {}

    /// Once, after the last `thread_stop` and before `await_termination` returns.
    fn terminated(&self, pool: &str) {}
}

/// The task that a [`PoolHooks`] method is called for.
#[derive(Clone, Copy, Debug)]
pub struct TaskInfo<'a> {
    pool: &'a str,
    site: &'static Site,
}

impl<'a> TaskInfo<'a> {
    #[inline]
    pub(crate) fn new(pool: &'a str, site: &'static Site) -> Self {
        Self { pool, site }
    }

    /// The pool's name.
    pub fn pool(&self) -> &'a str {
        self.pool
    }

    /// The function's path, or the `name` in its attribute.
    pub fn function(&self) -> &'static str {
        self.site.name()
    }
}
