//! Parallel work on borrowed data: `join`, scopes and maps.

mod join;
mod map;
mod scope;
mod tasks;

pub use join::join;
pub use map::Map;
pub use scope::{Scope, ScopedTask};
