//! The engine, through `Pool`.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod combinations;
mod contexts;
mod control;
mod feedback;
mod forks;
mod futures;
mod groups;
mod handles;
mod keys;
mod monitoring;
mod nested;
mod parts;
mod queue_kinds;
mod rejection;
mod retuning;
mod scheduling;
mod sharing;
mod shutdown;
mod threads;
mod timeouts;

use pool_runtime::{Pool, PoolBuilder, Rejection};

const BLOCK: Rejection = Rejection::Block { timeout: None };

/// One thread, and room for `capacity` more tasks.
fn narrow(capacity: usize) -> PoolBuilder {
    Pool::builder("narrow").core(1).max(1).capacity(capacity)
}
