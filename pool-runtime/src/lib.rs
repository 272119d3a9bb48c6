//! Managed thread pools: annotate a function, declare its pool in `pools.yaml`, and retune it
//! while the program runs.
//!
//! ```standalone_crate
//! use pool_runtime::pooled;
//!
//! #[pooled(pool = "cpu")]
//! fn count_words(text: String) -> usize {
//!     text.split_whitespace().count()
//! }
//!
//! #[pool_runtime::main]
//! fn main() -> Result<(), pool_runtime::TaskError> {
//!     assert_eq!(count_words("one two three".into()).join()?, 3);
//!     Ok(())
//! }
//! ```
//!
//! The pools `cpu`, `io` and `timers` are built in, so that runs with no file.
//!
//! | To | See |
//! |---|---|
//! | Run a function on a pool, or on a schedule | [`pooled`], [`scheduled`], [`main`](macro@main) |
//! | Run closures, or build a pool in code | [`Pool`], [`Task`], [`TaskError`] |
//! | Work in parallel on borrowed data | [`join`], [`Pool::scope`], [`Scope::map`] |
//! | Change a running pool | [`reload`], [`Pool::reconfigure`] |
//! | Watch it | [`Stats`], [`Status`], [`Event`] |
//! | Test with your own configuration | [`Registry`], [`ManualClock`] |
//! | Supply a part | [`RejectionHandler`], [`ThreadFactory`], [`WorkQueue`], [`PoolHooks`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `watch` (default) | `watch: true` |
//! | `signals` (default) | `#[main(signals)]`, on Unix |
//! | `tokio` | The caller's tokio timers and sockets in a pooled `async fn` |
//! | `tower` | A layer that gives each request a context, in `web` |
//! | `axum` | That, and a `TaskError` as a response |
//! | `prometheus`, `metrics` | Export, in `observe` |
//! | `admin` | The HTTP endpoint and dashboard, in `admin` |
//! | `cli` | The `poolctl` program |
#![warn(missing_docs)]
#![deny(unsafe_code)]
// A model checker builds only the layers that it models.
#![cfg_attr(any(pool_loom, pool_shuttle), allow(dead_code, unused_imports))]

// Each layer imports only those above it in this list.
mod platform;
mod unwind;

mod report;
mod sync;

mod spec;
mod steal;
mod task;

mod worker_local;

pub mod queue;

mod pool;

pub use pool::*;
pub use spec::*;
pub use sync::ManualClock;
pub use task::{Detached, Failure, Outcome, Propagator, TaskContext, TaskError, WithContext};
pub use worker_local::*;

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod schedule;

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod config;

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod registry;

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod parallel;

#[cfg(any(feature = "prometheus", feature = "metrics"))]
pub mod observe;

#[cfg(feature = "admin")]
pub mod admin;

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod app;

#[cfg(feature = "tower")]
pub mod web;

#[cfg(feature = "cli")]
mod cli;

pub use figment;
pub use pool_macros::*;
#[cfg(not(any(pool_loom, pool_shuttle)))]
pub use {app::*, config::*, parallel::*, registry::*, schedule::*};

/// For generated code. It may change in any release.
#[doc(hidden)]
#[cfg(not(any(pool_loom, pool_shuttle)))]
pub mod __private {
    pub use inventory;

    #[cfg(feature = "cli")]
    pub use crate::cli::poolctl;
    pub use crate::{app::*, pool::*, registry::*, task::*};
}
