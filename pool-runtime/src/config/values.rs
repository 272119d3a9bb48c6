//! How each type of value is read from the ways in which people write it, checked, and shown.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

use super::formula::Count;
use super::suggest;
use crate::schedule::{parse_cron, parse_zone};
use crate::spec::{Growth, Keyword, Missed, Order, Preset, QueueKind, Rejection};

pub(super) const MAX_THREADS: usize = 10_000;
/// The most slots that a bounded queue may have.
pub(super) const MAX_CAPACITY: usize = 1_000_000_000;
/// A longer time counts as this one, so that no sum of times overflows.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
const MAX_CPU: usize = 1023;
const SHORTEST_TOKEN: usize = 16;

pub(super) type Parsed<T> = Result<T, String>;

/// Text goes through `parse` and `check`, and a value from code through `check` alone.
pub(super) struct Format<T> {
    pub shape: Shape,
    pub parse: fn(&str) -> Parsed<T>,
    pub check: fn(T) -> Parsed<T>,
    pub show: fn(&T) -> String,
}

/// What a value looks like, for lists and for the schema.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(super) enum Shape {
    Boolean,
    /// A number or text.
    Scalar,
    Duration,
    OneOf(fn() -> Vec<&'static str>),
    /// One of these, or a registered name.
    Like(fn() -> Vec<&'static str>),
    List,
}

const fn plain<T: Display>(parse: fn(&str) -> Parsed<T>) -> Format<T> {
    Format { shape: Shape::Scalar, parse, check: Ok, show: T::to_string }
}

fn within<T: PartialOrd>(value: T, range: RangeInclusive<T>, problem: impl Display) -> Parsed<T> {
    if range.contains(&value) { Ok(value) } else { Err(problem.to_string()) }
}

/// A name without its letter case and separators: `caller-runs` and `CallerRuns` are one.
pub(crate) fn fold(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase).collect()
}

/// `none` switches off what a lower layer has set.
pub(super) fn is_none(text: &str) -> bool {
    fold(text) == "none"
}

/// The format of a limit that `$word` lifts.
macro_rules! or_lifted {
    ($word:literal, $format:expr) => {{
        fn hint(problem: String) -> String {
            format!("{problem}; for no limit, write `{}`", $word)
        }
        Format {
            shape: $format.shape,
            parse: |text| {
                (fold(text) != $word).then(|| ($format.parse)(text)).transpose().map_err(hint)
            },
            check: |limit| limit.map($format.check).transpose().map_err(hint),
            show: |limit| limit.as_ref().map_or_else(|| $word.to_owned(), $format.show),
        }
    }};
}

pub(super) const BOOLEAN: Format<bool> = Format { shape: Shape::Boolean, ..plain(boolean) };

pub(super) fn boolean(text: &str) -> Parsed<bool> {
    match fold(text).as_str() {
        "true" | "yes" | "on" | "1" if !text.starts_with('-') => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("`{text}` is not `true` or `false`")),
    }
}

const COUNT: Format<Count> = plain(Count::parse);
pub(super) const THREADS: Format<Count> =
    Format { check: |count| count.at_most(MAX_THREADS, "threads"), ..COUNT };
pub(super) const SOME_THREADS: Format<Count> = Format {
    check: |count| (THREADS.check)(count)?.not_zero("a pool needs at least 1 thread"),
    ..COUNT
};

pub(super) const CAPACITY: Format<Option<Count>> = or_lifted!("unbounded", SLOTS);
const SLOTS: Format<Count> = Format {
    check: |count| {
        let problem = "a capacity of 0 holds nothing; for that, write `queue: synchronous`";
        count.at_most(MAX_CAPACITY, "tasks")?.not_zero(problem)
    },
    ..COUNT
};
pub(super) const SHARE: Format<Option<Count>> = or_lifted!("none", TASKS);
const TASKS: Format<Count> = Format {
    check: |count| count.at_most(MAX_CAPACITY, "tasks")?.not_zero("a limit of 0 admits no task"),
    ..COUNT
};

pub(super) const BURST: Format<u32> = Format {
    check: |tasks| within(tasks, 1..=u32::MAX, format_args!("a burst is from 1 to {}", u32::MAX)),
    ..plain(|text| whole(text).ok_or_else(|| format!("`{text}` is not a whole number of tasks")))
};

/// A number that is the same on every machine.
pub(super) fn whole<T: TryFrom<usize>>(text: &str) -> Option<T> {
    let Ok(Count::Literal(number)) = Count::parse(text) else { return None };
    number.try_into().ok()
}

pub(super) const DURATION: Format<Duration> = Format {
    shape: Shape::Duration,
    parse: duration,
    check: |time| Ok(time.min(CENTURY)),
    show: |time| show_duration(*time),
};
pub(super) const PERIOD: Format<Duration> = Format {
    check: |time| {
        within(
            time.min(CENTURY),
            Duration::from_nanos(1)..=CENTURY,
            "the time must be longer than zero",
        )
    },
    ..DURATION
};
pub(super) const TIME_LIMIT: Format<Option<Duration>> = or_lifted!("none", PERIOD);

pub(crate) fn duration(text: &str) -> Parsed<Duration> {
    let plain = text.replace('_', "").to_lowercase();
    match plain.parse::<f64>() {
        Ok(0.0) => return Ok(Duration::ZERO),
        Ok(number) if number.is_finite() => {
            return Err(format!("`{text}` needs a unit, as in `{text}s` or `{text}ms`"));
        }
        _ => {}
    }
    // `1,000ms` would be read as one millisecond, with a decimal comma.
    let has_comma =
        plain.split(',').skip(1).any(|after| after.starts_with(|c: char| c.is_ascii_digit()));
    let span = plain
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let time = span.ok().filter(|_| !has_comma).and_then(|time| time.try_into().ok());
    time.ok_or_else(|| {
        format!("`{text}` is not a duration; write it as `500ms`, `30s`, `1m30s`, `2h` or `7d`")
    })
}

pub(super) fn show_duration(time: Duration) -> String {
    let signed = SignedDuration::try_from(time).unwrap_or(SignedDuration::MAX);
    format!("{signed:#}").replace(' ', "").replace('µ', "u")
}

/// So many tasks in so much time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Pace {
    pub tasks: u32,
    pub per: Duration,
}

pub(super) const RATE: Format<Option<Pace>> = or_lifted!("none", PACE);
const PACE: Format<Pace> = Format {
    shape: Shape::Scalar,
    parse: |text| {
        let pace = text.split_once('/').and_then(|(tasks, per)| {
            let one = if per.trim().starts_with(char::is_alphabetic) { "1" } else { "" };
            Some(Pace {
                tasks: whole(tasks)?,
                per: duration(&format!("{one}{}", per.trim())).ok()?,
            })
        });
        pace.ok_or_else(|| {
            format!("`{text}` is not a rate; write it as `100/s`, `30/m`, `5/h` or `1/10s`")
        })
    },
    check: |Pace { tasks, per }| {
        let tasks = within(tasks, 1..=u32::MAX, "at a rate of 0 no task would start")?;
        Ok(Pace { tasks, per: (PERIOD.check)(per)? })
    },
    show: |Pace { tasks, per }| match show_duration(*per).as_str() {
        unit @ ("1s" | "1m" | "1h") => format!("{tasks}/{}", &unit[1..]),
        time => format!("{tasks}/{time}"),
    },
};

pub(super) const PRESET: Format<Preset> = keyword();
pub(super) const GROWTH: Format<Growth> = keyword();
pub(super) const ORDER: Format<Order> = keyword();
pub(super) const MISSED: Format<Missed> = keyword();
pub(super) const QUEUE_KIND: Format<QueueKind> =
    Format { shape: Shape::Like(names::<QueueKind>), ..plain(queue_kind) };
pub(super) const POLICY: Format<Rejection> =
    Format { shape: Shape::Like(names::<Rejection>), ..plain(rejection) };

const fn keyword<K: Keyword + Clone + Display>() -> Format<K> {
    let parse = |text: &str| {
        let help = || suggest::choices(text, "choices", names::<K>());
        find(&fold(text)).ok_or_else(|| format!("`{text}` is not known; {}", help()))
    };
    Format { shape: Shape::OneOf(names::<K>), ..plain(parse) }
}

pub(super) fn names<K: Keyword>() -> Vec<&'static str> {
    K::NAMES.iter().map(|(name, _)| *name).collect()
}

fn find<K: Keyword + Clone>(folded: &str) -> Option<K> {
    K::NAMES.iter().find(|(name, _)| fold(name) == folded).map(|(_, value)| value.clone())
}

pub(super) fn queue_kind(text: &str) -> Parsed<QueueKind> {
    if (CAPACITY.parse)(text).and_then(CAPACITY.check).is_ok() {
        return Err(format!("`{text}` is a capacity; write `queue: {{ capacity: {text} }}`"));
    }
    let folded = fold(text);
    let ours = match folded.as_str() {
        "linkedblockingdeque" => "deque",
        "linkedtransferqueue" => "transfer",
        other => ["blockingqueue", "queue"]
            .iter()
            .find_map(|java| other.strip_suffix(java))
            .unwrap_or(other),
    };
    Ok(find(ours).unwrap_or_else(|| QueueKind::Custom(text.to_owned())))
}

pub(super) fn rejection(text: &str) -> Parsed<Rejection> {
    let folded = fold(text);
    Ok(find(folded.strip_suffix("policy").unwrap_or(&folded))
        .unwrap_or_else(|| Rejection::Custom(text.to_owned())))
}

pub(super) const TEXT: Format<String> = plain(|text| Ok(text.to_owned()));
pub(super) const CRON: Format<String> =
    Format { check: |text| parse_cron(&text).map(|_| text), ..TEXT };
pub(super) const ZONE: Format<String> =
    Format { check: |text| parse_zone(&text).map(|_| text), ..TEXT };

/// The name of a registered part.
pub(super) const PART: Format<Option<String>> = Format {
    shape: Shape::Scalar,
    parse: |text| Ok((!is_none(text)).then(|| text.to_owned())),
    check: Ok,
    show: |name| name.clone().unwrap_or_default(),
};

pub(super) const THREAD_NAME: Format<String> = Format {
    check: |text| {
        let rest = text.replace("{pool}", "").replace("{n}", "");
        if rest.contains(['{', '}', '%']) || text.contains(char::is_control) {
            let help = "its only placeholders are `{pool}` and `{n}`";
            return Err(format!("`{text}` is not a thread name; {help}"));
        }
        Ok(text)
    },
    ..TEXT
};

const STACK_SIZES: &str = "a size from `64KiB` to `1GiB`";
pub(super) const STACK_SIZE: Format<usize> = Format {
    check: |bytes| {
        within(bytes, 64 << 10..=1 << 30, format_args!("{bytes} bytes is not {STACK_SIZES}"))
    },
    show: |bytes| ByteSize(*bytes as u64).to_string(),
    ..plain(|text| {
        let size = text.replace('_', "").parse::<ByteSize>().ok();
        let bytes = whole(text).or_else(|| size?.as_u64().try_into().ok());
        bytes.ok_or_else(|| format!("`{text}` is not {STACK_SIZES}"))
    })
};

const PRIORITIES: &str = "1 to 10, `lowest`, `low`, `normal`, `high` or `highest`";
pub(super) const PRIORITY: Format<u8> = Format {
    check: |level| within(level, 1..=10, format_args!("`{level}` is not {PRIORITIES}")),
    ..plain(|text| {
        let levels = [("lowest", 1), ("low", 3), ("normal", 5), ("high", 7), ("highest", 10)];
        let named =
            levels.into_iter().find(|(name, _)| *name == fold(text)).map(|(_, level)| level);
        named.or_else(|| whole(text)).ok_or_else(|| format!("`{text}` is not {PRIORITIES}"))
    })
};

pub(super) const LIST: Format<Vec<String>> = Format {
    shape: Shape::List,
    parse: |text| Ok(items(text).map(str::to_owned).collect()),
    check: Ok,
    show: |items| items.join(","),
};

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty() && !is_none(item))
}

pub(super) const CPU_LIST: Format<Vec<usize>> = Format {
    shape: Shape::List,
    parse: |text| {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let (first, last): (usize, usize) = (whole(first)?, whole(last)?);
            (first <= last && last <= MAX_CPU).then_some(first..=last)
        };
        let ranges = items(text).map(range).collect::<Option<Vec<_>>>().ok_or_else(|| {
            format!("`{text}` is not a list of CPUs from 0 to {MAX_CPU}; write it as `[0, 1]` or `0-3,8`")
        })?;
        // Extended one by one, since ranges may overlap many times.
        let mut cpus = BTreeSet::new();
        cpus.extend(ranges.into_iter().flatten());
        Ok(Vec::from_iter(cpus))
    },
    check: |cpus| match BTreeSet::from_iter(cpus) {
        cpus if cpus.last().is_some_and(|last| *last <= MAX_CPU) => Ok(Vec::from_iter(cpus)),
        _ => Err(format!("a list of CPUs has at least one, and each is from 0 to {MAX_CPU}")),
    },
    show: |cpus| cpus.iter().map(usize::to_string).collect::<Vec<_>>().join(","),
};

/// A bare port is on loopback.
pub(super) const ADDRESS: Format<SocketAddr> = plain(|text| {
    let port = whole(text.trim_prefix("localhost:"));
    let address = port.map_or_else(|| text.parse(), |port| Ok(([127, 0, 0, 1], port).into()));
    address.map_err(|_| format!("`{text}` is not an address such as `127.0.0.1:9100`"))
});

pub(super) const TOKEN: Format<String> = Format {
    check: |text| {
        if text.len() < SHORTEST_TOKEN || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!(
                "a token is at least {SHORTEST_TOKEN} visible ASCII characters, as from `openssl rand -hex 16`"
            ));
        }
        Ok(text)
    },
    show: |_| "(hidden)".to_owned(),
    ..TEXT
};
