//! The `metrics` facade.

use metrics::Label;

use super::families::{FAMILIES, Family, Value};
use crate::registry::Registry;

/// Gives the present metrics of a registry's pools to the installed `metrics` recorder. Call it
/// before each scrape, or on a schedule; it costs tasks nothing.
///
/// The facade cannot take a finished histogram, so each becomes the counter `…_count`, the gauge
/// `…_sum`, and a gauge for each `quantile` of 0.5, 0.9 and 0.99.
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
    for pool in registry.status() {
        let samples = FAMILIES
            .iter()
            .flat_map(|it| (it.read)(&pool).into_iter().map(move |sample| (it, sample)));
        for (&Family { name, help, .. }, (labels, value)) in samples {
            let labels = labels.into_iter().map(|(key, value)| Label::new(key, value));
            let labels: Vec<_> =
                [Label::new("name", pool.name.clone())].into_iter().chain(labels).collect();
            match value {
                Value::Counter(_) => metrics::describe_counter!(format!("{name}_total"), help),
                Value::Gauge(_) | Value::Histogram(_) => metrics::describe_gauge!(name, help),
            }
            match value {
                Value::Counter(count) => {
                    metrics::counter!(format!("{name}_total"), labels).absolute(count)
                }
                Value::Gauge(level) => metrics::gauge!(name, labels).set(level),
                Value::Histogram(times) => {
                    for (label, quantile) in [("0.5", 0.5), ("0.9", 0.9), ("0.99", 0.99)] {
                        let labels = [&labels[..], &[Label::new("quantile", label)]].concat();
                        metrics::gauge!(name, labels)
                            .set(times.quantile(quantile).unwrap_or_default());
                    }
                    metrics::gauge!(format!("{name}_sum"), labels.clone()).set(times.sum());
                    metrics::counter!(format!("{name}_count"), labels).absolute(times.count());
                }
            }
        }
    }
}
