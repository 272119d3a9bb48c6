//! The one engine behind every preset and queue kind.
//!
//! A task goes one way: `submit`, `backlog`, `worker`, `join`. Each folder imports only those above
//! it in this list. `docs/architecture.md` follows one call through them.

// Counts, timings and events.
mod metrics;
// How many threads should there be?
mod sizing;
// What is due?
mod timer;
// What runs next?
mod backlog;
// The state that the rest share, its lock and its life cycle.
mod engine;
// How does a task run and end?
mod worker;
// Who waits for whom?
mod join;
// Is there room?
mod submit;
// What users call.
mod api;

#[cfg(all(test, any(pool_loom, pool_shuttle)))]
mod models;

pub use api::{AnyError, CompletionQueue, LiveTask, Task, TaskBuilder, TaskId, TaskState};
pub(crate) use api::{Placement, Spawned, wait_for_any};
pub use backlog::{QueuedTask, WorkQueue};
pub(crate) use engine::{Engine, Fixtures, Setup, WeakPool, on_new_engine};
pub use engine::{
    Pool, PoolHooks, RejectionHandler, TaskInfo, ThreadFactory, Ticket, WorkerThread,
};
pub(crate) use join::{Awaited, block_on_body, share_with_own_pool, write_off};
pub use metrics::{
    Event, EventKind, FunctionStats, Histogram, Outcomes, PoolState, Resize, Stats, Status,
    WorkerStatus,
};
#[cfg_attr(not(feature = "admin"), allow(unused_imports))]
pub(crate) use metrics::{Listener, in_seconds, notify_when_active};
pub use submit::Options;
pub(crate) use submit::WhenFull;
pub(crate) use worker::is_worker;
pub use worker::{Cancelled, Retry, cancelled, sleep};
