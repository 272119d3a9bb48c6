//! What a scope does with its tasks. It holds their cells itself, and has their pool at hand.

use std::task::Waker;

use super::task;
use crate::pool::engine::Pool;
use crate::pool::join::{self, Awaited, Sleep, Until};
use crate::pool::submit::{Caller, Options, submit};
use crate::pool::worker::{self, Help, Helped};
use crate::sync::{Moment, Parker};
use crate::task::{CellRef, Handle, Job, Member, Site, TaskError};

/// What becomes of a scoped task that finds its pool full.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WhenFull {
    Policy,
    Wait,
}

/// Where a scoped task is. Each method is given the scope's pool.
#[derive(Clone)]
pub(crate) struct Placement {
    pub site: &'static Site,
    /// The pool that the task has overflowed to.
    other_pool: Option<Pool>,
}

impl Placement {
    #[inline]
    pub fn new(site: &'static Site) -> Self {
        Self { site, other_pool: None }
    }

    #[inline]
    fn pool<'a>(&'a self, pool: &'a Pool) -> &'a Pool {
        self.other_pool.as_ref().unwrap_or(pool)
    }

    /// Returns once the pool has room for the task, or has ended it. `shared` is the same cell.
    pub fn submit(&mut self, pool: &Pool, cell: CellRef, shared: &CellRef, when_full: WhenFull) {
        let options = &mut match when_full {
            WhenFull::Policy => Options::new().scoped(),
            WhenFull::Wait => Options::new().scoped().waiting_for_room(),
        };
        // Any error is in the cell.
        let submitted = submit(pool, Job::shared(self.site, cell), Some(options), Caller::Handle);
        self.other_pool = submitted.ok().flatten();
        let pool = self.pool(pool);
        join::enlist(shared, || self.member(pool, shared));
        if shared.is_blocked() {
            let _ = join::wait(pool.engine(), self.site, shared, Until::Admitted);
        }
    }

    fn member(&self, pool: &Pool, cell: &CellRef) -> Member {
        Member { site: self.site, cell: cell.clone(), owner: pool.home().to_owner() }
    }

    /// Returns only when the body has returned or been dropped, whatever the task's context says.
    #[inline]
    pub fn wait(&self, pool: &Pool, cell: &CellRef) {
        if !cell.is_done() {
            let waited = join::wait(self.pool(pool).engine(), self.site, cell, Until::Done);
            assert!(waited.is_ok(), "a scope cannot be left in a forked child");
        }
    }

    /// Runs the task on this thread, if it is a worker that may.
    pub fn help(&self, pool: &Pool, cell: &CellRef) -> bool {
        worker::help(self.pool(pool).engine(), cell, Help::AsJoiner) == Helped::Ran
    }

    /// Has `waker` woken when the task is done or worth another look. Returns true if it is done.
    pub fn watch(&self, pool: &Pool, cell: &CellRef, waker: &Waker) -> bool {
        join::watch(self.pool(pool).engine(), self.site, cell, Until::Done, waker) && cell.is_done()
    }

    pub fn awaited(&self, pool: &Pool, cell: &CellRef) -> Awaited {
        Awaited { engine: self.pool(pool).engine().clone(), site: self.site, cell: cell.clone() }
    }

    /// As `Task::cancel`.
    pub fn cancel(&self, pool: &Pool, cell: &CellRef) -> bool {
        !cell.is_done() && self.member(self.pool(pool), cell).cancel()
    }

    /// The result of a task that is done.
    #[inline]
    pub fn result<T>(&self, pool: &Pool, mut handle: Handle<T>) -> Result<T, TaskError> {
        task::result(&mut handle, self.site, self.pool(pool).engine())
    }
}

/// Returns when one of these tasks is done.
pub(crate) fn wait_for_any(tasks: &[Awaited]) {
    let (parker, mut sleep) = (Parker::new(), Sleep::new(Until::Done));
    let waker = parker.waker();
    let is_done = |it: &Awaited| {
        join::watch(&it.engine, it.site, &it.cell, Until::Done, &waker) && it.cell.is_done()
    };
    while !tasks.iter().any(is_done) {
        sleep.once_for_any(tasks, &parker, true, Moment::NEVER);
    }
}

impl Pool {
    /// Whether this thread is one of the pool's workers.
    pub(crate) fn is_current(&self) -> bool {
        worker::is_current(self.engine())
    }

    /// The most threads that the pool may have, and the capacity of its queue.
    pub(crate) fn workers_and_slots(&self) -> (usize, usize) {
        let state = self.engine().lock();
        (state.spec().max, state.spec().capacity)
    }
}
