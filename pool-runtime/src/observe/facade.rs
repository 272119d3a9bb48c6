//! The `metrics` facade.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use metrics::Label;

use super::families::{Family, OF_POOLS, OF_REGISTRY, Value, coarse_buckets};
use crate::pool::{Engine, Histogram, Pool};
use crate::registry::Registry;
use crate::unwind::lock;

/// What the recorder has had of each pool. It is given the gains, since a total would stall when
/// a new pool takes over the name and starts again from zero.
static RECORDED: Mutex<Vec<Recorded>> = Mutex::new(Vec::new());

type Series = (&'static str, Vec<Label>);

#[derive(Default)]
struct Recorded {
    engine: Weak<Engine>,
    counters: HashMap<Series, u64>,
    histograms: HashMap<Series, Histogram>,
    gauges: Vec<Series>,
}

/// Gives the present metrics of a registry's pools to the installed `metrics` recorder. Call it
/// before each scrape, or on a schedule; it costs tasks nothing.
///
/// The facade cannot take a finished histogram, so each becomes the counters `…_bucket` and
/// `…_count` and the gauge `…_sum`, which Prometheus reads as one. There is also a gauge for each
/// `quantile` of 0.5, 0.9 and 0.99, of the tasks since the last call.
///
/// ```
/// use pool_runtime::{ConfigError, Registry, observe, scheduled};
///
/// #[scheduled(every = "10s")]
/// fn export_pool_metrics() -> Result<(), ConfigError> {
///     Registry::current().map(|registry| observe::record_metrics(&registry))
/// }
/// ```
pub fn record_metrics(registry: &Registry) {
    let mut recorded = lock(&RECORDED);
    for mut gone in recorded.extract_if(.., |it| it.engine.strong_count() == 0) {
        gone.clear_gauges_but(Vec::new());
    }
    for pool in registry.pools() {
        let engine = Arc::downgrade(pool.engine());
        match recorded.iter_mut().find(|it| it.engine.ptr_eq(&engine)) {
            Some(known) => known.record(&pool),
            None => recorded.push_mut(Recorded { engine, ..Recorded::default() }).record(&pool),
        }
    }
    for family in OF_REGISTRY {
        for (labels, value) in (family.read)(registry) {
            describe(family, &value);
            let (name, labels) = (family.name, labels.iter().map(Label::from).collect::<Vec<_>>());
            match value {
                Value::Counter(count) => {
                    metrics::counter!(format!("{name}_total"), labels).absolute(count)
                }
                Value::Gauge(level) => metrics::gauge!(name, labels).set(level),
                Value::Histogram(_) => unreachable!("only pools have histograms"),
            }
        }
    }
}

fn describe<Source>(&Family { name, help, .. }: &Family<Source>, value: &Value<'_>) {
    match value {
        Value::Counter(_) => metrics::describe_counter!(format!("{name}_total"), help),
        Value::Gauge(_) | Value::Histogram(_) => metrics::describe_gauge!(name, help),
    }
}

impl Recorded {
    fn record(&mut self, pool: &Pool) {
        let (status, mut gauges) = (pool.status(), Vec::new());
        for family in OF_POOLS {
            for (labels, value) in (family.read)(&status) {
                describe(family, &value);
                let (name, of_pool) = (family.name, Label::new("name", status.name.clone()));
                let labels: Vec<_> =
                    [of_pool].into_iter().chain(labels.iter().map(Label::from)).collect();
                let series = (name, labels.clone());
                match value {
                    Value::Counter(count) => {
                        let given = self.counters.entry(series).or_default();
                        let gain = count.saturating_sub(*given);
                        *given += gain;
                        metrics::counter!(format!("{name}_total"), labels).increment(gain);
                    }
                    Value::Gauge(level) => {
                        gauges.push(series);
                        metrics::gauge!(name, labels).set(level);
                    }
                    Value::Histogram(times) => {
                        let given = self.histograms.insert(series, times.clone());
                        record_times(name, labels, &times.since(&given.unwrap_or_default()));
                    }
                }
            }
        }
        self.clear_gauges_but(gauges);
    }

    /// The facade cannot remove a gauge, so one that no longer applies is set to zero.
    fn clear_gauges_but(&mut self, current: Vec<Series>) {
        for series in std::mem::replace(&mut self.gauges, current) {
            if !self.gauges.contains(&series) {
                metrics::gauge!(series.0, series.1).set(0);
            }
        }
    }
}

fn record_times(name: &'static str, labels: Vec<Label>, gain: &Histogram) {
    let with = |key, value: String| [&labels[..], &[Label::new(key, value)]].concat();
    for quantile in [0.5, 0.9, 0.99] {
        let time = gain.quantile(quantile).unwrap_or_default();
        metrics::gauge!(name, with("quantile", quantile.to_string())).set(time);
    }
    let mut within = 0;
    for (bound, count) in coarse_buckets(gain) {
        within += count;
        let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
        metrics::counter!(format!("{name}_bucket"), with("le", bound)).increment(within);
    }
    metrics::gauge!(format!("{name}_sum"), labels.clone()).increment(gain.sum());
    metrics::counter!(format!("{name}_count"), labels).increment(within);
}
