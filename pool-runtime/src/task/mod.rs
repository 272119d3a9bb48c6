//! A unit of work, what travels with it, and its result, with no knowledge of pools.

mod blocks;
mod body;
mod cancel;
mod cell;
mod context;
mod error;
mod extras;
mod inline;
mod job;
mod key;
mod place;
mod side;
mod site;
mod stage;

pub(crate) use blocks::{Block, cache};
pub(crate) use body::RetryTerms;
pub use body::{Body, Detached, Once, Outcome, Report};
pub(crate) use cancel::{Children, Member, Owner, Shared};
pub(crate) use cell::{Abandoned, CellRef, Claim, Handle, new_cell, running, scoped, with_running};
pub(crate) use context::{Ambient, Inherited, Scope, WeakScope, runtime};
pub use context::{Propagate, Propagator, PropagatorRef, TaskContext, WithContext};
pub(crate) use error::{Cause, Reason};
pub use error::{Failure, TaskError, WaitResult};
pub(crate) use extras::{Extras, LaneKind, Standing};
pub(crate) use inline::InlineFn;
pub(crate) use job::{Job, Work};
pub(crate) use key::Key;
pub(crate) use place::{Place, ThreadToken};
pub use site::Site;
