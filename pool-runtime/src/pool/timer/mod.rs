//! What a pool does at a set time, and whether its timer thread will be awake for that.

mod agenda;

use std::sync::Arc;

use agenda::Agenda;

use crate::queue::Heap;
use crate::sync::{Moment, Parker};
use crate::task::{CellRef, Site};

/// The thread that acts on timers.
#[derive(Default)]
enum Thread {
    #[default]
    Absent,
    /// It could not be started. Workers stand in until it is tried again.
    Missing {
        retry_at: Moment,
    },
    /// It will look at the timers before it sleeps.
    Awake,
    Asleep {
        parker: Arc<Parker>,
        until: Moment,
        has_timers: bool,
    },
}

/// What must be done about the timer thread, once the pool is unlocked.
pub(crate) enum Summons {
    Start,
    Wake(Arc<Parker>),
}

#[derive(Default)]
pub(crate) struct Timers {
    pub delayed: Agenda,
    /// The next look at a busy pool, for `growth: auto` and `stuck_after`.
    pub monitor: Option<Moment>,
    /// Set when schedules stop, and so by any shutdown: nothing may fall due after it.
    pub horizon: Option<Moment>,
    /// Tasks that must be looked at though they are in no queue: those that a future awaits, and
    /// the first of a new thread. Those that have ended stay until they are met or swept.
    alarms: Heap<Moment, (&'static Site, CellRef)>,
    /// The number of alarms after the last sweep.
    swept_to: usize,
    thread: Thread,
}

impl Timers {
    pub fn set_alarm(&mut self, at: Moment, site: &'static Site, cell: CellRef) {
        self.alarms.push(at, (site, cell));
        if self.alarms.sweep(self.swept_to, |_, (_, cell)| !cell.is_answered()) {
            self.swept_to = self.alarms.len();
        }
    }

    /// The next task whose alarm has gone off by `now`.
    pub fn pop_alarm(&mut self, now: Moment) -> Option<(&'static Site, CellRef)> {
        while self.alarms.pop_if(|_, (_, cell)| cell.is_answered()) {}
        self.swept_to = self.swept_to.min(self.alarms.len());
        self.alarms.peek().filter(|(at, _)| **at <= now)?;
        Some(self.alarms.pop()?.1)
    }

    /// When the first of these timers needs the thread.
    pub fn next(&mut self) -> Moment {
        let alarm = self.alarms.peek().map(|(at, _)| *at);
        [self.delayed.next(), alarm, self.monitor]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(Moment::NEVER)
    }

    #[inline]
    pub fn will_wake_by(&self, time: Moment) -> bool {
        match self.thread {
            Thread::Absent | Thread::Missing { .. } => false,
            Thread::Awake => true,
            Thread::Asleep { until, .. } => until <= time,
        }
    }

    /// If the thread is missing, when to try again.
    #[inline]
    pub fn thread_retry(&self) -> Option<Moment> {
        if let Thread::Missing { retry_at } = self.thread { Some(retry_at) } else { None }
    }

    /// Makes sure that the thread is awake by `next`, and that it leaves a pool that `is_over`.
    pub fn summon(
        &mut self,
        next: Moment,
        is_over: bool,
        now: impl FnOnce() -> Moment,
    ) -> Option<Summons> {
        let is_needed = next != Moment::NEVER;
        let summons = match &self.thread {
            Thread::Missing { .. } if !is_needed => {
                self.thread = Thread::Absent;
                None
            }
            Thread::Missing { retry_at } => (*retry_at <= now()).then_some(Summons::Start),
            Thread::Absent => is_needed.then_some(Summons::Start),
            Thread::Awake => None,
            // One that sleeps for a timer that is gone should be counting down to retirement.
            Thread::Asleep { parker, until, has_timers } => {
                let is_wrong = if is_needed { next < *until } else { *has_timers || is_over };
                is_wrong.then(|| Summons::Wake(parker.clone()))
            }
        };
        summons.inspect(|_| self.thread = Thread::Awake)
    }

    pub fn thread_woke(&mut self) {
        self.thread = Thread::Awake;
    }

    pub fn thread_sleeps(&mut self, parker: Arc<Parker>, until: Moment, has_timers: bool) {
        self.thread = Thread::Asleep { parker, until, has_timers };
    }

    /// The thread has retired or, given a time to try again, could not be started.
    pub fn thread_left(&mut self, retry_at: Option<Moment>) {
        self.thread = retry_at.map_or(Thread::Absent, |retry_at| Thread::Missing { retry_at });
    }
}
