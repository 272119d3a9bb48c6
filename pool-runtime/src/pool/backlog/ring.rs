//! Lists of sorted tasks, linked through the tasks' own slots. A task is in one at a time.

use crate::pool::metrics::Stamp;
use crate::queue::Linked;
use crate::task::Job;

/// A sorted task.
pub(super) struct Entry {
    pub job: Job,
    pub stamp: Stamp,
    /// The lane whose ring it is in, or `None` if it is ready.
    pub lane: Option<u32>,
    earlier: u32,
    later: u32,
}

impl Entry {
    #[inline]
    pub fn new(stamp: Stamp, job: Job) -> Self {
        Self { job, stamp, lane: None, earlier: 0, later: 0 }
    }
}

/// Every sorted task, in order of arrival.
pub(super) type Entries = Linked<Entry>;

#[derive(Default)]
pub(super) struct Ring {
    first: u32,
    len: u32,
}

impl Ring {
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn first(&self) -> Option<u32> {
        (self.len > 0).then_some(self.first)
    }

    pub fn last(&self, entries: &Entries) -> Option<u32> {
        Some(entries[self.first()?].earlier)
    }

    #[inline]
    pub fn push(&mut self, entries: &mut Entries, slot: u32) {
        let last = self.last(entries).unwrap_or(slot);
        self.first = self.first().unwrap_or(slot);
        self.len += 1;
        link(entries, last, slot);
        link(entries, slot, self.first);
    }

    #[inline]
    pub fn remove(&mut self, entries: &mut Entries, slot: u32) {
        let Entry { earlier, later, .. } = entries[slot];
        link(entries, earlier, later);
        // In a long list, the next tasks have left the cache since they were sorted.
        entries.prefetch(entries[later].later);
        entries[later].job.prefetch();
        self.first = if self.first == slot { later } else { self.first };
        self.len -= 1;
    }
}

#[inline]
fn link(entries: &mut Entries, earlier: u32, later: u32) {
    entries[earlier].later = later;
    entries[later].earlier = earlier;
}
