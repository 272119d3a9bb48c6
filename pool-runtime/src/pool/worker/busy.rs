//! A worker that has a task.

use std::sync::Arc;

use super::{CROWD_CHECK, Taken, Worker};
use crate::pool::forks::Fork;
use crate::pool::ready::{Hold, Sorter, Source};
use crate::pool::sampling::Stamp;
use crate::pool::tally::Tally;
use crate::pool::verdict::Verdict;
use crate::pool::{Engine, TaskInfo};
use crate::spec::Discipline;
use crate::sync::Moment;
use crate::task::{CellRef, Claim, Ending, Job, Place, Site, Sole};
use crate::{platform, report};

/// What a worker did with a task, before its handle is told.
enum Ran {
    Detached,
    Shared(Claim),
    /// It expired in the queue.
    TooLate(Claim),
    /// Someone else had claimed it.
    Nothing,
}

impl Ran {
    /// Counts the task and resolves it, unless that would run user code. Then dropping the
    /// returned claim does.
    #[inline(always)]
    fn conclude_quietly(self, tally: &Tally) -> Option<Claim> {
        if matches!(self, Self::Detached | Self::Shared(_)) {
            tally.complete();
        }
        match self {
            Self::Detached | Self::Nothing => None,
            Self::Shared(claim) | Self::TooLate(claim) => claim.resolve_quietly().err(),
        }
    }
}

impl Worker {
    /// Runs tasks for as long as the queue has more of the same function.
    #[inline(never)]
    pub(super) fn run_series(&self, tally: &Tally, taken: &mut Taken) {
        loop {
            let Taken { job, stamp } = taken;
            if job.as_ref().is_some_and(|job| job.cell().is_none()) {
                let began = self.before(tally, *stamp, true);
                let ending = Job::run_inline(job, tally.site, &self.engine.name);
                self.after(tally, began, ending, true);
                self.finish_and_poll(taken, tally, Ran::Detached);
            } else {
                let ran = self.run_shared(tally, Job::take_parts(job), *stamp, true);
                self.finish_and_poll(taken, tally, ran);
            }
            let Some(next) = &taken.job else { return };
            self.streak.set(self.streak.get().wrapping_add(1));
            if self.streak.get().is_multiple_of(CROWD_CHECK) {
                self.check_crowding();
            }
            if !std::ptr::eq(next.site(), tally.site) {
                return;
            }
        }
    }

    /// Counts this worker as free, resolves its task, and takes the next if there is one.
    #[inline(always)]
    fn finish_and_poll(&self, next: &mut Taken, tally: &Tally, ran: Ran) {
        // Another worker may have it, and the queue's lock. Both are then fetched at once.
        platform::prefetch_for_write(&*self.engine.progress);
        match &self.source {
            _ if self.engine.steals() => self.finish_then_poll(next, tally, ran),
            Source::Fifo(reader) => self.finish_holding(reader.lock(), next, tally, ran),
            Source::Sorted(sorter) => self.finish_sorted(sorter, next, tally, ran),
        }
    }

    #[inline(never)]
    fn finish_sorted(&self, sorter: &Sorter, next: &mut Taken, tally: &Tally, ran: Ran) {
        self.finish_holding(sorter.lock(), next, tally, ran);
    }

    /// One hold of the queue usually does it all.
    #[inline(always)]
    fn finish_holding(&self, mut hold: impl Hold, next: &mut Taken, tally: &Tally, ran: Ran) {
        let awaited = self.engine.progress.finish_chained();
        // No task is taken while a waker has still to be called.
        let left = ran.conclude_quietly(tally);
        if left.is_none() && self.is_reviewed() {
            next.stamp = hold.take_into(&mut next.job, self.streak.get() > 0);
        }
        drop(hold);
        if awaited {
            self.engine.make_room();
        }
        drop(left);
    }

    /// The same in steps. A worker that has a fork to go on with is not free.
    #[inline(never)]
    fn finish_then_poll(&self, next: &mut Taken, tally: &Tally, ran: Ran) {
        *next = Taken { job: self.seat.forks.pop(), stamp: None };
        if next.job.is_none() {
            self.engine.finish();
        }
        drop(ran.conclude_quietly(tally));
        if next.job.is_none() && self.is_reviewed() {
            self.poll(next);
        }
    }

    /// Claims a task that has a cell and, unless it has expired, runs it.
    #[inline(always)]
    fn run_shared(
        &self,
        tally: &Tally,
        task: Option<Fork>,
        stamp: Option<Stamp>,
        shown: bool,
    ) -> Ran {
        let Some(mut claim) = task.map(Job::from_parts).and_then(Job::claim) else {
            return Ran::Nothing;
        };
        if claim.deadline().is_some_and(|deadline| self.engine.clock.has_reached(deadline)) {
            claim.set_error(self.engine.condemn(claim.site(), &Verdict::EXPIRED));
            return Ran::TooLate(claim);
        }
        self.run_claimed(tally, &mut claim, stamp, shown);
        Ran::Shared(claim)
    }

    #[inline(always)]
    fn run_claimed(&self, tally: &Tally, claim: &mut Claim, stamp: Option<Stamp>, shown: bool) {
        let began = self.before(tally, stamp, shown);
        let ending = claim.run(&self.engine.name);
        // A destructor may take any time, so it runs while the worker still counts as busy.
        claim.drop_unread_result();
        self.after(tally, began, ending, shown);
    }

    /// Returns the time, if the task is timed. One inside another task is not `shown` in status.
    #[inline(always)]
    fn before(&self, tally: &Tally, stamp: Option<Stamp>, shown: bool) -> Option<Moment> {
        let began = tally.begin(&self.engine, stamp);
        if shown {
            self.seat.begin_task(began);
        }
        if !self.engine.hooks.is_empty() {
            self.engine.call_task_hooks(tally.site, None);
        }
        began
    }

    #[inline(always)]
    fn after(&self, tally: &Tally, began: Option<Moment>, ending: Ending, shown: bool) {
        if !self.engine.hooks.is_empty() {
            self.engine.call_task_hooks(tally.site, Some(&ending));
        }
        if shown {
            self.seat.end_task();
        }
        tally.end(&self.engine, began, ending);
    }

    #[inline(always)]
    pub(super) fn join_fork(&self, mut handle: Sole<'_>) -> bool {
        let Some((site, cell)) = self.seat.forks.take(handle.cell()) else { return false };
        let tally = self.tallies.of(&self.engine, site);
        let mut claim = match Claim::alone(site, cell, &mut handle) {
            Ok(claim) => claim,
            Err(cell) => {
                self.run_inside(&tally, Some((site, cell)));
                return false;
            }
        };
        self.run_claimed(&tally, &mut claim, None, false);
        tally.complete();
        claim.resolve_alone(&mut handle);
        true
    }

    /// Runs a task within the current one.
    #[inline(never)]
    fn run_inside(&self, tally: &Tally, task: Option<Fork>) {
        drop(self.run_shared(tally, task, None, false).conclude_quietly(tally));
    }

    pub(super) fn help(&self, site: &'static Site, cell: &CellRef) -> bool {
        let task = if cell.place() == Place::Forked && !cell.is_claimed() {
            // One in another worker's deque is left there, and goes inert.
            self.seat.forks.take(cell).or_else(|| Some((site, cell.clone())))
        } else if self.engine.discipline == Discipline::Strict {
            None
        } else {
            self.engine.withdraw_runnable(cell).map(|cell| (site, cell))
        };
        if task.is_none() {
            return false;
        }
        self.run_inside(&self.tallies.of(&self.engine, site), task);
        true
    }
}

impl Engine {
    #[cold]
    fn call_task_hooks(&self, site: &'static Site, ending: Option<&Ending>) {
        let task = TaskInfo::new(&self.name, site);
        for hooks in &self.hooks {
            match ending {
                None => report::contain("a `before_task` hook", || hooks.before_task(&task)),
                Some(ending) => report::contain("an `after_task` hook", || {
                    hooks.after_task(&task, ending.outcome())
                }),
            };
        }
    }

    /// Takes a task out of the queue, unless it is held back by a key or a delay.
    fn withdraw_runnable(self: &Arc<Self>, cell: &CellRef) -> Option<CellRef> {
        let mut state = self.state.lock();
        let withdrawn =
            matches!(cell.place(), Place::Queued(_)).then(|| state.withdraw(cell))??;
        self.settle(state);
        Some(withdrawn)
    }
}
