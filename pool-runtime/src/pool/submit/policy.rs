//! What becomes of a task that finds its pool full.

use std::io;

use super::{Caller, Submission, Submitted, WhenFull, options};
use crate::pool::backlog::Limit;
use crate::pool::engine::{Locked, Pool, Saturation, State};
use crate::pool::join::{self, Until};
use crate::pool::metrics::{Count, EventKind};
use crate::pool::worker;
use crate::spec::{Discipline, Rejection};
use crate::sync::{Pace, spin_then};
use crate::task::{Cause, Job, LaneKind, TaskError, runtime};

/// Under `caller_runs`, a thread runs at most this many tasks one inside the other. Beyond that it
/// is treated as one of the pool's workers under `block`.
const DEEPEST_CALLER: u32 = 16;
/// How often a submitter polls for room, and is beaten to it, before it joins the line.
const POLLS: u32 = 4;

const TURNED_AWAY: &[EventKind] = &[EventKind::Saturated, EventKind::Rejected];

impl<'a> Submission<'a> {
    /// Applies the rejection policy to a task that would overrun `limit`.
    #[inline]
    pub(super) fn reject(
        &self,
        mut state: Locked<'a>,
        job: Job,
        limit: Limit,
        start_error: Option<io::Error>,
        tries: u32,
    ) -> Submitted {
        let engine = self.engine;
        let waits = match state.spec().rejection {
            Rejection::Block { .. } => true,
            Rejection::CallerRuns => !self.may_run_here(&state, &job),
            _ => false,
        };
        if waits || self.caller == Caller::Scope(WhenFull::Wait) {
            return self.wait_for_room(state, job, limit, tries);
        }
        let mut full = Saturation::of(&state, limit);
        full.start_error = start_error.map(|error| error.to_string());
        let turn_away = |job: Job, cause: Cause| {
            let error = engine.turn_away(job.site, &full, cause, TURNED_AWAY);
            self.refuse(job, error)
        };
        if matches!(state.spec().rejection, Rejection::DiscardOldest)
            && let Some(victim) = evict(&mut state, limit)
        {
            self.place(state, job);
            let error = engine.turn_away(victim.site, &full, TaskError::Discarded, TURNED_AWAY);
            engine.abort(victim, error);
            return Ok(None);
        }
        match state.spec().rejection {
            Rejection::Abort => {
                drop(state);
                turn_away(job, TaskError::Rejected)
            }
            Rejection::Discard | Rejection::DiscardOldest => {
                drop(state);
                turn_away(job, TaskError::Discarded)
            }
            Rejection::CallerRuns => {
                drop(state);
                engine.emit(EventKind::Saturated, None, &full);
                runtime::hand_over(|| worker::run_on_caller(engine, job));
                Ok(None)
            }
            _ => {
                let setup = state.setup.clone();
                drop(state);
                match (&setup.overflow, &setup.handler) {
                    _ if self.is_in_order(&job) => turn_away(job, TaskError::Rejected),
                    (Some(next), _) => {
                        engine.emit(EventKind::Saturated, None, &full);
                        self.overflow(next, job)
                    }
                    (_, Some(handler)) => self.hand_to(handler, job, &full),
                    (None, None) => turn_away(job, TaskError::Rejected),
                }
            }
        }
    }

    /// Whether the task has a place in an order, which it would lose anywhere but in this queue.
    fn is_in_order(&self, job: &Job) -> bool {
        self.terms.due.is_some()
            || job.extras.as_ref().is_some_and(|it| it.key(LaneKind::Key).is_some())
    }

    /// Whether running the task on its submitter breaks no promise.
    fn may_run_here(&self, state: &State, job: &Job) -> bool {
        // A future on one of the pool's own workers is there already.
        (self.caller != Caller::Future || worker::is_current(self.engine))
            && worker::caller_depth() < DEEPEST_CALLER
            && self.engine.discipline != Discipline::Strict
            && !self.is_in_order(job)
            && !state.backlog.is_throttled()
            && !(job.has_lane() && state.spec().sharing.running_per_tenant.is_some())
    }

    /// Queues the task, and holds its submitter back unless that may overdraw the limit.
    #[inline(never)]
    fn wait_for_room(
        &self,
        mut state: Locked<'a>,
        job: Job,
        limit: Limit,
        tries: u32,
    ) -> Submitted {
        let engine = self.engine;
        let may_overdraw = worker::is_current(engine) || worker::caller_depth() >= DEEPEST_CALLER;
        let full = (tries == 0).then(|| Saturation::of(&state, limit));
        let announce =
            || full.into_iter().for_each(|full| engine.emit(EventKind::Saturated, None, full));
        let excess = state.excess(limit);
        state.line.note_excess(excess);
        if may_overdraw && state.line.may_overdraw(excess) {
            self.place(state, job);
            announce();
            return Ok(None);
        }

        if self.may_poll(&state, tries) {
            let tries = self.poll(state, tries, announce);
            return self.admit_again(engine.lock(), job, tries);
        }

        let (site, (job, handle)) = (job.site, job.share());
        let cell = job.cell().expect("it has just been given one").clone();
        cell.set_blocked();
        state.line.join(site, cell.clone(), limit, may_overdraw, engine.clock.now());
        self.place(state, job);
        announce();
        if self.caller != Caller::Detached {
            return Ok(None);
        }
        let _ = join::wait(engine, site, &cell, Until::Admitted);
        // A task that has ended and is still marked never had room, so its error is the caller's.
        let error =
            handle.filter(|_| cell.is_blocked()).and_then(|mut handle| handle.take()?.err());
        error.map_or(Ok(None), Err)
    }

    pub(super) fn may_poll(&self, state: &State, tries: u32) -> bool {
        let is_thread = self.caller != Caller::Future && !worker::is_async_caller();
        is_thread && tries < POLLS && !state.spec().fair && state.line.is_empty()
    }

    /// Unlocks, calls `first`, and waits a moment for a task to finish: room for a tiny task comes
    /// sooner than a thread could sleep and be woken. Returns the new count of tries.
    pub(super) fn poll(&self, state: Locked<'_>, tries: u32, first: impl FnOnce()) -> u32 {
        let pace = Pace::trailing(state.roster.threads().saturating_add(state.spec().capacity) / 2);
        let seen = state.backlog.finished();
        drop(state);
        first();
        let has_moved = |(): &mut ()| (self.engine.source.finished() != seen).then_some(tries + 1);
        spin_then(pace, &mut (), has_moved, |()| POLLS)
    }

    fn overflow(&self, next: &Pool, mut job: Job) -> Submitted {
        self.engine.ledger.count(job.site, Count::Overflowed);
        let engine = next.engine();
        options::adopt_limits(engine, &mut job);
        let mut state = engine.lock();
        state.submitted += 1;
        let moved = Submission { pool: next, engine, ..*self }.admit(state, job)?;
        Ok(Some(moved.unwrap_or_else(|| next.clone())))
    }
}

/// Takes out the earliest arrival of those that count against `limit`.
fn evict(state: &mut State, limit: Limit) -> Option<Job> {
    match limit {
        Limit::Lane(lane) => state.backlog.remove_oldest(Some(lane)),
        Limit::Queue if state.unserved() + state.backlog.held() > 0 => {
            state.backlog.remove_oldest(None)
        }
        Limit::Queue if !state.spec().honours_delay() => None,
        Limit::Queue | Limit::Delays => state.remove_oldest_delayed(),
    }
}
