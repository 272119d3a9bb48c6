//! Files and variables, as people write them.

#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "full")]
mod application;
mod compatibility;
mod counts;
mod environment;
mod layers;
mod limits;
mod mistakes;
mod placeholders;
mod reload;
mod sharing;
mod sources;
mod spellings;

use std::collections::BTreeMap;

use pool_runtime::{ConfigError, Registry};

fn load(text: &str, variables: &[(&str, &str)]) -> Result<Registry, ConfigError> {
    variables
        .iter()
        .fold(Registry::builder().yaml(text).env("POOLS_CPUS", "4"), |builder, (name, value)| {
            builder.env(name, value)
        })
        .build()
}

/// Every effective value, as `pool.key`.
fn values(registry: &Registry) -> BTreeMap<String, String> {
    let pools = registry.explain().pools.into_iter();
    pools
        .flat_map(|(pool, settings)| {
            settings.into_iter().map(move |it| (format!("{pool}.{}", it.key), it.value))
        })
        .collect()
}

/// Checks values given as `pool.key=value`, with spaces between.
#[track_caller]
fn check(text: &str, variables: &[(&str, &str)], expected: &str) {
    let values = values(&load(text, variables).unwrap());
    for (key, value) in expected.split(' ').map(|pair| pair.split_once('=').unwrap()) {
        assert_eq!(
            values.get(key).map_or("", String::as_str),
            value,
            "{key} in {text} with {variables:?}"
        );
    }
}

#[track_caller]
fn refused(text: &str, variables: &[(&str, &str)], mentions: &[&str]) {
    let error = load(text, variables).expect_err(text);
    assert_eq!(error.problems().len(), 1, "{error}");
    support::assert_mentions(error, mentions);
}
