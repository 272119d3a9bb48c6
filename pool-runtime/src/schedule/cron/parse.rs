//! Reads a cron expression, in the spellings of Vixie cron, Spring and Quartz.

use jiff::civil::DateTime;

use super::{Cron, Day, Set};

type Parsed<T> = Result<T, String>;

/// One field of an expression.
struct Field {
    /// What it counts, in the singular.
    unit: &'static str,
    first: i8,
    /// How many values there are before they start over.
    cycle: i8,
    /// The highest number that may be written.
    highest: i8,
    names: &'static [&'static str],
}

const SECOND: Field = Field { unit: "second", first: 0, cycle: 60, highest: 59, names: &[] };
const MINUTE: Field = Field { unit: "minute", ..SECOND };
const HOUR: Field = Field { unit: "hour", first: 0, cycle: 24, highest: 23, names: &[] };
const DAY: Field = Field { unit: "day", first: 1, cycle: 31, highest: 31, names: &[] };
const MONTH: Field = Field {
    unit: "month",
    first: 1,
    cycle: 12,
    highest: 12,
    names: &["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"],
};
const WEEKDAY: Field = Field {
    unit: "weekday",
    first: 0,
    cycle: 7,
    // Sunday is both 0 and 7.
    highest: 7,
    names: &["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"],
};

pub(crate) fn parse_cron(text: &str) -> Parsed<Cron> {
    let cron = parse(text).map_err(|why| format!("`{text}` is not a cron expression: {why}"))?;
    match cron.first_from(DateTime::constant(2000, 1, 1, 0, 0, 0, 0)) {
        Some(_) => Ok(cron),
        None => Err(format!("no date matches the cron expression `{text}`")),
    }
}

fn parse(text: &str) -> Parsed<Cron> {
    let upper = text.trim().to_ascii_uppercase();
    let fields: Vec<_> = without_nickname(&upper).split_whitespace().collect();
    let ([second, minute, hour, day, month, weekday], has_seconds) = match fields[..] {
        [minute, hour, day, month, weekday] => (["0", minute, hour, day, month, weekday], false),
        [second, minute, hour, day, month, weekday] => {
            ([second, minute, hour, day, month, weekday], true)
        }
        _ => {
            return Err("write five fields, as in `30 3 * * MON`, or six with seconds first".into());
        }
    };
    let needs_both = weekday.starts_with('+');
    let (of_month, of_week) = (day.replace('?', "*"), weekday.trim_prefix('+').replace('?', "*"));
    let restricts = |field: &str| field.split(',').next() != Some("*");
    let needs_either = !needs_both && restricts(&of_month) && restricts(&of_week);
    let mut days = vec![
        of_month.split(',').map(day_of_month).collect::<Parsed<Vec<_>>>()?,
        of_week.split(',').map(day_of_week).collect::<Parsed<Vec<_>>>()?,
    ];
    if needs_either && has_seconds {
        let time = format!("{second} {minute} {hour}");
        let either = match second {
            "0" => format!("write five fields, `{minute} {hour} {day} {month} {weekday}`"),
            _ => format!(
                "use two schedules, `{time} {day} {month} *` and `{time} * {month} {weekday}`"
            ),
        };
        return Err(format!(
            "with six fields, schedulers disagree on whether a date must match both day fields; \
             for both, as in Spring, write `{time} {day} {month} +{weekday}`; for either, {either}"
        ));
    } else if needs_either {
        days = vec![days.concat()];
    }
    Ok(Cron {
        text: text.trim().into(),
        seconds: SECOND.list(second)?,
        minutes: MINUTE.list(minute)?,
        hours: HOUR.list(hour)?,
        months: MONTH.list(month)?,
        days,
        follows_clock: SECOND.is_wildcard(second)?
            || MINUTE.is_wildcard(minute)?
            || HOUR.is_wildcard(hour)?,
    })
}

fn without_nickname(text: &str) -> &str {
    match text {
        "@YEARLY" | "@ANNUALLY" => "0 0 1 1 *",
        "@MONTHLY" => "0 0 1 * *",
        "@WEEKLY" => "0 0 * * SUN",
        "@DAILY" | "@MIDNIGHT" => "0 0 * * *",
        "@HOURLY" => "0 * * * *",
        fields => fields,
    }
}

fn day_of_month(entry: &str) -> Parsed<Day> {
    let day = entry.trim_suffix('W');
    let before_last = match day.strip_prefix("L-") {
        Some(days) => Some(
            (days.parse().ok().filter(|days| (0..DAY.cycle).contains(days)))
                .ok_or_else(|| format!("`{entry}` must count back 0 to 30 days, as in `L-3`"))?,
        ),
        None => (day == "L").then_some(0),
    };
    Ok(match (before_last, entry.ends_with('W')) {
        (Some(days), false) => Day::BeforeLast(days),
        (Some(days), true) => Day::WorkdayNearBeforeLast(days),
        (None, false) => Day::OfMonth(DAY.entry(day)?),
        (None, true) => Day::WorkdayNear(DAY.value(day)?),
    })
}

fn day_of_week(entry: &str) -> Parsed<Day> {
    if let Some(weekdays) = entry.strip_suffix('L').filter(|rest| !rest.is_empty()) {
        return Ok(Day::LastOfWeek(WEEKDAY.entry(weekdays.trim_suffix('#'))?));
    }
    let Some((weekdays, nth)) = entry.split_once('#') else {
        return Ok(Day::OfWeek(WEEKDAY.entry(entry)?));
    };
    match nth.parse() {
        Ok(nth @ 1..=5) => Ok(Day::NthOfWeek(WEEKDAY.entry(weekdays)?, nth)),
        _ => Err(format!("`{entry}` needs 1 to 5 or `L` after the `#`")),
    }
}

impl Field {
    fn list(&self, text: &str) -> Parsed<Set> {
        text.split(',').try_fold(Set::default(), |all, entry| Ok(Set(all.0 | self.entry(entry)?.0)))
    }

    /// `5`, `*`, `1-5` or `22-2`, with or without a step. `5/15` runs on to the field's end.
    fn entry(&self, text: &str) -> Parsed<Set> {
        let (range, step) = match text.split_once('/') {
            Some((range, step)) => (range, Some(self.step(step)?)),
            None => (text, None),
        };
        let last = self.first + self.cycle - 1;
        let (start, end) = match (range, range.split_once('-'), step) {
            ("*", ..) | ("", _, Some(_)) => (self.first, last),
            (_, Some((start, end)), _) => (self.value(start)?, self.value(end)?),
            (_, None, Some(_)) => (self.value(range)?, self.value(range)?.max(last)),
            (_, None, None) => (self.value(range)?, self.value(range)?),
        };
        let end = if end < start { end + self.cycle } else { end };
        let values = (start..=end).step_by(step.unwrap_or(1));
        Ok(values.map(|value| self.first + (value - self.first) % self.cycle).collect())
    }

    fn step(&self, text: &str) -> Parsed<usize> {
        let Self { unit, cycle, .. } = self;
        match text.parse::<usize>() {
            Ok(0) | Err(_) => Err(format!("the step `/{text}` must be a number from 1 to {cycle}")),
            Ok(step) if step <= cycle.unsigned_abs().into() => Ok(step),
            Ok(step) => {
                let period = match *unit {
                    "month" => format!("{}d", step.saturating_mul(30)),
                    "weekday" => format!("{step}d"),
                    unit => format!("{step}{}", &unit[..1]),
                };
                Err(format!(
                    "the {unit} field starts over after {cycle}, so it never takes a step of \
                     {step}; use `every: {period}` instead of `cron`"
                ))
            }
        }
    }

    fn value(&self, text: &str) -> Parsed<i8> {
        let Self { unit, first, highest, names, .. } = self;
        let named = (*first..).zip(*names).find(|(_, name)| **name == text).map(|(value, _)| value);
        let value = named.or_else(|| text.parse().ok());
        value.filter(|value| (first..=highest).contains(&value)).ok_or_else(|| {
            let or_name = names.first().map(|name| format!(", or a name such as `{name}`"));
            format!(
                "the {unit} `{text}` must be a number from {first} to {highest}{}",
                or_name.unwrap_or_default()
            )
        })
    }

    /// Whether a valid list says `*` or `*/n`, perhaps as `0-23` or `0/n`.
    fn is_wildcard(&self, text: &str) -> Parsed<bool> {
        let mut found = self.list(text)? == self.entry("*")?;
        for entry in text.split(',') {
            if let Some((_, step)) = entry.split_once('/') {
                found |= self.entry(entry)? == self.entry(&format!("*/{step}"))?;
            }
        }
        Ok(found)
    }
}
