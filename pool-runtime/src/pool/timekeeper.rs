//! The thread that releases delayed tasks, expires stale ones and monitors a busy pool.
//!
//! It is not a worker, so it keeps time while every worker is stuck. It runs no tasks, exists
//! only while a pool has timers, and sleeps until the next one. Whoever submits a delayed task also
//! releases some that are due.

use std::io;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use super::engine::wake_all;
use super::sizing::{self, Sizer};
use super::state::State;
use super::timers::Timekeeper;
use super::verdict::Verdict;
use super::{Engine, EventKind, PoolState, thread_settings};
use crate::platform;
use crate::spec::Growth;
use crate::sync::{Alarm, Clock, Parker, thread};

/// Timers handled in one hold of the lock.
const BATCH: usize = 256;
/// Keeps the thread between timers that are cancelled as fast as they are set.
const MIN_LINGER: Duration = Duration::from_secs(1);
/// While submitters release this many tasks between its looks, and it is not behind, it looks
/// only every `HELPED_NAP`. Any timer may then be that much late.
const MUCH_HELP: usize = 8;
const HELPED_NAP: Duration = Duration::from_micros(50);
const MIN_MONITOR_PERIOD: Duration = Duration::from_millis(10);

/// What `settle` does about the timekeeper once it has unlocked.
pub(super) enum Orders {
    None,
    Start,
    Wake(Arc<Parker>),
}

impl Engine {
    pub(super) fn timekeeper_orders(&self, state: &mut State) -> Orders {
        if state.wants_monitor() && !state.timers.is_monitoring() && state.load() > 0 {
            state.timers.monitor = Some(self.clock.now() + monitor_period(state));
        }
        let dismissed =
            is_over(state) && matches!(state.timers.timekeeper, Timekeeper::Asleep { .. });
        if is_over(state) {
            state.timers.forget_watches();
        }
        if !dismissed && !state.timers.is_timekeeper_late() {
            return Orders::None;
        }
        match std::mem::replace(&mut state.timers.timekeeper, Timekeeper::Awake) {
            Timekeeper::Asleep { parker, .. } => Orders::Wake(parker),
            _ => {
                state.live += 1;
                Orders::Start
            }
        }
    }

    pub(super) fn direct_timekeeper(self: &Arc<Self>, orders: Orders) {
        match orders {
            Orders::None => {}
            Orders::Wake(parker) => parker.wake(),
            Orders::Start => {
                let engine = self.clone();
                let builder = thread::Builder::new().name(format!("{}-timer", self.name));
                let start = move || builder.spawn(move || engine.keep_time());
                match thread_settings::start_unhindered(&self.baseline, start) {
                    Ok(handle) => self.state.lock().keep_handle(handle),
                    Err(error) => self.do_without_timekeeper(&error),
                }
            }
        }
    }

    /// Delayed tasks fail, and schedules wait for the next try. Deadlines are still checked as
    /// tasks start.
    fn do_without_timekeeper(self: &Arc<Self>, error: &io::Error) {
        crate::report::error(format_args!(
            "pool `{}` could not start its timer thread: {error}",
            self.name
        ));
        let mut state = self.state.lock();
        let delayed: Vec<_> = std::iter::from_fn(|| state.timers.delayed.remove_oldest()).collect();
        state.timers.forget_watches();
        (state.timers.timekeeper, state.live) = (Timekeeper::Absent, state.live - 1);
        // Settling a pool that still needs the thread would try again at once.
        if is_over(&state) || (state.load() == 0 && state.timers.delayed.len() == 0) {
            self.settle(state)
        } else {
            drop(state)
        }
        self.fail_all(delayed, &Verdict::no_thread(error));
    }

    fn keep_time(self: Arc<Self>) {
        self.baseline.apply(&self.name, None);
        platform::sharpen_timers();
        let parker = Parker::new();
        let (mut alarm, mut sizer) = (Alarm::default(), None);
        let mut idle_since = None;
        loop {
            self.fire_timers(&mut sizer);
            let mut state = self.state.lock();
            let (now, next) = (self.clock.now(), state.timers.next());
            idle_since = next.is_none().then(|| idle_since.unwrap_or(now));
            let linger = state.spec().keep_alive.max(MIN_LINGER);
            let until = next.or(idle_since.map(|since| since + linger)).unwrap_or(now);
            if next.is_none() && (until <= now || is_over(&state)) {
                (state.timers.timekeeper, state.live) = (Timekeeper::Absent, state.live - 1);
                return self.settle(state);
            }
            state.timers.timekeeper =
                Timekeeper::Asleep { parker: parker.clone(), until, idle: next.is_none() };
            let is_helped = std::mem::take(&mut state.timers.helped) >= MUCH_HELP;
            drop(state);
            if is_helped
                && matches!(self.clock, Clock::System)
                && (now - HELPED_NAP..now + HELPED_NAP).contains(&until)
            {
                self.clock.park_until(&parker, now + HELPED_NAP);
            } else {
                alarm.sleep_until(&self.clock, &parker, until);
            }
        }
    }

    fn fire_timers(self: &Arc<Self>, sizer: &mut Option<Sizer>) {
        let mut state = self.state.lock();
        state.timers.timekeeper = Timekeeper::Awake;
        let now = self.clock.now();
        let mut wakers = Vec::new();
        state.timers.delayed.sort_ahead(now, BATCH);
        state.release_due(now, BATCH, &self.clock, &mut wakers);
        while let Some(turn) = state.timers.pop_alarm(now) {
            wakers.extend(state.blocked.notify_one(turn));
        }
        let expired: Vec<_> =
            std::iter::from_fn(|| state.timers.pop_expired(now)).take(BATCH).collect();
        let monitor = state.timers.monitor.is_some_and(|at| at <= now);
        self.settle(state);
        wake_all(wakers);
        for (site, cell) in expired {
            self.revoke(site, &cell, &Verdict::EXPIRED);
        }
        if monitor {
            self.monitor(sizer);
        }
    }

    fn monitor(self: &Arc<Self>, sizer: &mut Option<Sizer>) {
        let setup = self.setup();
        if let Some(limit) = setup.spec.stuck_after {
            let seats = self.state.lock().seats.clone();
            for (worker, (function, time)) in seats
                .iter()
                .filter_map(|seat| Some((&seat.name, seat.newly_stuck(&self.clock, limit)?)))
            {
                let message =
                    format_args!("`{function}` has been running on `{worker}` for {time:.1?}");
                self.emit(EventKind::Stuck, Some(function), message);
            }
        }
        let was_active = if setup.spec.growth == Growth::Auto {
            self.resize(sizer)
        } else {
            sizer.take().is_some()
        };
        let mut state = self.state.lock();
        state.refresh(&self.progress);
        let goes_on = state.wants_monitor() && (was_active || state.load() > 0);
        state.timers.monitor = goes_on.then(|| self.clock.now() + monitor_period(&state));
        self.settle(state);
    }
}

/// Whether the pool has shut down and run everything.
fn is_over(state: &State) -> bool {
    state.phase != PoolState::Running && state.load() == 0 && !state.expects_work()
}

fn monitor_period(state: &State) -> Duration {
    let stuck = state.spec().stuck_after.map(|limit| (limit / 4).max(MIN_MONITOR_PERIOD));
    let sizing = (state.spec().growth == Growth::Auto).then_some(sizing::TICK);
    sizing.into_iter().chain(stuck).min().unwrap_or(sizing::TICK)
}
