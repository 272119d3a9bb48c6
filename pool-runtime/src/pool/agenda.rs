//! Tasks that wait for their time: soonest first, and in order of arrival within a moment.
//!
//! Most of a great many far-off timers are timeouts, cancelled long before they fall due. So
//! those are left unsorted until shortly before the first of them might.

use std::time::Duration;

use crate::queue::{Heap, Linked};
use crate::sync::{MODELLED, Moment};
use crate::task::{CellRef, Job, Place};

/// How far ahead of need the unsorted are sorted: enough for millions.
const LEAD: Duration = Duration::from_secs(1);
/// Fewer timers than this are not worth the wake-up that sorting them later costs.
const MANY: usize = if MODELLED { 0 } else { 256 };

pub(super) struct Delayed {
    pub job: Job,
    pub priority: i32,
    pub periodic: bool,
    due: Moment,
    arrival: u64,
    is_sorted: bool,
}

#[derive(Clone, Copy)]
struct Unsorted {
    /// Every task that arrived before the one in this slot is sorted.
    from: u32,
    /// None falls due before this.
    earliest: Moment,
}

#[derive(Default)]
pub(super) struct Agenda {
    tasks: Linked<Delayed>,
    /// Slots. Those of removed tasks stay until they are met or swept.
    order: Heap<Moment, u32>,
    unsorted: Option<Unsorted>,
    periodic: usize,
}

impl Agenda {
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn one_shots(&self) -> usize {
        self.tasks.len() - self.periodic
    }

    pub fn push(&mut self, job: Job, due: Moment, priority: i32, periodic: bool) {
        let slot = self.insert(job, due, priority, periodic);
        self.sort(slot);
    }

    /// As `push`, for a task with no option but this delay. Returns when it needs a look.
    #[inline(always)]
    pub fn push_plain(&mut self, job: Job, due: Moment, delay: Duration) -> Moment {
        let slot = self.insert(job, due, 0, false);
        if delay < 2 * LEAD || self.len() < MANY {
            self.sort(slot);
            return due;
        }
        let unsorted = self.unsorted.get_or_insert(Unsorted { from: slot, earliest: due });
        unsorted.earliest = unsorted.earliest.min(due);
        due - LEAD
    }

    /// When a task next falls due, or tasks must be sorted.
    pub fn next(&mut self) -> Option<Moment> {
        let sorting = self.unsorted.map(|unsorted| unsorted.earliest - LEAD);
        self.first_sorted().into_iter().chain(sorting).min()
    }

    /// Sorts up to `most` tasks, if one of them may fall due soon after `time`.
    pub fn sort_ahead(&mut self, time: Moment, most: usize) {
        for _ in 0..most {
            let Some(unsorted) = self.unsorted.filter(|it| it.earliest <= time + LEAD) else {
                return;
            };
            self.sort(unsorted.from);
            self.pass(unsorted.from);
        }
    }

    /// The next task due by `time`.
    pub fn pop_due(&mut self, time: Moment) -> Option<Delayed> {
        if self.unsorted.is_some_and(|unsorted| unsorted.earliest <= time) {
            self.sort_ahead(time, usize::MAX);
        }
        self.first_sorted().filter(|&due| due <= time)?;
        let (_, slot) = self.order.pop()?;
        self.take(slot)
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: u32, cell: &CellRef) -> Option<Job> {
        self.tasks.get(slot).filter(|delayed| delayed.job.is(cell))?;
        self.discard(slot)
    }

    /// Takes out the earliest arrival that is not a run of a schedule.
    pub fn remove_oldest(&mut self) -> Option<Job> {
        let (slot, _) = self.tasks.iter().find(|(_, delayed)| !delayed.periodic)?;
        self.discard(slot)
    }

    /// Takes out every run of a schedule, and apart from them every task due at or after
    /// `horizon`, soonest first.
    pub fn remove_after(&mut self, horizon: Moment) -> (Vec<Job>, Vec<Job>) {
        let goes = |(_, it): &(u32, &Delayed)| it.periodic || it.due >= horizon;
        let mut slots: Vec<_> =
            self.tasks.iter().filter(goes).map(|(slot, it)| (it.due, slot, it.periodic)).collect();
        slots.sort_by_key(|&(due, ..)| due);
        let (mut runs, mut late) = (Vec::new(), Vec::new());
        for (_, slot, periodic) in slots {
            if periodic { &mut runs } else { &mut late }.extend(self.discard(slot));
        }
        (runs, late)
    }

    #[inline(always)]
    fn insert(&mut self, job: Job, due: Moment, priority: i32, periodic: bool) -> u32 {
        job.set_place(Place::Delayed(self.tasks.next_slot()));
        self.periodic += usize::from(periodic);
        let arrival = self.order.next_arrival();
        self.tasks.push_back(Delayed { job, priority, periodic, due, arrival, is_sorted: false })
    }

    fn sort(&mut self, slot: u32) {
        let delayed = &mut self.tasks[slot];
        if !std::mem::replace(&mut delayed.is_sorted, true) {
            self.order.push_arrived(delayed.due, delayed.arrival, slot);
        }
    }

    fn first_sorted(&mut self) -> Option<Moment> {
        while self.order.pop_if(|arrival, &slot| !holds(&self.tasks, slot, arrival)) {}
        self.order.peek().map(|(&due, _)| due)
    }

    /// Moves the start of the unsorted past `slot`, if it is there.
    #[inline(always)]
    fn pass(&mut self, slot: u32) {
        if let Some(unsorted) = self.unsorted.filter(|unsorted| unsorted.from == slot) {
            self.unsorted = self.tasks.after(slot).map(|from| Unsorted { from, ..unsorted });
        }
    }

    /// Takes out a task ahead of its time.
    #[inline(always)]
    fn discard(&mut self, slot: u32) -> Option<Job> {
        self.order.sweep(self.tasks.len(), |arrival, &slot| holds(&self.tasks, slot, arrival));
        Some(self.take(slot)?.job)
    }

    #[inline(always)]
    fn take(&mut self, slot: u32) -> Option<Delayed> {
        self.pass(slot);
        self.periodic -= usize::from(self.tasks[slot].periodic);
        self.tasks.remove(slot)
    }
}

/// Whether a slot still has the task that arrived then.
fn holds(tasks: &Linked<Delayed>, slot: u32, arrival: u64) -> bool {
    tasks.get(slot).is_some_and(|delayed| delayed.arrival == arrival)
}
