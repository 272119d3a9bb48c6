//! Counts, timings and events, and the snapshots that show them.

mod activity;
mod counter;
mod demand;
mod events;
mod histogram;
pub(crate) mod in_seconds;
mod ledger;
mod sampling;
mod snapshot;
mod tally;

pub(crate) use activity::{Activity, Usage};
pub(crate) use counter::Counter;
pub(crate) use demand::Demand;
pub use events::{Event, EventKind};
pub(crate) use events::{Events, Listener, note_activity, notify_when_active};
pub use histogram::Histogram;
pub(crate) use ledger::{Count, Ledger};
pub(crate) use sampling::{Sampler, Stamp};
pub(crate) use snapshot::Gauges;
pub use snapshot::{FunctionStats, Outcomes, PoolState, Resize, Stats, Status, WorkerStatus};
pub(crate) use tally::{Tallies, Tally};
