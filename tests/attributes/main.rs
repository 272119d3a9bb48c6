//! The attributes, in every form. The lints hold for what they expand to.
#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]

#[path = "../support/mod.rs"]
#[allow(clippy::pedantic)]
mod support;

mod asynchronous;
mod back_pressure;
mod borrowing;
mod contexts;
mod ecosystem;
mod failures;
mod options;
mod registered;
mod requests;
mod retries;
mod signatures;
mod spans;
mod web;
mod worker_local;

use pool_runtime::{Entered, ManualClock, Pool, Registry};

/// Enters a registry whose pool `test` has these keys.
fn enter(keys: &str) -> (Entered, Pool) {
    let registry = Registry::from_yaml(&format!("pools: {{ test: {{ {keys} }} }}")).unwrap();
    (registry.enter(), registry.pool("test").unwrap())
}

/// As `enter`, with time that moves only by hand.
fn enter_with_clock(keys: &str) -> (Entered, Pool, ManualClock) {
    let (text, clock) = (format!("pools: {{ test: {{ {keys} }} }}"), ManualClock::new());
    let registry = Registry::builder().yaml(&text).clock(&clock).build().unwrap();
    (registry.enter(), registry.pool("test").unwrap(), clock)
}
