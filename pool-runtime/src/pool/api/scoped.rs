//! What a scope does with its tasks. It holds their cells itself, and has their pool at hand.

use std::sync::Arc;
use std::task::Waker;

use super::task;
use crate::pool::engine::{EngineRef, Pool};
use crate::pool::join::{self, Awaited, Sleep, Until};
use crate::pool::submit::{Caller, WhenFull, submit};
use crate::pool::worker::{self, Help, Helped};
use crate::sync::{Lock, Moment, Parker};
use crate::task::{
    CellRef, Children, Handle, Job, Member, Shared, Site, TaskError, running, runtime,
};

const IN_FORKED_CHILD: &str = "a scope cannot be left in a forked child";

/// The tasks of a scope that may not have ended.
pub(crate) struct Spawned {
    /// Oldest first.
    pub entries: Lock<Vec<(Placement, CellRef)>>,
    home: Shared<EngineRef>,
    /// The address of the task that opened the scope, or 0.
    opener: usize,
}

impl Spawned {
    /// They are children of the running task while the guard lives.
    pub fn new(pool: &Pool) -> (Arc<Self>, Option<impl Drop + use<>>) {
        running(|task| {
            let (entries, opener) = (Lock::new(Vec::new()), task.map_or(0, CellRef::address));
            let spawned = Arc::new(Self { entries, home: pool.home(), opener });
            let guard = task.map(|task| task.adopt_scope(spawned.clone()));
            (spawned, guard)
        })
    }
}

impl Children for Spawned {
    fn members(&self) -> Vec<Member> {
        let member = |(Placement { site, other_pool }, cell): &(_, CellRef)| {
            let home = other_pool.as_ref().map_or_else(|| self.home.clone(), Pool::home);
            Member { site, cell: cell.clone(), owner: home.to_owner() }
        };
        self.entries.lock().iter().filter(|(_, cell)| !cell.is_done()).map(member).collect()
    }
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

    /// Any error is left in the cell.
    pub fn submit(&mut self, pool: &Pool, cell: CellRef, when_full: WhenFull) {
        let job = Job::shared(self.site, cell);
        self.other_pool = submit(pool, job, None, Caller::Scope(when_full)).ok().flatten();
    }

    /// Follows `submit`. Returns once the pool has room for the task, or has ended it.
    pub fn adopt(&self, pool: &Pool, cell: &CellRef, scope: &Spawned) {
        let pool = self.pool(pool);
        join::enlist(cell, scope.opener, || self.member(pool, cell));
        if cell.is_blocked() {
            let _ = join::wait(pool.engine(), self.site, cell, Until::Admitted);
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
            assert!(waited.is_ok(), "{IN_FORKED_CHILD}");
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
    assert!(tasks.iter().all(|it| it.engine.is_ours()), "{IN_FORKED_CHILD}");
    runtime::hand_over(|| {
        while !tasks.iter().any(is_done) {
            sleep.once_for_any(tasks, &parker, true, Moment::NEVER);
        }
    });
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
