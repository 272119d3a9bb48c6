//! The OpenMetrics text that Prometheus scrapes.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;

use super::families::{Family, Labels, OF_POOLS, OF_REGISTRY, Value, coarse_buckets};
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
        for family in OF_POOLS {
            let series = pools.iter().flat_map(|pool| {
                (family.read)(pool).into_iter().map(|series| (Some(pool.name.as_str()), series))
            });
            encode_family(&mut encoder, family, series)?;
        }
        for family in OF_REGISTRY {
            let series = (family.read)(&self.0).into_iter().map(|series| (None, series));
            encode_family(&mut encoder, family, series)?;
        }
        Ok(())
    }
}

/// Each series comes with the name of its pool, if it has one.
fn encode_family<'a, Source>(
    encoder: &mut DescriptorEncoder<'_>,
    family: &Family<Source>,
    series: impl Iterator<Item = (Option<&'a str>, (Labels, Value<'a>))>,
) -> fmt::Result {
    let mut series = series.peekable();
    let kind = match series.peek() {
        Some((_, (_, Value::Counter(_)))) => MetricType::Counter,
        Some((_, (_, Value::Gauge(_)))) => MetricType::Gauge,
        Some((_, (_, Value::Histogram(_)))) => MetricType::Histogram,
        None => return Ok(()),
    };
    let mut metric = encoder.encode_descriptor(family.name, family.help, None, kind)?;
    for (pool, (labels, value)) in series {
        let labels: Vec<_> = pool.map(|name| ("name", name)).into_iter().chain(labels).collect();
        let mut series = metric.encode_family(&labels)?;
        match value {
            Value::Counter(count) => series.encode_counter::<NoLabelSet, _, u64>(&count, None),
            Value::Gauge(level) => series.encode_gauge(&level),
            Value::Histogram(times) => {
                let (sum, buckets) = (times.sum().as_secs_f64(), coarse_buckets(times));
                series.encode_histogram::<NoLabelSet>(sum, times.count(), &buckets, None)
            }
        }?;
    }
    Ok(())
}
