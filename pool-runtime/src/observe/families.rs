//! Every metric, once, for each exporter to spell in its own way.

use crate::pool::{Histogram, Outcomes, Status};

pub(super) enum Value<'a> {
    Counter(u64),
    Gauge(f64),
    /// In seconds.
    Histogram(&'a Histogram),
}

/// Labels beside the pool's name.
pub(super) type Labels = Vec<(&'static str, &'static str)>;

pub(super) struct Family {
    /// Without a counter's `_total`.
    pub name: &'static str,
    pub help: &'static str,
    pub read: for<'a> fn(&'a Status) -> Vec<(Labels, Value<'a>)>,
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

macro_rules! families {
    ($($name:literal, $help:literal, $read:expr;)+) => {
        pub(super) const FAMILIES: &[Family] = &[$(Family { name: $name, help: $help, read: $read }),+];
    };
}

families! {
    "executor_completed_tasks", "Tasks that ran on the pool's threads", |it| alone(Value::Counter(it.stats.completed));
    "executor_active_threads", "Threads that have a task", |it| gauge(it.stats.active);
    "executor_queued_tasks", "Tasks that wait", |it| gauge(it.stats.queued);
    "executor_queue_remaining_tasks", "Free slots of a bounded queue", |it| gauge(it.stats.capacity.map(|slots| slots.saturating_sub(it.stats.queued)));
    "executor_pool_size_threads", "Threads", |it| gauge(it.stats.threads);
    "executor_pool_core_threads", "Threads kept when idle", |it| gauge(it.stats.core);
    "executor_pool_max_threads", "The most threads allowed", |it| gauge(it.stats.max);
    "executor_seconds", "How long tasks ran", |it| alone(Value::Histogram(&it.run_time));
    "executor_idle_seconds", "How long tasks waited for a thread", |it| alone(Value::Histogram(&it.queue_wait));

    "executor_submitted_tasks", "Tasks given to the pool", |it| alone(Value::Counter(it.stats.submitted));
    "executor_outcome_tasks", "What became of tasks", |it| by_outcome(it.stats.outcomes(), Vec::new()).collect();
    "executor_pool_largest_threads", "The most threads so far", |it| gauge(it.stats.largest);
    "executor_blocked_submitters", "Submitters that wait for room", |it| gauge(it.stats.blocked);
    "executor_oldest_queued_seconds", "The wait so far of the oldest queued task", |it| measure(Some(it.oldest_queued.unwrap_or_default().as_secs_f64()));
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
}
