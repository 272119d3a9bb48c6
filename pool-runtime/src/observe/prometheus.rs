//! The OpenMetrics text that Prometheus scrapes.

use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;

use super::families::{FAMILIES, Value};
use crate::pool::Histogram;
use crate::registry::Registry;

/// The metrics of a registry's pools, as OpenMetrics text.
///
/// ```
/// let registry = pool_runtime::Registry::from_yaml("")?;
/// let text = pool_runtime::observe::prometheus_text(&registry);
/// assert!(text.contains("executor_pool_max_threads{name=\"io\"} 64"));
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
pub fn prometheus_text(registry: &Registry) -> String {
    let (mut metrics, mut page) = (prometheus_client::registry::Registry::default(), String::new());
    metrics.register_collector(Box::new(PoolCollector::new(registry)));
    text::encode(&mut page, &metrics).expect("a `String` takes any text");
    page
}

/// Adds the metrics of a registry's pools to your own `prometheus-client` registry.
///
/// ```
/// let collector = pool_runtime::observe::PoolCollector::new(&pool_runtime::Registry::current()?);
/// prometheus_client::registry::Registry::default().register_collector(Box::new(collector));
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Debug)]
pub struct PoolCollector(Registry);

impl PoolCollector {
    /// A collector that reads the pools at each scrape.
    pub fn new(registry: &Registry) -> Self {
        Self(registry.clone())
    }
}

impl Collector for PoolCollector {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let pools = self.0.status();
        for family in FAMILIES {
            let samples = pools
                .iter()
                .flat_map(|pool| (family.read)(pool).into_iter().map(move |sample| (pool, sample)));
            let mut samples = samples.peekable();
            let kind = match samples.peek() {
                Some((_, (_, Value::Counter(_)))) => MetricType::Counter,
                Some((_, (_, Value::Gauge(_)))) => MetricType::Gauge,
                Some((_, (_, Value::Histogram(_)))) => MetricType::Histogram,
                None => continue,
            };
            let mut metric = encoder.encode_descriptor(family.name, family.help, None, kind)?;
            for (pool, (labels, value)) in samples {
                let labels: Vec<_> =
                    [("name", pool.name.as_str())].into_iter().chain(labels).collect();
                let mut series = metric.encode_family(&labels)?;
                match value {
                    Value::Counter(count) => {
                        series.encode_counter::<NoLabelSet, _, u64>(&count, None)
                    }
                    Value::Gauge(level) => series.encode_gauge(&level),
                    Value::Histogram(it) => series.encode_histogram::<NoLabelSet>(
                        it.sum().as_secs_f64(),
                        it.count(),
                        &buckets(it),
                        None,
                    ),
                }?;
            }
        }
        Ok(())
    }
}

/// Two buckets for each power of ten, from 10 us to 300 s: each is a series to store.
fn buckets(histogram: &Histogram) -> Vec<(f64, u64)> {
    let (mut merged, mut count) = (Vec::new(), 0);
    for (index, (bound, more)) in histogram.buckets().enumerate() {
        count += more;
        if index % 3 == 0 && bound >= Duration::from_micros(10) {
            let bound = if bound == Duration::MAX { f64::INFINITY } else { bound.as_secs_f64() };
            merged.push((bound, std::mem::take(&mut count)));
        }
    }
    merged
}
