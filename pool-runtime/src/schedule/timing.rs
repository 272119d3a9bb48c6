//! When a schedule's runs fall due.

use std::time::Duration;
use std::{error, fmt};

use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::spec::Missed;

/// When a periodic task runs. Runs never overlap.
///
/// ```
/// use pool_runtime::Timing;
/// use std::time::Duration;
///
/// let heartbeat = Timing::every(Duration::from_secs(30)).initial_delay(Duration::ZERO);
/// let nightly = Timing::cron("0 3 * * *", "UTC")?;
/// # Ok::<(), pool_runtime::TimingError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    pub(crate) rule: Rule,
    pub(crate) initial_delay: Option<Duration>,
    pub(crate) missed: Missed,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rule {
    Every(Duration),
    FixedDelay(Duration),
    Cron(Cron, TimeZone),
}

pub(crate) type Cron = Box<croner::Cron>;

/// A cron expression or time zone that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimingError(String);

impl fmt::Display for TimingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl error::Error for TimingError {}

impl Timing {
    /// At a fixed rate: runs start `period` apart.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn every(period: Duration) -> Self {
        assert!(!period.is_zero(), "a period must be longer than zero");
        Self::new(Rule::Every(period))
    }

    /// Each run starts `delay` after the last one ended.
    ///
    /// # Panics
    ///
    /// If `delay` is zero.
    #[track_caller]
    pub fn fixed_delay(delay: Duration) -> Self {
        assert!(!delay.is_zero(), "a delay between runs must be longer than zero");
        Self::new(Rule::FixedDelay(delay))
    }

    /// At the times that match `expression` in the IANA time zone `zone`. The expression has five
    /// fields, or six with seconds first.
    ///
    /// # Errors
    ///
    /// If the expression is malformed or never matches, or the zone is not available.
    pub fn cron(expression: &str, zone: &str) -> Result<Self, TimingError> {
        let cron = parse_cron(expression).map_err(TimingError)?;
        Ok(Self::new(Rule::Cron(cron, parse_zone(zone).map_err(TimingError)?)))
    }

    pub(crate) fn new(rule: Rule) -> Self {
        Self { rule, initial_delay: None, missed: Missed::default() }
    }

    /// The time until the first run; one period by default. For cron, the first run is the first
    /// match after it.
    #[must_use]
    pub fn initial_delay(self, delay: Duration) -> Self {
        Self { initial_delay: Some(delay), ..self }
    }

    /// What to do about runs that fell due during a slow run or a suspension. A fixed delay has
    /// none.
    #[must_use]
    pub fn missed(self, missed: Missed) -> Self {
        Self { missed, ..self }
    }

    /// Whether times count from 1970 on the wall clock, rather than on the pool's steady one.
    pub(super) fn follows_calendar(&self) -> bool {
        matches!(self.rule, Rule::Cron(..))
    }

    /// When the first run is due. `None` if never.
    pub(super) fn first(&self, now: Duration) -> Option<Duration> {
        match (&self.rule, self.initial_delay) {
            (Rule::Cron(..), delay) => self.after(now.checked_add(delay.unwrap_or_default())?),
            (_, Some(delay)) => now.checked_add(delay),
            (_, None) => self.after(now),
        }
    }

    /// When the next run is due, given that the one due at `due` ran from `started` until `now`.
    pub(super) fn next(&self, due: Duration, started: Duration, now: Duration) -> Option<Duration> {
        if matches!(self.rule, Rule::FixedDelay(_)) {
            return self.after(now);
        }
        // A run that starts late stands for every time that had passed when it started.
        let covered = match self.missed {
            Missed::Burst => return self.after(due),
            Missed::Once => started,
            Missed::Skip => now,
        };
        let Rule::Every(period) = self.rule else { return self.after(covered.max(due)) };
        let into_period = covered.saturating_sub(due).as_nanos() % period.as_nanos();
        self.after(covered.max(due) - Duration::from_nanos_u128(into_period))
    }

    fn after(&self, time: Duration) -> Option<Duration> {
        match &self.rule {
            Rule::Every(period) | Rule::FixedDelay(period) => time.checked_add(*period),
            Rule::Cron(cron, zone) => {
                let time = Timestamp::from_second(time.as_secs().try_into().ok()?).ok()?;
                let next =
                    cron.find_next_occurrence(&time.to_zoned_datetime(zone.clone()), false).ok()?;
                SignedDuration::try_into(next.timestamp().as_duration()).ok()
            }
        }
    }
}

pub(crate) fn parse_cron(text: &str) -> Result<Cron, String> {
    // As in Vixie cron, only a wildcard makes a job follow the clock through a daylight-saving
    // change; a job at listed times runs once for each. `0/15` is how Spring and Quartz write steps.
    let parser = CronParser::builder()
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .sloppy_ranges(true)
        .year(Year::Disallowed)
        .build();
    let cron = parser.parse(text).map_err(|error| {
        format!("`{text}` is not a cron expression ({error}); write five fields, as in `30 3 * * MON`, or six with seconds first")
    })?;
    match cron.find_next_occurrence(&Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC), true) {
        Ok(_) => Ok(Box::new(cron)),
        Err(_) => Err(format!("no date matches the cron expression `{text}`")),
    }
}

pub(crate) fn parse_zone(name: &str) -> Result<TimeZone, String> {
    if name.eq_ignore_ascii_case("UTC") {
        return Ok(TimeZone::UTC);
    }
    TimeZone::get(name).map_err(|_| {
        format!("the time zone `{name}` is not available; use an IANA name such as `Europe/Paris`, and check that tzdata is installed")
    })
}
