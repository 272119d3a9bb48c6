//! Decides which tasks are timed. Reading the clock costs more than queueing a task, so every
//! task is timed only while they are slow or sparse.

use std::time::Duration;

use crate::sync::{Clock, Moment};

/// Tasks closer together than this are sampled.
const DENSE: Duration = Duration::from_micros(5);
/// A prime, so that functions called in rotation are all sampled.
const MAX_STRIDE: u32 = 61;

#[derive(Clone, Copy, Default)]
pub(super) struct Sampler {
    skip: u32,
    stride: u32,
    last: Moment,
}

impl Sampler {
    /// A sampler that takes no samples for a very long time.
    pub const OFF: Self = Self { skip: u32::MAX, stride: 0, last: Moment(0) };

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

    #[cold]
    pub fn take(&mut self, clock: &Clock) -> Moment {
        let now = clock.now();
        let dense = now - self.last < DENSE * self.stride && matches!(clock, Clock::System);
        self.stride = if dense { (2 * self.stride + 1).min(MAX_STRIDE) } else { 1 };
        (self.skip, self.last) = (self.stride - 1, now);
        now
    }
}

/// A queued task's arrival: unique, increasing, and no earlier than the last time sampled.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp(pub u64);

impl Stamp {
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
