//! Registries apart from the process's own.

use std::fmt;
use std::path::Path;

use super::{Registry, annotations};
use crate::config::{ConfigError, ConfigSource, Source, Sources, Variables};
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
    embedded: Option<(&'static str, &'static str)>,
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
            embedded: None,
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

    /// Uses this figment, or calls this function now and at each [`reload`](Registry::reload).
    pub fn figment(self, source: impl ConfigSource) -> Self {
        Self { source: source.into_source(), ..self }
    }

    /// Puts this file's text under the rest, as `#[main(embed = "…")]` does.
    pub fn embed(self, name: &'static str, text: &'static str) -> Self {
        Self { embedded: Some((name, text)), ..self }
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
        let sources =
            Sources { main: self.source, embedded: self.embedded, variables: self.variables };
        let registry = Registry::new(sources, program, self.clock, false)?;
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
