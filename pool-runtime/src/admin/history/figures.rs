//! A pool's figures over time: by the second at first, and by ten seconds as they age.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use crate::pool::{FunctionStats, Histogram, Outcomes, Status};

/// Five minutes of single seconds.
const FINE_POINTS: usize = 300;
/// The other 55 minutes, though each point may fall a second short.
const COARSE_POINTS: usize = 370;
const COARSE_SECONDS: f64 = 10.5;

/// One way to count tasks.
pub(super) type Count = fn(&Outcomes) -> u64;

pub(super) const FAILED: Count = |it| it.failed + it.panicked;
pub(super) const TIMED_OUT: Count = |it| it.timed_out;
pub(super) const TURNED_AWAY: Count = |it| it.rejected + it.discarded + it.expired;
pub(super) const RAN_ON_CALLER: Count = |it| it.ran_on_caller;

/// What a pool had done by some reading.
#[derive(Default)]
pub(super) struct Totals {
    submitted: u64,
    outcomes: Outcomes,
    functions: BTreeMap<&'static str, Outcomes>,
    queue_wait: Histogram,
    run_time: Histogram,
}

impl Totals {
    pub fn of(status: &Status) -> Self {
        Self {
            submitted: status.stats.submitted,
            outcomes: status.stats.outcomes(),
            functions: status.functions.iter().map(|it| (it.name, it.outcomes)).collect(),
            queue_wait: status.queue_wait.clone(),
            run_time: status.run_time.clone(),
        }
    }
}

/// The time between two readings of a pool.
pub(super) struct Interval<'a> {
    /// The Unix time of its end.
    pub at: f64,
    pub seconds: f64,
    pub before: &'a Totals,
    pub status: &'a Status,
}

impl Interval<'_> {
    pub fn count(&self, count: Count) -> u64 {
        count(&self.status.stats.outcomes()).saturating_sub(count(&self.before.outcomes))
    }

    /// The function that has the most of what `count` counts.
    pub fn leader(&self, count: Count) -> Option<&FunctionStats> {
        let gain = |it: &&FunctionStats| {
            count(&it.outcomes).saturating_sub(self.before.functions.get(it.name).map_or(0, count))
        };
        self.status.functions.iter().filter(|it| gain(it) > 0).max_by_key(gain)
    }

    pub fn point(&self) -> Point {
        let Self { at, seconds, before, status } = *self;
        let percentiles = |times: Histogram| {
            [0.5, 0.99].map(|share| times.quantile(share).unwrap_or_default().as_secs_f64())
        };
        let [wait_p50, wait_p99] = percentiles(status.queue_wait.since(&before.queue_wait));
        let [run_p50, run_p99] = percentiles(status.run_time.since(&before.run_time));
        Point {
            at,
            seconds,
            submitted: status.stats.submitted.saturating_sub(before.submitted),
            completed: self.count(|it| it.completed),
            failed: self.count(FAILED),
            timed_out: self.count(TIMED_OUT),
            turned_away: self.count(TURNED_AWAY),
            ran_on_caller: self.count(RAN_ON_CALLER),
            threads: status.stats.threads,
            active: status.stats.active,
            queued: status.stats.queued,
            blocked: status.stats.blocked,
            oldest_queued: status.oldest_queued.unwrap_or_default().as_secs_f64(),
            wait_p50,
            wait_p99,
            run_p50,
            run_p99,
        }
    }
}

macro_rules! point {
    (added: $($count:ident),+; highest: $($level:ident: $type:ty),+) => {
        /// The `seconds` up to the Unix time `at`. Counts are those of all that time, and each
        /// level is that of its worst second, so that a spike does not fade as it ages.
        #[derive(Clone, Copy, Default, Serialize)]
        pub(in crate::admin) struct Point {
            pub at: f64,
            seconds: f64,
            $($count: u64,)+
            $($level: $type,)+
        }

        impl Point {
            fn extend(&mut self, later: &Self) {
                (self.at, self.seconds) = (later.at, later.at - self.start());
                $(self.$count += later.$count;)+
                $(self.$level = self.$level.max(later.$level);)+
            }
        }
    };
}

point! {
    added: submitted, completed, failed, timed_out, turned_away, ran_on_caller;
    highest: threads: usize, active: usize, queued: usize, blocked: usize, oldest_queued: f64,
        wait_p50: f64, wait_p99: f64, run_p50: f64, run_p99: f64
}

impl Point {
    fn start(&self) -> f64 {
        self.at - self.seconds
    }
}

#[derive(Default)]
pub(super) struct Figures {
    coarse: VecDeque<Point>,
    fine: VecDeque<Point>,
}

impl Figures {
    pub fn push(&mut self, point: Point) {
        self.fine.push_back(point);
        if self.fine.len() > FINE_POINTS
            && let Some(aged) = self.fine.pop_front()
        {
            let has_room =
                |last: &&mut Point| aged.at > last.at && aged.at - last.start() <= COARSE_SECONDS;
            match self.coarse.back_mut().filter(has_room) {
                Some(last) => last.extend(&aged),
                None => self.coarse.push_back(aged),
            }
        }
        if self.coarse.len() > COARSE_POINTS {
            self.coarse.pop_front();
        }
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Point> {
        self.coarse.iter().chain(&self.fine)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_leaves_an_hour_with_its_counts_and_its_spike() {
        let (mut figures, day) = (Figures::default(), 86_400);
        for second in 1..=day {
            let queued = if second == day - 3500 { 900 } else { 1 };
            let at = f64::from(second);
            figures.push(Point { at, seconds: 1.0, completed: 7, queued, ..Point::default() });
        }
        assert!(figures.iter().count() <= FINE_POINTS + COARSE_POINTS);
        let seconds: f64 = figures.iter().map(|point| point.seconds).sum();
        assert!((3600.0..4200.0).contains(&seconds), "{seconds}");
        assert!(figures.iter().all(|point| point.completed as f64 == 7.0 * point.seconds));
        assert_eq!(figures.iter().filter(|point| point.queued == 900).count(), 1);
    }
}
