//! The configured pools of a program, and the annotations that use them.

mod annotations;
mod assemble;
mod builder;
pub(crate) mod exit;
mod global;
mod live;
mod pools;
mod settings;
mod standalone;
#[cfg(feature = "watch")]
mod watcher;

pub use annotations::{Make, Part, Pooled, PooledRef, Scheduled};
pub use builder::RegistryBuilder;
pub use exit::Abandoned;
pub(crate) use global::initialise;
pub use global::{Entered, Startup, drain, on_event, pool, reload, schedules};
pub use pools::Registry;
pub use settings::{NewPool, PoolBuilder, Settings};
