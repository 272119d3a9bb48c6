//! Distributions of durations.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The upper bounds in each power of ten, in tenths.
const STEPS: [u64; 6] = [10, 15, 20, 30, 50, 70];
/// From 100 ns to 700 s. One more bucket takes the rest.
const BOUNDS: [u64; 60] = {
    let (mut bounds, mut index) = ([0; 60], 0);
    while index < bounds.len() {
        bounds[index] = STEPS[index % STEPS.len()] * 10_u64.pow(1 + (index / STEPS.len()) as u32);
        index += 1;
    }
    bounds
};
const BUCKETS: usize = BOUNDS.len() + 1;

/// A histogram that many threads add to.
pub(super) struct Recorder {
    counts: [AtomicU64; BUCKETS],
    /// The bits of an `f64` of seconds: nanoseconds from thousands of tasks at a time would wrap.
    sum: AtomicU64,
}

impl Default for Recorder {
    fn default() -> Self {
        Self { counts: [const { AtomicU64::new(0) }; BUCKETS], sum: AtomicU64::new(0) }
    }
}

impl Recorder {
    pub fn add(&self, time: Duration, count: u64) {
        let bucket = BOUNDS.partition_point(|&bound| u128::from(bound) < time.as_nanos());
        self.counts[bucket].fetch_add(count, Relaxed);
        let seconds = time.as_secs_f64() * count as f64;
        let _ = self
            .sum
            .try_update(Relaxed, Relaxed, |sum| Some((f64::from_bits(sum) + seconds).to_bits()));
    }

    pub fn snapshot(&self) -> Histogram {
        let counts = Box::new(self.counts.each_ref().map(|count| count.load(Relaxed)));
        Histogram { counts, sum: f64::from_bits(self.sum.load(Relaxed)) }
    }
}

/// How long tasks waited or ran, in six buckets for each power of ten from 100 ns to 700 s.
///
/// While tasks arrive, or run on each CPU, faster than one in 5 us they are sampled, and each
/// sample stands for the tasks after it.
///
/// ```
/// let pool = pool_runtime::Pool::builder("jobs").build()?;
/// pool.submit(|| ()).join()?;
/// let run_time = pool.status().run_time;
/// assert_eq!(run_time.count(), 1);
/// println!("p99 is at most {:?}", run_time.quantile(0.99));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    counts: Box<[u64; BUCKETS]>,
    sum: f64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { counts: Box::new([0; BUCKETS]), sum: 0.0 }
    }
}

impl Histogram {
    /// The number of tasks.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their total time.
    pub fn sum(&self) -> Duration {
        Duration::try_from_secs_f64(self.sum).unwrap_or(Duration::MAX)
    }

    /// Each bucket's upper bound and count. The last bound is `Duration::MAX`.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let bounds = BOUNDS.into_iter().map(Duration::from_nanos).chain([Duration::MAX]);
        bounds.zip(*self.counts)
    }

    /// The upper bound of the bucket that holds this quantile, from 0 to 1. `None` if empty.
    pub fn quantile(&self, quantile: f64) -> Option<Duration> {
        let rank = (self.count() as f64 * quantile.clamp(0.0, 1.0)).ceil().max(1.0) as u64;
        let mut seen = 0;
        self.buckets().find_map(|(bound, count)| {
            seen += count;
            (seen >= rank).then_some(bound)
        })
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.counts.iter_mut().zip(*other.counts).for_each(|(own, other)| *own += other);
        self.sum += other.sum;
    }
}
