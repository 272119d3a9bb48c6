//! The workers' half of a pool's load, which they write without its lock. `state` has the rules.

use crate::sync::atomic::{AtomicU64, Ordering::*};

/// Tasks finished, and whether a submitter waits for the next one.
pub(super) struct Progress {
    /// Twice the count, and the flag.
    counted: AtomicU64,
    /// Tasks counted as their worker went for the next. The lock of the queue's far end guards
    /// the writes, which saves each a read-modify-write.
    chained: AtomicU64,
}

impl Progress {
    const WATCHED: u64 = 1;

    pub fn new() -> Self {
        Self { counted: AtomicU64::new(0), chained: AtomicU64::new(0) }
    }

    pub fn finished(&self) -> u64 {
        (self.counted.load(Acquire) >> 1) + self.chained.load(Acquire)
    }

    /// Counts a task. Returns true if a submitter is waiting for that.
    #[inline]
    pub fn finish(&self) -> bool {
        self.counted.fetch_add(2, AcqRel) & Self::WATCHED != 0
    }

    /// As `finish`, under the lock of the queue's far end.
    #[inline]
    pub fn finish_chained(&self) -> bool {
        self.chained.store(self.chained.load(Relaxed) + 1, Release);
        self.counted.load(Relaxed) & Self::WATCHED != 0
    }

    pub fn watch(&self) {
        self.counted.fetch_or(Self::WATCHED, AcqRel);
    }

    pub fn unwatch(&self) {
        self.counted.fetch_and(!Self::WATCHED, AcqRel);
    }
}
