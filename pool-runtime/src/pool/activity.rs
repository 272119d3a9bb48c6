//! What others can see of one worker.
//!
//! The worker alone writes these counters, with plain stores. They order nothing, so they are
//! std's atomics even in a model.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::forks::Forks;
use super::solo::Solo;
use crate::platform::OsThread;
use crate::sync::{Clock, MODELLED, Moment, thread};
use crate::unwind::lock;

const UNKNOWN: u64 = u64::MAX;

/// How a worker has spent the time that it had a task. Waiting for a CPU is neither.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub computing: f64,
    pub waiting: f64,
}

impl Usage {
    /// Time waiting for each unit of time computing.
    pub fn ratio(usages: impl Iterator<Item = Self>) -> Option<f64> {
        let (computing, waiting) =
            usages.fold((0.0, 0.0), |sum, it| (sum.0 + it.computing, sum.1 + it.waiting));
        (computing > 0.0).then(|| (waiting / computing).max(0.0))
    }
}

#[repr(align(128))]
pub(super) struct Seat {
    /// Odd while a task runs.
    serial: Solo,
    /// When the running task began, if it is being timed.
    since: AtomicU64,
    pub forks: Forks,
    function: Mutex<&'static str>,
    pub name: String,
    thread: OsThread,
    pub thread_id: thread::ThreadId,
    /// In real time, whatever the pool's clock: it is set against the kernel's figures.
    time: Mutex<TimeSheet>,
    sighting: Mutex<Sighting>,
}

struct TimeSheet {
    started: Moment,
    idle: Duration,
    idle_since: Option<Moment>,
    last_read: Usage,
}

/// When an observer first saw the task with this serial.
#[derive(Default)]
struct Sighting {
    serial: u64,
    at: Moment,
    reported: bool,
}

impl Seat {
    pub fn new(name: String) -> Self {
        let started = Clock::System.now();
        let time = TimeSheet {
            started,
            idle: Duration::ZERO,
            idle_since: None,
            last_read: Usage::default(),
        };
        Self {
            serial: Solo::default(),
            since: AtomicU64::new(UNKNOWN),
            forks: Forks::new(),
            function: Mutex::new(""),
            name,
            thread: OsThread::current(),
            thread_id: thread::current().id(),
            time: Mutex::new(time),
            sighting: Mutex::default(),
        }
    }

    pub fn set_function(&self, function: &'static str) {
        *lock(&self.function) = function;
    }

    pub fn set_since(&self, since: Option<Moment>) {
        self.since.store(since.map_or(UNKNOWN, |since| since.0), Relaxed);
    }

    #[inline]
    pub fn begin_task(&self) {
        self.serial.add(1);
    }

    #[inline]
    pub fn end_task(&self) {
        self.serial.add(1);
    }

    /// The running function, and how long it has run. A task that is not being timed counts from
    /// when it was first seen.
    pub fn running(&self, clock: &Clock) -> Option<(&'static str, Duration)> {
        let (serial, now) = (self.serial.get(), clock.now());
        if serial % 2 == 0 {
            return None;
        }
        let mut sighting = lock(&self.sighting);
        if sighting.serial != serial {
            *sighting = Sighting { serial, at: now, reported: false };
        }
        let since = Moment(self.since.load(Relaxed)).min(sighting.at);
        Some((*lock(&self.function), now - since))
    }

    /// As `running`, but once for each task, when it has run for `limit`.
    pub fn newly_stuck(&self, clock: &Clock, limit: Duration) -> Option<(&'static str, Duration)> {
        let running = self.running(clock).filter(|(_, time)| *time >= limit)?;
        (!std::mem::replace(&mut lock(&self.sighting).reported, true)).then_some(running)
    }

    pub fn while_idle(&self, sleep: impl FnOnce()) {
        if MODELLED {
            return sleep();
        }
        let since = Clock::System.now();
        lock(&self.time).idle_since = Some(since);
        sleep();
        let mut time = lock(&self.time);
        time.idle += Clock::System.now() - since;
        time.idle_since = None;
    }

    /// Usage since the worker started.
    pub fn usage(&self) -> Option<Usage> {
        let cpu = self.thread.cpu_times()?;
        let time = lock(&self.time);
        let busy = (time.idle_since.unwrap_or_else(|| Clock::System.now()) - time.started)
            .saturating_sub(time.idle);
        let waiting = busy.as_secs_f64() - (cpu.running + cpu.runnable).as_secs_f64();
        Some(Usage { computing: cpu.running.as_secs_f64(), waiting })
    }

    /// Usage since the last call.
    pub fn recent_usage(&self) -> Option<Usage> {
        let now = self.usage()?;
        let last = std::mem::replace(&mut lock(&self.time).last_read, now);
        Some(Usage {
            computing: now.computing - last.computing,
            waiting: now.waiting - last.waiting,
        })
    }
}
