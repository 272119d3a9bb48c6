//! Whether the pool takes a task, and where it puts it.

use std::io;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use super::engine::wake_all;
use super::lanes::Key;
use super::state::{Route, State};
use super::timers::Watch;
use super::verdict::Verdict;
use super::{Engine, PoolState};
use crate::sync::{Guard, Moment, Parker, Turn};
use crate::task::{Job, MakeJob};

/// More than the one that it adds, so that submitters catch up.
const RELEASED_BY_SUBMITTER: usize = 2;

/// A task's options, in terms of the pool's clock.
#[derive(Default)]
pub(super) struct Terms {
    pub priority: i32,
    pub key: Option<Key>,
    pub due: Option<Moment>,
    pub deadline: Option<Moment>,
    /// One run of a schedule: it needs no slot, never expires, and stops at shutdown.
    pub periodic: bool,
}

impl Terms {
    fn is_past(&self, horizon: Moment) -> bool {
        self.periodic || self.due.is_some_and(|due| due > horizon)
    }
}

pub(super) enum Offer<'a> {
    Accepted,
    /// The rejection policy decides, with the state still locked.
    Full(Job, Guard<'a, State>, Option<io::Error>),
    Refused(Job, Verdict),
}

impl Engine {
    /// The fast path: queues a task with no options, if that is sure to be right. Otherwise
    /// returns it.
    #[inline(always)]
    pub(super) fn try_enqueue<J: MakeJob>(&self, job: J, priority: i32) -> Option<J> {
        let mut state = self.state.lock();
        if state.accepted >= state.limit {
            return Some(job);
        }
        state.submitted += 1;
        state.enqueue(job, priority, &self.clock);
        if state.may_recruit() {
            self.recruit(state);
        }
        None
    }

    /// As `try_enqueue`, for a task that must start within `timeout`.
    #[inline(never)]
    pub(super) fn try_enqueue_expiring(
        self: &Arc<Self>,
        job: &mut Option<Job>,
        priority: i32,
        timeout: Duration,
    ) {
        let deadline = self.clock.now() + timeout;
        Job::set_deadline(job, deadline);
        let mut state = self.state.lock();
        if state.accepted < state.limit {
            state.submitted += 1;
            job.iter().for_each(|job| state.timers.watch(Watch::of(job)));
            state.enqueue(job, priority, &self.clock);
            if state.timers.will_wake_by(deadline) {
                self.recruit(state)
            } else {
                self.settle(state)
            }
        }
    }

    /// The fast path for a task with only a delay.
    pub(super) fn try_delay(self: &Arc<Self>, job: &mut Option<Job>, delay: Duration) {
        let mut state = self.state.lock();
        let is_open = state.timers.horizon.is_none() && state.blocked.is_empty();
        if !is_open || !state.has_slot_for_delay() {
            return;
        }
        state.submitted += 1;
        state.limit = state.limit.saturating_sub(1);
        // Read under the lock, the times of equal delays arrive in order.
        let now = self.clock.now();
        let look_at = state.timers.delayed.push_plain(job, now + delay, delay);
        let mut wakers = Vec::new();
        // A stream of submitters would keep the timekeeper from the lock, so they do its work.
        let released = state.release_due(now, RELEASED_BY_SUBMITTER, &self.clock, &mut wakers);
        state.timers.helped += released;
        let may_need_thread = released > 0 && state.accepted > state.limit;
        if may_need_thread || !state.timers.will_wake_by(look_at) {
            self.settle(state);
        } else if released > 0 && state.may_recruit() {
            self.recruit(state);
        } else {
            drop(state);
        }
        if !wakers.is_empty() {
            wake_all(wakers);
        }
    }

    #[inline(never)]
    fn recruit(&self, mut state: Guard<'_, State>) {
        let scout = state.recruit(&self.progress);
        self.unlock_and_wake(state, scout);
    }

    /// Wakes a worker that has been summoned, if there is one.
    pub(super) fn unlock_and_wake(&self, state: Guard<'_, State>, worker: Option<Arc<Parker>>) {
        if let Some(worker) = worker {
            self.advertise_thieves(&state);
            drop(state);
            worker.wake();
        }
    }

    /// Admits a task by the full rules. `turn` is the submitter's place among those that wait.
    pub(super) fn offer<'a>(
        self: &'a Arc<Self>,
        mut state: Guard<'a, State>,
        mut job: Job,
        terms: &Terms,
        turn: Option<Turn>,
    ) -> Offer<'a> {
        let mut start_error = None;
        loop {
            if state.phase != PoolState::Running {
                return Offer::Refused(job, Verdict::SHUT_DOWN);
            }
            if state.timers.horizon.is_some_and(|horizon| terms.is_past(horizon)) {
                return Offer::Refused(job, Verdict::TOO_LATE);
            }
            state.refresh(&self.progress);
            let mut route = self.route(&state, terms, turn, start_error.is_none());
            if route == Route::Queue {
                match self.try_place(&mut state, job, terms) {
                    Ok(()) => break,
                    Err(refused) => job = refused,
                }
                let can_grow = start_error.is_none() && state.threads < state.ceiling;
                route = if can_grow { Route::NewThread } else { Route::Full };
            }
            if route == Route::Full {
                return match start_error {
                    Some(error) if state.threads == 0 => {
                        Offer::Refused(job, Verdict::no_thread(&error))
                    }
                    error => Offer::Full(job, state, error),
                };
            }
            if terms.key.is_some() {
                // A failed start cannot be undone once the lane is open, so the task goes by
                // the queue, where it is then treated as any other.
                self.place(&mut state, job, terms);
                let launch = state.reserve_thread(None);
                self.settle(state);
                drop(self.launch(launch));
                return Offer::Accepted;
            }
            let watch = Watch::of(&job);
            let launch = state.reserve_thread(Some(job));
            self.settle(state);
            let Err((Some(unstarted), error)) = self.launch(launch) else {
                // Not sooner: after a failed start the task may go to another pool, or to a handler.
                if watch.is_some() {
                    self.watch_launched(watch);
                }
                return Offer::Accepted;
            };
            (job, start_error) = (unstarted, Some(error));
            state = self.state.lock();
        }
        self.settle(state);
        Offer::Accepted
    }

    /// Has a task expire on time even if the thread that was started for it is slow to come.
    fn watch_launched(self: &Arc<Self>, watch: Option<Watch>) {
        let mut state = self.state.lock();
        if state.phase == PoolState::Running {
            state.timers.watch(watch);
            self.settle(state);
        }
    }

    fn route(&self, state: &State, terms: &Terms, turn: Option<Turn>, may_start: bool) -> Route {
        let slot = |free| if free { Route::Queue } else { Route::Full };
        if terms.periodic {
            Route::Queue
        } else if state.spec().fair && !state.blocked.is_next(turn) {
            Route::Full
        } else if terms.due.is_some() {
            slot(state.has_slot_for_delay())
        } else if terms.key.as_ref().is_some_and(|key| state.lanes.is_open(key)) {
            slot(state.has_slot())
        } else {
            // Soon after a failed start, try another only for a task that would be refused.
            let eager = state.route(may_start && self.may_start(state));
            if eager == Route::Full { state.route(may_start) } else { eager }
        }
    }

    /// As `place`, but a custom queue may refuse.
    fn try_place(&self, state: &mut State, job: Job, terms: &Terms) -> Result<(), Job> {
        if !state.ready.can_refuse() || terms.due.is_some() || terms.key.is_some() {
            self.place(state, job, terms);
            return Ok(());
        }
        let (stamp, watch) = (state.next_stamp(&self.clock), Watch::of(&job));
        let has_free_worker = state.load() < state.threads;
        state.ready.offer((stamp, job), terms.priority, has_free_worker)?;
        state.timers.watch(watch);
        state.accepted += 1;
        Ok(())
    }

    /// Puts a task where it waits, whether or not there is room.
    pub(super) fn place(&self, state: &mut State, job: Job, terms: &Terms) {
        state.timers.watch(Watch::of(&job));
        let runnable = match (&terms.key, terms.due) {
            (_, Some(due)) => {
                return state.timers.delayed.push(job, due, terms.priority, terms.periodic);
            }
            (Some(key), None) => state.lanes.enter(key, job, terms.priority),
            (None, None) => Some(job),
        };
        if let Some(job) = runnable {
            state.enqueue(job, terms.priority, &self.clock);
        }
    }
}
