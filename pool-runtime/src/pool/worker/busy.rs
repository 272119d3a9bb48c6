//! A worker that has a task.

use std::sync::Arc;

use super::observe::Depth;
use super::{CROWD_CHECK, Taken, Worker};
use crate::platform;
use crate::pool::Engine;
use crate::pool::forks::Fork;
use crate::pool::ready::{Hold, Source};
use crate::pool::sampling::Stamp;
use crate::pool::tally::Tally;
use crate::pool::verdict::Verdict;
use crate::spec::Discipline;
use crate::task::{CellRef, Claim, Job, Place, Site, Sole};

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
    pub(super) fn run_series(&self, tally: &Tally, taken: &mut Taken) {
        match &self.source {
            _ if self.engine.steals() => {
                self.run_each(tally, taken, |next, ran| self.finish_then_poll(next, tally, ran))
            }
            Source::Fifo(reader) => self.run_each(
                tally,
                taken,
                #[inline(always)]
                move |next, ran| self.finish_holding(|| reader.lock(), next, tally, ran),
            ),
            Source::Sorted(sorter) => self.run_each(tally, taken, |next, ran| {
                self.finish_holding(|| sorter.lock(), next, tally, ran)
            }),
        }
    }

    /// `finish` counts this worker as free, resolves its task, and takes the next if there is one.
    #[inline(never)]
    fn run_each(&self, tally: &Tally, taken: &mut Taken, finish: impl Fn(&mut Taken, Ran)) {
        let site = tally.site;
        loop {
            let Taken { job, stamp } = taken;
            if job.as_ref().is_some_and(|job| job.cell().is_none()) {
                self.observe(tally, *stamp, Depth::Outermost, || {
                    Job::run_inline(job, site, &self.engine.name)
                });
                finish(taken, Ran::Detached);
            } else {
                let ran = self.run_shared(tally, Job::take_parts(job), *stamp, Depth::Outermost);
                finish(taken, ran);
            }
            let Some(next) = &taken.job else { return };
            let is_same = std::ptr::eq(next.site(), site);
            self.streak.set(self.streak.get().wrapping_add(1));
            if self.streak.get().is_multiple_of(CROWD_CHECK) {
                self.check_crowding();
            }
            if !is_same {
                return;
            }
        }
    }

    /// One hold of the queue usually does it all.
    #[inline(always)]
    fn finish_holding<H: Hold>(
        &self,
        lock: impl FnOnce() -> H,
        next: &mut Taken,
        tally: &Tally,
        ran: Ran,
    ) {
        let progress = &*self.engine.progress;
        // Another worker may have it, and the queue's lock. Both are then fetched at once.
        platform::prefetch_for_write(progress);
        let mut hold = lock();
        let awaited = progress.finish_chained();
        // No task is taken while a waker has still to be called.
        let left = ran.conclude_quietly(tally);
        if left.is_none() && self.is_reviewed() {
            next.stamp = hold.take_into(&mut next.job, || self.streak.get() > 0);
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
        *next = Taken { job: self.seat.forks.pop(), stamp: Stamp::NONE };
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
    fn run_shared(&self, tally: &Tally, task: Option<Fork>, stamp: Stamp, depth: Depth) -> Ran {
        let Some(mut claim) = task.map(Job::from_parts).and_then(Job::claim) else {
            return Ran::Nothing;
        };
        if claim.deadline().is_some_and(|deadline| self.engine.clock.has_reached(deadline)) {
            claim.set_error(self.engine.condemn(claim.site(), &Verdict::EXPIRED));
            return Ran::TooLate(claim);
        }
        self.run_claimed(tally, &mut claim, stamp, depth);
        Ran::Shared(claim)
    }

    #[inline(always)]
    fn run_claimed(&self, tally: &Tally, claim: &mut Claim, stamp: Stamp, depth: Depth) {
        self.observe(
            tally,
            stamp,
            depth,
            #[inline(always)]
            || {
                let ending = claim.run(&self.engine.name);
                // A destructor may take any time, so it runs while the worker still counts as busy.
                claim.drop_unread_result();
                ending
            },
        );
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
        self.run_claimed(&tally, &mut claim, Stamp::NONE, Depth::Nested);
        tally.complete();
        claim.resolve_alone(&mut handle);
        true
    }

    /// Runs a task within the current one.
    #[inline(never)]
    fn run_inside(&self, tally: &Tally, task: Option<Fork>) {
        drop(self.run_shared(tally, task, Stamp::NONE, Depth::Nested).conclude_quietly(tally));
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
    /// Takes a task out of the queue, unless it is held back by a key or a delay.
    fn withdraw_runnable(self: &Arc<Self>, cell: &CellRef) -> Option<CellRef> {
        let mut state = self.state.lock();
        let withdrawn =
            matches!(cell.place(), Place::Queued(_)).then(|| state.withdraw(cell))??;
        self.settle(state);
        Some(withdrawn)
    }
}
