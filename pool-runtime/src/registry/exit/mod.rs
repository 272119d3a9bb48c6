//! Finishing accepted work before the process ends.

mod drain;
mod hook;
pub(crate) mod limit;
pub(crate) mod request;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

pub use drain::Abandoned;
use drain::Drain;
pub use hook::exit;
pub(crate) use hook::{finish, limit_exit_hook};
use limit::configured_timeout;
pub(super) use limit::take_timeout_from;

use crate::platform::fork::PerProcess;
use crate::pool::{self, Engine, Pool};
use crate::spec::DEFAULT_SHUTDOWN_TIMEOUT;
use crate::sync::Clock;
use crate::unwind::lock;

/// A forked child starts with none, so it never waits for its parent's tasks.
static POOLS: PerProcess<Mutex<Vec<Weak<Engine>>>> = PerProcess::new(Mutex::default);

/// Has the process wait for this pool at exit.
pub(super) fn track(pool: &Pool) {
    // Nobody advances a manual clock at exit, so its timers would be waited for for ever.
    if matches!(pool.engine().clock, Clock::Manual(_)) {
        return;
    }
    hook::install();
    let mut pools = lock(&POOLS);
    if pools.len() == pools.capacity() {
        pools.retain(|engine| engine.strong_count() > 0);
    }
    pools.push(Arc::downgrade(pool.engine()));
}

pub(crate) fn all_pools() -> Vec<Arc<Engine>> {
    lock(&POOLS).iter().filter_map(Weak::upgrade).collect()
}

/// Whether a drain would have to wait.
pub(crate) fn has_work() -> bool {
    drain::awaited(all_pools()).iter().any(|engine| engine.await_idle(Duration::ZERO).is_none())
}

/// Makes `cancelled()` true in every task that the process would wait for.
pub(crate) fn interrupt() {
    drain::awaited(all_pools()).iter().for_each(|engine| engine.interrupt());
}

pub(super) fn drain_process(limit: Option<Duration>) -> Result<(), Abandoned> {
    drain(all_pools, limit, configured_timeout())
}

/// Waits until the pools, daemons aside, are idle together, and then shuts them all down.
pub(super) fn drain(
    pools: impl Fn() -> Vec<Arc<Engine>>,
    limit: Option<Duration>,
    shutdown_timeout: Option<Duration>,
) -> Result<(), Abandoned> {
    // A worker would be waiting for itself.
    let limit =
        limit.or(shutdown_timeout).or(pool::is_worker().then_some(DEFAULT_SHUTDOWN_TIMEOUT));
    Drain::new(pools, limit, shutdown_timeout).complete()
}
