//! Reads each type of value from the ways in which people write it.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use super::formula::Count;
use super::suggest;
use crate::spec::{Keyword, QueueKind, Rejection};

pub(super) const MAX_THREADS: usize = 10_000;
/// The most slots that a bounded queue may have.
pub(super) const MAX_CAPACITY: usize = 1_000_000_000;
const STACK_SIZES: std::ops::RangeInclusive<u64> = 64 << 10..=1 << 30;
const MAX_CPU: usize = 1023;
const SHORTEST_TOKEN: usize = 16;

pub(super) type Parsed<T> = Result<T, String>;

/// A name without its letter case and separators: `caller-runs` and `CallerRuns` are one.
pub(crate) fn fold(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase).collect()
}

pub(super) fn text(text: &str) -> Parsed<String> {
    Ok(text.to_owned())
}

pub(super) fn boolean(text: &str) -> Parsed<bool> {
    match fold(text).as_str() {
        "true" | "yes" | "on" | "1" if !text.starts_with('-') => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("`{text}` is not `true` or `false`")),
    }
}

pub(super) fn threads(text: &str) -> Parsed<Count> {
    match Count::parse(text)? {
        Count::Literal(count) if count > MAX_THREADS => {
            Err(format!("`{text}` is over the limit of {MAX_THREADS} threads"))
        }
        count => Ok(count),
    }
}

pub(super) fn some_threads(text: &str) -> Parsed<Count> {
    Some(threads(text)?)
        .filter(|count| *count != Count::Literal(0))
        .ok_or_else(|| "a pool needs at least 1 thread".into())
}

/// `None` is unbounded.
pub(super) fn capacity(text: &str) -> Parsed<Option<Count>> {
    if fold(text) == "unbounded" {
        return Ok(None);
    }
    match Count::parse(text)
        .map_err(|problem| format!("{problem}; for no limit, write `unbounded`"))?
    {
        Count::Literal(0) => {
            Err("a capacity of 0 holds nothing; for that, write `queue: synchronous`".into())
        }
        Count::Literal(count) if count > MAX_CAPACITY => Err(format!(
            "`{text}` is over the limit of {MAX_CAPACITY}; for no limit, write `unbounded`"
        )),
        count => Ok(Some(count)),
    }
}

/// A limit for each tenant or key.
pub(super) fn share(text: &str) -> Parsed<Option<Count>> {
    if is_none(text) {
        return Ok(None);
    }
    match Count::parse(text) {
        Ok(Count::Literal(0)) => Err("a limit of 0 admits no task".into()),
        Ok(Count::Literal(count)) if count > MAX_CAPACITY => {
            Err(format!("`{text}` is over the limit of {MAX_CAPACITY}"))
        }
        count => count.map(Some),
    }
    .map_err(|problem| format!("{problem}; for no limit, write `none`"))
}

/// The time between two starts, rounded up.
pub(super) fn rate(text: &str) -> Parsed<Option<Duration>> {
    if is_none(text) {
        return Ok(None);
    }
    let parts = text.split_once('/').and_then(|(tasks, per)| {
        let Ok(Count::Literal(tasks)) = Count::parse(tasks) else { return None };
        let one = if per.trim().starts_with(char::is_alphabetic) { "1" } else { "" };
        Some((tasks, period(&format!("{one}{}", per.trim())).ok()?))
    });
    match parts {
        None => {
            Err(format!("`{text}` is not a rate; write it as `100/s`, `30/m`, `5/h` or `1/10s`"))
        }
        Some((0, _)) => Err(format!("at `{text}` no task would start; for no limit, write `none`")),
        Some((tasks, per)) => {
            Ok(Some(Duration::from_nanos_u128(per.as_nanos().div_ceil(tasks as u128))))
        }
    }
}

pub(super) fn burst(text: &str) -> Parsed<u32> {
    match Count::parse(text) {
        Ok(Count::Literal(count @ 1..=MAX_CAPACITY)) => Ok(count as u32),
        _ => Err(format!("`{text}` is not a whole number from 1 to {MAX_CAPACITY}")),
    }
}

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

pub(super) fn period(text: &str) -> Parsed<Duration> {
    Some(duration(text)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| format!("`{text}` must be longer than zero"))
}

/// `none` switches off what a lower layer has set.
pub(super) fn is_none(text: &str) -> bool {
    fold(text) == "none"
}

pub(super) fn limit(text: &str) -> Parsed<Option<Duration>> {
    if is_none(text) {
        return Ok(None);
    }
    period(text).map(Some).map_err(|problem| format!("{problem}; for no limit, write `none`"))
}

pub(crate) fn show_duration(time: Duration) -> String {
    let signed = jiff::SignedDuration::try_from(time.min(Duration::from_secs(100 * 365 * 86_400)));
    format!("{:#}", signed.unwrap_or_default()).replace(' ', "").replace('µ', "u")
}

pub(crate) fn show_limit(time: Option<Duration>) -> String {
    time.map_or_else(|| "none".to_owned(), show_duration)
}

pub(super) fn names<K: Keyword>() -> Vec<&'static str> {
    K::NAMES.iter().map(|(name, _)| *name).collect()
}

fn find<K: Keyword + Clone>(folded: &str) -> Option<K> {
    K::NAMES.iter().find(|(name, _)| fold(name) == folded).map(|(_, value)| value.clone())
}

pub(super) fn keyword<K: Keyword + Clone>(text: &str) -> Parsed<K> {
    find(&fold(text)).ok_or_else(|| {
        format!("`{text}` is not known; {}", suggest::choices(text, "choices", names::<K>()))
    })
}

pub(super) fn queue_kind(text: &str) -> Parsed<QueueKind> {
    if capacity(text).is_ok() {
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

pub(super) fn thread_name(text: &str) -> Parsed<String> {
    let rest = text.replace("{pool}", "").replace("{n}", "");
    if rest.contains(['{', '}', '%']) || text.contains(char::is_control) {
        return Err(format!(
            "`{text}` is not a thread name; its only placeholders are `{{pool}}` and `{{n}}`"
        ));
    }
    Ok(text.to_owned())
}

pub(super) fn stack_size(text: &str) -> Parsed<usize> {
    let size = text.replace('_', "").parse::<bytesize::ByteSize>().map(|size| size.as_u64());
    match size {
        Ok(size) if STACK_SIZES.contains(&size) => Ok(size as usize),
        _ => Err(format!("`{text}` is not a size from `64KiB` to `1GiB`")),
    }
}

const PRIORITIES: [(&str, u8); 5] =
    [("lowest", 1), ("low", 3), ("normal", 5), ("high", 7), ("highest", 10)];

pub(super) fn priority(text: &str) -> Parsed<u8> {
    let named = PRIORITIES.iter().find(|(name, _)| *name == fold(text)).map(|(_, level)| *level);
    let level = named.or_else(|| text.parse().ok().filter(|level| (1..=10).contains(level)));
    level.ok_or_else(|| {
        format!("`{text}` is not 1 to 10, `lowest`, `low`, `normal`, `high` or `highest`")
    })
}

pub(super) fn list(text: &str) -> Parsed<Vec<String>> {
    Ok(text
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty() && !is_none(item))
        .map(str::to_owned)
        .collect())
}

pub(super) fn cpu_list(text: &str) -> Parsed<Vec<usize>> {
    let range = |item: &String| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last): (usize, usize) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last && last <= MAX_CPU).then_some(first..=last)
    };
    let ranges: Option<Vec<_>> = list(text)?.iter().map(range).collect();
    let cpus: BTreeSet<_> = ranges.into_iter().flatten().flatten().collect();
    if cpus.is_empty() {
        return Err(format!(
            "`{text}` is not a list of CPUs from 0 to {MAX_CPU}; write it as `[0, 1]` or `0-3,8`"
        ));
    }
    Ok(cpus.into_iter().collect())
}

/// A bare port is on loopback.
pub(super) fn address(text: &str) -> Parsed<SocketAddr> {
    let loopback = text
        .strip_prefix("localhost:")
        .unwrap_or(text)
        .parse()
        .map(|port| ([127, 0, 0, 1], port).into());
    loopback
        .or_else(|_| text.parse())
        .map_err(|_| format!("`{text}` is not an address such as `127.0.0.1:9100`"))
}

pub(super) fn token(text: &str) -> Parsed<String> {
    if text.len() < SHORTEST_TOKEN || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(format!(
            "a token is at least {SHORTEST_TOKEN} visible ASCII characters, as from `openssl rand -hex 16`"
        ));
    }
    Ok(text.to_owned())
}
