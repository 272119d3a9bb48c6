//! Whether the pool has room for a task, and where it puts it.

use std::io;

use super::{Submission, Submitted};
use crate::pool::backlog::Limit;
use crate::pool::engine::{Locked, State};
use crate::pool::metrics::PoolState;
use crate::pool::worker;
use crate::spec::Rejection;
use crate::sync::Moment;
use crate::task::{Job, LaneKind, Reason};

/// Where a new task can go.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    NewThread,
    Queue,
    Full(Limit),
}

impl<'a> Submission<'a> {
    /// Admits a task by the full rules. `State::is_sure_to_fit` is a shortcut through them.
    #[inline(never)]
    pub(super) fn admit(&self, mut state: Locked<'a>, job: Job) -> Submitted {
        // The rules begin with a census, which sorts the inbox and stops the workers meanwhile.
        // A stream of keyed tasks does without one, for as long as room is sure or soon comes.
        let mut tries = 0;
        while state.backlog.has_unsorted() && self.terms.is_plain() {
            state.backlog.refresh();
            state.update_bounds();
            if state.is_sure_to_fit(&job) {
                self.engine.enqueue(state, job);
                return Ok(None);
            }
            let would_wait = matches!(state.spec().rejection, Rejection::Block { .. })
                && state.backlog.load() >= state.spec().capacity.max(state.roster.threads())
                && state.roster.headroom() == 0
                && !worker::is_current(self.engine);
            if !would_wait || !self.may_poll(&state, tries) {
                break;
            }
            tries = self.poll(state, tries, || ());
            state = self.engine.lock();
        }
        self.admit_again(state, job, 0)
    }

    /// `tries` says how often the submitter has polled for room already.
    pub(super) fn admit_again(&self, mut state: Locked<'a>, mut job: Job, tries: u32) -> Submitted {
        let engine = self.engine;
        let mut start_error: Option<io::Error> = None;
        loop {
            if let Some(reason) = self.refusal(&state) {
                drop(state);
                let error = reason.error(job.site, &engine.name);
                return self.refuse(job, error);
            }
            let mut route = self.route(&mut state, &job, start_error.is_none());
            if route == Route::Queue {
                if !state.backlog.is_custom() || self.terms.due.is_some() {
                    self.place(state, job);
                    return Ok(None);
                }
                // A user's queue may refuse a task, unless a worker is free for it.
                let has_free_worker = state.has_free_worker();
                state.backlog.push(job);
                let Some(refused) =
                    (!has_free_worker).then(|| state.backlog.take_refused()).flatten()
                else {
                    engine.settle(state);
                    return Ok(None);
                };
                let can_grow = start_error.is_none() && state.roster.headroom() > 0;
                (job, route) =
                    (refused, if can_grow { Route::NewThread } else { Route::Full(Limit::Queue) });
            }
            match (route, start_error) {
                (Route::Full(_), Some(error)) if state.roster.threads() == 0 => {
                    drop(state);
                    let error = Reason::no_thread(&error).error(job.site, &engine.name);
                    return self.refuse(job, error);
                }
                (Route::Full(limit), error) => return self.reject(state, job, limit, error, tries),
                _ => {}
            }
            let Err((unstarted, error)) = self.start_thread(state, job) else { return Ok(None) };
            (job, start_error, state) = (unstarted, Some(error), engine.lock());
        }
    }

    fn refusal(&self, state: &State) -> Option<Reason> {
        let is_late = |horizon| {
            self.terms.is_periodic || self.terms.due.is_some_and(|(due, _)| due > horizon)
        };
        if self.terms.refusal.is_some() {
            self.terms.refusal.cloned()
        } else if state.phase != PoolState::Running {
            Some(self.engine.refusal().clone())
        } else {
            state.timers.horizon.is_some_and(is_late).then_some(Reason::TOO_LATE)
        }
    }

    /// Java's order, except that a free worker counts as room.
    fn route(&self, state: &mut State, job: &Job, may_start: bool) -> Route {
        // Room goes to those who have waited for it first.
        let slot = |state: &State, limit| {
            if state.line.count(limit) == 0 && state.has_room(limit) {
                Route::Queue
            } else {
                Route::Full(limit)
            }
        };
        if self.terms.is_periodic {
            return Route::Queue;
        }
        state.backlog.census();
        if self.terms.due.is_some() {
            return slot(state, state.limit_for_delays());
        }
        let mut is_held =
            state.is_paused || (state.backlog.is_throttled() && state.backlog.held() > 0);
        for kind in LaneKind::ALL {
            let Some(key) = job.extras.as_ref().and_then(|extras| extras.key(kind)) else {
                continue;
            };
            let Some(lane) = state.backlog.head().sorted().find_lane(kind, key) else { continue };
            is_held |= state.backlog.head().sorted().would_hold(lane);
            if state.lane_capacity(kind).is_some() && slot(state, Limit::Lane(lane)) != Route::Queue
            {
                return Route::Full(Limit::Lane(lane));
            }
        }
        if is_held {
            return slot(state, Limit::Queue);
        }

        let (threads, can_grow) =
            (state.roster.threads(), may_start && state.roster.headroom() > 0);
        // Soon after a failed start, another is tried only for a task that would be refused.
        let is_eager = can_grow && self.engine.may_start(state);
        if is_eager && threads < state.spec().core {
            Route::NewThread
        } else if state.has_free_worker() {
            Route::Queue
        } else if is_eager && threads < state.eager_threads() {
            Route::NewThread
        } else if threads > 0 && slot(state, Limit::Queue) == Route::Queue {
            Route::Queue
        } else if can_grow {
            Route::NewThread
        } else {
            Route::Full(Limit::Queue)
        }
    }

    /// Puts a task where it waits, whether or not there is room, and unlocks.
    pub(super) fn place(&self, mut state: Locked<'_>, job: Job) {
        if let Some((due, now)) = self.terms.due {
            let look_at = state.timers.delayed.push(job, now, due, self.terms.is_periodic);
            state.lower_bounds();
            if !state.timers.will_wake_by(look_at) || !state.line.is_empty() {
                self.engine.settle(state);
            }
            return;
        }
        state.update_bounds();
        if state.is_sure_to_fit(&job) {
            return self.engine.enqueue(state, job);
        }
        state.backlog.push(job);
        self.engine.settle(state);
    }

    /// Starts a worker for the task. If that fails, the task is given back.
    fn start_thread(&self, mut state: Locked<'_>, job: Job) -> Result<(), (Job, io::Error)> {
        let engine = self.engine;
        // Permits are given out by the backlog, so a task that needs one goes that way.
        if job.has_lane() || state.backlog.is_throttled() {
            state.backlog.push(job);
            engine.add_workers(state, 1);
            return Ok(());
        }
        let (site, start_by) = (job.site, job.start_by());
        let expiring = job.cell().filter(|_| start_by != Moment::NEVER).cloned();
        let launch = state.reserve_thread(Some(job));
        engine.settle(state);
        if let Err((Some(job), error)) = engine.launch(launch) {
            return Err((job, error));
        }
        // The thread may be slow to come. Not sooner: after a failed start the task may go to
        // another pool, or to a handler.
        expiring.inspect(|cell| engine.set_alarm(start_by, site, cell));
        Ok(())
    }
}
