//! How many threads the load that arrives would need.

use std::sync::Mutex;
use std::time::Duration;

use super::Histogram;
use crate::sync::Moment;
use crate::unwind::lock;

/// While a pool is read often, the load is that of the last one or two of these.
const PERIOD: Duration = Duration::from_secs(30);
/// Less than this says too little about a rate, or about how long tasks take.
const LEAST_TIME: Duration = Duration::from_secs(1);
const LEAST_RUNS: u64 = 20;

/// A pool's totals at one reading.
#[derive(Clone, Copy, Default)]
struct Mark {
    at: Moment,
    submitted: u64,
    runs: u64,
    run_time: Duration,
}

/// Two earlier readings, the older first. Readers move them on, so tasks pay nothing.
pub(crate) struct Demand(Mutex<[Mark; 2]>);

impl Demand {
    pub fn new(now: Moment) -> Self {
        Self(Mutex::new([Mark { at: now, ..Mark::default() }; 2]))
    }

    /// By Little's law, the threads that are busy on average are the rate of arrivals times the
    /// mean run time. The square root of that again leaves room for bursts.
    pub fn threads(&self, at: Moment, submitted: u64, run_time: &Histogram) -> Option<usize> {
        let now = Mark { at, submitted, runs: run_time.count(), run_time: run_time.sum() };
        let mut marks = lock(&self.0);
        if at - marks[1].at >= PERIOD {
            *marks = [marks[1], now];
        }
        let then = marks[0];
        let (elapsed, runs) = (at - then.at, now.runs.saturating_sub(then.runs));
        (elapsed >= LEAST_TIME && runs >= LEAST_RUNS).then(|| {
            let rate = submitted.saturating_sub(then.submitted) as f64 / elapsed.as_secs_f64();
            let mean = now.run_time.saturating_sub(then.run_time).as_secs_f64() / runs as f64;
            let busy = rate * mean;
            ((busy + busy.sqrt()).ceil() as usize).max(1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::histogram::Recorder;
    use super::*;

    #[test]
    fn it_follows_what_arrives_and_says_nothing_without_load() {
        let (demand, recorder) = (Demand::new(Moment::default()), Recorder::default());
        let (mut now, mut submitted) = (Moment::default(), 0);
        // For one period, this many tasks of a quarter of a second arrive and run each second.
        let mut period = |arrive: u64, run: u64| {
            (now, submitted) = (now + PERIOD, submitted + arrive * PERIOD.as_secs());
            recorder.add(Duration::from_millis(250), run * PERIOD.as_secs());
            demand.threads(now, submitted, &recorder.snapshot())
        };
        assert_eq!(period(16, 16), Some(4 + 2));
        assert_eq!(period(400, 16), Some(100 + 10), "tasks that are turned away count too");
        assert_eq!(period(0, 0), None);
    }
}
