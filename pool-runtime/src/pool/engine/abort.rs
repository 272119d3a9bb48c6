//! How a task ends if it does not run. `worker::run` is how it ends if it does.

use std::sync::Arc;
use std::task::Wake;

use super::{Engine, Saturation, State};
use crate::pool::backlog::Waiter;
use crate::pool::metrics::{Count, EventKind};
use crate::report;
use crate::spec::Rejection;
use crate::sync::Moment;
use crate::task::{Abandoned, Cause, CellRef, Claim, Job, Place, Reason, Site, TaskError, Work};

/// A task that was taken out of the line for room, to be ended once the pool is unlocked.
pub(crate) struct Expelled {
    waiter: Waiter,
    /// `None` if it is let through, or has started meanwhile.
    ending: Option<(Claim, Option<Job>, Why, Saturation)>,
}

#[derive(Clone, Copy)]
pub(super) enum Why {
    Full(Cause),
    Closed,
}

impl Engine {
    /// Ends a task that is in no queue. The error goes to its handle or, with none, is reported.
    pub fn abort(self: &Arc<Self>, job: Job, error: TaskError) {
        let claim = self.fail(job.site, job.work, &error, true);
        report::contain("the destructor of a task's key or context", || drop(job.extras));
        drop(claim);
    }

    /// As `abort`, for a submitter that will return the error itself.
    #[inline]
    pub fn abort_quietly(self: &Arc<Self>, job: Job, error: &TaskError) {
        let _claim = self.fail(job.site, job.work, error, false);
    }

    pub fn abort_all(self: &Arc<Self>, jobs: impl IntoIterator<Item = Job>, reason: &Reason) {
        for job in jobs {
            let error = reason.error(job.site, &self.name);
            self.abort(job, error);
        }
    }

    /// Counts a task that will not run, and drops its closure. Its handle resolves when the claim
    /// is dropped. If someone else has claimed it, all this is theirs to do.
    #[inline]
    pub fn fail(
        self: &Arc<Self>,
        site: &'static Site,
        work: Work,
        error: &TaskError,
        delivers: bool,
    ) -> Option<Claim> {
        match work {
            Work::Shared(cell) => {
                let claim = cell.claim()?;
                self.fail_claimed(site, &claim, Count::of(error), delivers.then(|| error.clone()));
                Some(claim)
            }
            Work::Inline(closure) => {
                self.ledger.count(site, Count::of(error));
                report::contain("the destructor of a task", || drop(closure));
                delivers.then(|| error.report_unread());
                None
            }
        }
    }

    pub fn fail_claimed(
        self: &Arc<Self>,
        site: &'static Site,
        claim: &Claim,
        count: Count,
        error: Option<TaskError>,
    ) {
        let cell = claim.cell();
        if cell.is_blocked() {
            let mut state = self.lock();
            let _waiter = state.line.leave(cell);
            self.settle(state);
        }
        self.ledger.count(site, count);
        // A task that has had an attempt is not safe to repeat, so it does not merely expire.
        if cell.has_started() && matches!(error, Some(TaskError::Expired(_))) {
            if cell.abandoned().is_none() {
                self.ledger.count(site, Count::TimedOut);
            }
            return claim.fail(Some(Reason::TIMED_OUT.error(site, &self.name)));
        }
        claim.fail(error);
    }

    /// Ends a task that has not started, wherever it waits. Returns false if it is too late. With
    /// no reason it is cancelled, and that error is made only if someone reads it.
    pub fn revoke(
        self: &Arc<Self>,
        site: &'static Site,
        cell: &CellRef,
        reason: Option<&Reason>,
    ) -> bool {
        let Some(claim) = (!cell.is_claimed()).then(|| cell.clone().claim()).flatten() else {
            return false;
        };
        // A task that is not found is on its way to or from the queue, and goes inert.
        let mut state = self.lock();
        let was_delayed = matches!(cell.place(), Place::Delayed(_)) && !cell.has_started();
        let job = state.withdraw(cell);
        // One timer fewer of many matters only to those who wait for room.
        if job.is_some()
            && !(was_delayed && state.timers.delayed.len() > 0 && state.line.is_empty())
        {
            self.settle(state);
        } else {
            drop(state);
        }
        self.end_claimed(site, claim, job, reason.map(|reason| reason.error(site, &self.name)));
        true
    }

    fn end_claimed(
        self: &Arc<Self>,
        site: &'static Site,
        claim: Claim,
        job: Option<Job>,
        error: Option<TaskError>,
    ) {
        self.fail_claimed(site, &claim, error.as_ref().map_or(Count::Cancelled, Count::of), error);
        report::contain("the destructor of a task's key or context", || drop(job));
    }

    /// A task's deadline has come, or else the end of its `queue_timeout`. If it is running, whoever
    /// waits for it is answered all the same.
    pub fn expire(self: &Arc<Self>, site: &'static Site, cell: &CellRef) {
        if !self.is_ours() {
            return;
        }
        if !self.clock.has_reached(cell.deadline()) {
            let _ = !cell.has_started() && self.revoke(site, cell, Some(&Reason::QUEUE_TIMEOUT));
        } else if !self.revoke(site, cell, Some(&Reason::EXPIRED)) {
            self.time_out(site, cell);
            // A task between two attempts may have just become revocable.
            self.revoke(site, cell, Some(&Reason::EXPIRED));
        }
    }

    /// Answers whoever waits for a task that is running past its deadline.
    pub fn time_out(&self, site: &'static Site, cell: &CellRef) {
        cell.abandon_then(Abandoned::TimedOut, || self.ledger.count(site, Count::TimedOut));
    }

    /// Has `expire` called at this time, unless the task has been answered by then.
    pub fn set_alarm(self: &Arc<Self>, at: Moment, site: &'static Site, cell: &CellRef) {
        let mut state = self.lock();
        state.timers.set_alarm(at, site, cell.clone());
        if !state.timers.will_wake_by(at) {
            self.settle(state);
        }
    }

    /// Takes the first in line out of the pool, to end with the error of `why`. Given no reason, it
    /// is let through instead.
    pub(super) fn expel(&self, state: &mut State, why: Option<Why>) -> Option<Expelled> {
        let waiter = state.line.pop_oldest()?;
        // Claimed under the lock, it cannot be admitted meanwhile.
        let Some((why, claim)) = why.and_then(|why| Some((why, waiter.cell.clone().claim()?)))
        else {
            waiter.cell.clear_blocked();
            return Some(Expelled { waiter, ending: None });
        };
        let job = state.withdraw(&waiter.cell);
        state.backlog.census();
        Some(Expelled {
            ending: Some((claim, job, why, Saturation::of(state, waiter.limit))),
            waiter,
        })
    }

    pub(super) fn end_all_expelled(self: &Arc<Self>, expelled: Vec<Expelled>) {
        expelled.into_iter().for_each(|it| self.end_expelled(it));
    }

    fn end_expelled(self: &Arc<Self>, Expelled { waiter, ending }: Expelled) {
        if let Some((claim, job, why, full)) = ending {
            let error = match why {
                Why::Full(cause) => {
                    self.turn_away(waiter.site, &full, cause, &[EventKind::Rejected])
                }
                Why::Closed => self.refusal().error(waiter.site, &self.name),
            };
            self.end_claimed(waiter.site, claim, job, Some(error));
        }
        waiter.parker.into_iter().for_each(Wake::wake);
    }

    /// Applies a new policy to those who wait under the old one. They are queued already, so a
    /// policy that would have found them some other way to run simply lets them through.
    pub(super) fn reconsider_line(&self, state: &mut State) -> Vec<Expelled> {
        let why = match state.spec().rejection {
            Rejection::Block { .. } => return Vec::new(),
            Rejection::Abort => Some(Why::Full(TaskError::Rejected)),
            Rejection::Discard => Some(Why::Full(TaskError::Discarded)),
            _ => None,
        };
        std::iter::from_fn(|| self.expel(state, why)).collect()
    }
}
