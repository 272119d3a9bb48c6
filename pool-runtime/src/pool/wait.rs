//! Waiting for one task.

use std::cell::Cell;
use std::sync::Arc;
use std::task::Waker;

use super::deadlock::{self, Awaited};
use super::verdict::Verdict;
use super::{Engine, worker};
use crate::sync::{Expecting, Moment, Pace, Parker, per_thread, spin_then, try_yield};
use crate::task::{CellRef, Site, TaskError};

per_thread! {
    /// The address of the last task that this thread submitted, and how many it has submitted in
    /// a row, or had when it began to wait for them.
    static BATCH: Cell<(usize, usize)> = Cell::new((0, 0));
}

#[inline]
pub(super) fn note_submission(cell: &CellRef) {
    BATCH.with(|batch| {
        batch.set(match batch.get() {
            (0, _) => (cell.address(), 1),
            (_, length) => (cell.address(), length.saturating_add(1)),
        })
    });
}

/// Ends this thread's batch, and returns what it was.
#[inline]
pub(super) fn note_wait() -> (usize, usize) {
    BATCH.with(|batch| batch.replace((0, batch.get().1)))
}

/// Waits until the task is done, or is found never to be.
pub(super) fn untimed(
    engine: &Arc<Engine>,
    site: &'static Site,
    cell: &CellRef,
) -> Result<(), TaskError> {
    until_done(engine, site, cell, Pace::for_task(cell), true)
        .map_err(|verdict| verdict.error(site, &engine.name))
}

/// Waits until the task is done. It borrows from the caller, who cannot leave while it runs.
pub(super) fn for_borrower(engine: &Arc<Engine>, site: &'static Site, cell: &CellRef) {
    if until_done(engine, site, cell, Pace::EAGER, true).is_err() {
        let waited = until_done(engine, site, cell, Pace::EAGER, false);
        debug_assert!(waited.is_ok(), "a wait that may not fail did");
    }
}

/// Returns whether the task was done by the deadline.
pub(super) fn timed(
    engine: &Arc<Engine>,
    site: &'static Site,
    cell: &CellRef,
    deadline: Moment,
) -> bool {
    let done = |waker: &Waker| watch(engine, site, cell, waker).then_some(());
    engine.clock.wait(deadline, done).is_some()
}

/// Has `waker` woken when the task is done or worth another look. Returns true if it is done.
pub(super) fn watch(
    engine: &Arc<Engine>,
    site: &'static Site,
    cell: &CellRef,
    waker: &Waker,
) -> bool {
    // Whoever was handed the ticket may be the one who waits, so a wait ends the task.
    cell.watch(waker) || (cell.is_handed_back() && engine.revoke(site, cell, &Verdict::SHUT_DOWN))
}

fn until_done(
    engine: &Arc<Engine>,
    site: &'static Site,
    cell: &CellRef,
    pace: Pace,
    may_fail: bool,
) -> Result<(), Verdict> {
    if worker::help(engine, site, cell) && cell.is_done() {
        return Ok(());
    }
    if pace.trails() {
        engine.give_way();
    }
    let sleep = |(): &mut ()| sleep_until_done(engine, site, cell, may_fail);
    spin_then(pace, &mut (), |()| cell.is_done().then_some(Ok(())), sleep)
}

#[cold]
fn sleep_until_done(
    engine: &Arc<Engine>,
    site: &'static Site,
    cell: &CellRef,
    may_fail: bool,
) -> Result<(), Verdict> {
    let parker = Parker::new();
    let waker = parker.waker();
    while !cell.is_done() && !watch(engine, site, cell, &waker) {
        if worker::help(engine, site, cell) {
            continue;
        }
        match deadlock::enter(engine, Awaited::Task(site, cell.clone()), &waker, may_fail) {
            Ok(waiting) => waiting.park(&parker),
            // The caller is told that the task failed, so it must not run later.
            Err(verdict) if engine.revoke(site, cell, &verdict) => {}
            Err(verdict) => return Err(verdict),
        }
    }
    Ok(())
}

impl Engine {
    /// Offers this thread's CPU to a worker, unless tasks are tiny. Without that the workers of a
    /// short batch tend to queue for one CPU, while the other idles.
    fn give_way(&self) {
        let mut state = self.state.lock();
        if state.fan_out > 0 {
            let worker = state.summon_if_short(&self.progress);
            self.unlock_and_wake(state, worker);
            try_yield(Expecting::More);
        }
    }
}

impl Pace {
    /// Someone who waits for an earlier task than their latest is working through a batch.
    fn for_task(cell: &CellRef) -> Self {
        let (last, length) = note_wait();
        if last == cell.address() { Self::EAGER } else { Self::trailing(length) }
    }
}
