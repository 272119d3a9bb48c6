//! The workers' end of the backlog.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::Sorted;
use crate::pool::metrics::Stamp;
use crate::queue::{NextSlot, Reader, Reading};
use crate::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};
use crate::task::{Extras, Job, LaneKind};

/// The counts that workers publish. They are written under the lock of the workers' end, which
/// saves each a read-modify-write.
#[derive(Default)]
pub(super) struct Progress {
    finished: AtomicU64,
    held: AtomicUsize,
}

impl Progress {
    /// A finish lowers `held` before it raises `finished`. Read in the other order, the two never
    /// understate what is runnable.
    #[inline]
    pub fn read(&self) -> (u64, usize) {
        (self.finished.load(Acquire), self.held.load(Acquire))
    }
}

pub(crate) struct Source {
    reader: Reader<Job, Sorted>,
    progress: Arc<CachePadded<Progress>>,
}

impl Source {
    pub(super) fn new(reader: Reader<Job, Sorted>, progress: Arc<CachePadded<Progress>>) -> Self {
        Self { reader, progress }
    }

    #[inline(always)]
    pub fn lock(&self) -> Head<'_> {
        Head::new(self.reader.lock(), &self.progress)
    }

    #[inline]
    pub fn finished(&self) -> u64 {
        self.progress.finished.load(Relaxed)
    }

    /// Starts to take back the counts from a submitter that has just read them.
    #[inline(always)]
    pub fn prefetch(&self) {
        crate::platform::prefetch_for_write(&**self.progress);
    }
}

/// The lock of the workers' end.
pub(crate) struct Head<'a> {
    reading: Reading<'a, Job, Sorted>,
    progress: &'a Progress,
}

impl<'a> Head<'a> {
    #[inline(always)]
    pub(super) fn new(reading: Reading<'a, Job, Sorted>, progress: &'a Progress) -> Self {
        Self { reading, progress }
    }

    #[inline(always)]
    pub fn sorted(&mut self) -> &mut Sorted {
        self.reading.state()
    }

    /// Moves the task that should run next, if one may, into `next`, which is empty.
    #[inline(always)]
    pub fn take(&mut self, next: &mut Option<Job>) -> Option<Stamp> {
        // With nothing sorted, the first in the inbox is next, unless its lane says otherwise.
        if self.sorted().is_plain() {
            let front = self.reading.next(Job::prefetch)?;
            let stamp = Stamp(front.stamp());
            let job = next.get_or_insert_with(|| front.take());
            if job.extras.as_mut().is_none_or(|extras| self.sorted().start_at_once(extras)) {
                return Some(stamp);
            }
            self.sorted().insert(stamp, next.take()?);
        }
        self.take_sorted(next)
    }

    #[inline(never)]
    fn take_sorted(&mut self, next: &mut Option<Job>) -> Option<Stamp> {
        if self.sorted().must_see_all() {
            self.sort();
        }
        // In arrival order the sorted tasks are older than any in the inbox, so they go first.
        while !self.sorted().has_ready() {
            let (stamp, job) = self.reading.pop(Job::prefetch)?;
            self.sorted().insert(Stamp(stamp), job);
        }
        self.sorted().take(next)
    }

    /// Empties the inbox into the sorted tasks.
    pub fn sort(&mut self) {
        while let Some((stamp, job)) = self.reading.pop(Job::prefetch) {
            self.sorted().insert(Stamp(stamp), job);
        }
    }

    /// Counts a worker as free, and passes on the permits that its task held.
    #[inline(always)]
    pub fn finish(&mut self, extras: Option<&mut Extras>) {
        if let Some(extras) = extras.filter(|extras| extras.permits() != [None; 2]) {
            self.sorted().finish(extras);
            self.publish_held();
        }
        self.progress.finished.store(self.progress.finished.load(Relaxed) + 1, Release);
    }

    /// Passes on the permits of a task that will not run, or ran inside another.
    pub fn release(&mut self, job: &mut Job) {
        self.release_lanes(job.extras.as_deref_mut(), &LaneKind::ALL);
    }

    pub fn release_lanes(&mut self, extras: Option<&mut Extras>, kinds: &[LaneKind]) {
        extras.into_iter().for_each(|extras| self.sorted().release(extras, kinds));
    }

    /// Whether the pool must be settled after what was done in this hold of the lock.
    #[inline(always)]
    pub fn needs_settling(&mut self) -> bool {
        self.sorted().take_notice()
    }

    /// Whether `take` might give a task.
    pub fn may_have_next(&mut self) -> bool {
        self.sorted().has_ready() || self.reading.front().is_some()
    }

    /// Something to poll for an arrival without this lock, after `take` has given nothing.
    pub fn next_slot(&self) -> Option<NextSlot<Job>> {
        self.reading.next_slot()
    }

    pub(super) fn remove_oldest(&mut self, lane: Option<u32>) -> Option<Job> {
        self.sorted().remove_oldest(lane).or_else(|| {
            let (_, mut job) = lane.is_none().then(|| self.reading.pop(|_| ()))??;
            self.release(&mut job);
            Some(job)
        })
    }

    /// Visits the `most` earliest arrivals, each with the kind of lane that it waits in, if any.
    pub fn inspect(&mut self, most: usize, mut visit: impl FnMut(Stamp, &Job, Option<LaneKind>)) {
        let seen = self
            .sorted()
            .iter()
            .take(most)
            .map(|(stamp, job, lane)| visit(stamp, job, lane))
            .count();
        self.reading.inspect(most - seen, |stamp, job| visit(Stamp(stamp), job, None));
    }

    #[inline(always)]
    fn publish_held(&mut self) {
        if let Some(held) = self.sorted().take_held_change() {
            self.progress.held.store(held, Release);
        }
    }
}

impl Drop for Head<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.publish_held();
    }
}
