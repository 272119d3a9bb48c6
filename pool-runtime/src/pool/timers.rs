//! Everything in a pool that waits for a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::agenda::Agenda;
use crate::queue::Heap;
use crate::sync::{Moment, Parker, Turn};
use crate::task::{CellRef, Job, Site};

/// A task that must start by its deadline.
pub(super) struct Watch {
    deadline: Moment,
    site: &'static Site,
    cell: CellRef,
}

impl Watch {
    /// `None` if the task has no deadline.
    #[inline]
    pub fn of(job: &Job) -> Option<Self> {
        let cell = job.cell()?;
        Some(Self { deadline: cell.deadline()?, site: job.site(), cell: cell.clone() })
    }
}

/// The thread that acts on timers.
#[derive(Default)]
pub(super) enum Timekeeper {
    #[default]
    Absent,
    /// It will look at the timers before it sleeps.
    Awake,
    Asleep {
        parker: Arc<Parker>,
        until: Moment,
        idle: bool,
    },
}

#[derive(Default)]
pub(super) struct Timers {
    pub delayed: Agenda,
    /// Delayed tasks that submitters have released since the timekeeper last slept.
    pub helped: usize,
    /// Tasks that have started stay here until they are swept, so a worker need not come by.
    deadlines: Heap<Moment, (&'static Site, CellRef)>,
    /// The number of deadlines after the last sweep.
    swept_to: usize,
    /// When futures that wait for room give up.
    pub alarms: BTreeSet<(Moment, Turn)>,
    /// The next look at a busy pool, for `growth: auto` and `stuck_after`.
    pub monitor: Option<Moment>,
    /// Set when schedules stop, and so by any shutdown: nothing may fall due after it.
    pub horizon: Option<Moment>,
    pub timekeeper: Timekeeper,
}

impl Timers {
    pub fn is_monitoring(&self) -> bool {
        self.monitor.is_some()
    }

    /// Whether time alone may yet free a slot.
    pub fn has_pending(&self) -> bool {
        self.deadlines.len() > 0 || self.delayed.one_shots() > 0
    }

    pub fn watch(&mut self, watch: Option<Watch>) {
        let Some(Watch { deadline, site, cell }) = watch else { return };
        self.deadlines.push(deadline, (site, cell));
        if self.deadlines.sweep(self.swept_to, |_, (_, cell)| !cell.is_claimed()) {
            self.swept_to = self.deadlines.len();
        }
    }

    /// The next task whose deadline has come by `time`. It may have started.
    pub fn pop_expired(&mut self, time: Moment) -> Option<(&'static Site, CellRef)> {
        while let Some((&deadline, (_, cell))) = self.deadlines.peek() {
            if cell.is_claimed() {
                self.deadlines.pop();
            } else {
                return (deadline <= time).then(|| self.deadlines.pop())?.map(|(_, task)| task);
            }
        }
        self.swept_to = 0;
        None
    }

    pub fn pop_alarm(&mut self, time: Moment) -> Option<Turn> {
        self.alarms.first().filter(|(at, _)| *at <= time)?;
        Some(self.alarms.pop_first()?.1)
    }

    /// Forgets all but the delayed tasks.
    pub fn forget_watches(&mut self) {
        (self.deadlines, self.monitor) = (Heap::default(), None);
        self.alarms.clear();
    }

    /// When the timekeeper is next needed, if ever.
    pub fn next(&mut self) -> Option<Moment> {
        let deadline = self.deadlines.peek().map(|(deadline, _)| *deadline);
        let alarm = self.alarms.first().map(|(at, _)| *at);
        [self.delayed.next(), deadline, alarm, self.monitor].into_iter().flatten().min()
    }

    pub fn will_wake_by(&self, time: Moment) -> bool {
        match self.timekeeper {
            Timekeeper::Absent => false,
            Timekeeper::Awake => true,
            Timekeeper::Asleep { until, .. } => until <= time,
        }
    }

    /// Whether the timekeeper must be started, or would sleep through something.
    pub fn is_timekeeper_late(&mut self) -> bool {
        let next = self.next();
        match self.timekeeper {
            Timekeeper::Absent => next.is_some(),
            Timekeeper::Awake => false,
            // One that sleeps for a timer that is gone should be counting down to retirement.
            Timekeeper::Asleep { until, idle, .. } => next.map_or(!idle, |next| next < until),
        }
    }
}
