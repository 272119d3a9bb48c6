//! Registries apart from the process's own.

use std::fmt;
use std::path::Path;

use super::{Registry, annotations};
use crate::config::{ConfigError, Source, Variables};
use crate::sync::{Clock, ManualClock};

/// Makes a [`Registry`] that reads nothing from the process's environment. For tests.
///
/// ```
/// let registry = pool_runtime::Registry::builder()
///     .yaml("profiles: { prod: { pools: { io: { max: 256 } } } }")
///     .env("POOLS_PROFILE", "prod")
///     .build()?;
/// assert_eq!(registry.pool("io")?.stats().max, 256);
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[must_use]
pub struct RegistryBuilder {
    source: Source,
    variables: Variables,
    clock: Clock,
    schedules: bool,
}

impl Registry {
    /// A registry of the pools in `text`, and the built-in ones. It starts no schedules.
    ///
    /// # Errors
    ///
    /// If the configuration is wrong. Annotated functions are checked only as they are called.
    pub fn from_yaml(text: &str) -> Result<Self, ConfigError> {
        Self::builder().yaml(text).build()
    }

    /// As [`from_yaml`](Self::from_yaml), with more choices.
    pub fn builder() -> RegistryBuilder {
        let source = Source::Text(String::new());
        RegistryBuilder {
            source,
            variables: Variables::default(),
            clock: Clock::System,
            schedules: false,
        }
    }
}

impl RegistryBuilder {
    /// Uses this text as `pools.yaml`.
    pub fn yaml(self, text: &str) -> Self {
        Self { source: Source::Text(text.to_owned()), ..self }
    }

    /// Reads this file, now and at each [`reload`](Registry::reload).
    pub fn file(self, path: impl AsRef<Path>) -> Self {
        Self { source: Source::file(path.as_ref(), true), ..self }
    }

    /// Acts as if this environment variable were set.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.set(name, value);
        self
    }

    /// Gives every pool this clock.
    pub fn clock(self, clock: &ManualClock) -> Self {
        Self { clock: Clock::Manual(clock.clone()), ..self }
    }

    /// Checks and starts the program's `#[scheduled]` functions.
    pub fn schedules(self) -> Self {
        Self { schedules: true, ..self }
    }

    /// Makes the registry. Its pools close when it and their last handles are dropped. It checks
    /// `watch` and `admin.listen`, but only the process's registry acts on them.
    ///
    /// # Errors
    ///
    /// If the configuration is wrong.
    pub fn build(self) -> Result<Registry, ConfigError> {
        let program = annotations::program(false, self.schedules);
        let registry = Registry::new(self.source, self.variables, program, self.clock, false)?;
        registry.prestart();
        if self.schedules {
            registry.start_schedules();
        }
        Ok(registry)
    }
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder").finish_non_exhaustive()
    }
}
