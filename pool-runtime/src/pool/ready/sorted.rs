//! Queues whose next task depends on the latest arrival.
//!
//! A submitter only appends to an inbox. Whoever looks at the order first empties the inbox into
//! it, under a lock of its own. So the order is exact, and yet submitters and workers share
//! nothing but the inbox's slots.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::Entry;
use super::custom::Custom;
use crate::pool::sampling::Stamp;
use crate::queue::{Buckets, Fifo, Linked, Reader};
use crate::sync::{Guard, Lock};
use crate::task::{CellRef, Job, MakeJob, Place};

/// Every this many arrivals, a submitter that finds as many in the inbox empties it. So that never
/// takes long, and few tasks have the inbox's slots, which are two cache lines each.
const LONG_INBOX: usize = 1024;

/// A task and its priority.
type Arrival = (i32, Job);

/// The submitters' end.
pub(in crate::pool) struct Sorted {
    inbox: Fifo<Arrival>,
    arrivals: usize,
    is_custom: bool,
    sorter: Sorter,
}

/// The workers' end.
#[derive(Clone)]
pub(in crate::pool) struct Sorter(Arc<CachePadded<Shared>>);

struct Shared {
    order: Lock<Order>,
    inbox: Reader<Arrival>,
}

pub(in crate::pool) enum Order {
    Lifo(Linked<Entry>),
    Priority(Buckets<Entry>),
    Custom(Custom),
}

impl Sorted {
    pub(super) fn new(order: Order) -> Self {
        let (inbox, is_custom) = (Fifo::new(), matches!(order, Order::Custom(_)));
        let shared = Shared { order: Lock::new(order), inbox: inbox.reader() };
        Self { inbox, arrivals: 0, is_custom, sorter: Sorter(Arc::new(CachePadded::new(shared))) }
    }

    pub fn sorter(&self) -> Sorter {
        self.sorter.clone()
    }

    pub fn is_custom(&self) -> bool {
        self.is_custom
    }

    pub(super) fn order(&self) -> Guard<'_, Order> {
        self.sorter.lock()
    }

    #[inline(always)]
    pub fn push(&mut self, stamp: Stamp, make: impl FnOnce() -> Job, priority: i32) {
        self.inbox.push_with(stamp.0, || (priority, make()));
        self.count_arrival();
    }

    #[inline(never)]
    fn count_arrival(&mut self) {
        self.arrivals = self.arrivals.wrapping_add(1);
        // A user's queue is told of each task as it arrives.
        if self.is_custom
            || (self.arrivals.is_multiple_of(LONG_INBOX) && self.inbox.len() >= LONG_INBOX)
        {
            drop(self.order());
        }
    }

    pub fn trim(&mut self) {
        self.inbox.trim();
    }
}

impl Sorter {
    /// The order, with every task that has arrived. Other workers wait until it is dropped.
    pub fn lock(&self) -> Guard<'_, Order> {
        let mut order = self.0.order.lock();
        let (mut inbox, mut is_long) = (self.0.inbox.lock(), false);
        while let Some(front) = inbox.front() {
            let (stamp, priority) = (Stamp(front.stamp()), front.value().0);
            order.push(stamp, || front.take().1, priority);
            inbox.look_ahead(|| is_long, |(_, job)| job.prefetch());
            is_long = true;
        }
        order
    }
}

impl Order {
    pub fn len(&self) -> usize {
        match self {
            Self::Lifo(list) => list.len(),
            Self::Priority(buckets) => buckets.len(),
            Self::Custom(custom) => custom.len(),
        }
    }

    #[inline(always)]
    fn push(&mut self, stamp: Stamp, job: impl MakeJob, priority: i32) {
        let entry = |job: _, slot: u32| (stamp, MakeJob::make_at(job, Place::Queued(slot.into())));
        match self {
            Self::Lifo(list) => {
                let slot = list.next_slot();
                list.push_back_with(|| entry(job, slot));
            }
            Self::Priority(buckets) => buckets.push(priority, |slot| entry(job, slot)),
            Self::Custom(custom) => _ = custom.offer((stamp, job.make()), priority, true),
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Entry> {
        match self {
            Self::Lifo(list) => list.remove(list.last()?),
            Self::Priority(buckets) => buckets.pop(),
            Self::Custom(custom) => custom.pop(),
        }
    }

    /// The key and stamp of the earliest arrival.
    pub fn oldest(&self) -> Option<(u64, Stamp)> {
        let keyed = |(slot, entry): (u32, &Entry)| (slot.into(), entry.0);
        match self {
            Self::Lifo(list) => list.iter().next().map(keyed),
            Self::Priority(buckets) => buckets.oldest().map(keyed),
            Self::Custom(custom) => custom.oldest(),
        }
    }

    pub fn remove_oldest(&mut self) -> Option<Entry> {
        self.remove_if(self.oldest()?.0, |_| true)
    }

    /// A task's key changes as it leaves the inbox, so it is read only now.
    pub fn remove(&mut self, cell: &CellRef) -> Option<Entry> {
        let Place::Queued(key) = cell.place() else { return None };
        self.remove_if(key, |(_, job)| job.is(cell))
    }

    fn remove_if(&mut self, key: u64, is_it: impl FnOnce(&Entry) -> bool) -> Option<Entry> {
        match self {
            Self::Lifo(list) => list.remove_if(key as u32, is_it),
            Self::Priority(buckets) => buckets.remove_if(key as u32, is_it),
            Self::Custom(custom) => custom.remove(key, is_it),
        }
    }
}
