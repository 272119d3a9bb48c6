//! A unit of work and its result, with no knowledge of pools.

mod blocks;
mod cell;
mod context;
mod error;
mod inline;
mod job;
mod place;
mod site;
mod stage;

pub(crate) use cell::{CellRef, Handle, Sole, running};
pub(crate) use context::{Context, Scope, WeakScope};
pub(crate) use error::Cause;
pub use error::{Failure, TaskError, WaitResult};
pub(crate) use job::{Claim, Ending, Job, MakeJob, scoped, with_handle};
pub use job::{Detached, Outcome};
pub(crate) use place::{Place, ThreadToken};
pub use site::Site;
