//! From `pools.yaml`, the environment and code to checked settings.
//!
//! `keys` declares every key, and `values` their formats. `tree` parses a `source`; `document` and
//! `environment` sort it into layers of typed values; `stack` has figment merge the layers and serde
//! bind them; `pool_spec`, `conflicts` and `schedule_spec` apply the rules between keys; `resolve`
//! does that for a whole program. Every step adds to one list of problems, so they come together.

mod conflicts;
pub(crate) mod cpus;
mod declare;
mod document;
mod environment;
mod error;
mod explain;
mod formula;
mod inputs;
pub(crate) mod keys;
mod layer;
mod origin;
mod placeholder;
mod pool_spec;
mod presets;
mod program;
mod references;
mod resolve;
mod schedule_spec;
#[cfg(feature = "cli")]
pub(crate) mod schema;
mod source;
mod stack;
mod suggest;
mod tree;
mod values;
mod variables;

pub(crate) use declare::Key;
pub use error::{ConfigError, ConfigErrorKind};
pub(crate) use error::{Problem, Problems};
pub use explain::{Change, Explanation, Setting};
pub(crate) use inputs::{Inputs, Sources};
pub(crate) use layer::Layer;
pub(crate) use origin::Origin;
pub(crate) use pool_spec::{PoolLayers, ResolvedPool, resolve_pool};
pub(crate) use program::{FROM_CODE, PartKind, PoolUse, Program, ScheduleUse};
pub(crate) use references::unknown_pool;
pub(crate) use resolve::Config;
pub use source::ConfigSource;
#[cfg(feature = "watch")]
pub(crate) use source::MAX_FILE_SIZE;
pub(crate) use source::Source;
pub(crate) use values::{Pace, duration, fold};
pub(crate) use variables::Variables;
