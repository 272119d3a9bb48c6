//! A thread's wait for a task: it helps if it should, polls briefly, and then sleeps.

use std::cell::Cell;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::deadlock::{self, Awaited, Finding, Until};
use crate::pool::engine::{Engine, EngineRef};
use crate::pool::worker::{self, Help, Helped};
use crate::sync::{Moment, Pace, Parker, per_thread, spin_then};
use crate::task::{self, CellRef, Member, Reason, Shared, Site, TaskContext, runtime};

/// A thread that waits inside a task looks around again after the first of these times, and then
/// ever less often, down to the second. What it found may have changed with nobody to say so.
const RECHECK: [Duration; 2] = [Duration::from_millis(10), Duration::from_secs(1)];

per_thread! {
    /// The address of the last task that this thread submitted, and how many it has submitted in
    /// a row, or had when it began to wait for them.
    static BATCH: Cell<(usize, usize)> = Cell::new((0, 0));
}

/// Ties a task that has just been submitted to its context and to the task that submitted it. If
/// it `may_block`, a thread that is no async runtime's then waits until the pool has room for it.
#[inline]
pub(crate) fn adopt(
    home: &Shared<EngineRef>,
    site: &'static Site,
    cell: &CellRef,
    may_block: bool,
) {
    enlist(cell, 0, || Member { site, cell: cell.clone(), owner: home.to_owner() });
    if may_block && cell.is_blocked() && !worker::is_async_caller() {
        // Whatever ends that wait is in the cell.
        let _ = wait(home, site, cell, Until::Admitted);
    }
}

/// As `adopt`, with no wait for room. The task at the address `opener` knows of it through a scope.
#[inline]
pub(crate) fn enlist(cell: &CellRef, opener: usize, member: impl Fn() -> Member + Copy) {
    BATCH.with(|batch| {
        batch.update(|(last, length)| {
            (cell.address(), if last == 0 { 1 } else { length.saturating_add(1) })
        });
    });
    TaskContext::with_current(|context| context.map(|context| context.enrol(member)));
    task::running(|parent| parent.filter(|it| it.address() != opener).map(|it| it.adopt(member())));
}

/// Someone who waits for an earlier task than their latest is working through a batch.
fn pace_for(cell: &CellRef) -> Pace {
    let (last, length) = BATCH.with(|batch| batch.replace((0, batch.get().1)));
    if last == cell.address() { Pace::EAGER } else { Pace::trailing(length) }
}

/// Waits for as long as it takes. Fails only a wait for an answer, if that can never come.
#[inline]
pub(crate) fn wait(
    engine: &Arc<Engine>,
    site: &'static Site,
    cell: &CellRef,
    until: Until,
) -> Result<(), Reason> {
    let is_over = || until.is_reached(cell).then_some(Ok(()));
    if until == Until::Admitted {
        return is_over().unwrap_or_else(|| sleep_until(engine, site, cell, until));
    }
    let pace = pace_for(cell);
    let helped = worker::help(engine, cell, Help::AsJoiner) == Helped::Ran;
    let sleep = |(): &mut ()| sleep_until(engine, site, cell, until);
    helped
        .then(is_over)
        .flatten()
        .unwrap_or_else(|| spin_then(pace, &mut (), |()| is_over(), sleep))
}

#[cold]
fn sleep_until(
    engine: &Arc<Engine>,
    site: &'static Site,
    cell: &CellRef,
    until: Until,
) -> Result<(), Reason> {
    if !engine.is_ours() {
        return Err(Reason::LEFT_IN_PARENT);
    }
    let (parker, mut sleep) = (Parker::new(), Sleep::new(until));
    let (waker, awaited) =
        (parker.waker(), [Awaited { engine: engine.clone(), site, cell: cell.clone() }]);
    if until == Until::Admitted
        && let Some(waiter) = engine.lock().line.find(cell)
    {
        waiter.parker = Some(parker.clone());
    }
    runtime::hand_over(|| {
        loop {
            watch(engine, site, cell, until, &waker);
            if until.is_reached(cell) {
                return Ok(());
            }
            sleep.once(
                &awaited,
                &parker,
                Checks { is_all: true, may_fail: until == Until::Answered },
                Moment::NEVER,
            )?;
        }
    })
}

/// Returns whether the task was answered by `limit`. It never runs the task.
pub(crate) fn wait_until(
    engine: &Arc<Engine>,
    site: &'static Site,
    cell: &CellRef,
    limit: Moment,
) -> bool {
    let answered = |waker: &Waker| watch(engine, site, cell, Until::Answered, waker).then_some(());
    let until = |time| cell.is_answered() || engine.clock.wait(time, answered).is_some();
    if !engine.is_ours() || cell.deadline() > limit || cell.deadline() == Moment::NEVER {
        return until(limit);
    }
    until(cell.deadline()) || (engine.expire(site, cell), until(limit)).1
}

/// Has `waker` woken when the task is answered or worth another look. Returns true if it has been
/// answered.
pub(crate) fn watch(
    engine: &Arc<Engine>,
    site: &'static Site,
    cell: &CellRef,
    until: Until,
    waker: &Waker,
) -> bool {
    // Whoever was handed the ticket may be the one who waits, so a wait ends the task.
    (if until == Until::Answered { cell.watch(waker) } else { cell.watch_with_others(waker) })
        || (cell.is_handed_back() && engine.revoke(site, cell, Some(&Reason::SHUT_DOWN)))
}

struct Checks {
    /// Whether the tasks are all that could end the wait.
    is_all: bool,
    /// Whether the waiter may be told of a deadlock though its task is running.
    may_fail: bool,
}

/// The sleeps of one wait.
pub(crate) struct Sleep {
    until: Until,
    recheck: Duration,
}

impl Sleep {
    pub fn new(until: Until) -> Self {
        Self { until, recheck: RECHECK[0] }
    }

    /// Sleeps until `parker` is notified, or it is time to look again, or `limit` on the clock of
    /// the first task's pool. `is_all` says that nothing but these tasks could end the wait.
    pub fn once_for_any(
        &mut self,
        awaited: &[Awaited],
        parker: &Arc<Parker>,
        is_all: bool,
        limit: Moment,
    ) {
        let slept = self.once(awaited, parker, Checks { is_all, may_fail: false }, limit);
        debug_assert!(slept.is_ok(), "a wait that may not fail did");
    }

    fn once(
        &mut self,
        awaited: &[Awaited],
        parker: &Arc<Parker>,
        checks: Checks,
        mut limit: Moment,
    ) -> Result<(), Reason> {
        let clock = &awaited[0].engine.clock;
        let help = if awaited.len() == 1 && checks.is_all {
            Help::AsJoiner
        } else {
            Help::IfNoWorkerIsFree
        };
        for Awaited { engine, site, cell } in awaited {
            // Another pool's times mean nothing on this clock. Its alarms wake us.
            let mut wake_by =
                |time: Moment| limit = limit.min(if engine.clock.is(clock) { time } else { limit });
            if !cell.is_answered() && engine.clock.has_reached(cell.deadline()) {
                engine.expire(site, cell);
            } else if !cell.is_answered() {
                wake_by(cell.deadline());
            }
            match (self.until != Until::Admitted).then(|| worker::help(engine, cell, help)) {
                Some(Helped::Ran) => return Ok(()),
                Some(Helped::NotBefore(due)) => wake_by(due),
                _ => {}
            }
        }
        if !worker::is_worker() && task::running(|task| task.is_none()) {
            clock.park_until(parker, limit);
            return Ok(());
        }
        let recheck = self.recheck;
        self.recheck = RECHECK[1].min(2 * recheck);
        if self.until == Until::Admitted {
            deadlock::check_progress(&awaited[0], recheck > RECHECK[0]);
        }
        let park = || clock.park_at_most(parker, limit, Some(recheck));
        if !checks.is_all {
            park();
            return Ok(());
        }
        match deadlock::wait(awaited, None, self.until, parker, checks.may_fail, park) {
            Finding::Nothing => {}
            Finding::MustHelp => {
                awaited
                    .iter()
                    .find(|it| worker::help(&it.engine, &it.cell, Help::LastResort) == Helped::Ran);
            }
            Finding::Deadlock(reason) => {
                // The caller is told that the task failed, so it must not run later.
                let revoke = |it: &Awaited| it.engine.revoke(it.site, &it.cell, Some(&reason));
                if !awaited.iter().any(revoke) && checks.may_fail {
                    return Err(reason);
                }
            }
        }
        Ok(())
    }
}
