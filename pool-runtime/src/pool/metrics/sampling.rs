//! Decides which tasks are timed. Reading the clock costs more than queueing a task, so every
//! task is timed only while they are slow or sparse.

use std::time::Duration;

use crate::sync::{Clock, Moment};

/// Tasks closer together than this are sampled.
const DENSE: Duration = Duration::from_micros(5);
/// Samples this far apart cost little enough.
const SELDOM: Duration = Duration::from_micros(40);
/// Primes, so that functions called in rotation are all sampled.
const STRIDES: [u32; 9] = [1, 3, 7, 13, 31, 61, 127, 251, 509];
/// Tasks this long hide any cost of the pool's own.
pub(crate) const SLOW_TASK: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, Default)]
pub(crate) struct Sampler {
    skip: u32,
    /// In `STRIDES`.
    step: usize,
    last: Moment,
}

impl Sampler {
    /// A sampler that takes no samples for a very long time.
    pub const OFF: Self = Self { skip: u32::MAX, step: 0, last: Moment(0) };

    /// One that comes back now and then, to see whether timings have been switched on.
    pub const RARE: Self = Self { skip: 1024, ..Self::OFF };

    /// The time, if this task is to be timed.
    #[inline]
    pub fn sample(&mut self, clock: &Clock) -> Option<Moment> {
        (!self.skips()).then(|| self.take(clock))
    }

    /// Whether this task is left out. If not, `take` comes next.
    #[inline(always)]
    pub fn skips(&mut self) -> bool {
        self.skip.checked_sub(1).map(|left| self.skip = left).is_some()
    }

    /// Reads the clock.
    #[cold]
    pub fn take(&mut self, clock: &Clock) -> Moment {
        let now = clock.now();
        let apart = now - self.last;
        let dense = apart < DENSE * STRIDES[self.step] && matches!(clock, Clock::System);
        self.step = if dense {
            (self.step + usize::from(apart < SELDOM)).min(STRIDES.len() - 1)
        } else {
            0
        };
        (self.skip, self.last) = (STRIDES[self.step] - 1, now);
        now
    }
}

/// A queued task's arrival: unique, increasing, and no earlier than the last time sampled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(pub u64);

impl Stamp {
    /// For a task that did not come through the queue.
    pub const NONE: Self = Self(0);
    const SAMPLED: u64 = 1;

    #[inline]
    pub fn next(self, sampled: Option<Moment>) -> Self {
        let after = (self.0 | Self::SAMPLED) + 1;
        // The cap leaves a `Place` room for its tag, even after a test has jumped centuries ahead.
        Self(sampled.map_or(after, |now| after.max(now.0.min(1 << 60)) | Self::SAMPLED))
    }

    #[inline]
    pub fn is_sampled(self) -> bool {
        self.0 & Self::SAMPLED != 0
    }

    #[inline]
    pub fn moment(self) -> Moment {
        Moment(self.0)
    }
}
