//! Every metric, once, for each exporter to spell in its own way.

use std::time::{Duration, SystemTime};

use crate::pool::{Histogram, Outcomes, Status};
use crate::registry::Registry;
use crate::schedule::{RunOutcome, ScheduleStatus};

pub(super) enum Value<'a> {
    Counter(u64),
    Gauge(f64),
    /// In seconds.
    Histogram(&'a Histogram),
}

/// Labels beside the pool's name.
pub(super) type Labels = Vec<(&'static str, &'static str)>;

/// A metric, and how to read its series from a `Source`.
pub(super) struct Family<Source> {
    /// Without a counter's `_total`.
    pub name: &'static str,
    pub help: &'static str,
    pub read: for<'a> fn(&'a Source) -> Vec<(Labels, Value<'a>)>,
}

fn gauge<'a>(value: impl Into<Option<usize>>) -> Vec<(Labels, Value<'a>)> {
    measure(value.into().map(|value| value as f64))
}

fn measure<'a>(value: Option<f64>) -> Vec<(Labels, Value<'a>)> {
    value.map(|value| (Vec::new(), Value::Gauge(value))).into_iter().collect()
}

fn alone(value: Value<'_>) -> Vec<(Labels, Value<'_>)> {
    vec![(Vec::new(), value)]
}

fn by_outcome<'a>(outcomes: Outcomes, labels: Labels) -> impl Iterator<Item = (Labels, Value<'a>)> {
    outcomes.iter().map(move |(outcome, count)| {
        ([&labels[..], &[("outcome", outcome)]].concat(), Value::Counter(count))
    })
}

fn seconds(time: Duration) -> Value<'static> {
    Value::Gauge(time.as_secs_f64())
}

fn by_schedule<'a>(
    registry: &Registry,
    read: fn(&ScheduleStatus) -> Option<Value<'static>>,
) -> Vec<(Labels, Value<'a>)> {
    let schedules = registry.schedules().into_iter();
    schedules.filter_map(|it| Some((vec![("schedule", it.name())], read(&it.status())?))).collect()
}

/// The upper bound of each exported bucket, and the tasks that it alone holds. Each is a series to
/// store, so there are only two for each power of ten.
pub(super) fn coarse_buckets(histogram: &Histogram) -> Vec<(f64, u64)> {
    let bounds = (1..=8).flat_map(|power| [1, 3].map(|step| step * 10_u64.pow(power)));
    let mut fine = histogram.buckets().peekable();
    let mut up_to = |limit| {
        let within = std::iter::from_fn(|| fine.next_if(|(bound, _)| *bound <= limit));
        within.map(|(_, count)| count).sum()
    };
    let mut buckets: Vec<_> =
        bounds.map(Duration::from_micros).map(|it| (it.as_secs_f64(), up_to(it))).collect();
    buckets.push((f64::INFINITY, up_to(Duration::MAX)));
    buckets
}

macro_rules! families {
    ($($name:literal, $help:literal, $read:expr;)+) => {
        &[$(Family { name: $name, help: $help, read: $read }),+]
    };
}

/// These are read from each pool, and gain its name as the label `name`.
pub(super) const OF_POOLS: &[Family<Status>] = families! {
    "executor_completed_tasks", "Tasks that ran on the pool's threads", |it| alone(Value::Counter(it.stats.completed));
    "executor_active_threads", "Threads that have a task", |it| gauge(it.stats.active);
    "executor_queued_tasks", "Tasks that wait", |it| gauge(it.stats.queued);
    "executor_queue_remaining_tasks", "Free slots of a bounded queue", |it| gauge(it.stats.capacity.map(|slots| slots.saturating_sub(it.stats.queued)));
    "executor_pool_size_threads", "Threads", |it| gauge(it.stats.threads);
    "executor_pool_core_threads", "Threads kept when idle", |it| gauge(it.stats.core);
    "executor_pool_max_threads", "The most threads allowed", |it| gauge(it.stats.max);
    "executor_seconds", "How long tasks ran", |it| alone(Value::Histogram(&it.run_time));
    "executor_idle_seconds", "How long tasks waited for a thread", |it| alone(Value::Histogram(&it.queue_wait));
    "executor_seconds_max", "The longest recent run", |it| alone(seconds(it.run_time.recent_max()));
    "executor_idle_seconds_max", "The longest recent wait for a thread", |it| alone(seconds(it.queue_wait.recent_max()));

    "executor_submitted_tasks", "Tasks given to the pool", |it| alone(Value::Counter(it.stats.submitted));
    "executor_outcome_tasks", "What became of tasks", |it| by_outcome(it.stats.outcomes(), Vec::new()).collect();
    "executor_pool_largest_threads", "The most threads so far", |it| gauge(it.stats.largest);
    "executor_blocked_submitters", "Submitters that wait for room", |it| gauge(it.stats.blocked);
    "executor_oldest_queued_seconds", "The wait so far of the oldest queued task", |it| alone(seconds(it.oldest_queued.unwrap_or_default()));
    "executor_stuck_tasks", "Tasks that have run for longer than stuck_after", |it| gauge(it.stats.stuck);
    "executor_throttled_tasks", "Queued tasks that wait for something other than a thread", |it| gauge(it.stats.throttled);
    "executor_overdrawn_tasks", "Queued tasks beyond the capacity", |it| gauge(it.stats.overdrawn);
    "executor_tenants", "Tenants with a task queued or running", |it| gauge(it.stats.tenants);
    "executor_paused", "1 while the pool is paused", |it| gauge(usize::from(it.stats.paused));
    "executor_suggested_threads", "The threads that the recent load needs", |it| gauge(it.suggested_size);
    "executor_wait_ratio", "Time that tasks wait for each unit that they compute", |it| measure(it.wait_ratio);
    "executor_function_outcome_tasks", "What became of a function's tasks", |it| {
        it.functions.iter().flat_map(|it| by_outcome(it.outcomes, vec![("function", it.name)])).collect()
    };
    "executor_function_seconds", "How long a function's tasks ran", |it| {
        it.functions.iter().map(|it| (vec![("function", it.name)], Value::Histogram(&it.run_time))).collect()
    };
    "executor_function_idle_seconds", "How long a function's tasks waited for a thread", |it| {
        it.functions.iter().map(|it| (vec![("function", it.name)], Value::Histogram(&it.queue_wait))).collect()
    };
};

pub(super) const OF_REGISTRY: &[Family<Registry>] = families! {
    "executor_refused_reloads", "Reloads that were refused", |it| alone(Value::Counter(it.refused_reloads()));
    "executor_last_reload_refused", "1 from a refused reload until one succeeds", |it| gauge(usize::from(it.refused_reload().is_some()));
    "executor_schedule_last_success_timestamp_seconds", "When a schedule last succeeded", |it| {
        by_schedule(it, |it| it.last_success?.duration_since(SystemTime::UNIX_EPOCH).ok().map(seconds))
    };
    "executor_schedule_last_run_failed", "1 if a schedule's last run did not succeed", |it| {
        by_schedule(it, |it| Some(Value::Gauge(it.outcome.is_some_and(|it| it != RunOutcome::Succeeded).into())))
    };
};
