//! The one engine behind every preset and queue kind.
//!
//! `state` holds what the pool's lock guards and describes the protocols. The other files each
//! add one concern to `Engine`: `dispatch`, `submission` and `admission` on the submitter's side,
//! `worker` on the other, `lifecycle`, `launch`, `timekeeper`, and so on.

mod activity;
mod admission;
mod agenda;
mod deadlock;
mod dispatch;
mod engine;
mod events;
mod forks;
mod group;
mod handle;
mod histogram;
mod home;
mod lanes;
mod launch;
mod ledger;
mod lifecycle;
#[cfg(all(test, any(pool_loom, pool_shuttle)))]
mod models;
mod options;
mod parts;
mod progress;
mod public;
mod ready;
mod running;
mod sampling;
mod saturation;
mod sizing;
mod solo;
mod state;
mod stats;
mod submission;
mod tally;
mod thread_settings;
mod ticket;
mod timekeeper;
mod timers;
mod verdict;
mod wait;
mod worker;

pub(crate) use engine::{Engine, Fixtures, Setup};
pub(crate) use events::Listener;
pub use events::{Event, EventKind};
pub use group::{AnyError, CompletionQueue};
pub(crate) use handle::Revoker;
pub use handle::Task;
pub use histogram::Histogram;
pub use launch::WorkerThread;
pub use options::{Options, TaskBuilder};
pub use parts::{PoolHooks, QueuedTask, RejectionHandler, TaskInfo, ThreadFactory, WorkQueue};
pub use public::Pool;
pub(crate) use public::WeakPool;
pub use running::{Cancelled, cancelled, sleep};
pub(crate) use running::{is_worker, leave_pool_for_exit};
pub use stats::{FunctionStats, Outcomes, PoolState, Resize, Stats, Status, WorkerStatus};
pub use ticket::Ticket;
