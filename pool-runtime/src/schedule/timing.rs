//! What a schedule asks for.

use std::time::Duration;
use std::{error, fmt};

use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::{Cron, parse_cron, parse_zone};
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
    pub(super) rule: Rule,
    pub(super) initial_delay: Option<Duration>,
    pub(super) missed: Missed,
    pub(super) jitter: Duration,
    pub(super) timeout: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Rule {
    Every(Duration),
    FixedDelay(Duration),
    Cron(Cron, TimeZone),
}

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

    /// At the times that match `expression` in `zone`, which is an IANA name or an offset such as
    /// `+08:00`. The expression has five fields, or six with seconds first.
    ///
    /// # Errors
    ///
    /// If the expression is malformed or never matches, or the zone is not available.
    pub fn cron(expression: &str, zone: &str) -> Result<Self, TimingError> {
        let cron = parse_cron(expression).map_err(TimingError)?;
        Ok(Self::new(Rule::Cron(cron, parse_zone(zone).map_err(TimingError)?)))
    }

    fn new(rule: Rule) -> Self {
        Self {
            rule,
            initial_delay: None,
            missed: Missed::default(),
            jitter: Duration::ZERO,
            timeout: None,
        }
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

    /// Puts each run off by a random time of up to `most`, so that a fleet does not act all at
    /// once. The delays do not add up: each counts from the time at which the run was due.
    #[must_use]
    pub fn jitter(self, most: Duration) -> Self {
        Self { jitter: most, ..self }
    }

    /// Gives each run a deadline, this long after it starts, which its tasks inherit. A run that
    /// passes it sees [`cancelled`](crate::cancelled) and counts as failed. The next run still
    /// waits for it to return.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

/// The rule, as in `every 30s` or `cron 0 3 * * * (Europe/Paris)`.
impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let friendly = |time: &Duration| (*time).try_into().unwrap_or(SignedDuration::MAX);
        match &self.rule {
            Rule::Every(period) => write!(f, "every {:#}", friendly(period)),
            Rule::FixedDelay(delay) => write!(f, "fixed_delay {:#}", friendly(delay)),
            Rule::Cron(cron, zone) => match zone.iana_name() {
                Some(name) => write!(f, "cron {cron} ({name})"),
                None => write!(f, "cron {cron} ({})", zone.to_offset(jiff::Timestamp::UNIX_EPOCH)),
            },
        }
    }
}
