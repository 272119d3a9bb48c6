//! The tasks that a pool has accepted, and which of them runs next.
//!
//! A submitter only appends to an *inbox*, under the pool's lock. Workers read it from the other
//! end under a second lock, which also guards the [`Sorted`] tasks: those that have left the inbox
//! but could not start at once, because of a priority, a key, a tenant or a rate. So the two sides
//! share nothing but slots, whatever a task carries. The pool's lock is always taken first.
//!
//! # Counts
//!
//! The *load* is the number of tasks that are queued or running: those accepted, less those
//! finished. Some of the queued are *held*: they could not start even with a worker to spare. The
//! rest of the load is *runnable*.
//!
//! Workers publish both counts without the pool's lock, and a worker counts a task as finished
//! *before* its handle resolves, so whoever has seen a result also sees that worker as free. Stale
//! counts, and keys that are still in the inbox, only overstate what is runnable. So they are safe
//! for waking workers, and a [`census`](Backlog::census) comes before any "no".

mod custom;
mod lanes;
mod line;
mod order;
mod ring;
mod sorted;
mod source;
mod stealing;
mod throttle;

use std::sync::Arc;

use crossbeam_utils::CachePadded;
pub use custom::{QueuedTask, WorkQueue};
pub(crate) use line::{Limit, Line, Waiter};
pub(crate) use sorted::{Blocker, Sorted};
use source::Progress;
pub(crate) use source::{Head, Source};
pub(crate) use stealing::{Deque, Forks, HalfContext, Stealing};

use super::metrics::{Sampler, Stamp};
use crate::queue::Fifo;
use crate::spec::{QueueKind, Spec};
use crate::sync::{Clock, Moment};
use crate::task::{CellRef, Job, Place};

/// The submitters' end.
#[repr(C)] // What every push uses comes first.
pub(crate) struct Backlog {
    accepted: u64,
    /// As last read from `progress`, as is `held`.
    finished: u64,
    held: usize,
    stamp: Stamp,
    pub sampler: Sampler,
    /// No queued task expires before this.
    next_expiry: Moment,
    /// Whether a key or a tenant may still be in the inbox.
    has_unsorted: bool,
    /// Whether there is a rate or a pause. Then only a census can count what is held.
    is_throttled: bool,
    is_custom: bool,
    is_watched: bool,
    /// Whether any task has had a key or a tenant.
    has_lanes: bool,
    inbox: Fifo<Job, Sorted>,
    /// When the rate next lets a waiting task start, as of the last census.
    next_permit: Moment,
    progress: Arc<CachePadded<Progress>>,
    clock: Clock,
}

impl Backlog {
    pub fn new(spec: &Spec, custom: Option<Box<dyn WorkQueue>>, clock: &Clock) -> Self {
        let mut backlog = Self {
            accepted: 0,
            finished: 0,
            held: 0,
            stamp: Stamp::NONE,
            sampler: Sampler::default(),
            next_expiry: Moment::NEVER,
            has_unsorted: false,
            is_throttled: false,
            is_custom: custom.is_some(),
            is_watched: false,
            has_lanes: false,
            inbox: Fifo::with_state(Sorted::new(spec, custom, clock)),
            next_permit: Moment::NEVER,
            progress: Arc::default(),
            clock: clock.clone(),
        };
        backlog.adopt(spec, false);
        backlog
    }

    /// Follows a change of settings, or of whether the pool is paused.
    pub fn adopt(&mut self, spec: &Spec, is_paused: bool) {
        if spec.queue == QueueKind::Array {
            self.inbox.keep(spec.capacity);
        }
        self.is_throttled = is_paused || spec.sharing.rate.is_some();
        self.next_permit = Moment::NEVER;
        self.head().sorted().adopt(spec, is_paused);
    }

    /// The workers' end.
    pub fn source(&self) -> Source {
        Source::new(self.inbox.reader(), self.progress.clone())
    }

    /// Locks the workers' end.
    pub fn head(&self) -> Head<'_> {
        Head::new(self.inbox.lock_head(), &self.progress)
    }

    #[inline]
    pub fn accepted(&self) -> u64 {
        self.accepted
    }

    #[inline]
    pub fn finished(&self) -> u64 {
        self.finished
    }

    #[inline]
    pub fn load(&self) -> usize {
        (self.accepted - self.finished) as usize
    }

    #[inline]
    pub fn held(&self) -> usize {
        self.held
    }

    #[inline]
    pub fn runnable(&self) -> usize {
        self.load().saturating_sub(self.held)
    }

    #[inline]
    pub fn is_throttled(&self) -> bool {
        self.is_throttled
    }

    /// Whether any task had had a key or a tenant at the last census.
    #[inline]
    pub fn has_lanes(&self) -> bool {
        self.has_lanes
    }

    #[inline]
    pub fn has_unsorted(&self) -> bool {
        self.has_unsorted
    }

    #[inline]
    pub fn is_custom(&self) -> bool {
        self.is_custom
    }

    #[inline]
    pub fn next_expiry(&self) -> Moment {
        self.next_expiry
    }

    pub fn next_permit(&self) -> Moment {
        self.next_permit
    }

    /// Brings the counts up to date, except for keys that are still in the inbox.
    #[inline]
    pub fn refresh(&mut self) {
        if self.is_throttled {
            return self.census();
        }
        (self.finished, self.held) = self.progress.read();
    }

    /// Makes the counts exact.
    #[inline]
    pub fn census(&mut self) {
        if !self.has_unsorted && !self.is_throttled {
            (self.finished, self.held) = self.progress.read();
            return;
        }
        let mut head = self.head();
        head.sort();
        let ((finished, _), (held, next_permit)) = (self.progress.read(), head.sorted().held_now());
        drop(head);
        (self.finished, self.held, self.next_permit) = (finished, held, next_permit);
        self.has_lanes |= std::mem::take(&mut self.has_unsorted);
    }

    /// While the pool is watched, each worker that finishes a task settles it. The lock orders this
    /// against a finish: that comes first, and a refresh sees it, or comes second and sees this.
    #[inline]
    pub fn set_watched(&mut self, is_watched: bool) {
        if std::mem::replace(&mut self.is_watched, is_watched) != is_watched {
            self.head().sorted().is_watched = is_watched;
        }
    }

    /// Queues a task, whether or not there is room.
    #[inline(always)]
    pub fn push(&mut self, job: Job) {
        self.stamp = self.stamp.next(self.sampler.sample(&self.clock));
        if let Some(extras) = &job.extras {
            self.has_unsorted |= extras.has_lane();
            self.expire_by(extras.start_by);
        }
        job.set_place(Place::Inbox(self.stamp.0));
        self.inbox.push(self.stamp.0, job);
        self.accepted += 1;
        // A user's queue is told of each task as it arrives.
        if self.is_custom {
            self.head().sort();
        }
    }

    /// Takes back the task that was just pushed, if a user's queue has refused it.
    pub fn take_refused(&mut self) -> Option<Job> {
        let job = self.is_custom.then(|| self.head().sorted().take_refused(self.stamp))??;
        self.accepted -= 1;
        Some(job)
    }

    /// Counts a task that goes to a worker past the queue.
    pub fn count_direct(&mut self) {
        self.accepted += 1;
    }

    /// Undoes `count_direct`.
    pub fn uncount_direct(&mut self) {
        self.accepted -= 1;
    }

    #[inline]
    pub fn expire_by(&mut self, time: Moment) {
        self.next_expiry = self.next_expiry.min(time);
    }

    /// Takes out the task with this cell, if it is queued.
    pub fn remove(&mut self, cell: &CellRef) -> Option<Job> {
        // A task only ever moves from the inbox to the sorted, so they are searched in that order.
        let from_inbox = match cell.place() {
            Place::Inbox(stamp) => self.remove_from_inbox(stamp, |job| job.is(cell)),
            _ => None,
        };
        from_inbox.or_else(|| self.take(|head| head.sorted().remove_task(cell)))
    }

    /// Takes out the task that arrived with this stamp.
    pub fn remove_stamped(&mut self, stamp: u64) -> Option<Job> {
        let from_inbox = self.remove_from_inbox(stamp, |_| true);
        from_inbox.or_else(|| self.take(|head| head.sorted().remove_stamped(Stamp(stamp))))
    }

    /// Takes out the earliest arrival of all, or of one lane.
    pub fn remove_oldest(&mut self, lane: Option<u32>) -> Option<Job> {
        self.take(|head| head.remove_oldest(lane))
    }

    pub fn remove_all(&mut self, is_it: impl Fn(&Job) -> bool) -> Vec<Job> {
        self.take_many(|sorted| sorted.remove_all(is_it))
    }

    /// Takes out every task, in the order in which they would have run.
    pub fn drain(&mut self) -> Vec<Job> {
        self.take_many(Sorted::drain)
    }

    /// Takes out the tasks that have expired by `now`.
    ///
    /// Nothing is recorded about a task's expiry as it arrives, but the earliest of all. In a pool
    /// that keeps up, each has long gone when that time comes, and has cost the timer nothing.
    pub fn remove_expired(&mut self, now: Moment) -> Vec<Job> {
        let mut next = Moment::NEVER;
        let expired = self.take_many(|sorted| sorted.remove_expired(now, &mut next));
        self.next_expiry = next;
        expired
    }

    /// Takes out a task for a worker that waits for `cell`: that one if it may start, or as a
    /// `last_resort` one that it is behind. The worker has the permits of the lanes `lent`.
    pub fn take_for(&mut self, cell: &CellRef, last_resort: bool, lent: &[u32]) -> Option<Job> {
        self.census();
        // After a census, what is in the inbox has no lane, and there is no throttle.
        let from_inbox = match cell.place() {
            Place::Inbox(stamp) => self.remove_from_inbox(stamp, |job| job.is(cell)),
            _ => None,
        };
        from_inbox.or_else(|| self.take(|head| head.sorted().take_for(cell, last_resort, lent)))
    }

    pub fn has_excess(&self) -> bool {
        self.inbox.has_excess()
    }

    /// Gives back the memory that a burst took.
    pub fn trim(&mut self) {
        self.inbox.trim();
    }

    fn remove_from_inbox(&mut self, stamp: u64, is_it: impl Fn(&Job) -> bool) -> Option<Job> {
        let (_, mut job) =
            self.inbox.remove(stamp, |found, job| (found == stamp).then(|| is_it(job)))?;
        self.accepted -= 1;
        // One that is between two attempts has its key's permit.
        self.head().release(&mut job);
        Some(job)
    }

    fn take(&mut self, take: impl FnOnce(&mut Head<'_>) -> Option<Job>) -> Option<Job> {
        let job = take(&mut self.head())?;
        self.accepted -= 1;
        Some(job)
    }

    fn take_many(&mut self, take: impl FnOnce(&mut Sorted) -> Vec<Job>) -> Vec<Job> {
        let mut head = self.head();
        head.sort();
        let jobs = take(head.sorted());
        drop(head);
        self.accepted -= jobs.len() as u64;
        jobs
    }
}
