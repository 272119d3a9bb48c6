//! Locks, parking and time, from std or from a model checker.

mod clock;
pub(crate) mod errands;
mod parker;
mod scoped;
mod shim;
mod spin;
#[cfg_attr(any(pool_loom, pool_shuttle), allow(dead_code))]
mod spin_lock;
mod wait_list;

pub use clock::ManualClock;
pub(crate) use clock::{Alarm, Clock, Moment};
pub(crate) use parker::{Parker, block_on};
pub(crate) use scoped::Scoped;
pub(crate) use shim::*;
pub(crate) use spin::{Pace, Spinner, cpus, spin_then, try_yield};
pub(crate) use wait_list::{Turn, WaitList};
