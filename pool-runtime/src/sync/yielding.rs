//! Letting another thread have this CPU, for as long as it is soon given back.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A yield this long gave a whole time slice to a busy thread. A sleeper would have been woken
/// sooner.
const COSTLY: Duration = Duration::from_micros(500);
/// So would a sleeper who wanted one value, and was away for this long.
const SLOW: Duration = Duration::from_micros(40);
/// This many slow yields in a row are costly. One may have let a batch begin.
const SLOW_RUN: u8 = 3;
/// A yield was not costly after all, if it brought a value for each this much of its length.
const WORTH_OF_VALUE: Duration = Duration::from_nanos(100);
/// After a costly yield, there are none for this many times as long.
const ABSTAIN: u32 = 16;
const MOST_ABSTAINED: Duration = Duration::from_millis(100);

/// What a thread expects to find after a yield.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Expecting {
    OneValue,
    /// Enough to make up for a longer absence.
    More,
}

/// What one thread's yields have lately cost.
#[derive(Clone, Copy)]
struct Record {
    none_until: Option<Instant>,
    /// The length of the last.
    lost: Duration,
    slow_run: u8,
}

impl Record {
    const CLEAN: Self = Self { none_until: None, lost: Duration::ZERO, slow_run: 0 };

    fn allows(self, now: Instant) -> bool {
        self.none_until.is_none_or(|until| until <= now)
    }

    fn after(self, began: Instant, lost: Duration, expecting: Expecting) -> Self {
        let slow = expecting == Expecting::OneValue && lost >= SLOW;
        let slow_run = if slow { SLOW_RUN.min(self.slow_run + 1) } else { 0 };
        let costly = lost >= COSTLY || slow_run == SLOW_RUN;
        let none_until = costly.then(|| began + lost + MOST_ABSTAINED.min(ABSTAIN * lost));
        Self { none_until, lost, slow_run }
    }

    fn credited(self, values: usize) -> Self {
        let worth = WORTH_OF_VALUE * u32::try_from(values).unwrap_or(u32::MAX);
        if worth >= self.lost.max(COSTLY) { Self::CLEAN } else { self }
    }
}

thread_local!(static RECORD: Cell<Record> = const { Cell::new(Record::CLEAN) });

/// Yields, unless that has lately been costly on this thread. Returns how long it took.
pub(crate) fn try_yield(expecting: Expecting) -> Option<Duration> {
    let (record, began) = (RECORD.get(), Instant::now());
    if !record.allows(began) {
        return None;
    }
    std::thread::yield_now();
    let lost = began.elapsed();
    RECORD.set(record.after(began, lost, expecting));
    Some(lost)
}

/// Says how many values this thread has found in a row. If its last yield went to their producer,
/// it was well spent.
pub(crate) fn credit_yield(values: usize) {
    RECORD.set(RECORD.get().credited(values));
}

#[cfg(test)]
mod tests {
    use super::Expecting::{More, OneValue};
    use super::*;

    /// Whether another yield is allowed straight after these, which are in microseconds.
    fn allows_after(yields: &[(u64, Expecting)]) -> bool {
        let (mut record, mut now) = (Record::CLEAN, Instant::now());
        for &(micros, expecting) in yields {
            record = record.after(now, Duration::from_micros(micros), expecting);
            now += Duration::from_micros(micros);
        }
        assert!(record.allows(now + MOST_ABSTAINED));
        record.allows(now)
    }

    #[test]
    fn a_thread_stops_yielding_only_while_sleeping_would_be_quicker() {
        assert!(allows_after(&[(3, OneValue); 300]));
        assert!(allows_after(&[(130, More); 300]));
        assert!(allows_after(&[(3, OneValue), (130, OneValue), (130, OneValue)].repeat(100)));
        assert!(!allows_after(&[(130, OneValue); 300]));
        assert!(!allows_after(&[(3_000_000, More)]));
    }

    #[test]
    fn a_long_yield_is_forgiven_only_for_a_long_stream() {
        let (began, lost) = (Instant::now(), Duration::from_millis(2));
        let record = Record::CLEAN.after(began, lost, More);
        assert!(record.credited(60_000).allows(began + lost));
        assert!(!record.credited(6_000).allows(began + lost));
    }
}
