//! How many items make a batch.

use std::time::Duration;

/// How long a batch should take. Handing one over and waking its reader costs some microseconds,
/// which is then about a hundredth.
pub(super) const BATCH_TIME: Duration = Duration::from_micros(500);
/// A batch that has run for this long has met slow items, and gives up those it has not started.
pub(super) const OVERTIME: Duration = BATCH_TIME.saturating_mul(4);
/// The most items in a batch, however quick they are. It bounds the memory that a map holds.
pub(super) const MAX_BATCH: usize = 512;
/// Reading the clock costs as much as a small item, so it is read once for this many.
pub(super) const ITEMS_PER_LOOK: usize = 16;

/// How much of a batch these items were, by their number or their time, out of `MAX_BATCH`.
pub(super) fn weight(items: usize, time: Duration) -> usize {
    let by_time = time.div_duration_f64(BATCH_TIME) * MAX_BATCH as f64;
    items.max(by_time as usize).min(MAX_BATCH)
}

/// A moving average of the time that an item takes.
#[derive(Default)]
pub(super) struct Pace {
    items: f64,
    seconds: f64,
}

impl Pace {
    /// The weight that the past keeps at each batch.
    const MEMORY: f64 = 0.875;

    pub fn record(&mut self, items: usize, time: Duration) {
        self.items = self.items * Self::MEMORY + items as f64;
        self.seconds = self.seconds * Self::MEMORY + time.as_secs_f64();
    }

    /// No more than have lately been timed, so that a few quick items decide little.
    pub fn batch_size(&self) -> usize {
        let fitting = self.items * BATCH_TIME.as_secs_f64() / self.seconds;
        (fitting.min(self.items) as usize).clamp(1, MAX_BATCH)
    }

    /// Whether one item takes longer than a batch should.
    pub fn is_slow(&self) -> bool {
        self.seconds > self.items * BATCH_TIME.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled_size(each: Duration) -> usize {
        let mut pace = Pace::default();
        assert_eq!(pace.batch_size(), 1);
        (0..50).for_each(|_| pace.record(pace.batch_size(), each * pace.batch_size() as u32));
        pace.batch_size()
    }

    #[test]
    fn a_batch_holds_as_many_items_as_fit_its_time() {
        let sizes =
            [0, 100, 30_000, 400_000, 10_000_000].map(Duration::from_nanos).map(settled_size);
        assert_eq!(sizes, [MAX_BATCH, MAX_BATCH, 16, 1, 1]);
    }
}
