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
//! | Give a request's tasks a deadline, or cancel them | [`TaskContext`] |
//! | Split work on borrowed data | [`Pool::scope`], [`join`] |
//! | Change a running pool | [`reload`], [`Pool::reconfigure`] |
//! | Watch it | [`Stats`], [`Status`], [`Event`] |
//! | Test with your own configuration | [`Registry`], [`ManualClock`] |
//! | Supply a part | [`RejectionHandler`], [`ThreadFactory`], [`WorkQueue`], [`PoolHooks`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `watch` (default) | `watch: true` |
//! | `signals` (default) | `#[main(signals)]` |
//! | `tokio` (default) | A task can use its caller's runtime, and a full pool does not block that |
//! | `tower` | A layer that gives each request a context, in `web` |
//! | `axum` | That, and a `TaskError` as a response |
//! | `prometheus`, `metrics` | Export, in `observe` |
//! | `admin` | The HTTP endpoint and dashboard, in `admin` |
//! | `cli` | The `poolctl` program |
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(missing_docs)]
#![deny(unsafe_code)]
// A model checker builds only the layers that it models.
#![cfg_attr(any(pool_loom, pool_shuttle), allow(dead_code, unused_imports))]

// Each layer imports only those above it in this list.
mod platform;
mod unwind;

mod report;
mod sync;

pub mod queue;
mod spec;
mod steal;

mod task;
mod worker_local;

mod pool;

pub use pool::{
    AnyError, Cancelled, CompletionQueue, Event, EventKind, FunctionStats, Histogram, LiveTask,
    Outcomes, Pool, PoolHooks, PoolState, QueuedTask, RejectionHandler, Resize, Stats, Status,
    Task, TaskBuilder, TaskId, TaskInfo, TaskState, ThreadFactory, Ticket, WorkQueue, WorkerStatus,
    WorkerThread, cancelled, sleep,
};
pub use spec::{Growth, Missed, Order, Preset, QueueKind, Rejection};
pub use sync::ManualClock;
pub use task::{Detached, Failure, Outcome, Propagator, TaskContext, TaskError, WithContext};
pub use worker_local::{WorkerLocal, WorkerLocalGuard};

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod schedule;

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod config;

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod registry;

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod parallel;
// Its model needs nothing else of `parallel`.
#[cfg(all(test, pool_loom))]
#[path = "parallel/map/batch.rs"]
mod batch;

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
pub use pool_macros::{
    main, pool_hooks, pooled, propagator, rejection_handler, scheduled, thread_factory, work_queue,
};
#[cfg(not(any(pool_loom, pool_shuttle)))]
pub use {
    app::{ShutdownRequested, exit, init, init_with, shutdown_requested},
    config::{Change, ConfigError, ConfigErrorKind, ConfigSource, Explanation, Setting},
    parallel::{Map, Scope, ScopedTask, join},
    registry::{Abandoned, Entered, NewPool, PoolBuilder, Registry, RegistryBuilder, Settings},
    registry::{drain, on_event, pool, reload, schedules},
    schedule::{RunOutcome, Schedule, ScheduleStatus, Timing, TimingError},
};

/// For generated code. It may change in any release.
#[doc(hidden)]
#[cfg(not(any(pool_loom, pool_shuttle)))]
pub mod __private {
    pub use inventory;

    #[cfg(feature = "signals")]
    pub use crate::app::handle_signals;
    pub use crate::app::{MainResult, run_main, run_main_async, start_main};
    #[cfg(feature = "cli")]
    pub use crate::cli::poolctl;
    pub use crate::pool::{Options, Retry};
    pub use crate::registry::{Make, Part, Pooled, PooledRef, Scheduled, Startup};
    pub use crate::task::{Body, Once, Propagate, PropagatorRef, Report, Site, WaitResult};
}
