//! Pool settings written in Rust: for a new pool, or as a change to a running one.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::Registry;
use super::assemble::Given;
use super::pools::Member;
use super::standalone::Standalone;
use crate::config::{
    Change, ConfigError, ConfigErrorKind, FROM_CODE, Key, Layer, Origin, Pace, Problem, keys,
};
use crate::pool::{Fixtures, Pool, PoolHooks, RejectionHandler, ThreadFactory, WorkQueue};
use crate::spec::{Growth, Order, Preset, QueueKind, Rejection};
use crate::sync::{Clock, ManualClock};

/// Settings for [`Pool::reconfigure`] or, as a [`PoolBuilder`], for a new pool. Each method sets
/// the key of `pools.yaml` that it is named after, under the same rules.
///
/// ```
/// use pool_runtime::{Pool, Settings};
///
/// let pool = Pool::builder("db").core(2).max(4).capacity(100).build()?;
/// pool.reconfigure(Settings::new().core(8).max(16).capacity(1000))?;
/// assert_eq!(pool.stats().capacity, Some(1000));
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[must_use]
pub struct Settings<For = ()> {
    layer: Layer,
    origin: Origin,
    given: Given,
    target: For,
}

/// Settings for a new pool, from [`Pool::builder`].
pub type PoolBuilder = Settings<NewPool>;

/// Marks [`Settings`] as a [`PoolBuilder`].
pub struct NewPool {
    name: String,
    fixtures: Fixtures,
}

impl Settings {
    /// No changes.
    pub fn new() -> Self {
        Self { layer: Layer::default(), origin: Origin::Live, given: Given::default(), target: () }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::new()
    }
}

impl<For> Settings<For> {
    keys::pool_setters!();

    /// Lifts the bound on the queue.
    pub fn unbounded(self) -> Self {
        self.with(&keys::CAPACITY, None)
    }

    /// At most `tasks` start in each `per`, evenly spaced.
    pub fn rate(self, tasks: u32, per: Duration) -> Self {
        self.with(&keys::RATE, Some(Pace { tasks, per }))
    }

    /// Lifts the limit on how fast tasks start.
    pub fn no_rate(self) -> Self {
        self.with(&keys::RATE, None)
    }

    /// The waits before a task's retries: `first`, then doubling up to `max`.
    pub fn backoff(self, first: Duration, max: Duration) -> Self {
        self.with(&keys::FIRST_BACKOFF, first).with(&keys::MAX_BACKOFF, max)
    }

    /// What a full pool does with a task.
    pub fn rejection(self, policy: Rejection) -> Self {
        let with_policy = self.with(&keys::POLICY, policy.clone());
        match policy {
            Rejection::Block { timeout } => with_policy.with(&keys::BLOCK_TIMEOUT, timeout),
            Rejection::Overflow { to } => with_policy.with(&keys::OVERFLOW_TO, to),
            _ => with_policy,
        }
    }

    /// A full pool submits the task to `pool`. A configured pool can overflow only to another.
    pub fn overflow_to(mut self, pool: &Pool) -> Self {
        self.given.overflow = Some(pool.clone());
        self.rejection(Rejection::Overflow { to: pool.name().to_owned() })
    }

    /// A full pool gives the task to `handler`.
    pub fn rejection_handler(mut self, handler: impl RejectionHandler) -> Self {
        self.given.handler = Some(Arc::new(handler));
        self.rejection(Rejection::Custom(FROM_CODE.to_owned()))
    }

    /// `factory` starts the threads. In a running pool each is replaced after its current task.
    pub fn thread_factory(mut self, factory: impl ThreadFactory) -> Self {
        self.given.factory = Some(Arc::new(factory));
        self.with(&keys::FACTORY, Some(FROM_CODE.to_owned()))
    }

    fn with<T: Serialize>(mut self, key: &Key<T>, value: T) -> Self {
        self.layer.update(Layer::default().with(key, value, &self.origin));
        self
    }
}

impl PoolBuilder {
    /// A ready-made kind of pool, under the other settings.
    pub fn preset(self, preset: Preset) -> Self {
        self.with(&keys::PRESET, preset)
    }

    /// Where tasks wait.
    pub fn queue(self, kind: QueueKind) -> Self {
        self.with(&keys::KIND, kind)
    }

    /// Which end of a deque runs first.
    pub fn order(self, order: Order) -> Self {
        self.with(&keys::ORDER, order)
    }

    /// `queue` decides the order of tasks.
    pub fn work_queue(mut self, queue: impl WorkQueue) -> Self {
        self.target.fixtures.queue = Some(Box::new(queue));
        self.queue(QueueKind::Custom(FROM_CODE.to_owned()))
    }

    /// Adds hooks. They are called in the order in which they were added.
    pub fn hooks(mut self, hooks: impl PoolHooks) -> Self {
        self.target.fixtures.hooks.push(Arc::new(hooks));
        self
    }

    /// Takes delays, timeouts and keep-alive from `clock`. The process does not wait for such a
    /// pool at exit.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.target.fixtures.clock = Clock::Manual(clock.clone());
        self
    }

    /// Makes the pool.
    ///
    /// # Errors
    ///
    /// If the settings are out of range or conflict.
    pub fn build(self) -> Result<Pool, ConfigError> {
        let NewPool { name, fixtures } = self.target;
        Standalone::build(&name, self.layer, self.given, fixtures)
    }
}

impl Pool {
    /// Starts to describe a pool outside the registry. With no settings it has one thread for
    /// each CPU, queues 65,536 tasks, and rejects more.
    pub fn builder(name: &str) -> PoolBuilder {
        let target = NewPool { name: name.to_owned(), fixtures: Fixtures::default() };
        let origin = Origin::Code("the builder".to_owned());
        Settings { layer: Layer::default(), origin, given: Given::default(), target }
    }

    /// Applies all of `settings` in one step, and returns what changed. On a configured pool they
    /// are overrides, which outlast a reload until they are [cleared](Registry::clear_overrides).
    ///
    /// # Errors
    ///
    /// If the settings are out of range or conflict. Then nothing changes.
    pub fn reconfigure(&self, settings: Settings) -> Result<Vec<Change>, ConfigError> {
        if let Some(standalone) = self.origin().downcast_ref::<Standalone>() {
            return standalone.change(self, settings.layer, settings.given);
        }
        let registry = self
            .origin()
            .downcast_ref()
            .and_then(|Member(registry)| registry.upgrade())
            .map(Registry);
        let registry = registry.ok_or_else(|| {
            Problem::new(format_args!("the registry of pool `{}` has been dropped", self.name()))
        })?;
        registry.change(false, |draft| {
            let version = registry.version();
            let is_member =
                |pool: &Self| version.pools.get(pool.name()).is_some_and(|it| it.is(pool));
            if let Some(other) =
                [self].into_iter().chain(&settings.given.overflow).find(|it| !is_member(it))
            {
                return Err(Problem::new(format_args!(
                    "this pool `{}` is not in the configuration",
                    other.name()
                ))
                .help(
                    "it was built in code, or a reload has removed it; look a pool up by its name",
                )
                .kind(ConfigErrorKind::UnknownPool)
                .into());
            }
            draft.overrides.entry(self.name().to_owned()).or_default().update(settings.layer);
            draft
                .given
                .entry(self.name().to_owned())
                .or_default()
                .update(Given { overflow: None, ..settings.given });
            Ok(())
        })
    }
}

impl<For> fmt::Debug for Settings<For> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.layer.fmt(f)
    }
}
