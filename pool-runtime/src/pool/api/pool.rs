//! Submitting to a pool, and ending it.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::TaskBuilder;
use super::task::{self, Task};
use crate::pool::engine::{EngineRef, Fixtures, Pool, Setup, Ticket};
use crate::pool::join::{self, Until};
use crate::pool::metrics::{Event, Stats, Status};
use crate::pool::submit::{Caller, Options, submit};
use crate::pool::worker;
use crate::task::{
    Body, CellRef, Detached, Job, Member, Once, Report, Shared, Site, TaskError, new_cell,
};

impl Pool {
    /// Makes a pool that has no threads yet.
    pub(crate) fn new(
        name: &str,
        setup: Setup,
        fixtures: Fixtures,
        origin: Box<dyn Any + Send + Sync>,
    ) -> Self {
        Self::with_work(name, setup, fixtures, origin, worker::work)
    }

    /// Runs `task` on the pool, and returns a handle to its result. If the pool refuses the task,
    /// the handle already holds the reason.
    ///
    /// ```
    /// let pool = pool_runtime::pool("cpu")?;
    /// assert_eq!(pool.submit(|| "abc".len()).join()?, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn submit<F, T>(&self, task: F) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_as(Site::of::<F>(), None, None, Once(move |_: &mut Report| task()))
    }

    /// Runs `task` on the pool with no handle. A panic or an `Err` is reported.
    ///
    /// # Errors
    ///
    /// If the pool rejects the task or has shut down. A task dropped by the policy `discard` is
    /// counted, and is not an error.
    ///
    /// ```
    /// pool_runtime::pool("io")?.execute(|| println!("in the background"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn execute<F, R>(&self, task: F) -> Result<(), TaskError>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Detached,
    {
        self.execute_as(Site::of::<F>(), None, task)
    }

    /// Starts a task with a priority, a key, a tenant, a delay, a timeout or a name.
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder::new(self)
    }

    /// Starts one core thread ahead of need. Returns false if all are started, or none can be.
    pub fn prestart(&self) -> bool {
        self.engine().prestart()
    }

    /// The pool's counts.
    pub fn stats(&self) -> Stats {
        self.engine().stats()
    }

    /// The pool's counts, with its timings, functions and workers. This costs more than `stats`.
    pub fn status(&self) -> Status {
        self.engine().status()
    }

    /// Calls `listener` with each of this pool's events, in order, on a thread that nothing else
    /// waits for.
    pub fn on_event(&self, listener: impl Fn(&Event) + Send + Sync + 'static) {
        self.engine().listen(Arc::new(listener));
    }

    /// Refuses new tasks, and lets accepted ones finish. Schedules stop. A delayed task still
    /// runs if it falls due within `shutdown_timeout`.
    pub fn shutdown(&self) {
        self.engine().shutdown();
    }

    /// Refuses new tasks, makes [`cancelled`](crate::cancelled) true in running ones, and hands
    /// back those that were waiting, in the order they would have run.
    ///
    /// Each can still be [run](Ticket::run). It resolves as [`TaskError::ShutDown`] when its
    /// ticket is dropped, or as soon as anyone waits for it.
    pub fn shutdown_now(&self) -> Vec<Ticket> {
        self.engine().shutdown_now()
    }

    /// Waits until the pool has shut down and its threads have ended. Returns false if that takes
    /// longer than `timeout`, or at once on one of the pool's own workers.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        let is_own = worker::is_current(self.engine());
        self.engine().await_termination(if is_own { Duration::ZERO } else { timeout })
    }

    /// `lasting` is this pool, if it will never be dropped.
    #[inline(always)]
    pub(crate) fn submit_as<B: Body + 'static>(
        &self,
        site: &'static Site,
        options: Option<&mut Options>,
        lasting: Option<&'static Self>,
        body: B,
    ) -> Task<B::Output> {
        let (cell, handle) = new_cell(body);
        let home = self.submit_cell(site, cell, handle.cell(), options, lasting, Caller::Handle);
        Task::new(site, handle, home)
    }

    #[inline(always)]
    pub(crate) fn execute_as<R: Detached>(
        &self,
        site: &'static Site,
        options: Option<&mut Options>,
        task: impl FnOnce() -> R + Send + 'static,
    ) -> Result<(), TaskError> {
        let job =
            Job::detached(site, move |report: &mut Report| report.failure = task().complaint());
        self.execute_job(job, options)
    }

    /// As `execute_as`, for a body that may run again.
    pub(crate) fn execute_body(
        &self,
        site: &'static Site,
        options: Option<&mut Options>,
        body: impl Body + 'static,
    ) -> Result<(), TaskError> {
        let (cell, _) = new_cell(body);
        self.execute_job(Job::shared(site, cell), options)
    }

    /// One copy of this serves every function.
    #[inline(never)]
    fn execute_job(&self, job: Job, options: Option<&mut Options>) -> Result<(), TaskError> {
        match submit(self, job, options, Caller::Detached) {
            Ok(_) | Err(TaskError::Discarded(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Submits one run of a schedule. It complains as a detached task does, but can be cancelled.
    pub(crate) fn submit_run(
        &self,
        site: &'static Site,
        options: &mut Options,
        run: impl FnOnce() -> Option<String> + Send + 'static,
    ) -> Result<Member, TaskError> {
        let (cell, _) = new_cell(Once(move |report: &mut Report| report.failure = run()));
        self.execute_job(Job::shared(site, cell.clone()), Some(options))?;
        Ok(Member { site, cell, owner: self.home().to_owner() })
    }

    /// Runs a task that borrows, and waits for it.
    pub(crate) fn wait_as<B: Body>(
        &self,
        site: &'static Site,
        options: Option<&mut Options>,
        body: B,
    ) -> Result<B::Output, TaskError> {
        let home = std::cell::OnceCell::new();
        let lend = |cell, shared: &CellRef| {
            let submit = || self.submit_cell(site, cell, shared, options, None, Caller::Handle);
            let waited = join::wait(home.get_or_init(submit), site, shared, Until::Done);
            debug_assert!(waited.is_ok(), "a wait for a borrower never fails");
        };
        crate::task::scoped(body, lend, |handle| {
            task::result(handle, site, home.get().expect("the task was submitted"))
        })
    }

    /// Runs a task and awaits it, without ever blocking the caller or running on it. The body gives
    /// `None` only once nobody waits for it.
    pub(crate) async fn await_as<T>(
        &self,
        site: &'static Site,
        mut options: Option<Options>,
        lasting: Option<&'static Self>,
        body: impl Body<Output = Option<T>> + 'static,
    ) -> Result<T, TaskError> {
        let (cell, handle) = new_cell(body);
        let home =
            self.submit_cell(site, cell, handle.cell(), options.as_mut(), lasting, Caller::Future);
        let value = Task::new(site, handle, home).cancel_on_drop().await?;
        Ok(value.expect("a body is dropped only after its waiter has been answered"))
    }

    /// Submits a task that someone may wait for, and returns the pool that has it. `shared` is the
    /// same cell. One copy of this serves every function.
    #[inline(never)]
    fn submit_cell(
        &self,
        site: &'static Site,
        cell: CellRef,
        shared: &CellRef,
        options: Option<&mut Options>,
        lasting: Option<&'static Self>,
        caller: Caller,
    ) -> Shared<EngineRef> {
        // Any error is in the cell.
        let home = match (submit(self, Job::shared(site, cell), options, caller), lasting) {
            (Ok(Some(other)), _) => other.home(),
            (_, Some(pool)) => Shared::Static(&**pool.engine_ref()),
            (_, None) => self.home(),
        };
        join::adopt(&home, site, shared, caller == Caller::Handle);
        home
    }

    #[inline]
    pub(super) fn home(&self) -> Shared<EngineRef> {
        let shared = self.engine_ref();
        Shared::Counted(
            worker::with(shared, |worker| worker.home.clone()).unwrap_or_else(|| shared.clone()),
        )
    }
}
