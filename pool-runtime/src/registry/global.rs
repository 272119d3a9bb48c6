//! The process's registry, and the one that a test has entered in its place.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use super::{Abandoned, Registry, annotations, exit};
use crate::config::{Change, Config, ConfigError, Problem, Source, Variables};
use crate::pool::{Event, Pool};
use crate::report;
use crate::sync::{Clock, Scoped, per_thread};
use crate::task::Scope;
use crate::unwind::lock;

static GLOBAL: OnceLock<Registry> = OnceLock::new();

/// Makes the process's registry, unless it has one. It has no threads yet.
pub(crate) fn initialise(source: Option<Source>) -> Result<&'static Registry, ConfigError> {
    static INITIALISING: Mutex<()> = Mutex::new(());
    per_thread! { static IS_UNDER_WAY: Scoped<()> = Scoped::new(); }
    if Scoped::get(&IS_UNDER_WAY, |it| it.is_some()) {
        return Err(Problem::new("a pool was asked for while the pools are being made")
            .help("in a `#[pool_hooks]` or `#[work_queue]` function, use pools only from the methods of what it returns")
            .into());
    }
    let _alone = lock(&INITIALISING);
    if let Some(registry) = GLOBAL.get() {
        let late = || {
            Problem::new("the pools are already configured")
                .help("call `init_with` once, before anything uses a pool")
        };
        return if source.is_some() { Err(late().into()) } else { Ok(registry) };
    }
    let variables = Variables::of_process();
    let checking = variables.wants_check()?;
    let source = source.map_or_else(|| Source::discover(&variables), Ok);
    let registry = source.and_then(|source| {
        let program = annotations::program(true, true);
        let make = || Registry::new(source, variables, program, Clock::System, true);
        IS_UNDER_WAY.with(|it| it.set(&(), make))
    });
    if checking {
        report_check_and_exit(registry);
    }
    exit::take_timeout_from(|| GLOBAL.get()?.version().config.shutdown_timeout);
    registry.map(|registry| GLOBAL.get_or_init(|| registry))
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
            None => initialise(None).cloned().inspect(Self::start_lazily),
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
/// assert_eq!(pool_runtime::pool("io")?.stats().max, 64);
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
