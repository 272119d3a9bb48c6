//! When a schedule's runs fall due. Nothing here waits or locks.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;

use super::{Rule, Timing};
use crate::spec::Missed;
use crate::sync::{Clock, Moment};

/// The longest sleep before a cron schedule checks the wall clock, which may have been set, or
/// have run on while the machine was suspended.
const CALENDAR_CHECK: Duration = Duration::from_secs(3600);

/// One instant, on both clocks.
#[derive(Clone, Copy)]
pub(super) struct Now {
    /// On the pool's clock, which never jumps.
    pub steady: Duration,
    /// Since 1970.
    pub wall: Duration,
}

impl Now {
    pub fn on(clock: &Clock) -> Self {
        let steady = clock.now() - Moment(0);
        let wall = match clock {
            Clock::System => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            Clock::Manual(_) => steady,
        };
        Self { steady, wall }
    }
}

/// A timing, and the place that has been reached in it.
pub(super) struct Timetable {
    pub timing: Timing,
    /// When the next run is due: on the wall clock for cron, and otherwise on the steady one.
    due: Option<Duration>,
    /// How much the next run is put off.
    jitter: Duration,
    /// When the last run was due.
    previous: Option<Duration>,
    /// The end of the initial delay, on the steady clock.
    opens: Duration,
}

impl Timetable {
    pub fn new(timing: Timing, now: Now) -> Self {
        let opens = now.steady.saturating_add(timing.initial_delay.unwrap_or_default());
        let mut table = Self { timing, due: None, jitter: Duration::ZERO, previous: None, opens };
        table.set(match (&table.timing.rule, table.timing.initial_delay) {
            (Rule::Cron(..), _) => table.next_match(now),
            (_, Some(_)) => Some(opens),
            (_, None) => table.after(now.steady),
        });
        table
    }

    /// How long it is until the next run, if there is one.
    pub fn remaining(&mut self, now: Now) -> Option<Duration> {
        if self.follows_calendar() {
            // An earlier match means that the wall clock has been set back.
            self.due = self.due.into_iter().chain(self.next_match(now)).min();
        }
        Some(self.due?.saturating_add(self.jitter).saturating_sub(self.time(now)))
    }

    /// When to ask for the [`remaining`](Self::remaining) time again, if ever.
    pub fn wake_at(&mut self, clock: &Clock) -> Option<Moment> {
        let now = Now::on(clock);
        let may_jump = self.follows_calendar() && matches!(clock, Clock::System);
        let sleep = self.remaining(now)?.min(if may_jump { CALENDAR_CHECK } else { Duration::MAX });
        Some(Moment(0) + now.steady + sleep)
    }

    /// Moves past the run that was due, which took from `started` until `now`.
    pub fn advance(&mut self, started: Now, now: Now) {
        let Some(due) = self.due else { return };
        // A run that starts late stands for every time that had passed when it started. Its
        // jitter is no lateness.
        let covered = match self.timing.missed {
            Missed::Burst => due,
            Missed::Once => self.time(started),
            Missed::Skip => self.time(now),
        };
        let covered = covered.saturating_sub(self.jitter).max(due);
        self.previous = Some(due);
        self.set(self.after(match self.timing.rule {
            Rule::Every(period) => {
                covered - Duration::from_nanos_u128((covered - due).as_nanos() % period.as_nanos())
            }
            Rule::FixedDelay(_) => now.steady,
            Rule::Cron(..) => covered,
        }));
    }

    fn set(&mut self, due: Option<Duration>) {
        let jitter = fastrand::u128(..=self.timing.jitter.as_nanos());
        (self.due, self.jitter) = (due, Duration::from_nanos_u128(jitter));
    }

    /// The first match from now on, once the initial delay is over. The one that has just run is
    /// passed over, so that a small correction of the clock does not repeat it.
    fn next_match(&self, now: Now) -> Option<Duration> {
        let found = self.after(now.wall.checked_add(self.opens.saturating_sub(now.steady))?)?;
        if self.previous == Some(found) { self.after(found) } else { Some(found) }
    }

    fn after(&self, time: Duration) -> Option<Duration> {
        match &self.timing.rule {
            Rule::Every(period) | Rule::FixedDelay(period) => time.checked_add(*period),
            Rule::Cron(cron, zone) => {
                let time = Timestamp::from_second(time.as_secs().try_into().ok()?).ok()?;
                cron.after(time, zone)?.as_duration().try_into().ok()
            }
        }
    }

    fn follows_calendar(&self) -> bool {
        matches!(self.timing.rule, Rule::Cron(..))
    }

    fn time(&self, now: Now) -> Duration {
        if self.follows_calendar() { now.wall } else { now.steady }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;

    fn at(steady: u64, wall: u64) -> Now {
        Now { steady: Duration::from_secs(steady), wall: Duration::from_secs(wall) }
    }

    fn cron(expression: &str) -> Timing {
        Timing::cron(expression, "UTC").unwrap()
    }

    fn remaining(table: &mut Timetable, now: Now) -> u64 {
        table.remaining(now).unwrap().as_secs()
    }

    #[test]
    fn cron_follows_a_clock_that_is_set_back_while_it_waits_or_runs() {
        for missed in [Missed::Skip, Missed::Once, Missed::Burst] {
            let mut table = Timetable::new(cron("* * * * *").missed(missed), at(0, 400 * DAY));
            assert_eq!(remaining(&mut table, at(60, 9 * DAY + 20)), 40);
            let started = at(100, 9 * DAY + MINUTE);
            assert_eq!(remaining(&mut table, started), 0);
            table.advance(started, at(101, DAY + 5));
            assert_eq!(remaining(&mut table, at(101, DAY + 5)), 55);
        }
    }

    #[test]
    fn a_clock_that_is_set_back_over_a_run_does_not_repeat_it() {
        let (mut table, ran) = (Timetable::new(cron("0 3 * * *"), at(0, 0)), at(1, 3 * HOUR));
        table.advance(ran, ran);
        assert_eq!(remaining(&mut table, at(2, 3 * HOUR - 5)), DAY + 5);
    }

    #[test]
    fn a_clock_that_is_set_keeps_the_initial_delay_and_moves_no_period() {
        let timing = cron("* * * * *").initial_delay(Duration::from_secs(HOUR));
        let mut table = Timetable::new(timing, at(0, 9 * DAY));
        assert_eq!(remaining(&mut table, at(30 * MINUTE, DAY)), 31 * MINUTE);
        let mut table = Timetable::new(Timing::every(Duration::from_secs(10)), at(0, 9 * DAY));
        assert_eq!(remaining(&mut table, at(3, DAY)), 7);
    }

    #[test]
    fn jitter_spreads_runs_and_neither_adds_up_nor_loses_one() {
        fastrand::seed(1);
        for timing in [Timing::every(Duration::from_secs(MINUTE)), cron("* * * * *")] {
            let mut table = Timetable::new(timing.jitter(Duration::from_secs(50)), at(0, 0));
            let (mut time, mut delays) = (0, Vec::new());
            for run in 1..500 {
                time += table.remaining(at(time, time)).unwrap().as_secs_f64().ceil() as u64;
                delays.push(time - run * MINUTE);
                // With its jitter, a run often ends after the next one's time.
                table.advance(at(time, time), at(time + 30, time + 30));
                time += 30;
            }
            assert_eq!((delays.iter().min(), delays.iter().max()), (Some(&1), Some(&50)));
        }
    }
}
