//! The process's registry, and the one that a test has entered in its place.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use figment::Figment;

use super::{Abandoned, Registry, annotations, exit};
use crate::config::{
    Change, Config, ConfigError, ConfigErrorKind, Problem, Source, Sources, Variables,
};
use crate::platform::fork;
use crate::pool::{Event, Pool};
use crate::report;
use crate::schedule::Schedule;
use crate::sync::{Clock, Scoped, per_thread};
use crate::task::Scope;
use crate::unwind::lock;

static GLOBAL: OnceLock<Registry> = OnceLock::new();

/// What `#[main]` knows of the configuration. Only generated code makes one.
#[doc(hidden)]
#[derive(Clone, Copy, Default)]
pub struct Startup {
    pub config: Option<fn() -> Figment>,
    /// A file's name and text.
    pub embedded: Option<(&'static str, &'static str)>,
    /// Whether the program was built beside a `pools.yaml`, and so expects to find one.
    pub built_beside_file: bool,
}

/// Makes the process's registry, unless it has one. It has no threads yet. `source` takes the
/// place of the file.
pub(crate) fn initialise(
    source: Option<Source>,
    startup: Startup,
) -> Result<&'static Registry, ConfigError> {
    static INITIALISING: fork::PerProcess<Mutex<()>> = fork::PerProcess::new(Mutex::default);
    per_thread! { static IS_UNDER_WAY: Scoped<()> = Scoped::new(); }
    let refuse = |message, help| {
        Err(Problem::new(message).kind(ConfigErrorKind::AlreadyConfigured).help(help).into())
    };
    if Scoped::get(&IS_UNDER_WAY, |it| it.is_some()) {
        return refuse(
            "a pool was asked for while the pools are being made",
            "use no pool in the configuration's function; in a `#[pool_hooks]` or `#[work_queue]` function, use pools only from the methods of what it returns",
        );
    }
    let _alone = lock(&INITIALISING);
    match GLOBAL.get() {
        Some(registry) if source.is_none() && startup.embedded.is_none() => return Ok(registry),
        Some(_) => {
            return refuse(
                "the pools are already configured",
                "call `init_with` once, before anything uses a pool; under `#[main]`, write `#[main(config = path::to::function)]`",
            );
        }
        None => {}
    }
    let variables = Variables::of_process();
    let checking = variables.wants_check()?;
    let registry = source.map_or_else(|| Source::discover(&variables), Ok).and_then(|main| {
        if let Source::File { path, required: false, .. } = &main
            && startup.built_beside_file && startup.embedded.is_none() && !checking
        {
            report::stderr(format_args!(
                "this program was built beside a pools.yaml, but there is no {}, so it has the built-in pools; set POOLS_CONFIG, or build it with `#[main(embed = \"pools.yaml\")]`",
                path.display()
            ));
        }
        let sources = Sources { main, embedded: startup.embedded, variables };
        let make = || Registry::new(sources, annotations::program(true, true), Clock::System, true);
        Scoped::set(&IS_UNDER_WAY, Some(&()), make)
    });
    if checking {
        report_check_and_exit(registry);
    }
    exit::take_timeout_from(|| GLOBAL.get()?.version().config.shutdown_timeout);
    let registry = registry.map(|registry| {
        let _no_fork = fork::postpone();
        GLOBAL.get_or_init(|| registry)
    });
    registry.inspect(|registry| registry.announce())
}

/// What `POOLS_CHECK` asks for.
fn report_check_and_exit(registry: Result<Registry, ConfigError>) -> ! {
    let checked = registry.and_then(|registry| {
        let mut explanation = registry.explain();
        Config::check_profiles(
            &registry.version().inputs,
            &registry.0.program,
            &mut explanation.notes,
        )
        .map(|_| explanation)
    });
    // A closed pipe does not change the verdict.
    let _ = match &checked {
        Ok(explanation) => write!(io::stdout(), "{explanation}"),
        Err(error) => writeln!(io::stderr(), "{error}"),
    };
    std::process::exit(if checked.is_ok() { 0 } else { 2 })
}

impl Registry {
    /// The registry that this thread has entered, or else the process's, which is made if need be.
    ///
    /// # Errors
    ///
    /// If it has to be made, and the configuration is wrong.
    pub fn current() -> Result<Self, ConfigError> {
        match Self::entered().or_else(|| GLOBAL.get().cloned()) {
            Some(registry) => Ok(registry),
            None => initialise(None, Startup::default()).cloned().inspect(Self::start_lazily),
        }
    }

    /// Only `init` starts what acts by itself, or every test binary would run the schedules.
    fn start_lazily(&self) {
        static STARTED: AtomicBool = AtomicBool::new(false);
        if STARTED.swap(true, Relaxed) {
            return;
        }
        self.prestart();
        let config = &self.version().config;
        let schedules = config.schedules.iter().filter(|(_, it)| it.timing.is_some());
        let keys = [("watch", config.watch), ("admin.listen", config.admin.listen.is_some())];
        let waiting: Vec<_> = schedules
            .map(|(name, _)| format!("the schedule `{name}`"))
            .chain(keys.iter().filter(|(_, is_set)| *is_set).map(|(key, _)| format!("`{key}`")))
            .collect();
        if !waiting.is_empty() {
            report::warn(format_args!(
                "not started until `init()` or `#[pool_runtime::main]`: {}",
                waiting.join(", ")
            ));
        }
    }

    pub(super) fn entered() -> Option<Self> {
        Scope::current()?.0.downcast().ok().map(Self)
    }

    /// Sends this thread's pooled calls here, and those of the tasks that it submits, until the
    /// guard is dropped.
    pub fn enter(&self) -> Entered {
        Entered { previous: Scope::replace(Some(Scope(self.0.clone()))), thread: PhantomData }
    }
}

/// Keeps a thread in the [`Registry`] that it has [entered](Registry::enter).
#[must_use = "the thread leaves the registry when this is dropped"]
pub struct Entered {
    previous: Option<Scope>,
    thread: PhantomData<*const ()>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        Scope::replace(self.previous.take());
    }
}

impl std::fmt::Debug for Entered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Entered").finish_non_exhaustive()
    }
}

/// The configured pool of this name.
///
/// # Errors
///
/// If there is none, or the configuration is wrong.
///
/// ```
/// assert!(pool_runtime::pool("io")?.stats().max >= 64);
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
pub fn pool(name: &str) -> Result<Pool, ConfigError> {
    Registry::current()?.pool(name)
}

/// [`Registry::reload`], on the current registry.
///
/// # Errors
///
/// If the new configuration cannot be applied. Then nothing changes.
///
/// ```
/// for change in pool_runtime::reload()? {
///     println!("{change}");
/// }
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
pub fn reload() -> Result<Vec<Change>, ConfigError> {
    Registry::current()?.reload()
}

/// [`Registry::schedules`], on the current registry.
///
/// # Errors
///
/// If the configuration is wrong.
///
/// ```standalone_crate
/// #[pool_runtime::scheduled(every = "1h")]
/// fn sweep() {}
///
/// pool_runtime::init()?;
/// assert_eq!(pool_runtime::schedules()?.len(), 1);
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
pub fn schedules() -> Result<Vec<Schedule>, ConfigError> {
    Registry::current().map(|registry| registry.schedules())
}

/// [`Registry::on_event`], on the current registry.
///
/// # Errors
///
/// If the configuration is wrong.
///
/// ```
/// pool_runtime::on_event(|event| eprintln!("{event}"))?;
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
pub fn on_event(listener: impl Fn(&Event) + Send + Sync + 'static) -> Result<(), ConfigError> {
    Registry::current().map(|registry| registry.on_event(listener))
}

/// As [`Registry::drain`], for every pool in the process, built ones included; or for the
/// registry that this thread has entered.
///
/// # Errors
///
/// If the time runs out. The error names what was left.
///
/// ```standalone_crate
/// pool_runtime::pool("io")?.execute(|| println!("not lost"))?;
/// pool_runtime::drain(std::time::Duration::from_secs(30))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn drain(timeout: impl Into<Option<Duration>>) -> Result<(), Abandoned> {
    match Registry::entered() {
        Some(registry) => registry.drain(timeout),
        None => exit::drain_process(timeout.into()),
    }
}
