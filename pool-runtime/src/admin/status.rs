//! A registry's status as JSON. Times are in seconds.

use std::time::{Duration, SystemTime};

use serde_json::{Map, Value, json};

use crate::config::Setting;
use crate::pool::{FunctionStats, Histogram, Outcomes, Resize, Status, WorkerStatus};
use crate::registry::Registry;

pub(super) fn of(registry: &Registry) -> Value {
    let version = registry.version();
    let pools = registry
        .status()
        .into_iter()
        .map(|status| pool(&status, version.explanation.pools.get(&status.name)));
    json!({ "time": since_1970(SystemTime::now()), "profile": version.explanation.profile, "pools": pools.collect::<Vec<_>>() })
}

fn pool(status: &Status, settings: Option<&Vec<Setting>>) -> Value {
    let stats = &status.stats;
    json!({
        "name": status.name,
        "state": stats.state.to_string(),
        "core": stats.core,
        "max": stats.max,
        "capacity": stats.capacity,
        "threads": stats.threads,
        "active": stats.active,
        "largest": stats.largest,
        "queued": stats.queued,
        "scheduled": stats.scheduled,
        "blocked": stats.blocked,
        "keys": stats.keys,
        "submitted": stats.submitted,
        "outcomes": outcomes(stats.outcomes()),
        "queue_wait": histogram(&status.queue_wait),
        "run_time": histogram(&status.run_time),
        "oldest_queued": status.oldest_queued.map(seconds),
        "wait_ratio": status.wait_ratio,
        "suggested_size": status.suggested_size,
        "functions": status.functions.iter().map(function).collect::<Vec<_>>(),
        "workers": status.workers.iter().map(worker).collect::<Vec<_>>(),
        "resizes": status.resizes.iter().map(resize).collect::<Vec<_>>(),
        "settings": settings,
    })
}

fn function(it: &FunctionStats) -> Value {
    json!({
        "name": it.name,
        "outcomes": outcomes(it.outcomes),
        "last_failure": it.last_failure,
        "queue_wait": histogram(&it.queue_wait),
        "run_time": histogram(&it.run_time),
    })
}

fn worker(it: &WorkerStatus) -> Value {
    let (function, time) = it.running.unzip();
    json!({ "name": it.name, "function": function, "running_for": time.map(seconds) })
}

fn resize(it: &Resize) -> Value {
    json!({ "time": since_1970(it.at), "from": it.from, "to": it.to, "reason": it.reason })
}

fn outcomes(outcomes: Outcomes) -> Map<String, Value> {
    outcomes.iter().map(|(name, count)| (name.to_owned(), count.into())).collect()
}

fn histogram(it: &Histogram) -> Value {
    let buckets: Vec<_> = it
        .buckets()
        .filter(|(_, count)| *count > 0)
        .map(|(bound, count)| (seconds(bound), count))
        .collect();
    json!({
        "count": it.count(),
        "sum": seconds(it.sum()),
        "p50": it.quantile(0.5).map(seconds),
        "p99": it.quantile(0.99).map(seconds),
        "buckets": buckets,
    })
}

fn seconds(time: Duration) -> f64 {
    time.as_secs_f64()
}

fn since_1970(time: SystemTime) -> f64 {
    seconds(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}
