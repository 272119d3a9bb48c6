//! Cron expressions, and the times that they match in a zone.

mod parse;
#[cfg(test)]
mod tests;

use std::fmt;

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub(crate) use parse::parse_cron;

const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// The longest wait between two matches: for 29 February to fall on a given weekday, across a
/// century that has no leap day.
const LONGEST_GAP_IN_DAYS: usize = 41 * 366;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cron {
    text: Box<str>,
    seconds: Set,
    minutes: Set,
    hours: Set,
    months: Set,
    /// A date matches if it meets some rule of each list.
    days: Vec<Vec<Day>>,
    /// Whether the time has a wildcard. Such a job follows the clock through a daylight-saving
    /// change, and any other runs once for each time that it states.
    follows_clock: bool,
}

/// Numbers below 64.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Set(u64);

/// One entry of a day field. Weekdays count from Sunday, which is 0.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Day {
    OfMonth(Set),
    /// `L` and `L-3`.
    BeforeLast(i8),
    /// `15W`.
    WorkdayNear(i8),
    /// `LW` and `L-3W`.
    WorkdayNearBeforeLast(i8),
    OfWeek(Set),
    /// `FRI#2`.
    NthOfWeek(Set, i8),
    /// `FRIL`.
    LastOfWeek(Set),
}

impl Cron {
    /// The first match that is later than `time`.
    pub(super) fn after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let from = Timestamp::from_second(time.as_second()).ok()?.checked_add(SECOND).ok()?;
        if self.follows_clock { self.on_the_clock(from, zone) } else { self.as_stated(from, zone) }
    }

    /// The first instant from `from` on at which the zone's clocks show a match.
    fn on_the_clock(&self, mut from: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        loop {
            let offset = zone.to_offset(from);
            let found = offset.to_timestamp(self.first_from(offset.to_datetime(from))?).ok()?;
            match zone.following(from).next().map(|change| change.timestamp()) {
                Some(change) if change <= found => from = change,
                _ => return Some(found),
            }
        }
    }

    /// As `on_the_clock`, but a time that the clocks skip is due as they do so, and one that they
    /// repeat is due only once.
    fn as_stated(&self, from: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        // The search starts a second early, since `from` may be the very end of a gap.
        let mut local = zone.to_datetime(from.checked_sub(SECOND).ok()?);
        loop {
            local = self.first_from(local.checked_add(SECOND).ok()?)?;
            let found = match zone.to_ambiguous_timestamp(local).offset() {
                AmbiguousOffset::Unambiguous { offset }
                | AmbiguousOffset::Fold { before: offset, .. } => {
                    offset.to_timestamp(local).ok()?
                }
                AmbiguousOffset::Gap { after, .. } => {
                    zone.following(after.to_timestamp(local).ok()?).next()?.timestamp()
                }
            };
            if found >= from {
                return Some(found);
            }
        }
    }

    /// The first match from `from` on, on a calendar with no zone.
    fn first_from(&self, from: DateTime) -> Option<DateTime> {
        let dates = std::iter::successors(Some(from.date()), |date| date.tomorrow().ok());
        dates.take(LONGEST_GAP_IN_DAYS).filter(|&date| self.matches(date)).find_map(|date| {
            let earliest = if date == from.date() { from.time() } else { Time::MIN };
            Some(date.to_datetime(self.first_time_from(earliest)?))
        })
    }

    fn first_time_from(&self, from: Time) -> Option<Time> {
        self.hours.values_from(from.hour()).find_map(|hour| {
            let same_hour = hour == from.hour();
            self.minutes.values_from(if same_hour { from.minute() } else { 0 }).find_map(|minute| {
                let first = if same_hour && minute == from.minute() { from.second() } else { 0 };
                Time::new(hour, minute, self.seconds.values_from(first).next()?, 0).ok()
            })
        })
    }

    fn matches(&self, date: Date) -> bool {
        self.months.contains(date.month())
            && self.days.iter().all(|rules| rules.iter().any(|rule| rule.matches(date)))
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Day {
    fn matches(self, date: Date) -> bool {
        let (day, last) = (date.day(), date.days_in_month());
        let weekday = date.weekday().to_sunday_zero_offset();
        match self {
            Self::OfMonth(days) => days.contains(day),
            Self::BeforeLast(days) => day == last - days,
            Self::WorkdayNear(target) => workday_near(date, target) == Some(day),
            Self::WorkdayNearBeforeLast(days) => workday_near(date, last - days) == Some(day),
            Self::OfWeek(weekdays) => weekdays.contains(weekday),
            Self::NthOfWeek(weekdays, nth) => weekdays.contains(weekday) && (day + 6) / 7 == nth,
            Self::LastOfWeek(weekdays) => weekdays.contains(weekday) && day + 7 > last,
        }
    }
}

/// The day from Monday to Friday that is nearest to `day` without leaving `month`.
fn workday_near(month: Date, day: i8) -> Option<i8> {
    Some(match Date::new(month.year(), month.month(), day).ok()?.weekday() {
        Weekday::Saturday if day == 1 => day + 2,
        Weekday::Saturday => day - 1,
        Weekday::Sunday if day == month.days_in_month() => day - 2,
        Weekday::Sunday => day + 1,
        _ => day,
    })
}

impl Set {
    fn contains(self, value: i8) -> bool {
        self.0 >> value & 1 == 1
    }

    fn values_from(self, first: i8) -> impl Iterator<Item = i8> {
        (first..64).filter(move |&value| self.contains(value))
    }
}

impl FromIterator<i8> for Set {
    fn from_iter<I: IntoIterator<Item = i8>>(values: I) -> Self {
        Self(values.into_iter().fold(0, |bits, value| bits | 1 << value))
    }
}
