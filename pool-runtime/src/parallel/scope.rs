//! Tasks that borrow, and the scope that outlasts them.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::mem::DropGuard;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::Waker;

use super::tasks::Tasks;
use crate::pool::{Awaited, Placement, Pool, Spawned, WhenFull};
use crate::task::{CellRef, Handle, Once, Report, Site, TaskError};

/// Spawns tasks that may borrow whatever outlives it. See [`Pool::scope`].
///
/// `'scope` is the time for which tasks may run, and `'env` that of the data which they borrow.
pub struct Scope<'scope, 'env: 'scope> {
    tasks: Tasks<'env>,
    /// Invariant, so that neither can be shortened to admit a briefer borrow.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl Pool {
    /// Calls `body` on this thread, and returns its value once all the tasks that were spawned in
    /// the scope have ended.
    ///
    /// ```
    /// let (text, mut lines) = (String::from("title\nbody"), 0);
    /// let title = pool_runtime::pool("cpu")?.scope(|scope| {
    ///     scope.spawn(|| lines = text.lines().count());
    ///     scope.spawn(|| text.lines().next()).join()
    /// })?;
    /// assert_eq!((title, lines), (Some("title"), 2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A handle cannot leave the scope:
    ///
    /// ```compile_fail
    /// let pool = pool_runtime::pool("cpu").unwrap();
    /// let task = pool.scope(|scope| scope.spawn(|| 1));
    /// ```
    ///
    /// Nor can the scope itself:
    ///
    /// ```compile_fail,E0521
    /// let (pool, mut kept) = (pool_runtime::pool("cpu").unwrap(), None);
    /// pool.scope(|scope| kept = Some(scope));
    /// ```
    ///
    /// # Panics
    ///
    /// If `body` panics, or a task does and is not joined. The other tasks are cancelled then, and
    /// waited for.
    pub fn scope<'env, T>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T,
    ) -> T {
        let (spawned, _adopted) = Spawned::new(self);
        let scope = Scope { tasks: Tasks::new(self, spawned), lifetimes: PhantomData };
        let value = catch_unwind(AssertUnwindSafe(|| body(&scope)));
        // Unwinding from here would free what the tasks borrow.
        let unwinding = DropGuard::new((), |()| std::process::abort());
        if value.is_err() {
            scope.tasks.cancel();
        }
        scope.tasks.wait();
        DropGuard::dismiss(unwinding);
        match (value, scope.tasks.take_panic()) {
            (Ok(value), None) => value,
            // A task's panic comes first, since it may have caused the body's by cancelling a task.
            (_, Some(panic)) | (Err(panic), None) => resume_unwind(panic),
        }
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Submits a task to the scope's pool. The handle may be dropped: the scope waits anyway.
    ///
    /// A task that one of the pool's own workers spawns takes no slot in the queue. Free workers
    /// steal it, or else whoever waits for it runs it.
    ///
    /// A task cannot borrow what the scope's closure owns, which is gone before the scope waits:
    ///
    /// ```compile_fail,E0373
    /// pool_runtime::pool("cpu").unwrap().scope(|scope| {
    ///     let local = 7;
    ///     scope.spawn(|| local + 1);
    /// });
    /// ```
    ///
    /// What it borrows stays borrowed until the scope ends, even if its handle is forgotten:
    ///
    /// ```compile_fail,E0506
    /// let mut count = 0;
    /// pool_runtime::pool("cpu").unwrap().scope(|scope| {
    ///     std::mem::forget(scope.spawn(|| count += 1));
    ///     count = 5;
    /// });
    /// ```
    pub fn spawn<F, T>(&'scope self, task: F) -> ScopedTask<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        let tasks = &self.tasks;
        let task =
            || catch_unwind(AssertUnwindSafe(task)).unwrap_or_else(|it| tasks.keep_panic(it));
        self.submit(Site::of::<F>(), WhenFull::Policy, task)
    }

    /// Spawns a task that waits for room, and whose panic is not the scope's.
    pub(super) fn spawn_batch<T: Send + 'scope>(
        &'scope self,
        site: &'static Site,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> ScopedTask<'scope, T> {
        self.submit(site, WhenFull::Wait, task)
    }

    #[inline(always)]
    fn submit<T: Send + 'scope>(
        &'scope self,
        site: &'static Site,
        when_full: WhenFull,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> ScopedTask<'scope, T> {
        // SAFETY: `place` records the cell on every way out, and `Pool::scope` does not end until
        // it is done. By then the closure is gone, and so is a result that has no handle. The handle
        // cannot outlive `'scope` unless it is forgotten, and then the result is never touched.
        let ([cell, kept], handle) =
            unsafe { Handle::new_unchecked(Once(|_: &mut Report| task())) };
        let placement = self.place(site, when_full, [cell, kept], handle.cell());
        ScopedTask { tasks: &self.tasks, placement, handle: Some(handle) }
    }

    /// Submits one reference to a cell, and records the other. One copy of this serves every closure.
    fn place(
        &self,
        site: &'static Site,
        when_full: WhenFull,
        [cell, kept]: [CellRef; 2],
        shared: &CellRef,
    ) -> Placement {
        let entry = (Placement::new(site), kept);
        let mut entry = DropGuard::new(entry, |entry| self.tasks.add(entry));
        if self.tasks.is_cancelled() {
            drop(cell.claim());
        } else {
            entry.0.submit(self.pool(), cell, when_full);
        }
        let placement = entry.0.clone();
        drop(entry);
        placement.adopt(self.pool(), shared, &self.tasks.spawned);
        placement
    }

    pub(super) fn pool(&self) -> &Pool {
        self.tasks.pool
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("pool", &self.pool().name()).finish_non_exhaustive()
    }
}

/// A handle to the result of a task from [`Scope::spawn`].
///
/// ```
/// pool_runtime::pool("cpu")?.scope(|scope| {
///     let endless = scope.spawn(|| while !pool_runtime::cancelled() {});
///     endless.cancel();
/// });
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
pub struct ScopedTask<'scope, T> {
    tasks: &'scope Tasks<'scope>,
    placement: Placement,
    /// `None` only as it is consumed.
    handle: Option<Handle<T>>,
}

impl<T> ScopedTask<'_, T> {
    /// Waits until the task has ended. A worker of the same pool may run it itself.
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran, or its context ended while it ran.
    pub fn join(mut self) -> Result<T, TaskError> {
        self.placement.wait(self.tasks.pool, self.cell());
        let handle = self.handle.take().expect("it has a handle");
        self.tasks.note_read(handle.cell());
        self.placement.result(self.tasks.pool, handle)
    }

    /// Whether `join` would return at once.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.cell().is_done()
    }

    /// As [`Task::cancel`](crate::Task::cancel).
    pub fn cancel(&self) -> bool {
        self.placement.cancel(self.tasks.pool, self.cell())
    }

    #[inline]
    fn cell(&self) -> &CellRef {
        self.handle.as_ref().expect("it has a handle").cell()
    }

    pub(super) fn awaited(&self) -> Awaited {
        self.placement.awaited(self.tasks.pool, self.cell())
    }

    /// Runs the task here, if this is a worker of its pool and it has not started.
    pub(super) fn help(&self) -> bool {
        !self.cell().is_claimed() && self.placement.help(self.tasks.pool, self.cell())
    }

    /// Has `waker` woken when the task has ended. Returns true if it has already.
    pub(super) fn watch(&self, waker: &Waker) -> bool {
        self.placement.watch(self.tasks.pool, self.cell(), waker)
    }
}

impl<T> Drop for ScopedTask<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take() {
            let cell = handle.cell().address();
            drop(handle);
            self.tasks.note_unread(cell);
        }
    }
}

impl<T> fmt::Debug for ScopedTask<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedTask")
            .field("function", &self.placement.site.name())
            .field("finished", &self.is_finished())
            .finish()
    }
}
