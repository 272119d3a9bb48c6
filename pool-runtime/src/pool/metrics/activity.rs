//! What others can see of one worker.
//!
//! The worker alone writes these counters, with plain stores. They order nothing, so they are
//! std's atomics even in a model.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::Counter;
use crate::platform::OsThread;
use crate::sync::{Clock, MODELLED, Moment, thread};
use crate::task::ThreadToken;
use crate::unwind::lock;

const UNKNOWN: u64 = u64::MAX;

/// How a worker has spent the time that it had a task. Waiting for a CPU is neither.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub computing: f64,
    pub waiting: f64,
}

impl Usage {
    /// Time waiting for each unit of time computing.
    pub fn ratio(usages: impl Iterator<Item = Self>) -> Option<f64> {
        /// A thread that has not run at all counts as having run this long, in seconds.
        const LEAST: f64 = 1e-6;
        let sum = |sum: Self, it: Self| Self {
            computing: sum.computing + it.computing,
            waiting: sum.waiting + it.waiting,
        };
        let Self { computing, waiting } = usages.reduce(sum)?;
        (computing + waiting > 0.0).then(|| (waiting / computing.max(LEAST)).max(0.0))
    }
}

#[repr(align(128))]
pub(crate) struct Activity {
    /// The id of the running task, or 0.
    task: Counter,
    /// The lanes whose permits that task holds, each plus one, in half of the word.
    lanes: Counter,
    /// The id of a task that an operator has asked to stop.
    stopped: AtomicU64,
    /// When the running task began, if it is being timed.
    since: AtomicU64,
    function: Mutex<&'static str>,
    pub name: String,
    pub thread: OsThread,
    pub token: ThreadToken,
    pub thread_id: thread::ThreadId,
    /// In real time, whatever the pool's clock: it is set against the kernel's figures.
    time: Mutex<TimeSheet>,
    sighting: Mutex<Sighting>,
}

#[derive(Default)]
struct TimeSheet {
    started: Moment,
    idle: Duration,
    idle_since: Option<Moment>,
    last_read: Usage,
}

/// When an observer first saw the task with this id.
#[derive(Default)]
struct Sighting {
    task: u64,
    at: Moment,
    reported: bool,
}

impl Activity {
    pub fn new(name: String) -> Self {
        let time = TimeSheet { started: Clock::System.now(), ..TimeSheet::default() };
        Self {
            task: Counter::default(),
            lanes: Counter::default(),
            stopped: AtomicU64::new(UNKNOWN),
            since: AtomicU64::new(UNKNOWN),
            function: Mutex::new(""),
            name,
            thread: OsThread::current(),
            token: ThreadToken::current(),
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
    pub fn begin_task(&self, id: u64, lanes: [Option<u32>; 2]) {
        let [key, tenant] = lanes.map(|lane| lane.map_or(0, |lane| u64::from(lane) + 1));
        self.lanes.set(key << 32 | tenant);
        self.task.set(id);
    }

    #[inline]
    pub fn end_task(&self) {
        self.task.set(0);
    }

    pub fn task(&self) -> Option<u64> {
        Some(self.task.get()).filter(|&id| id != 0)
    }

    pub fn lanes(&self) -> [Option<u32>; 2] {
        let lanes = self.task().map_or(0, |_| self.lanes.get());
        [(lanes >> 32) as u32, lanes as u32].map(|lane| lane.checked_sub(1))
    }

    pub fn ask_to_stop(&self, id: u64) {
        self.stopped.store(id, Relaxed);
    }

    #[inline]
    pub fn is_asked_to_stop(&self) -> bool {
        self.stopped.load(Relaxed) == self.task.get()
    }

    /// The running function, and how long it has run. A task that is not being timed counts from
    /// when it was first seen.
    pub fn running(&self, clock: &Clock) -> Option<(&'static str, Duration)> {
        let (task, now) = (self.task()?, clock.now());
        let mut sighting = lock(&self.sighting);
        if sighting.task != task {
            *sighting = Sighting { task, at: now, reported: false };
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
