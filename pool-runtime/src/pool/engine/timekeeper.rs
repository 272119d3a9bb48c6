//! The thread that releases delayed tasks, expires stale ones and monitors a busy pool.
//!
//! It is not a worker, so it keeps time while every worker is stuck. It exists only while a pool
//! has timers, and sleeps until the next. It runs no task, destructor, listener or waker: it takes
//! a task out of the pool, and leaves the rest to an errand.

use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, SystemTime};

use super::abort::Why;
use super::{Engine, State, thread_settings};
use crate::pool::metrics::{EventKind, Resize, Usage};
use crate::pool::sizing::{self, Bounds, Reading};
use crate::pool::timer::Summons;
use crate::spec::Growth;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Alarm, Moment, Parker, errands, thread};
use crate::task::{Reason, TaskError};
use crate::unwind::lock;
use crate::{platform, report};

/// Timers handled in one hold of the lock.
const BATCH: usize = 256;
/// Keeps the thread between timers that are cancelled as fast as they are set.
const MIN_LINGER: Duration = Duration::from_secs(1);
/// How long workers stand in for a thread that could not be started, before it is tried again.
const START_RETRY: Duration = Duration::from_secs(1);
const MIN_MONITOR_PERIOD: Duration = Duration::from_millis(10);
const RESIZES_KEPT: usize = 32;

impl Engine {
    /// When there is next something to do at a set time.
    pub fn next_timer(&self, state: &mut State) -> Moment {
        if state.is_over() {
            return Moment::NEVER;
        }
        let is_short = state.threads_wanted() > 0 && state.roster.retry_at != Moment(0);
        let retry = if is_short { state.roster.retry_at } else { Moment::NEVER };
        let backlog = state.backlog.next_expiry().min(state.backlog.next_permit());
        state.timers.next().min(backlog).min(state.line_timeout()).min(retry)
    }

    pub(super) fn summon_timekeeper(&self, state: &mut State) -> Option<Summons> {
        if state.wants_monitor() && state.timers.monitor.is_none() && state.backlog.load() > 0 {
            state.timers.monitor = Some(self.clock.now() + monitor_period(state));
        }
        if self.signals.next_expiry.load(Relaxed) != state.backlog.next_expiry().0 {
            self.signals.next_expiry.store(state.backlog.next_expiry().0, Relaxed);
        }
        let (next, is_over) = (self.next_timer(state), state.is_over());
        let summons = state.timers.summon(next, is_over, || self.clock.now());
        state.roster.live += usize::from(matches!(summons, Some(Summons::Start)));
        summons
    }

    pub(super) fn call_timekeeper(self: &Arc<Self>, summons: Summons) {
        if let Summons::Wake(parker) = summons {
            return parker.wake();
        }
        let engine = self.clone();
        let builder = thread::Builder::new().name(format!("{}-timer", self.name));
        let start = move || builder.spawn(move || engine.keep_time());
        match thread_settings::start_unhindered(&self.baseline, start) {
            Ok(handle) => self.lock().roster.note_start(None, handle),
            Err(error) => {
                let name = &self.name;
                report::warn(format_args!(
                    "pool `{name}` could not start its timer thread: {error}"
                ));
                let mut state = self.lock();
                state.roster.live -= 1;
                state.timers.thread_left(Some(self.clock.now() + START_RETRY));
                self.review(state);
            }
        }
    }

    fn keep_time(self: Arc<Self>) {
        self.baseline.apply(&self.name, None);
        platform::sharpen_timers();
        let (parker, mut alarm, mut idle_since) = (Parker::new(), Alarm::default(), None);
        loop {
            self.lock().timers.thread_woke();
            self.fire_timers();
            let mut state = self.lock();
            state.backlog.refresh();
            let (now, next) = (self.clock.now(), self.next_timer(&mut state));
            idle_since = (next == Moment::NEVER).then(|| idle_since.unwrap_or(now));
            let linger = state.spec().keep_alive.max(MIN_LINGER);
            let until = idle_since.map_or(next, |since| since + linger);
            if idle_since.is_some() && (until <= now || state.is_over()) {
                state.roster.live -= 1;
                state.timers.thread_left(None);
                return self.settle(state);
            }
            state.timers.thread_sleeps(parker.clone(), until, idle_since.is_none());
            // That refresh may have let a task through the rate.
            self.settle(state);
            alarm.sleep_until(&self.clock, &parker, until);
        }
    }

    /// Does what has fallen due, and settles the pool.
    pub fn fire_timers(self: &Arc<Self>) {
        let mut state = self.lock();
        let now = self.clock.now();
        state.timers.delayed.sort_ahead(now, BATCH);
        state.release_due(now, BATCH);
        let mut expired = Vec::new();
        if state.backlog.next_expiry() <= now {
            // A forker pushes and then reads this, so its fork is spilled or it sets the timer.
            self.signals.next_expiry.store(Moment::NEVER.0, Relaxed);
            self.spill_forks(&mut state);
            expired = state.backlog.remove_expired(now);
            state.line.forget(&expired);
        }
        let alarms: Vec<_> =
            std::iter::from_fn(|| state.timers.pop_alarm(now)).take(BATCH).collect();
        let why = Some(Why::Full(TaskError::Rejected));
        let gives_up = || (state.line_timeout() <= now).then(|| self.expel(&mut state, why))?;
        let blocked: Vec<_> = std::iter::from_fn(gives_up).take(BATCH).collect();
        let is_errand = !(expired.is_empty() && alarms.is_empty() && blocked.is_empty());
        state.roster.live += usize::from(is_errand);
        let is_monitored = state.timers.monitor.is_some_and(|at| at <= now);
        self.settle(state);

        if is_errand {
            let engine = self.clone();
            errands::run(move || {
                alarms.iter().for_each(|(site, cell)| engine.expire(site, cell));
                engine.end_all_expelled(blocked);
                for job in expired {
                    let reason = job.extras.as_ref().map_or(Reason::EXPIRED, |it| it.expiry());
                    engine.abort_all([job], &reason);
                }
                let mut state = engine.lock();
                state.roster.live -= 1;
                engine.settle(state);
            });
        }
        if is_monitored {
            self.monitor();
        }
    }

    fn monitor(self: &Arc<Self>) {
        let setup = self.setup();
        if let Some(limit) = setup.spec.stuck_after {
            let workers: Vec<_> = self.lock().roster.workers().cloned().collect();
            for worker in workers {
                let Some((function, time)) = worker.newly_stuck(&self.clock, limit) else {
                    continue;
                };
                let message = format_args!(
                    "`{function}` has been running on `{}` for {time:.1?}",
                    worker.name
                );
                self.emit(EventKind::Stuck, Some(function), message);
            }
        }
        let is_sizing = setup.spec.growth == Growth::Auto && self.resize();
        let mut state = self.lock();
        state.backlog.refresh();
        let goes_on = state.wants_monitor() && (is_sizing || state.backlog.load() > 0);
        state.timers.monitor = goes_on.then(|| self.clock.now() + monitor_period(&state));
        self.settle(state);
    }

    /// One tick of `growth: auto`. Returns false if the pool is idle, and ticks may stop.
    fn resize(self: &Arc<Self>) -> bool {
        let (stats, state) = (self.stats(), self.lock());
        let workers: Vec<_> = state.roster.workers().take(sizing::WORKERS_READ).cloned().collect();
        let bounds = Bounds { min: stats.core.max(1), max: stats.max, cpus: state.spec().cpus };
        let (size, is_backlogged) = (state.roster.ceiling, state.unserved() > 0);
        drop(state);
        let wait_ratio = Usage::ratio(workers.iter().filter_map(|worker| worker.recent_usage()));
        let reading =
            Reading { at: self.clock.now(), stats: &stats, size, is_backlogged, wait_ratio };
        let mut sizer = lock(&self.sizer);
        let (decision, is_active) = (sizer.tick(bounds, &reading), sizer.is_active());
        drop(sizer);
        decision.into_iter().for_each(|(to, reason)| self.set_ceiling(size, to, reason));
        is_active
    }

    fn set_ceiling(self: &Arc<Self>, from: usize, to: usize, reason: String) {
        let mut state = self.lock();
        let spec = state.spec();
        // The pool may have been reconfigured since it was measured.
        let allowed = spec.growth == Growth::Auto && (spec.core..=spec.max).contains(&to);
        if from == to || state.roster.ceiling != from || !allowed {
            return;
        }
        state.roster.ceiling = to;
        if state.resizes.len() == RESIZES_KEPT {
            state.resizes.pop_front();
        }
        let message = format!("{from} -> {to} threads: {reason}");
        state.resizes.push_back(Resize { at: SystemTime::now(), from, to, reason });
        self.review(state);
        self.emit(EventKind::Resized, None, message);
    }
}

fn monitor_period(state: &State) -> Duration {
    let stuck = state.spec().stuck_after.map(|limit| (limit / 4).max(MIN_MONITOR_PERIOD));
    let sizing = (state.spec().growth == Growth::Auto).then_some(sizing::TICK);
    sizing.into_iter().chain(stuck).min().unwrap_or(sizing::TICK)
}
