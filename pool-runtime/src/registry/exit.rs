//! Finishing accepted work before the process ends.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};
use std::{error, fmt};

use crate::platform::fork::{self, PerProcess};
use crate::pool::{self, Engine, Pool, PoolState};
use crate::report;
use crate::spec::DEFAULT_SHUTDOWN_TIMEOUT;
use crate::unwind::lock;
use crate::{platform, sync::Clock};

/// How often a long wait says what it is waiting for.
const REMINDER: Duration = Duration::from_secs(20);
/// The running tasks of a pool that are named.
const NAMED: usize = 8;

static POOLS: PerProcess<Mutex<Vec<Weak<Engine>>>> = PerProcess::new(Mutex::default);
/// Work has been abandoned: the process must not wait again, and must not claim success.
static FAILED: AtomicBool = AtomicBool::new(false);

/// Reads the process's `shutdown_timeout`, which a reload may change.
static TIMEOUT_SOURCE: OnceLock<fn() -> Option<Duration>> = OnceLock::new();

static HOOKED_PROCESS: OnceLock<u32> = OnceLock::new();
static HOOK_IS_LIMITED: AtomicBool = AtomicBool::new(false);

/// Work that was unfinished when a [`drain`](crate::drain) ran out of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Abandoned(String);

impl fmt::Display for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gave up waiting for {}", self.0)
    }
}

impl error::Error for Abandoned {}

/// Has the process wait for this pool at exit.
pub(super) fn track(pool: &Pool) {
    // Nobody advances a manual clock at exit, so its timers would be waited for for ever.
    if matches!(pool.engine().clock, Clock::Manual(_)) {
        return;
    }
    let _no_fork = fork::postpone();
    HOOKED_PROCESS.get_or_init(|| {
        if platform::atexit(at_exit) != 0 {
            report::warn("no exit hook could be installed; use `#[pool_runtime::main]` or `drain`");
        }
        std::process::id()
    });
    let mut pools = lock(&POOLS);
    if pools.len() == pools.capacity() {
        pools.retain(|engine| engine.strong_count() > 0);
    }
    pools.push(Arc::downgrade(pool.engine()));
}

pub(crate) fn all_pools() -> Vec<Arc<Engine>> {
    lock(&POOLS).iter().filter_map(Weak::upgrade).collect()
}

/// `#[main]` drains by itself, so the hook finds work only if `main` was cut short. Then tasks may
/// be waiting for something that `main` would have done, such as driving an async runtime.
pub(crate) fn limit_exit_hook() {
    HOOK_IS_LIMITED.store(true, Relaxed);
}

/// Makes the exit code 1.
pub(crate) fn fail_exit(abandoned: &Abandoned) {
    report::stderr(abandoned);
    FAILED.store(true, Relaxed);
}

pub(super) fn take_timeout_from(source: fn() -> Option<Duration>) {
    TIMEOUT_SOURCE.get_or_init(|| source);
}

fn configured_timeout() -> Option<Duration> {
    TIMEOUT_SOURCE.get()?()
}

/// The limit of a wait that must end: `shutdown_timeout`, or its default.
pub(crate) fn exit_limit() -> Duration {
    configured_timeout().unwrap_or(DEFAULT_SHUTDOWN_TIMEOUT)
}

pub(crate) fn drain_process(limit: Option<Duration>) -> Result<(), Abandoned> {
    drain(all_pools, limit, configured_timeout())
}

extern "C" fn at_exit() {
    // A forked child has the hook, but none of the threads that it would wait for.
    if HOOKED_PROCESS.get() != Some(&std::process::id()) {
        return;
    }
    report::exiting();
    let leave_pool = pool::leave_pool_for_exit();
    // This thread's thread-locals are gone, so the waiting is done on a fresh one.
    let wait = move || {
        // Others may be waiting for the task that called `exit`, so then there is a limit.
        let must_end = leave_pool.map(|leave| leave()).is_some() || HOOK_IS_LIMITED.load(Relaxed);
        drain_process(must_end.then(exit_limit)).unwrap_or_else(|abandoned| fail_exit(&abandoned));
    };
    if !FAILED.load(Relaxed) && all_pools().iter().any(|engine| engine.has_threads()) {
        let waited = std::thread::Builder::new()
            .name("pool-exit".into())
            .spawn(wait)
            .map(|thread| thread.join());
        if !matches!(waited, Ok(Ok(()))) && !unfinished(&all_pools()).is_empty() {
            fail_exit(&Abandoned(unfinished(&all_pools())));
        }
    }
    report::flush();
    if FAILED.load(Relaxed) {
        platform::_exit(1);
    }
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
    let grace =
        shutdown_timeout.unwrap_or(DEFAULT_SHUTDOWN_TIMEOUT).min(limit.unwrap_or(Duration::MAX));
    let mut patience = Patience { started: Instant::now(), limit, reminders: 0 };
    let awaited = || {
        pools().into_iter().filter(|engine| !engine.setup().spec.threads.daemon).collect::<Vec<_>>()
    };
    let idle = loop {
        pools().iter().for_each(|engine| engine.stop_schedules(grace));
        // Unchanged counts on a second pass mean that at one moment all were idle.
        let engines = awaited();
        let first: Option<Vec<_>> =
            engines.iter().map(|engine| engine.await_idle(patience.slice())).collect();
        let second: Option<Vec<_>> =
            awaited().iter().map(|engine| engine.await_idle(Duration::ZERO)).collect();
        if first.is_some() && first == second {
            break Ok(());
        }
        if let Err(abandoned) = patience.check(&engines) {
            break Err(abandoned);
        }
    };
    pools().iter().for_each(Engine::shutdown);
    idle?;
    let engines = awaited();
    while !engines.iter().all(|engine| engine.await_termination(patience.slice())) {
        // All work is done; only hooks and destructors are left, and they get a moment at least.
        if patience.started.elapsed() > Duration::from_secs(1) {
            patience.check(&engines)?;
        }
    }
    report::flush();
    Ok(())
}

struct Patience {
    started: Instant,
    limit: Option<Duration>,
    reminders: u32,
}

impl Patience {
    /// The time until the next reminder, or the limit.
    fn slice(&self) -> Duration {
        let next = (REMINDER * (self.reminders + 1)).min(self.limit.unwrap_or(Duration::MAX));
        next.saturating_sub(self.started.elapsed()).max(Duration::from_millis(1))
    }

    fn check(&mut self, engines: &[Arc<Engine>]) -> Result<(), Abandoned> {
        let waited = self.started.elapsed();
        if self.limit.is_some_and(|limit| waited >= limit) {
            let left = unfinished(engines);
            return Err(Abandoned(if left.is_empty() {
                "pools that kept being given tasks".to_owned()
            } else {
                left
            }));
        }
        if waited >= REMINDER * (self.reminders + 1) {
            self.reminders += 1;
            report::stderr(format_args!(
                "still waiting, after {} s, for {}",
                waited.as_secs(),
                unfinished(engines)
            ));
        }
        Ok(())
    }
}

/// Names what these pools are running, and counts what they have queued.
pub(crate) fn unfinished(engines: &[Arc<Engine>]) -> String {
    let describe = |engine: &Arc<Engine>| {
        let status = engine.status();
        let stats = &status.stats;
        let closing = stats.state != PoolState::Running && stats.state != PoolState::Terminated;
        let running = status.workers.iter().filter_map(|worker| worker.running).take(NAMED);
        let running: String =
            running.map(|(function, time)| format!(", `{function}` for {time:.1?}")).collect();
        (stats.active + stats.queued > 0 || closing).then(|| {
            format!(
                "pool `{}` ({} running, {} queued{running})",
                status.name, stats.active, stats.queued
            )
        })
    };
    engines.iter().filter_map(describe).collect::<Vec<_>>().join(", ")
}
