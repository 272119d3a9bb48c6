//! The attributes, in every form. The lints hold for what they expand to.
#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]

#[path = "../support/mod.rs"]
#[allow(clippy::pedantic)]
mod support;

mod asynchronous;
mod borrowing;
mod ecosystem;
mod options;
mod registered;
mod signatures;
mod spans;
mod worker_local;

use pool_runtime::{Entered, Pool, Registry};

/// Enters a registry whose pool `test` has these keys.
fn enter(keys: &str) -> (Entered, Pool) {
    let registry = Registry::from_yaml(&format!("pools: {{ test: {{ {keys} }} }}")).unwrap();
    (registry.enter(), registry.pool("test").unwrap())
}
