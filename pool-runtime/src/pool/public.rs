//! The handle that users hold.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::handle::{CancelOnDrop, Revoker};
use super::home::Home;
use super::submission::{Caller, Refused, Submission, Submitted};
use super::{
    Engine, Event, Fixtures, Options, Setup, Stats, Status, Task, TaskBuilder, Ticket, wait, worker,
};
use crate::task::{self, Detached, Job, Site, TaskError};

/// A pool of threads. Clones share it.
///
/// Get a configured one with [`pool`](crate::pool()), or make one with [`Pool::builder`]. When the
/// last clone of a built pool is dropped, it finishes its tasks and its threads end.
///
/// ```
/// use pool_runtime::Pool;
/// use std::time::Duration;
///
/// let pool = Pool::builder("images").core(2).max(8).capacity(100).build()?;
/// let task = pool.submit(|| 6 * 7);
/// assert_eq!(task.join()?, 42);
///
/// pool.shutdown();
/// assert!(pool.await_termination(Duration::from_secs(10)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Pool(Arc<Owner>);

/// Workers and handles keep the engine alive; only users keep this.
struct Owner {
    engine: Arc<Engine>,
    home: Home,
    /// Whatever configured the pool, for `reconfigure` to find again.
    origin: Box<dyn Any + Send + Sync>,
}

pub(crate) struct WeakPool(Weak<Owner>);

impl WeakPool {
    pub fn upgrade(&self) -> Option<Pool> {
        self.0.upgrade().map(Pool)
    }

    pub fn is(&self, pool: &Pool) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&pool.0)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.engine.close_when_done();
    }
}

impl Pool {
    /// Makes a pool that has no threads yet.
    pub(crate) fn new(
        name: &str,
        setup: Setup,
        fixtures: Fixtures,
        origin: Box<dyn Any + Send + Sync>,
    ) -> Self {
        let engine = Engine::new(name, setup, fixtures);
        Self(Arc::new(Owner { home: Home::new(&engine), engine, origin }))
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn downgrade(&self) -> WeakPool {
        WeakPool(Arc::downgrade(&self.0))
    }

    pub(crate) fn origin(&self) -> &(dyn Any + Send + Sync) {
        &*self.0.origin
    }

    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.engine().name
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
        self.submit_as(Site::of::<F>(), None, None, task)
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

    /// Starts a task with a priority, a key, a delay or a queue timeout.
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder { pool: self, options: Options::new() }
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

    /// Calls `listener` with each of this pool's events, on the thread that noticed it.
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
        self.engine().await_termination(timeout)
    }

    /// `lasting` is this pool, if it will never be dropped.
    #[inline(always)]
    pub(crate) fn submit_as<T: Send + 'static>(
        &self,
        site: &'static Site,
        options: Option<&mut Options>,
        lasting: Option<&'static Self>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Task<T> {
        let (cell, handle) = task::with_handle(task);
        let submitted = match options {
            None => self.dispatch_cell(site, cell),
            options => self.dispatch(Some(Job::from_parts((site, cell))), options),
        };
        let home = if matches!(submitted, Ok(None)) {
            // It owns nothing, and dropping it would be a call.
            std::mem::forget(submitted);
            lasting.map_or_else(|| self.home(), |pool| Home::Lasting(pool.engine()))
        } else {
            self.home_after(submitted)
        };
        Task::new(site, handle, home)
    }

    #[inline(always)]
    pub(crate) fn execute_as<R: Detached>(
        &self,
        site: &'static Site,
        options: Option<&mut Options>,
        task: impl FnOnce() -> R + Send + 'static,
    ) -> Result<(), TaskError> {
        let is_small = Job::is_inline_for(&task);
        let job = move || Job::detached(site, task);
        if !is_small {
            self.dispatch(Some(job()), options)
        } else if cfg!(debug_assertions) {
            // One copy of the path then serves every function, which halves their compile time.
            self.dispatch_inline(job(), options)
        } else {
            self.dispatch_inline(job, options)
        }
        .map_or_else(Refused::into_result, |_| Ok(()))
    }

    /// Submits one run of a schedule. It complains as a detached task does, but can be cancelled.
    pub(crate) fn submit_run(
        &self,
        site: &'static Site,
        options: &mut Options,
        run: impl FnOnce() -> Option<String> + Send + 'static,
    ) -> Result<Revoker, TaskError> {
        let (site, cell) = Job::detached(site, move || run().map_or(Ok(()), Err)).into_parts();
        self.dispatch(Some(Job::second(site, &cell)), Some(options))
            .map_or_else(Refused::into_result, |_| Ok(()))?;
        Ok(Revoker { site, cell, home: self.home() })
    }

    /// Runs a task that borrows, and waits for it.
    pub(crate) fn wait_as<T: Send>(
        &self,
        site: &'static Site,
        options: Option<&mut Options>,
        task: impl FnOnce() -> T + Send,
    ) -> Result<T, TaskError> {
        task::scoped(site, &self.engine().name, task, |job, cell| {
            match self.dispatch(Some(job), options) {
                Ok(moved) => {
                    wait::for_borrower(moved.as_ref().unwrap_or(self).engine(), site, cell)
                }
                Err(refused) => refused.0.fail(refused.1),
            }
        })
    }

    /// Runs a task and awaits it, without ever blocking the caller or running on it.
    pub(crate) async fn await_as<T: Send + 'static>(
        &self,
        site: &'static Site,
        options: Options,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, TaskError> {
        let (cell, handle) = task::with_handle(task);
        let mut job = Some(Job::from_parts((site, cell)));
        self.try_fast_path(&mut job, &options);
        let mut submitted = Ok(None);
        if job.is_some() {
            let mut submission = Submission::new(self, job, options, Caller::Future);
            submitted = std::future::poll_fn(|cx| submission.step(Some(cx.waker()))).await;
        }
        let mut task = CancelOnDrop(Task::new(site, handle, self.home_after(submitted)));
        (&mut task.0).await
    }

    #[inline(never)]
    fn home_after(&self, submitted: Submitted) -> Home {
        let moved = submitted.map_err(|refused| refused.0.fail(refused.1)).unwrap_or_default();
        moved.as_ref().unwrap_or(self).home()
    }

    #[inline]
    fn home(&self) -> Home {
        worker::with(self.engine(), |it| it.homes.give()).unwrap_or_else(|| self.0.home.clone())
    }
}

impl Refused {
    #[cold]
    #[allow(clippy::boxed_local)] // The box keeps the hot path's result small.
    fn into_result(self: Box<Self>) -> Result<(), TaskError> {
        self.0.discard();
        if matches!(self.1, TaskError::Discarded(_)) { Ok(()) } else { Err(self.1) }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.name()).finish()
    }
}
