//! The runnable tasks of a pool, in the order of its queue kind.

mod custom;
mod sorted;

use custom::Custom;
pub(super) use sorted::Sorter;
use sorted::{Order, Sorted};

use super::WorkQueue;
use super::sampling::Stamp;
use crate::queue::{Buckets, Fifo, Linked, Reader, Reading};
use crate::spec::{self, QueueKind, Spec};
use crate::sync::{Guard, MODELLED};
use crate::task::{CellRef, Job, MakeJob, Place};

const _: () =
    assert!(MODELLED || size_of::<(u64, Option<Job>)>() <= 64, "a slot is one cache line");

type Entry = (Stamp, Job);

pub(super) enum Ready {
    Fifo(Fifo<Job>),
    Sorted(Sorted),
}

/// Where a worker takes tasks, without the pool's lock.
pub(super) enum Source {
    Fifo(Reader<Job>),
    Sorted(Sorter),
}

/// A worker's hold on its source, which keeps other workers out.
pub(super) trait Hold {
    /// Moves the next task into `job`, which is empty, and returns its stamp; or `Stamp::NONE`, if
    /// there is none. The queue may be thought to be `long`.
    fn take_into(&mut self, job: &mut Option<Job>, long: impl Fn() -> bool) -> Stamp;
}

impl Hold for Reading<'_, Job> {
    #[inline(always)]
    fn take_into(&mut self, job: &mut Option<Job>, long: impl Fn() -> bool) -> Stamp {
        let Some(front) = self.front() else { return Stamp::NONE };
        let stamp = Stamp(front.stamp());
        front.move_into(job);
        self.look_ahead(long, Job::prefetch);
        stamp
    }
}

impl Hold for Guard<'_, Order> {
    #[inline(always)]
    fn take_into(&mut self, job: &mut Option<Job>, _: impl Fn() -> bool) -> Stamp {
        let Some((stamp, next)) = self.pop() else { return Stamp::NONE };
        debug_assert!(job.is_none());
        job.get_or_insert(next);
        stamp
    }
}

impl Ready {
    pub fn new(spec: &Spec, custom: Option<Box<dyn WorkQueue>>) -> Self {
        Self::Sorted(Sorted::new(match custom {
            Some(queue) => Order::Custom(Custom::new(queue)),
            None if spec.queue == QueueKind::Priority => Order::Priority(Buckets::default()),
            None if spec.order == spec::Order::Lifo => Order::Lifo(Linked::default()),
            None => return Self::Fifo(Fifo::new()),
        }))
    }

    pub fn source(&self) -> Source {
        match self {
            Self::Fifo(fifo) => Source::Fifo(fifo.reader()),
            Self::Sorted(sorted) => Source::Sorted(sorted.sorter()),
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
            Self::Sorted(sorted) => sorted.order().len(),
        }
    }

    pub fn trim(&mut self) {
        match self {
            Self::Fifo(fifo) => fifo.trim(),
            Self::Sorted(sorted) => sorted.trim(),
        }
    }

    pub fn can_refuse(&self) -> bool {
        matches!(self, Self::Sorted(sorted) if sorted.is_custom())
    }

    /// As `push`, but a custom queue may refuse. It gets the ticket and the task in one hold of
    /// its lock, or a worker could be given a ticket with no task.
    pub fn offer(&mut self, (stamp, job): Entry, priority: i32, insists: bool) -> Result<(), Job> {
        if let Self::Sorted(sorted) = self
            && let Order::Custom(custom) = &mut *sorted.order()
        {
            return custom.offer((stamp, job), priority, insists);
        }
        self.push(stamp, job, priority);
        Ok(())
    }

    pub fn meet_readers(&self) {
        match self {
            Self::Fifo(fifo) => fifo.meet_readers(),
            Self::Sorted(sorted) => drop(sorted.order()),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, stamp: Stamp, job: impl MakeJob, priority: i32) {
        let place = Place::Queued(stamp.0);
        match self {
            Self::Fifo(fifo) => fifo.push_with(stamp.0, || job.make_at(place)),
            Self::Sorted(sorted) => sorted.push(stamp, || job.make_at(place), priority),
        }
    }

    pub fn pop(&mut self) -> Option<Job> {
        self.take(Fifo::pop, Order::pop)
    }

    pub fn remove(&mut self, key: u64, cell: &CellRef) -> Option<Job> {
        let from_fifo = |fifo: &mut Fifo<Job>| fifo.remove(key, |job| job.is(cell).then_some(true));
        self.take(from_fifo, |order| order.remove(cell))
    }

    pub fn remove_oldest(&mut self) -> Option<Job> {
        self.take(Fifo::pop, Order::remove_oldest)
    }

    pub fn oldest(&mut self) -> Option<Stamp> {
        match self {
            Self::Fifo(fifo) => fifo.peek(|stamp, _| Stamp(stamp)),
            Self::Sorted(sorted) => Some(sorted.order().oldest()?.1),
        }
    }

    fn take(
        &mut self,
        from_fifo: impl FnOnce(&mut Fifo<Job>) -> Option<(u64, Job)>,
        from_order: impl FnOnce(&mut Order) -> Option<Entry>,
    ) -> Option<Job> {
        match self {
            Self::Fifo(fifo) => from_fifo(fifo).map(|(_, job)| job),
            Self::Sorted(sorted) => from_order(&mut sorted.order()).map(|(_, job)| job),
        }
    }
}
