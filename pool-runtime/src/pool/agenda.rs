//! Tasks that wait for their time: soonest first, and in order of arrival within a moment.
//!
//! Most of a great many far-off timers are timeouts, cancelled long before they fall due. So
//! those are left unsorted until shortly before the first of them might.

use std::time::Duration;

use crate::queue::{Heap, Linked};
use crate::sync::{MODELLED, Moment};
use crate::task::{CellRef, Job, Place, Site};

/// How far ahead of need the unsorted are sorted: enough for millions.
const LEAD: Duration = Duration::from_secs(1);
/// Fewer timers than this are not worth the wake-up that sorting them later costs.
const MANY: usize = if MODELLED { 0 } else { 256 };

/// Small, because there may be millions, and each page of them costs a fault.
struct Delayed {
    task: Held,
    priority: i32,
    periodic: bool,
    due: Moment,
    arrival: u64,
    is_sorted: bool,
}

enum Held {
    Shared(&'static Site, CellRef),
    /// In this slot of `detached`.
    Detached(u32),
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
    /// The tasks that have no cell.
    detached: Linked<Job>,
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
        let slot = self.insert(&mut Some(job), due, priority, periodic);
        self.sort(slot);
    }

    /// As `push`, for a task with no option but this delay. Returns when it needs a look.
    #[inline(always)]
    pub fn push_plain(&mut self, job: &mut Option<Job>, due: Moment, delay: Duration) -> Moment {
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

    /// Whether `pop_due` is worth a call.
    #[inline(always)]
    pub fn may_have_due(&self, time: Moment) -> bool {
        self.order.peek().is_some_and(|(&due, _)| due <= time) || self.has_unsorted_due(time)
    }

    #[inline(always)]
    fn has_unsorted_due(&self, time: Moment) -> bool {
        self.unsorted.is_some_and(|unsorted| unsorted.earliest <= time)
    }

    /// Moves the next task due by `time` into `job`, and returns its priority.
    pub fn pop_due(&mut self, time: Moment, job: &mut Option<Job>) -> Option<i32> {
        if self.has_unsorted_due(time) {
            self.sort_ahead(time, usize::MAX);
        }
        self.first_sorted().filter(|&due| due <= time)?;
        let (_, slot) = self.order.pop()?;
        let priority = self.tasks[slot].priority;
        *job = self.take(slot);
        Some(priority)
    }

    /// Takes out a task ahead of its time, and returns the agenda's reference to it.
    #[inline(always)]
    pub fn remove(&mut self, slot: u32, cell: &CellRef) -> Option<CellRef> {
        self.tasks.get(slot).filter(|it| matches!(&it.task, Held::Shared(_, it) if it == cell))?;
        self.sweep();
        let Held::Shared(_, cell) = self.take_held(slot)? else { return None };
        Some(cell)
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
    fn insert(&mut self, job: &mut Option<Job>, due: Moment, priority: i32, periodic: bool) -> u32 {
        self.periodic += usize::from(periodic);
        let (arrival, slot) = (self.order.next_arrival(), self.tasks.next_slot());
        let delayed = |task| Delayed { task, priority, periodic, due, arrival, is_sorted: false };
        if job.as_ref().is_some_and(|job| job.cell().is_none()) {
            let held = self.detached.push_back_with(|| job.take().expect("it was just seen"));
            return self.tasks.push_back_with(|| delayed(Held::Detached(held)));
        }
        self.tasks.push_back_with(|| {
            let (site, cell) = Job::take_parts(job).expect("there is a task to delay");
            cell.set_place(Place::Delayed(slot));
            delayed(Held::Shared(site, cell))
        })
    }

    #[inline]
    fn sort(&mut self, slot: u32) {
        let delayed = &mut self.tasks[slot];
        if !std::mem::replace(&mut delayed.is_sorted, true) {
            self.order.push_arrived(delayed.due, delayed.arrival, slot);
        }
    }

    #[inline]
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

    /// Comes before a task is taken out ahead of its time.
    #[inline(always)]
    fn sweep(&mut self) {
        self.order.sweep(self.tasks.len(), |arrival, &slot| holds(&self.tasks, slot, arrival));
    }

    fn discard(&mut self, slot: u32) -> Option<Job> {
        self.sweep();
        self.take(slot)
    }

    #[inline(always)]
    fn take(&mut self, slot: u32) -> Option<Job> {
        match self.take_held(slot)? {
            Held::Shared(site, cell) => Some(Job::from_parts((site, cell))),
            Held::Detached(slot) => self.detached.remove(slot),
        }
    }

    #[inline(always)]
    fn take_held(&mut self, slot: u32) -> Option<Held> {
        self.pass(slot);
        self.periodic -= usize::from(self.tasks[slot].periodic);
        Some(self.tasks.remove(slot)?.task)
    }
}

/// Whether a slot still has the task that arrived then.
fn holds(tasks: &Linked<Delayed>, slot: u32, arrival: u64) -> bool {
    tasks.get(slot).is_some_and(|delayed| delayed.arrival == arrival)
}
