//! Whether a task may start now, as far as the pool's `rate` and a pause go.

use std::time::Duration;

use crate::spec::Rate;
use crate::sync::{Clock, Moment};

/// Waking a worker for its permit takes a while. Up to this much of that is made up for, or a high
/// rate could never be reached.
const WAKING: Duration = Duration::from_millis(1);

/// The generic cell rate algorithm: one moment stands for a bucket of tokens.
pub(super) struct Throttle {
    is_paused: bool,
    rate: Option<Rate>,
    /// When the bucket will be full again.
    full_at: Moment,
    /// Whether a task has had to wait for the next permit.
    is_awaited: bool,
    clock: Clock,
}

impl Throttle {
    pub fn new(clock: &Clock) -> Self {
        Self {
            is_paused: false,
            rate: None,
            full_at: Moment(0),
            is_awaited: false,
            clock: clock.clone(),
        }
    }

    pub fn adopt(&mut self, rate: Option<Rate>, is_paused: bool) {
        if self.rate != rate {
            // What was owed under a slower rate is forgiven, but no new burst is given.
            let empty =
                rate.map_or(Moment(0), |rate| self.clock.now() + rate.interval * rate.burst);
            self.full_at = self.full_at.min(empty);
        }
        (self.rate, self.is_paused) = (rate, is_paused);
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        self.is_paused || self.rate.is_some()
    }

    /// How many of `waiting` tasks may start now and, if that is none, when one may.
    pub fn permits(&mut self, waiting: usize) -> (usize, Moment) {
        let Some(rate) = self.rate.filter(|_| !self.is_paused) else {
            return (if self.is_paused { 0 } else { waiting }, Moment::NEVER);
        };
        let (now, bucket) = (self.clock.now(), rate.interval * rate.burst);
        let spare = bucket.saturating_sub(self.full_at - now).as_nanos() / rate.interval.as_nanos();
        self.is_awaited &= waiting > 0;
        if spare > 0 || waiting == 0 {
            return (waiting.min(spare as usize), Moment::NEVER);
        }
        self.is_awaited = true;
        (0, self.full_at + rate.interval - bucket)
    }

    /// Takes a permit, if there is one.
    #[inline]
    pub fn acquire(&mut self) -> bool {
        if !self.is_active() {
            return true;
        }
        let (1, _) = self.permits(1) else { return false };
        let now = self.clock.now();
        let makes_up = self.is_awaited && matches!(self.clock, Clock::System);
        let from = self.full_at.max(if makes_up { now - WAKING } else { now });
        self.full_at = from + self.rate.map_or(Duration::ZERO, |rate| rate.interval);
        self.is_awaited &= self.full_at <= now;
        true
    }
}
