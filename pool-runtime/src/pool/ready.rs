//! The runnable tasks of a pool, in the order of its queue kind.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::sampling::Stamp;
use super::{QueuedTask, WorkQueue};
use crate::queue::{Buckets, Fifo, Linked, Reader};
use crate::report;
use crate::spec::{Order, QueueKind, Spec};
use crate::sync::MODELLED;
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::task::{CellRef, Job, Place};

const _: () =
    assert!(MODELLED || size_of::<(u64, Option<Job>)>() <= 64, "a slot is one cache line");

type Entry = (Stamp, Job);

pub(super) enum Ready {
    /// Workers pop without the pool's lock.
    Fifo(Fifo<Job>),
    /// The next task depends on the latest arrival, so workers pop under the pool's lock.
    Sorted(Sorted, Occupied),
}

/// Lets an idle worker poll a sorted queue without taking the lock.
type Occupied = Arc<CachePadded<AtomicBool>>;

/// How a worker looks for a task.
pub(super) enum Source {
    Fifo(Reader<Job>),
    Sorted(Occupied),
}

pub(super) enum Sorted {
    Lifo(Linked<Entry>),
    Priority(Buckets<Entry>),
    Custom(Custom),
}

impl Ready {
    pub fn new(spec: &Spec, custom: Option<Box<dyn WorkQueue>>) -> Self {
        let sorted = match custom {
            Some(queue) => Sorted::Custom(Custom::new(queue)),
            None if spec.queue == QueueKind::Priority => Sorted::Priority(Buckets::default()),
            None if spec.order == Order::Lifo => Sorted::Lifo(Linked::default()),
            None => return Self::Fifo(Fifo::new()),
        };
        Self::Sorted(sorted, Arc::new(CachePadded::new(AtomicBool::new(false))))
    }

    pub fn source(&self) -> Source {
        match self {
            Self::Fifo(fifo) => Source::Fifo(fifo.reader()),
            Self::Sorted(_, occupied) => Source::Sorted(occupied.clone()),
        }
    }

    pub fn fit(&mut self, spec: &Spec) {
        if let (Self::Fifo(fifo), QueueKind::Array) = (self, &spec.queue) {
            fifo.reserve(spec.capacity);
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Fifo(fifo) => fifo.len(),
            Self::Sorted(sorted, _) => sorted.len(),
        }
    }

    pub fn trim(&mut self) {
        match self {
            Self::Fifo(fifo) => fifo.trim(),
            Self::Sorted(Sorted::Priority(buckets), _) if buckets.len() == 0 => buckets.sweep(),
            Self::Sorted(..) => {}
        }
    }

    pub fn can_refuse(&self) -> bool {
        matches!(self, Self::Sorted(Sorted::Custom(_), _))
    }

    /// Asks a custom queue to take a task. If it does, `push` must follow with this stamp.
    pub fn admits(&mut self, stamp: Stamp, job: &Job, priority: i32) -> bool {
        match self {
            Self::Sorted(Sorted::Custom(custom), _) => custom.offer(stamp, job, priority),
            _ => true,
        }
    }

    pub fn meet_readers(&self) {
        if let Self::Fifo(fifo) = self {
            fifo.meet_readers();
        }
    }

    #[inline(always)]
    pub fn push(&mut self, stamp: Stamp, job: &mut Option<Job>, priority: i32) {
        match self {
            Self::Fifo(fifo) => {
                job.iter().for_each(|job| job.set_place(Place::Queued(stamp.0)));
                fifo.push_from(stamp.0, job);
            }
            Self::Sorted(sorted, occupied) => {
                sorted.push(stamp, job, priority);
                if sorted.len() == 1 {
                    occupied.store(true, Relaxed);
                }
            }
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Entry> {
        self.take(|fifo| fifo.pop(), Sorted::pop)
    }

    pub fn remove(&mut self, key: u64, cell: &CellRef) -> Option<Job> {
        let from_fifo = |fifo: &mut Fifo<Job>| fifo.remove(key, |job| job.is(cell).then_some(true));
        Some(self.take(from_fifo, |sorted| sorted.remove(key, |(_, job)| job.is(cell)))?.1)
    }

    pub fn remove_oldest(&mut self) -> Option<Job> {
        Some(self.take(|fifo| fifo.pop(), |sorted| sorted.remove(sorted.oldest()?.0, |_| true))?.1)
    }

    pub fn oldest(&mut self) -> Option<Stamp> {
        match self {
            Self::Fifo(fifo) => fifo.peek(|stamp, _| Stamp(stamp)),
            Self::Sorted(sorted, _) => Some(sorted.oldest()?.1),
        }
    }

    #[inline]
    fn take(
        &mut self,
        from_fifo: impl FnOnce(&mut Fifo<Job>) -> Option<(u64, Job)>,
        from_sorted: impl FnOnce(&mut Sorted) -> Option<Entry>,
    ) -> Option<Entry> {
        match self {
            Self::Fifo(fifo) => from_fifo(fifo).map(|(stamp, job)| (Stamp(stamp), job)),
            Self::Sorted(sorted, occupied) => from_sorted(sorted).inspect(|_| {
                if sorted.len() == 0 {
                    occupied.store(false, Relaxed);
                }
            }),
        }
    }
}

impl Sorted {
    fn len(&self) -> usize {
        match self {
            Self::Lifo(list) => list.len(),
            Self::Priority(buckets) => buckets.len(),
            Self::Custom(custom) => custom.jobs.len(),
        }
    }

    #[inline(never)]
    fn push(&mut self, stamp: Stamp, job: &mut Option<Job>, priority: i32) {
        let Some(job) = job.take() else { return };
        match self {
            Self::Lifo(list) => {
                job.set_place(Place::Queued(list.next_slot().into()));
                list.push_back((stamp, job));
            }
            Self::Priority(buckets) => {
                job.set_place(Place::Queued(buckets.next_slot().into()));
                buckets.push(priority, (stamp, job));
            }
            Self::Custom(custom) => custom.push(stamp, job, priority),
        }
    }

    #[inline]
    fn pop(&mut self) -> Option<Entry> {
        match self {
            Self::Lifo(list) => list.remove(list.last()?),
            Self::Priority(buckets) => buckets.pop(),
            Self::Custom(custom) => custom.pop(),
        }
    }

    /// The key and stamp of the earliest arrival.
    fn oldest(&self) -> Option<(u64, Stamp)> {
        let keyed = |(slot, entry): (u32, &Entry)| (slot.into(), entry.0);
        match self {
            Self::Lifo(list) => list.iter().next().map(keyed),
            Self::Priority(buckets) => buckets.oldest().map(keyed),
            Self::Custom(custom) => {
                custom.jobs.iter().next().map(|(&id, (entry, _))| (id, entry.0))
            }
        }
    }

    fn remove(&mut self, key: u64, is_it: impl FnOnce(&Entry) -> bool) -> Option<Entry> {
        match self {
            Self::Lifo(list) => list.remove_if(key as u32, is_it),
            Self::Priority(buckets) => buckets.remove_if(key as u32, is_it),
            Self::Custom(custom) => custom.remove(key, is_it),
        }
    }
}

/// A user's queue orders tickets; the tasks stay here, so that it cannot lose one.
pub(super) struct Custom {
    queue: Box<dyn WorkQueue>,
    jobs: BTreeMap<u64, (Entry, QueuedTask)>,
    /// Accepted tasks that the user's queue refused or panicked over. They go first.
    bypass: VecDeque<u64>,
    /// The last ticket offered, and whether the queue has it.
    offered: Option<(u64, bool)>,
}

impl Custom {
    fn new(queue: Box<dyn WorkQueue>) -> Self {
        Self { queue, jobs: BTreeMap::new(), bypass: VecDeque::new(), offered: None }
    }

    fn offer(&mut self, stamp: Stamp, job: &Job, priority: i32) -> bool {
        let ticket = QueuedTask::new(stamp.0, job.site(), priority);
        let taken = report::contain("a work queue's `offer`", || self.queue.offer(ticket));
        self.offered = Some((stamp.0, taken == Some(true)));
        taken.unwrap_or(true)
    }

    fn push(&mut self, stamp: Stamp, job: Job, priority: i32) {
        if self.offered.is_none_or(|(id, _)| id != stamp.0) {
            self.offer(stamp, &job, priority);
        }
        if self.offered != Some((stamp.0, true)) {
            self.bypass.push_back(stamp.0);
        }
        job.set_place(Place::Queued(stamp.0));
        let ticket = QueuedTask::new(stamp.0, job.site(), priority);
        self.jobs.insert(stamp.0, ((stamp, job), ticket));
    }

    fn pop(&mut self) -> Option<Entry> {
        let oldest = *self.jobs.keys().next()?;
        let chosen = self.bypass.pop_front().or_else(|| {
            Some(report::contain("a work queue's `poll`", || self.queue.poll())??.id())
        });
        match chosen.and_then(|id| self.jobs.remove(&id)) {
            Some((entry, _)) => Some(entry),
            None => self.remove(oldest, |_| true),
        }
    }

    fn remove(&mut self, id: u64, is_it: impl FnOnce(&Entry) -> bool) -> Option<Entry> {
        self.jobs.get(&id).filter(|(entry, _)| is_it(entry))?;
        let (entry, ticket) = self.jobs.remove(&id)?;
        self.bypass.retain(|&other| other != id);
        report::contain("a work queue's `remove`", || self.queue.remove(ticket));
        Some(entry)
    }
}
