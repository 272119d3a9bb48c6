//! Tasks that wait for their time: soonest first, and in order of arrival within a moment.
//!
//! Most of a great many far-off timers are timeouts, cancelled long before they fall due. So
//! those are left unsorted until shortly before the first of them might.

use std::time::Duration;

use crate::queue::{Heap, Linked};
use crate::sync::{MODELLED, Moment};
use crate::task::{CellRef, Extras, Job, Place, Site, Work};

/// How far ahead of need the unsorted are sorted: enough for millions.
const LEAD: Duration = Duration::from_secs(1);
/// Fewer timers than this are not worth the wake-up that sorting them later costs.
const MANY: usize = if MODELLED { 0 } else { 256 };

/// Small, because there may be millions, and each page of them costs a fault.
struct Delayed {
    task: Held,
    periodic: bool,
    retrying: bool,
    due: Moment,
    arrival: u64,
    is_sorted: bool,
}

enum Held {
    /// A task with a cell and nothing else.
    Bare(&'static Site, CellRef),
    /// In this slot of `whole`.
    Whole(u32),
}

#[derive(Clone, Copy)]
struct Unsorted {
    /// Every task that arrived before the one in this slot is sorted.
    from: u32,
    /// None falls due before this.
    earliest: Moment,
}

#[derive(Default)]
pub(crate) struct Agenda {
    tasks: Linked<Delayed>,
    whole: Linked<Job>,
    /// Slots. Those of removed tasks stay until they are met or swept.
    order: Heap<Moment, u32>,
    unsorted: Option<Unsorted>,
    periodic: usize,
    retrying: usize,
}

impl Agenda {
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn one_shots(&self) -> usize {
        self.tasks.len() - self.periodic
    }

    /// The tasks that are between two attempts.
    pub fn retrying(&self) -> usize {
        self.retrying
    }

    /// Returns when the task needs a look.
    #[inline]
    pub fn push(&mut self, job: Job, now: Moment, due: Moment, periodic: bool) -> Moment {
        let slot = self.insert(job, due, periodic);
        if due - now < 2 * LEAD || self.len() < MANY {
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

    /// Takes out the next task that is due by `time`.
    pub fn pop_due(&mut self, time: Moment) -> Option<Job> {
        if self.unsorted.is_some_and(|unsorted| unsorted.earliest <= time) {
            self.sort_ahead(time, usize::MAX);
        }
        self.first_sorted().filter(|&due| due <= time)?;
        let (_, slot) = self.order.pop()?;
        self.take(slot)
    }

    /// When the task with this cell falls due, if it is in `slot`.
    #[inline]
    pub fn due(&self, slot: u32, cell: &CellRef) -> Option<Moment> {
        let is_it = |it: &&Delayed| match &it.task {
            Held::Bare(_, other) => other == cell,
            Held::Whole(slot) => self.whole[*slot].is(cell),
        };
        Some(self.tasks.get(slot).filter(is_it)?.due)
    }

    /// Takes out a task ahead of its time.
    #[inline]
    pub fn remove(&mut self, slot: u32) -> Option<Job> {
        self.order.sweep(self.tasks.len(), |arrival, &slot| holds(&self.tasks, slot, arrival));
        self.take(slot)
    }

    /// The tasks that are not runs of a schedule, in order of arrival: the slot of each, a number
    /// that no other has had, its function and its extras.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64, &'static Site, Option<&Extras>)> {
        self.tasks.iter().filter(|(_, it)| !it.periodic).map(|(slot, it)| match it.task {
            Held::Bare(site, _) => (slot, it.arrival, site, None),
            Held::Whole(held) => {
                (slot, it.arrival, self.whole[held].site, self.whole[held].extras.as_deref())
            }
        })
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
            if periodic { &mut runs } else { &mut late }.extend(self.remove(slot));
        }
        (runs, late)
    }

    #[inline(always)]
    fn insert(&mut self, job: Job, due: Moment, periodic: bool) -> u32 {
        let retrying = job.cell().is_some_and(CellRef::has_started);
        self.periodic += usize::from(periodic);
        self.retrying += usize::from(retrying);
        job.set_place(Place::Delayed(self.tasks.next_slot()));
        let task = match job {
            Job { site, work: Work::Shared(cell), extras: None } => Held::Bare(site, cell),
            job => Held::Whole(self.whole.push_back(job)),
        };
        let arrival = self.order.next_arrival();
        self.tasks.push_back(Delayed { task, periodic, retrying, due, arrival, is_sorted: false })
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

    #[inline(always)]
    fn take(&mut self, slot: u32) -> Option<Job> {
        self.pass(slot);
        let delayed = self.tasks.remove(slot)?;
        self.periodic -= usize::from(delayed.periodic);
        self.retrying -= usize::from(delayed.retrying);
        match delayed.task {
            Held::Bare(site, cell) => Some(Job::shared(site, cell)),
            Held::Whole(slot) => self.whole.remove(slot),
        }
    }
}

/// Whether a slot still has the task that arrived then.
fn holds(tasks: &Linked<Delayed>, slot: u32, arrival: u64) -> bool {
    tasks.get(slot).is_some_and(|delayed| delayed.arrival == arrival)
}
