//! A set of named pools, and the configuration that they follow.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::assemble::Given;
use super::{Abandoned, exit};
use crate::config::{
    self, Config, ConfigError, Explanation, Inputs, Layer, Origin, Problems, Program, Source,
    Variables,
};
use crate::pool::{Event, Listener, Pool, Status};
use crate::report;
use crate::schedule::Schedule;
use crate::sync::Clock;
use crate::unwind::lock;

/// A set of named pools, built from one configuration. Clones share it.
///
/// A process has one, which [`init`](crate::init) or the first pooled call makes. A test can make
/// its own and [`enter`](Self::enter) it.
///
/// ```
/// use pool_runtime::{Registry, pooled};
///
/// #[pooled(pool = "io")]
/// fn thread_name() -> String {
///     std::thread::current().name().unwrap().to_owned()
/// }
///
/// let _entered = Registry::from_yaml("pools: { io: { threads: { name: test } } }")?.enter();
/// assert_eq!(thread_name().join()?, "test");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Registry(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub program: Program,
    pub clock: Clock,
    /// Whether the process waits for these pools at exit.
    pub drains_at_exit: bool,
    /// Held through a whole change, so that changes do not interleave. Looking up a pool does not
    /// need it, so a hook or factory that runs during a change may.
    pub changing: Mutex<BTreeMap<String, Schedule>>,
    pub current: Mutex<Current>,
}

pub(super) struct Current {
    pub version: Arc<Version>,
    /// Pools that have been looked up, and so may be held.
    pub in_use: BTreeSet<String>,
    pub listeners: Vec<Listener>,
    pub runs_schedules: bool,
}

/// One configuration and its pools.
pub(crate) struct Version {
    pub(crate) inputs: Arc<Inputs>,
    pub(super) overrides: BTreeMap<String, Layer>,
    pub(super) given: BTreeMap<String, Given>,
    pub(crate) config: Config,
    pub(crate) explanation: Explanation,
    pub(super) pools: BTreeMap<String, Pool>,
}

/// A pool's link back to its registry.
pub(super) struct Member(pub Weak<Shared>);

impl Registry {
    /// Builds the pools, and starts nothing.
    pub(super) fn new(
        source: Source,
        variables: Variables,
        program: Program,
        clock: Clock,
        drains_at_exit: bool,
    ) -> Result<Self, ConfigError> {
        let mut problems = Problems::default();
        let inputs = Arc::new(Inputs::read(source, variables, &mut problems)?);
        let (config, explanation) = Config::checked(&inputs, &program, &BTreeMap::new(), problems)?;
        explanation.notes.iter().for_each(report::warn);
        let (overrides, given, pools) = Default::default();
        let mut version = Version { inputs, overrides, given, config, explanation, pools };
        let mut built = Ok(());
        let shared = Arc::new_cyclic(|registry| {
            built = version
                .build_pools(registry, &clock, drains_at_exit)
                .map(|new| version.link_pools(&new));
            let current = Current {
                version: Arc::new(version),
                in_use: BTreeSet::new(),
                listeners: Vec::new(),
                runs_schedules: false,
            };
            Shared {
                program,
                clock,
                drains_at_exit,
                changing: Mutex::default(),
                current: Mutex::new(current),
            }
        });
        built.map(|()| Self(shared))
    }

    pub(crate) fn version(&self) -> Arc<Version> {
        lock(&self.0.current).version.clone()
    }

    /// Starts the core threads of pools with `prestart`.
    pub(crate) fn prestart(&self) {
        self.pools().iter().for_each(|pool| pool.engine().prestart_if_asked());
    }

    /// The pool of this name.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn pool(&self, name: &str) -> Result<Pool, ConfigError> {
        self.pool_for("the program", name, None)
    }

    pub(super) fn pool_for(
        &self,
        who: impl fmt::Display,
        name: &str,
        origin: Option<&Origin>,
    ) -> Result<Pool, ConfigError> {
        let mut current = lock(&self.0.current);
        let Some(pool) = current.version.pools.get(name).cloned() else {
            let problem =
                config::unknown_pool(who, name, current.version.pools.keys().map(String::as_str));
            return Err(origin
                .into_iter()
                .fold(problem, |problem, origin| problem.at(origin))
                .into());
        };
        if !current.in_use.contains(name) {
            current.in_use.insert(name.to_owned());
        }
        Ok(pool)
    }

    /// Every pool, by name.
    pub fn pools(&self) -> Vec<Pool> {
        self.version().pools.values().cloned().collect()
    }

    /// Every pool in detail, by name.
    pub fn status(&self) -> Vec<Status> {
        self.pools().iter().map(Pool::status).collect()
    }

    /// Every effective value, and where it came from.
    pub fn explain(&self) -> Explanation {
        self.version().explanation.clone()
    }

    /// Calls `listener` with the events of every pool, including those that a reload adds.
    pub fn on_event(&self, listener: impl Fn(&Event) + Send + Sync + 'static) {
        let listener: Listener = Arc::new(listener);
        let mut current = lock(&self.0.current);
        current.version.pools.values().for_each(|pool| pool.engine().listen(listener.clone()));
        current.listeners.push(listener);
    }

    /// Stops schedules, waits until all pools but daemons are idle together, and shuts them down.
    /// Until then tasks can still submit. With no `timeout`, `shutdown_timeout` applies if set.
    ///
    /// # Errors
    ///
    /// If the time runs out. The error names what was left.
    pub fn drain(&self, timeout: impl Into<Option<Duration>>) -> Result<(), Abandoned> {
        let engines = || self.pools().iter().map(|pool| pool.engine().clone()).collect();
        exit::drain(engines, timeout.into(), self.version().config.shutdown_timeout)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registry").field(&self.pools()).finish()
    }
}
