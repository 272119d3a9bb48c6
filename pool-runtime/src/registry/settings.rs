//! Pool settings written in Rust: for a new pool, or as a change to a running one.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use super::Registry;
use super::assemble::Given;
use super::pools::Member;
use super::standalone::Standalone;
use crate::config::keys::{self, KeyInfo};
use crate::config::{self, Change, ConfigError, FROM_CODE, Layer, Origin, Problem, Problems};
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
    values: Vec<(KeyInfo, String)>,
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
        Self { values: Vec::new(), given: Given::default(), target: () }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::new()
    }
}

fn show_share(tasks: Option<usize>) -> String {
    tasks.map_or_else(|| "none".to_owned(), |tasks| tasks.to_string())
}

macro_rules! setters {
    ($($(#[$doc:meta])* $method:ident($value:ident: $type:ty) => $key:ident = $text:expr;)+) => {$(
        $(#[$doc])*
        pub fn $method(self, $value: $type) -> Self {
            self.with(keys::$key.info, $text)
        }
    )+};
}

impl<For> Settings<For> {
    setters! {
        /// The threads of a `Fixed`, `Scheduled` or `WorkStealing` pool.
        size(threads: usize) => SIZE = threads;
        /// The threads kept when idle.
        core(threads: usize) => CORE = threads;
        /// The most threads.
        max(threads: usize) => MAX = threads;
        /// When threads beyond `core` are started.
        growth(growth: Growth) => GROWTH = growth;
        /// How long a thread beyond `core` stays idle.
        keep_alive(time: Duration) => KEEP_ALIVE = config::show_duration(time);
        /// Whether core threads retire too.
        core_timeout(retire: bool) => CORE_TIMEOUT = retire;
        /// Whether every core thread starts at once.
        prestart(start: bool) => PRESTART = start;
        /// The most tasks that may wait. Lowering it drops none.
        capacity(tasks: usize) => CAPACITY = tasks;
        /// Whether submitters that wait for room keep their order.
        fair(fair: bool) => FAIR = fair;
        /// The threads' name, with `{pool}` and `{n}` filled in.
        thread_name(pattern: &str) => THREAD_NAME = pattern;
        /// The threads' stack size in bytes.
        stack_size(bytes: usize) => STACK_SIZE = bytes;
        /// The threads' priority, from 1 to 10; 5 is normal.
        thread_priority(level: u8) => PRIORITY = level;
        /// The CPUs that the threads may use.
        affinity(cpus: &[usize]) => AFFINITY = cpus.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        /// Whether the process may exit while the pool has work.
        daemon(daemon: bool) => DAEMON = daemon;
        /// How long a task may wait before it expires.
        queue_timeout(time: impl Into<Option<Duration>>) => QUEUE_TIMEOUT = config::show_limit(time.into());
        /// The longest time from a call's submission to its result.
        timeout(time: impl Into<Option<Duration>>) => TIMEOUT = config::show_limit(time.into());
        /// The most tasks of one tenant that run at once.
        running_per_tenant(tasks: impl Into<Option<usize>>) => TENANT_RUNNING = show_share(tasks.into());
        /// The most tasks of one tenant that may wait.
        queued_per_tenant(tasks: impl Into<Option<usize>>) => TENANT_QUEUED = show_share(tasks.into());
        /// The most tasks with one key that may wait.
        queued_per_key(tasks: impl Into<Option<usize>>) => KEY_QUEUED = show_share(tasks.into());
        /// How many tasks may start together after a pause, in a pool with a rate.
        burst(tasks: u32) => BURST = tasks;
        /// How long a task may run before it is reported.
        stuck_after(time: impl Into<Option<Duration>>) => STUCK_AFTER = config::show_limit(time.into());
        /// Whether waits and run times are measured.
        timings(measure: bool) => TIMINGS = measure;
    }

    /// Lifts the bound on the queue.
    pub fn unbounded(self) -> Self {
        self.with(keys::CAPACITY.info, "unbounded")
    }

    /// At most `tasks` start in each `per`, evenly spaced.
    pub fn rate(self, tasks: u32, per: Duration) -> Self {
        self.with(keys::RATE.info, format_args!("{tasks}/{}", config::show_duration(per)))
    }

    /// Lifts the limit on how fast tasks start.
    pub fn no_rate(mut self) -> Self {
        self.values.retain(|(key, _)| key.path != keys::BURST.info.path);
        self.with(keys::RATE.info, "none")
    }

    /// The waits before a task's retries: `first`, then doubling up to `max`.
    pub fn backoff(self, first: Duration, max: Duration) -> Self {
        self.with(keys::FIRST_BACKOFF.info, config::show_duration(first))
            .with(keys::MAX_BACKOFF.info, config::show_duration(max))
    }

    /// What a full pool does with a task.
    pub fn rejection(mut self, policy: Rejection) -> Self {
        self.values.retain(|(key, _)| key.split().0 != keys::POLICY.info.split().0);
        let with_policy = self.with(keys::POLICY.info, &policy);
        match policy {
            Rejection::Block { timeout } => {
                with_policy.with(keys::BLOCK_TIMEOUT.info, config::show_limit(timeout))
            }
            Rejection::Overflow { to } => with_policy.with(keys::OVERFLOW_TO.info, to),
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
        self.with(keys::FACTORY.info, FROM_CODE)
    }

    fn with(mut self, key: KeyInfo, value: impl Display) -> Self {
        self.values.retain(|(other, _)| other.path != key.path);
        self.values.push((key, value.to_string()));
        self
    }

    fn layer(&self, origin: &Origin, problems: &mut Problems) -> Layer {
        let mut layer = Layer::default();
        self.values.iter().for_each(|(key, text)| layer.set(*key, text, origin, problems));
        layer
    }
}

impl PoolBuilder {
    setters! {
        /// A ready-made kind of pool, under the other settings.
        preset(preset: Preset) => PRESET = preset;
        /// Where tasks wait.
        queue(kind: QueueKind) => KIND = kind;
        /// Which end of a deque runs first.
        order(order: Order) => ORDER = order;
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
        let mut problems = Problems::default();
        let declared = self.layer(&Origin::Code("the builder".to_owned()), &mut problems);
        let NewPool { name, fixtures } = self.target;
        Standalone::build(&name, declared, self.given, fixtures, problems)
    }
}

impl Pool {
    /// Starts to describe a pool outside the registry. With no settings it has one thread for
    /// each CPU, queues 65,536 tasks, and rejects more.
    pub fn builder(name: &str) -> PoolBuilder {
        let target = NewPool { name: name.to_owned(), fixtures: Fixtures::default() };
        Settings { values: Vec::new(), given: Given::default(), target }
    }

    /// Applies all of `settings` in one step, and returns what changed. On a configured pool they
    /// are overrides, which outlast a reload until they are [cleared](Registry::clear_overrides).
    ///
    /// # Errors
    ///
    /// If the settings are out of range or conflict. Then nothing changes.
    pub fn reconfigure(&self, settings: Settings) -> Result<Vec<Change>, ConfigError> {
        if let Some(standalone) = self.origin().downcast_ref::<Standalone>() {
            let mut problems = Problems::default();
            let layer = settings.layer(&Origin::Live, &mut problems);
            return standalone.change(self, layer, settings.given, problems);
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
                .kind(config::ConfigErrorKind::UnknownPool)
                .into());
            }
            let layer = settings.layer(&Origin::Live, &mut draft.problems);
            draft.overrides.entry(self.name().to_owned()).or_default().update(layer);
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
        f.debug_map().entries(self.values.iter().map(|(key, value)| (key.path, value))).finish()
    }
}
