//! Exports the statistics of pools. Where Micrometer has a name for an executor's metric, that
//! name is used, with the pool in the label `name`.

#[cfg(feature = "metrics")]
mod facade;
mod families;
#[cfg(feature = "prometheus")]
mod prometheus;

#[cfg(feature = "metrics")]
pub use facade::record_metrics;
#[cfg(feature = "prometheus")]
pub use prometheus::{PoolCollector, prometheus_text};
