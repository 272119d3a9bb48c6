//! A set of named pools, and the configuration that they follow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{fmt, mem};

use super::assemble::Given;
use super::{Abandoned, exit};
use crate::config::{
    self, Config, ConfigError, Explanation, Inputs, Layer, Origin, PoolUse, Problem, Problems,
    Program, Sources,
};
use crate::platform::fork;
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
    pub changing: Mutex<()>,
    current: Mutex<Current>,
}

pub(super) struct Current {
    pub version: Arc<Version>,
    /// Pools that have been looked up, and so may be held.
    pub in_use: BTreeSet<String>,
    /// Undeclared pools, each with a function that is bound to its fallback for good.
    pub fallen_back: BTreeMap<&'static str, &'static str>,
    pub listeners: Vec<Listener>,
    /// `None` until they are started.
    pub schedules: Option<BTreeMap<&'static str, Schedule>>,
    /// Why the last reload was refused, if it was.
    pub refusal: Option<ConfigError>,
    pub refusals: u64,
    /// Whether a subscriber has been told which configuration is in use.
    is_announced: bool,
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
        sources: Sources,
        program: Program,
        clock: Clock,
        drains_at_exit: bool,
    ) -> Result<Self, ConfigError> {
        let mut problems = Problems::default();
        let inputs = Arc::new(sources.read(&mut problems)?);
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
                fallen_back: BTreeMap::new(),
                schedules: None,
                refusal: None,
                refusals: 0,
                is_announced: !drains_at_exit,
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

    pub(super) fn with_current<T>(&self, access: impl FnOnce(&mut Current) -> T) -> T {
        let _no_fork = fork::postpone();
        access(&mut lock(&self.0.current))
    }

    pub(crate) fn version(&self) -> Arc<Version> {
        self.with_current(|current| current.version.clone())
    }

    /// Logs which configuration the process uses, once. `#[main]` loads it before the program can
    /// install a subscriber, so each look-up of a pool tries again.
    pub(super) fn announce(&self) {
        if report::subscribed() && !self.with_current(|it| mem::replace(&mut it.is_announced, true))
        {
            let Version { inputs, explanation, .. } = &*self.version();
            let profile = explanation.profile.as_deref().unwrap_or("none");
            let (source, cpus) = (inputs.describe(), explanation.cpus);
            report::info(format_args!("using {source} (profile: {profile}, cpus: {cpus})"));
        }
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
        self.announce();
        self.with_current(|current| current.take_into_use("the program", name, None))
    }

    /// The pool that a function runs on, once the function has been checked against it.
    pub(super) fn bind(&self, usage: &PoolUse) -> Result<Pool, ConfigError> {
        self.announce();
        let pool = self.with_current(|current| {
            let name = usage.choose(|name| current.version.pools.contains_key(name));
            // In any other registry a function is bound anew at each call.
            if name != usage.pool && self.0.drains_at_exit {
                current.fallen_back.insert(usage.pool, usage.function);
            }
            current.take_into_use(format_args!("`{}`", usage.function), name, Some(&usage.origin))
        })?;
        let mut problems = Problems::default();
        usage.check(pool.name(), &pool.engine().setup().spec, &mut problems);
        problems.check().map(|_| pool)
    }

    /// The `#[scheduled]` functions, by name, once they have been started. Disabled ones are
    /// among them.
    pub fn schedules(&self) -> Vec<Schedule> {
        self.with_current(|it| it.schedules.iter().flat_map(BTreeMap::values).cloned().collect())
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
        self.with_current(|current| {
            current.version.pools.values().for_each(|pool| pool.engine().listen(listener.clone()));
            current.listeners.push(listener);
        });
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

impl Current {
    fn take_into_use(
        &mut self,
        who: impl fmt::Display,
        name: &str,
        origin: Option<&Origin>,
    ) -> Result<Pool, ConfigError> {
        let Some(pool) = self.version.pools.get(name).cloned() else {
            let problem =
                config::unknown_pool(who, name, self.version.pools.keys().map(String::as_str));
            return Err(origin.into_iter().fold(problem, Problem::at).into());
        };
        if !self.in_use.contains(name) {
            self.in_use.insert(name.to_owned());
        }
        Ok(pool)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registry").field(&self.pools()).finish()
    }
}
