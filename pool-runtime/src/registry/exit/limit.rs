//! How long the end of the process may take, and what happens when that time is up.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::{all_pools, drain};
use crate::platform::{self, fork};
use crate::report;
use crate::spec::DEFAULT_SHUTDOWN_TIMEOUT;

/// Reads the process's `shutdown_timeout`, which a reload may change.
static TIMEOUT_SOURCE: OnceLock<fn() -> Option<Duration>> = OnceLock::new();

pub(crate) fn take_timeout_from(source: fn() -> Option<Duration>) {
    let _no_fork = fork::postpone();
    TIMEOUT_SOURCE.get_or_init(|| source);
}

pub(super) fn configured_timeout() -> Option<Duration> {
    TIMEOUT_SOURCE.get()?()
}

/// The limit of a wait that must end: `shutdown_timeout`, or its default.
pub(crate) fn exit_limit() -> Duration {
    configured_timeout().unwrap_or(DEFAULT_SHUTDOWN_TIMEOUT)
}

/// When tasks are told to stop, so that they can tidy up before `limit` abandons them.
pub(crate) fn last_call(limit: Duration) -> Duration {
    limit - (limit / 4).min(Duration::from_secs(2))
}

/// Says what is left, and ends the process.
pub(crate) fn give_up(when: impl Display, code: i32) -> ! {
    let left = drain::unfinished(&drain::awaited(all_pools()));
    let left = left.as_deref().unwrap_or("`main` to return");
    abandon(format_args!("{when}, gave up waiting for {left}"), code)
}

/// Ends the process without its exit hooks, which would tear down what tasks are still using.
pub(super) fn abandon(message: impl Display, code: i32) -> ! {
    report::at_exit(message);
    report::briefly(|| drop(io::stdout().flush()));
    platform::exit::immediately(code)
}

/// Ends the process if a drain overruns its limit, until it is dropped. A drain runs hooks,
/// destructors and subscribers, and any of them may block.
pub(super) struct Watchdog {
    _leash: mpsc::Sender<()>,
}

impl Watchdog {
    pub fn start(limit: Duration) -> Self {
        let (leash, released) = mpsc::channel();
        let watch = move || {
            let waited = released.recv_timeout(limit.saturating_add(2 * drain::TIDYING));
            if waited == Err(RecvTimeoutError::Timeout) {
                give_up(format_args!("after {limit:?}"), 1);
            }
        };
        // Without this thread the drain still keeps its own limit.
        drop(thread::Builder::new().name("pool-watchdog".into()).spawn(watch));
        Self { _leash: leash }
    }
}
