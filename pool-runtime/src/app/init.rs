//! Starting the process's pools, and what runs beside them.

use std::sync::Mutex;

use crate::config::{ConfigError, ConfigSource, Source};
use crate::platform::fork;
use crate::registry::{self, Startup};
use crate::unwind::lock;

/// Loads the configuration, checks every annotation against it, and starts schedules, the file
/// watcher and the admin endpoint. Calling it again does nothing.
///
/// [`#[main]`](macro@crate::main) calls this. Without either, the first pooled call loads the
/// configuration, and panics if it is wrong.
///
/// # Errors
///
/// With everything that is wrong in the configuration. Then no thread has been started.
///
/// ```standalone_crate
/// if let Err(error) = pool_runtime::init() {
///     eprintln!("{error}");
///     std::process::exit(2);
/// }
/// ```
pub fn init() -> Result<(), ConfigError> {
    init_from(Startup::default())
}

/// As [`init`], with a figment in place of `pools.yaml`. The profile and the environment still
/// apply on top.
///
/// Given a function that makes the figment, it calls that again at each reload, and `watch` follows
/// the figment's files.
///
/// # Errors
///
/// As for `init`, and if the pools are already configured.
///
/// ```standalone_crate
/// use pool_runtime::figment::Figment;
///
/// pool_runtime::init_with(|| Figment::new().merge(("pools.db.max", 8)))?;
/// assert_eq!(pool_runtime::pool("db")?.stats().max, 8);
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
pub fn init_with(source: impl ConfigSource) -> Result<(), ConfigError> {
    start(Some(source.into_source()), Startup::default())
}

/// As [`init`], for `#[main]`.
pub(super) fn init_from(startup: Startup) -> Result<(), ConfigError> {
    start(startup.config.map(ConfigSource::into_source), startup)
}

fn start(source: Option<Source>, startup: Startup) -> Result<(), ConfigError> {
    static STARTED: Mutex<bool> = Mutex::new(false);
    let registry = registry::initialise(source, startup)?;
    let no_fork = fork::postpone();
    let mut started = lock(&STARTED);
    if !*started {
        #[cfg(feature = "admin")]
        let endpoint = crate::admin::bind(registry)?;
        #[cfg(feature = "watch")]
        registry.start_watching()?;
        #[cfg(feature = "admin")]
        endpoint.map(crate::admin::Endpoint::start).transpose()?;
        *started = true;
        drop((started, no_fork));
        registry.prestart();
        registry.start_schedules();
    }
    Ok(())
}
