//! What a `metrics` recorder is given.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};
use pool_runtime::{ManualClock, Registry};

use crate::support::*;

/// Keeps each series under its name and the values of its labels.
#[derive(Default)]
struct Recorder(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl Recorder {
    fn cell(&self, key: &Key) -> Arc<AtomicU64> {
        let words: Vec<_> =
            [key.name()].into_iter().chain(key.labels().map(|it| it.value())).collect();
        self.0.lock().unwrap().entry(words.join(" ")).or_default().clone()
    }

    fn record(&self, registry: &Registry) {
        metrics::with_local_recorder(self, || pool_runtime::observe::record_metrics(registry));
    }

    fn counter(&self, series: &str) -> u64 {
        self.0.lock().unwrap()[series].load(Relaxed)
    }

    fn gauge(&self, series: &str) -> f64 {
        f64::from_bits(self.counter(series))
    }
}

impl metrics::Recorder for Recorder {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.cell(key))
    }
    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.cell(key))
    }
    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn quantiles_are_recent_and_buckets_add_up() {
    let (clock, recorder) = (ManualClock::new(), Recorder::default());
    let registry = Registry::builder().clock(&clock).build().unwrap();
    for seconds in [20, 2] {
        let clock = clock.clone();
        result(registry.pool("io").unwrap().submit(move || clock.advance(secs(seconds)))).unwrap();
        recorder.record(&registry);
    }
    assert!((1.8..2.2).contains(&recorder.gauge("executor_seconds io 0.99")));
    let buckets = ["1", "3", "30", "+Inf"].map(|le| format!("executor_seconds_bucket io {le}"));
    assert_eq!(buckets.map(|series| recorder.counter(&series)), [0, 1, 2, 2]);
    assert_eq!(recorder.counter("executor_seconds_count io"), 2);
    let gauges =
        ["executor_seconds_sum io", "executor_seconds_max io", "executor_pool_max_threads io"];
    assert_eq!(gauges.map(|series| recorder.gauge(series)), [22.0, 20.0, 64.0]);
}

#[test]
fn counters_go_on_when_a_new_pool_takes_over_a_name() {
    let recorder = Recorder::default();
    for (tasks, total) in [(5, 5), (2, 7)] {
        let registry = Registry::from_yaml("").unwrap();
        registry.pool("io").unwrap().invoke_all(vec![|| (); tasks]);
        recorder.record(&registry);
        recorder.record(&registry);
        assert_eq!(recorder.counter("executor_completed_tasks_total io"), total);
    }
}
