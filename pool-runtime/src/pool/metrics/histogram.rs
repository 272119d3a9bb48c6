//! Distributions of durations.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::unwind::lock;

/// The upper bounds in each power of ten. None is over a sixth more than the one before, so the
/// middle of a bucket is within 8% of all that it holds.
const STEPS: [u64; 20] =
    [10, 11, 12, 13, 14, 16, 18, 20, 23, 26, 30, 35, 40, 45, 50, 55, 60, 70, 80, 90];
/// In nanoseconds, from 10 ns to 9,000 s. One more bucket takes the rest.
static BOUNDS: [u64; BUCKETS - 1] = {
    let (mut bounds, mut index) = ([0; _], 0);
    while index < bounds.len() {
        bounds[index] = STEPS[index % STEPS.len()] * 10_u64.pow((index / STEPS.len()) as u32);
        index += 1;
    }
    bounds
};
const BUCKETS: usize = 12 * STEPS.len() + 1;
/// A maximum is recent for at least this long, so that no scrape misses it.
const RECENT: Duration = Duration::from_secs(60);

fn bucket_of(nanos: u64) -> usize {
    BOUNDS.partition_point(|&bound| bound < nanos)
}

/// A histogram that many threads add to.
pub(crate) struct Recorder {
    counts: [AtomicU64; BUCKETS],
    /// The bits of an `f64` of seconds: nanoseconds from thousands of tasks at a time would wrap.
    sum: AtomicU64,
    /// The longest time since the last snapshot. Readers age it, so that workers need no clock.
    unread_max: AtomicU64,
    maxima: Mutex<Maxima>,
}

/// The longest times, in nanoseconds, that snapshots have found.
#[derive(Default)]
struct Maxima {
    ever: u64,
    /// In the period of `RECENT` that began at `since`, and in the one before.
    current: u64,
    previous: u64,
    since: Option<Instant>,
}

impl Maxima {
    fn add(&mut self, nanos: u64, now: Instant) {
        let age = now.saturating_duration_since(*self.since.get_or_insert(now));
        if age >= RECENT {
            self.previous = if age < 2 * RECENT { self.current } else { 0 };
            (self.current, self.since) = (0, Some(now));
        }
        (self.current, self.ever) = (self.current.max(nanos), self.ever.max(nanos));
    }

    fn recent(&self) -> u64 {
        self.current.max(self.previous)
    }
}

impl Default for Recorder {
    fn default() -> Self {
        let (sum, unread_max, maxima) = Default::default();
        Self { counts: [const { AtomicU64::new(0) }; BUCKETS], sum, unread_max, maxima }
    }
}

impl Recorder {
    pub fn add(&self, time: Duration, count: u64) {
        let nanos = time.as_nanos().try_into().unwrap_or(u64::MAX);
        if nanos > self.unread_max.load(Relaxed) {
            self.unread_max.fetch_max(nanos, Relaxed);
        }
        self.counts[bucket_of(nanos)].fetch_add(count, Relaxed);
        let seconds = time.as_secs_f64() * count as f64;
        self.sum.update(Relaxed, Relaxed, |sum| (f64::from_bits(sum) + seconds).to_bits());
    }

    pub fn snapshot(&self) -> Histogram {
        let counts = Box::new(self.counts.each_ref().map(|count| count.load(Relaxed)));
        let mut maxima = lock(&self.maxima);
        maxima.add(self.unread_max.swap(0, Relaxed), Instant::now());
        let sum = f64::from_bits(self.sum.load(Relaxed));
        Histogram { counts, sum, max: maxima.ever, recent_max: maxima.recent() }
    }
}

/// How long tasks waited or ran, in twenty buckets for each power of ten from 10 ns to 9,000 s.
///
/// While tasks arrive, or run on each CPU, faster than one in 5 us they are sampled, and each
/// sample stands for the tasks after it.
///
/// It serialises as `count`, `sum`, `p50`, `p99`, `recent_max` and the `buckets` that are not
/// empty, with times in seconds.
///
/// ```
/// let pool = pool_runtime::Pool::builder("jobs").build()?;
/// pool.submit(|| ()).join()?;
/// let run_time = pool.status().run_time;
/// assert_eq!(run_time.count(), 1);
/// println!("p99 is about {:?}", run_time.quantile(0.99));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    counts: Box<[u64; BUCKETS]>,
    sum: f64,
    /// In nanoseconds, or zero if it is not known.
    max: u64,
    recent_max: u64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { counts: Box::new([0; BUCKETS]), sum: 0.0, max: 0, recent_max: 0 }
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

    /// The longest time of late, or zero. A time stays here for one to three minutes from the
    /// first [`Status`](crate::Status) that has it.
    pub fn recent_max(&self) -> Duration {
        Duration::from_nanos(self.recent_max)
    }

    /// Each bucket's upper bound and count. The last bound is `Duration::MAX`.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let bounds = BOUNDS.iter().copied().map(Duration::from_nanos).chain([Duration::MAX]);
        bounds.zip(self.counts.iter().copied())
    }

    /// The time at this quantile, from 0 to 1, to within 8%. `None` if empty.
    pub fn quantile(&self, quantile: f64) -> Option<Duration> {
        let count = self.count();
        let rank = (count as f64 * quantile.clamp(0.0, 1.0)).ceil().max(1.0) as u64;
        let mut seen = 0;
        let bucket = self.counts.iter().position(|count| {
            seen += count;
            seen >= rank
        })?;
        let low = bucket.checked_sub(1).map_or(0, |below| BOUNDS[below]);
        let has_max = bucket_of(self.max) == bucket;
        let high = if has_max { self.max } else { BOUNDS.get(bucket).copied().unwrap_or(low) };
        // The harmonic mean is as far from one end as from the other, in proportion.
        let middle = || (2.0 / (1.0 / low as f64 + 1.0 / high as f64)) as u64;
        Some(Duration::from_nanos(if has_max && rank == count { high } else { middle() }))
    }

    /// The tasks that this has, and an `earlier` reading of the same histogram has not.
    ///
    /// ```
    /// let pool = pool_runtime::Pool::builder("jobs").build()?;
    /// pool.submit(|| ()).join()?;
    /// let earlier = pool.status().run_time;
    /// assert_eq!(pool.status().run_time.since(&earlier).quantile(0.5), None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn since(&self, earlier: &Self) -> Self {
        let gain = |bucket: usize| self.counts[bucket].saturating_sub(earlier.counts[bucket]);
        Self {
            counts: Box::new(std::array::from_fn(gain)),
            sum: (self.sum - earlier.sum).max(0.0),
            max: if self.max > earlier.max { self.max } else { 0 },
            recent_max: self.recent_max,
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts.iter()).for_each(|(own, other)| *own += other);
        self.sum += other.sum;
        self.max = self.max.max(other.max);
        self.recent_max = self.recent_max.max(other.recent_max);
    }
}

impl Serialize for Histogram {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let quantile = |quantile| self.quantile(quantile).map(|time| time.as_secs_f64());
        let used = self.buckets().filter(|(_, count)| *count > 0);
        let buckets: Vec<_> = used.map(|(bound, count)| (bound.as_secs_f64(), count)).collect();
        let mut fields = serializer.serialize_struct("Histogram", 6)?;
        fields.serialize_field("count", &self.count())?;
        fields.serialize_field("sum", &self.sum)?;
        fields.serialize_field("p50", &quantile(0.5))?;
        fields.serialize_field("p99", &quantile(0.99))?;
        fields.serialize_field("recent_max", &self.recent_max().as_secs_f64())?;
        fields.serialize_field("buckets", &buckets)?;
        fields.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_within_eight_percent_at_both_ends_of_every_bucket() {
        let edges = BOUNDS.windows(2).flat_map(|pair| [pair[0] + 1, pair[1]]);
        for time in edges.filter(|nanos| *nanos >= 100).map(Duration::from_nanos) {
            for longest in [time, time + time / 20, Duration::MAX] {
                let recorder = Recorder::default();
                recorder.add(time, 99);
                recorder.add(longest, 1);
                let estimate = recorder.snapshot().quantile(0.5).unwrap();
                let error = (estimate.div_duration_f64(time) - 1.0).abs();
                assert!(error < 0.08, "{estimate:?} for {time:?}");
            }
        }
    }

    #[test]
    fn an_interval_is_not_coloured_by_what_came_before() {
        let recorder = Recorder::default();
        recorder.add(Duration::from_millis(699), 1000);
        let earlier = recorder.snapshot();
        assert_eq!(earlier.quantile(1.0), Some(Duration::from_millis(699)));
        recorder.add(Duration::from_millis(601), 1);
        let interval = recorder.snapshot().since(&earlier);
        assert_eq!((interval.count(), interval.quantile(1.0).unwrap().as_millis()), (1, 646));
    }

    #[test]
    fn a_maximum_outlasts_a_minute_and_then_fades() {
        let (mut maxima, start) = (Maxima::default(), Instant::now());
        let readings = [(0, 1), (59, 9), (60, 2), (119, 0), (120, 0), (300, 0)];
        let recent = readings.map(|(second, nanos)| {
            maxima.add(nanos, start + Duration::from_secs(second));
            maxima.recent()
        });
        assert_eq!((recent, maxima.ever), ([1, 9, 9, 9, 2, 0], 9));
    }
}
