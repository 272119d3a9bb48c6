//! A worker that has no task.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use super::Worker;
use crate::pool::backlog::{Forks, Head};
use crate::pool::engine::{Locked, State};
use crate::pool::metrics::{PoolState, Stamp, note_activity};
use crate::steal::{Loot, Stolen};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Clock, MODELLED, Moment, Pace, cpus};
use crate::task::{Job, cache};

/// About what it costs to wake a thread. Tasks longer than this are worth several wake-ups at once.
const WAKING: Duration = Duration::from_micros(2);
/// How long a pool is idle before it gives back the memory of a burst.
const TRIM_AFTER: Duration = Duration::from_millis(100);
/// How long a worker that stands by sleeps: the most that a task can wait because of it.
const STAND_BY: Duration = Duration::from_micros(200);
/// Workers keep up if each ends a task this often. That is a few trips between caches, which is
/// what one more worker would add to each task, on any number of cores.
const KEEPING_UP: Duration = Duration::from_nanos(150);

pub(super) enum Found {
    /// It is in the place that the search was given.
    Task(Stamp),
    Half(Stolen<Forks>),
}

impl Worker {
    /// Finds the next task, sleeping if need be. `None` if the worker has retired instead.
    pub(super) fn search(&self, next: &mut Option<Job>) -> Option<Found> {
        let mut idle_since = None;
        loop {
            if self.is_reviewed()
                && let Some(taken) = self.look_and_spin(next)
            {
                return Some(taken);
            }
            if let Break(taken) = self.rest(next, &mut idle_since) {
                return taken.map(Found::Task);
            }
        }
    }

    fn look_and_spin(&self, next: &mut Option<Job>) -> Option<Found> {
        let engine = &self.engine;
        let mut head = engine.source.lock();
        if let Some(taken) = head.take(next) {
            self.streak.set(self.streak.get() + 1);
            return Some(self.unlock_with(head, Found::Task(taken)));
        }
        let mut next_slot = head.next_slot();
        drop(head);
        let stolen = self.steal(next);
        if stolen.is_some() || MODELLED {
            return stolen;
        }

        let poll = || {
            if next_slot.as_ref().is_none_or(|slot| slot.has_been_filled()) {
                let mut head = engine.source.lock();
                match head.take(next) {
                    Some(taken) => return Some(self.unlock_with(head, Found::Task(taken))),
                    None => next_slot = head.next_slot(),
                }
            }
            self.steal(next)
        };
        let taken = self.spinner.spin(self.pace(), poll);
        next.as_ref().inspect(|job| job.prefetch());
        engine.source.prefetch();
        taken
    }

    #[inline]
    pub(super) fn unlock_with<T>(&self, mut head: Head<'_>, taken: T) -> T {
        let needs_settling = head.needs_settling();
        drop(head);
        if needs_settling {
            self.settle();
        }
        taken
    }

    /// Expects as many tasks as have come since the last spin.
    fn pace(&self) -> Pace {
        let (finished, streak) = (self.engine.source.finished(), self.streak.take());
        let one_at_a_time = finished - self.finished_at_spin.replace(finished) == 1;
        if one_at_a_time { Pace::EAGER } else { Pace::trailing(2 * streak) }
    }

    /// Takes a fork, its own or another's. It then counts as busy, and calls a thief for any others.
    #[inline]
    fn steal(&self, next: &mut Option<Job>) -> Option<Found> {
        let loot = self.owner.deque.pop().map(Loot::Job).or_else(|| self.owner.steal())?;
        let mut state = self.engine.lock();
        state.backlog.count_direct();
        self.engine.settle(state);
        Some(match loot {
            Loot::Job(job) => {
                *next = Some(job);
                Found::Task(Stamp::NONE)
            }
            Loot::Half(half) => Found::Half(half),
        })
    }

    /// Sleeps until there is a task, or the worker retires. Continues if it should search again.
    fn rest(
        &self,
        next: &mut Option<Job>,
        idle_since: &mut Option<Moment>,
    ) -> ControlFlow<Option<Stamp>> {
        let engine = &self.engine;
        self.owner.leave_group();
        self.tallies.flush(engine.signals.timings.load(Relaxed));
        let mut state = engine.lock();
        let mut may_trim = true;
        loop {
            self.reviewed.set(engine.signals.review.load(Relaxed));
            let is_outdated = !Arc::ptr_eq(&self.setup, &state.setup)
                && !self.setup.has_same_threads(&state.setup);
            if is_outdated || state.roster.threads() > state.roster.ceiling {
                return self.retire(state, is_outdated);
            }
            let stands_by = self.should_stand_by(&mut state);
            let taken = if stands_by { None } else { engine.source.lock().take(next) };
            if taken.is_some() {
                engine.settle(state);
                return Break(taken);
            }
            if engine.stealing.is_in_use() && engine.stealing.has_forks_after_asking() {
                return Continue(());
            }
            state.backlog.refresh();
            let retires_at = self.retires_at(&state, idle_since);
            let is_closing = state.phase != PoolState::Running && !engine.expects_work(&state);
            if is_closing || engine.clock.has_reached(retires_at) {
                return self.retire(state, false);
            }
            // Without its timer thread, the pool's workers keep its time.
            let stands_in_until =
                state.timers.thread_retry().map(|at| at.min(engine.next_timer(&mut state)));

            if let Some(time) = self.tallies.last_run_time() {
                state.roster.fan_out = if time >= WAKING { 2 * cpus() } else { 0 };
            }
            state.roster.fall_asleep(&self.parker);
            state.roster.has_stand_by |= stands_by;
            if state.roster.awake() == 0 {
                engine.resample(&mut state);
            }
            let trims = !stands_by
                && std::mem::take(&mut may_trim)
                && (state.backlog.has_excess() || cache::has_excess());
            engine.settle(state);
            let until = retires_at.min(stands_in_until.unwrap_or(Moment::NEVER));
            self.activity.while_idle(|| {
                engine.clock.park_at_most(
                    &self.parker,
                    until,
                    stands_by.then_some(STAND_BY).or(trims.then_some(TRIM_AFTER)),
                )
            });

            state = engine.lock();
            state.roster.has_stand_by &= !stands_by;
            let was_last = state.roster.awake() == 0;
            if state.roster.wake_up(&self.parker) {
                note_activity();
                may_trim = true;
            } else if (trims && was_last) || stands_in_until.is_some() {
                state.backlog.trim();
                drop(state);
                cache::trim();
                self.settle();
                state = engine.lock();
            }
        }
    }

    /// Whether the other workers have kept up since this one last asked.
    fn should_stand_by(&self, state: &mut State) -> bool {
        let others = state.roster.awake() - 1;
        let is_plain = state.phase == PoolState::Running && !self.engine.stealing.is_in_use();
        if MODELLED || others == 0 || state.roster.has_stand_by || !is_plain {
            return false;
        }
        state.backlog.refresh();
        let (now, finished) = (Clock::System.now(), state.backlog.finished());
        let (since, before) = self.last_look.replace((now, finished));
        // With few tasks waiting, it is their submitters that set the pace.
        let each = if state.backlog.runnable() < 64 { WAKING / 2 } else { KEEPING_UP };
        let expected = (now - since).as_nanos() * others as u128 / each.as_nanos();
        u128::from(finished - before) > expected
    }

    fn retires_at(&self, state: &State, idle_since: &mut Option<Moment>) -> Moment {
        let (spec, threads) = (state.spec(), state.roster.threads());
        let is_timekeeper = threads == 1 && state.timers.thread_retry().is_some();
        if is_timekeeper || (threads <= spec.core && !spec.core_timeout) {
            return Moment::NEVER;
        }
        *idle_since.get_or_insert_with(|| self.engine.clock.now()) + spec.keep_alive
    }

    fn retire(&self, mut state: Locked<'_>, is_replaced: bool) -> ControlFlow<Option<Stamp>> {
        self.engine.strike_off(&mut state, &self.activity);
        state.roster.retire();
        state.backlog.trim();
        let is_replaced = is_replaced && state.spec().prestart;
        self.engine.settle(state);
        if is_replaced {
            self.engine.prestart();
        }
        Break(None)
    }
}
