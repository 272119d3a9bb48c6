//! What follows a task from the thread that submitted it.

mod ambient;
mod propagator;
mod request;
pub(crate) mod runtime;
mod scope;
mod tree;

pub(crate) use ambient::{Ambient, Inherited};
pub use propagator::{Propagate, Propagator, PropagatorRef};
pub use request::{TaskContext, WithContext};
pub(crate) use scope::{Scope, WeakScope};
