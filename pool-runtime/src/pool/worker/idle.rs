//! A worker that has no task.

use std::sync::Arc;
use std::time::Duration;

use super::{CROWD_CHECK, Taken, Worker};
use crate::platform;
use crate::pool::PoolState;
use crate::pool::activity::Seat;
use crate::pool::ready::{Hold, Source};
use crate::pool::sampling::{SLOW_TASK, Stamp};
use crate::pool::state::{Mark, Scout, State};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Clock, Guard, MODELLED, Moment, Pace, cpus, credit_yield};
use crate::task::Job;

/// Tasks this short are finished soonest by the workers already awake: another would only fight
/// them for the queue.
const TINY_TASK: Duration = Duration::from_nanos(150);
/// About what it costs to wake a thread.
const WAKING: Duration = Duration::from_micros(2);
/// How long a scout stands by before it checks on such workers again: at first, and at most.
const STAND_BY: [Duration; 2] = [Duration::from_micros(100), Duration::from_micros(400)];

/// How many workers to wake at once for tasks of this length. A chain of scouts, each woken by
/// the last, would mostly share one CPU.
fn fan_out(task: Duration) -> usize {
    match task {
        _ if task >= SLOW_TASK => usize::MAX,
        _ if task >= WAKING => 2 * cpus(),
        _ => 0,
    }
}

impl Mark {
    /// Whether this many workers have done only tiny tasks since `earlier`.
    fn is_brisk(self, earlier: Self, workers: usize) -> bool {
        let finished = u32::try_from(self.finished - earlier.finished).unwrap_or(u32::MAX);
        workers > 0 && (self.at - earlier.at) * (workers.min(cpus()) as u32) < TINY_TASK * finished
    }
}

impl Worker {
    fn now(&self) -> Mark {
        Mark { at: Clock::System.now(), finished: self.engine.progress.finished() }
    }

    /// Has this worker stop after its next task, if it shares a stream of tiny ones with another.
    #[cold]
    pub(super) fn check_crowding(&self) {
        let now = self.now();
        let shared = |last: &Mark| now.finished - last.finished > CROWD_CHECK as u64 * 5 / 4;
        let last = self.mark.replace(Some(now)).filter(|_| self.streak.get() > CROWD_CHECK);
        if let Some(last) = last.filter(|last| shared(last) && now.is_brisk(*last, 2)) {
            self.crowding_since.set(Some(last));
            self.reviewed.set(0);
        }
    }

    /// Takes a task from the queue, if there is one.
    pub(super) fn poll(&self, taken: &mut Taken) -> bool {
        taken.stamp = match &self.source {
            Source::Fifo(reader) => reader.lock().take_into(&mut taken.job, || false),
            Source::Sorted(sorter) => sorter.lock().take_into(&mut taken.job, || false),
        };
        taken.job.is_some()
    }

    fn poll_or_steal(&self, taken: &mut Taken) -> bool {
        if !self.poll(taken) && self.engine.steals() {
            *taken = Taken { job: self.engine.steal(), stamp: Stamp::NONE };
        }
        taken.job.is_some()
    }

    /// Finds the next task, sleeping if need be. Returns false if the worker has retired instead.
    pub(super) fn search(&self, taken: &mut Taken) -> bool {
        // The destructor of an unread result may have forked after the worker counted as free.
        if let Some(fork) = self.seat.forks.pop() {
            self.engine.state.lock().accepted += 1;
            *taken = Taken { job: Some(fork), stamp: Stamp::NONE };
            return true;
        }
        let streak = self.streak.take();
        if self.is_reviewed() && (self.poll_or_steal(taken) || self.spin(streak, taken)) {
            return true;
        }
        let mut idle_since = None;
        while self.rest(&mut idle_since) {
            if self.poll_or_steal(taken) {
                self.spinner.woke();
                if self.is_scout.replace(false) {
                    let mut state = self.engine.state.lock();
                    state.scout = None;
                    self.engine.call_thief_or_settle(state);
                }
                return true;
            }
        }
        false
    }

    /// Expects as many tasks as have come since the last spin.
    fn pace(&self, streak: usize) -> Pace {
        let finished = self.engine.progress.finished();
        let one_at_a_time = finished - self.finished_at_spin.replace(finished) == 1;
        if one_at_a_time { Pace::EAGER } else { Pace::trailing(2 * streak) }
    }

    fn spin(&self, streak: usize, taken: &mut Taken) -> bool {
        if MODELLED {
            return false;
        }
        if streak > CROWD_CHECK {
            credit_yield(streak);
        }
        let pace = self.pace(streak);
        let poll = || self.poll_or_steal(taken).then_some(());
        if self.engine.spinners.fetch_add(1, Relaxed) < cpus().div_ceil(2) {
            self.spinner.spin(pace, poll);
        } else {
            self.spinner.step_aside(pace, poll);
        }
        taken.job.iter().for_each(Job::prefetch);
        self.engine.spinners.fetch_sub(1, Relaxed);
        // The submitter has just read this, to see whether we were free.
        platform::prefetch_for_write(&*self.engine.progress);
        taken.job.is_some()
    }

    /// Sleeps until there may be a task. Returns false if the worker has retired instead.
    fn rest(&self, idle_since: &mut Option<Moment>) -> bool {
        let engine = &self.engine;
        self.tallies.flush(engine);
        let mut state = engine.state.lock();
        loop {
            self.reviewed.set(engine.signals.review.load(Relaxed));
            let outdated = !Arc::ptr_eq(&self.setup, &state.setup)
                && !self.setup.has_same_threads(&state.setup);
            if outdated || state.threads > state.ceiling {
                return self.retire(state, outdated);
            }
            let crowding = self.crowding_since.take().filter(|_| state.phase == PoolState::Running);
            if let (Some(since), None) = (crowding, state.scout) {
                state.scout = Some(Scout::new(&self.parker, since));
                state = self.become_scout(state);
                continue;
            }
            let leaves_it_to_others = crowding.is_some() && state.awake() > 2;
            if state.ready.len() > 0 && !leaves_it_to_others {
                return true;
            }
            state.refresh(&engine.progress);
            let spec = state.spec();
            let mortal = state.threads > spec.core || spec.core_timeout;
            let mut since = || *idle_since.get_or_insert_with(|| engine.clock.now());
            let deadline = if mortal { since() + spec.keep_alive } else { Moment::NEVER };
            if self.engine.steals() && engine.has_forks_after_asking(&state) {
                return true;
            }
            if engine.clock.has_reached(deadline)
                || (state.phase != PoolState::Running && !state.expects_work())
            {
                return self.retire(state, false);
            }
            if self.is_scout.replace(false) {
                state.scout = None;
            }
            if let Some(time) = self.tallies.last_run_time() {
                state.fan_out = fan_out(time);
            }
            state.sleepers.push(self.parker.clone());
            if state.awake() == 0 {
                state.ready.trim();
                state.sampler = engine.new_sampler();
            }
            if state.watchers.is_empty() && state.blocked.is_empty() {
                drop(state)
            } else {
                engine.settle_with_spare_worker(state)
            }
            self.seat.while_idle(|| engine.clock.park_until(&self.parker, deadline));
            state = engine.state.lock();
            match state.sleepers.iter().rposition(|sleeper| Arc::ptr_eq(sleeper, &self.parker)) {
                Some(index) => drop(state.sleepers.remove(index)),
                None => state = self.become_scout(state),
            }
        }
    }

    /// If it is the scout, takes up the role, and stands by while the others keep up with a stream of tiny tasks.
    /// As long as it does, nobody pays for waking anyone.
    fn become_scout<'a>(&'a self, mut state: Guard<'a, State>) -> Guard<'a, State> {
        self.is_scout
            .set(state.scout.is_some_and(|it| it.parker == Arc::as_ptr(&self.parker).addr()));
        let mut nap = STAND_BY[0];
        while let Some(scout) = state.scout.filter(|_| self.is_scout.get() && !MODELLED) {
            let now = self.now();
            if !now.is_brisk(scout.since, state.awake() - 1) {
                break;
            }
            state.scout = Some(Scout { since: now, ..scout });
            drop(state);
            self.seat.while_idle(|| std::thread::sleep(nap));
            nap = STAND_BY[1].min(2 * nap);
            state = self.engine.state.lock();
        }
        state
    }

    fn retire(&self, mut state: Guard<'_, State>, replace: bool) -> bool {
        if self.is_scout.get() {
            state.scout = None;
        }
        state.vacate(&self.seat);
        let replace = replace && state.spec().prestart;
        self.engine.settle_with_spare_worker(state);
        if replace {
            self.engine.prestart();
        }
        false
    }
}

impl State {
    /// Stops counting a worker as one of the pool's threads.
    pub fn vacate(&mut self, seat: &Arc<Seat>) {
        self.threads -= 1;
        self.submitted += seat.forks.pushed();
        self.seats.retain(|other| !Arc::ptr_eq(other, seat));
        self.ready.trim();
    }
}
