//! A graceful stop at the first signal, and an abrupt one at the second or at the limit.

use std::thread;
use std::time::{Duration, Instant};

use crate::platform::signals::{self, Signals};
use crate::registry::exit::request::ShutdownRequested;
use crate::registry::exit::{self, limit};
use crate::report;

/// How often a stopping process looks for a second signal.
const POLL: Duration = Duration::from_millis(20);

/// Resolves when the process is asked to stop: at the first SIGTERM or Ctrl-C, when `main` returns,
/// or when the process exits.
///
/// Calling it starts to handle those signals, as `#[pool_runtime::main(signals)]` does from the
/// start. That needs the feature `signals`, which is on by default.
///
/// ```no_run
/// // Start the servers, and then:
/// pool_runtime::shutdown_requested().wait();
/// ```
///
/// A task that loops should ask it, or the process waits for that task for ever.
///
/// ```standalone_crate
/// pool_runtime::pool("io")?.execute(|| {
///     while !pool_runtime::shutdown_requested().is_ready() {
///         std::thread::sleep(std::time::Duration::from_millis(10));
///     }
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn shutdown_requested() -> ShutdownRequested {
    #[cfg(feature = "signals")]
    if let Err(error) = listen() {
        report::warn(format_args!("cannot handle signals: {error}"));
    }
    ShutdownRequested::new()
}

/// What `#[main(signals)]` calls.
#[cfg(feature = "signals")]
#[doc(hidden)]
pub fn handle_signals() {
    if let Err(error) = listen() {
        report::stderr(format_args!("cannot handle signals: {error}"));
        std::process::exit(2);
    }
}

/// Starts the listener, unless this process has one.
#[cfg(feature = "signals")]
fn listen() -> std::io::Result<()> {
    use std::sync::Mutex;

    use crate::platform::fork::PerProcess;

    static IS_LISTENING: PerProcess<Mutex<bool>> = PerProcess::new(Mutex::default);
    let mut is_listening = crate::unwind::lock(&IS_LISTENING);
    if !*is_listening {
        signals::on_stop(|_, later| {
            supervise(later, || {
                let grace = limit::exit_limit();
                exit::all_pools().iter().for_each(|engine| engine.stop_schedules(grace));
                exit::request::announce();
            })
        })?;
        *is_listening = true;
    }
    Ok(())
}

/// A container's first process ignores the signals that end any other, and is killed later with
/// its work. So there, a signal that the program does not handle drains and exits.
pub(super) fn drain_as_init() {
    let drain = |signal, later: Signals| supervise(later, move || exit::exit(128 + signal));
    if let Err(error) = signals::on_stop_ignored_by_init(drain) {
        report::warn(format_args!("cannot handle signals: {error}"));
    }
}

/// Calls `stop`, which should lead to the end of the process, and sees to it that the end comes.
fn supervise(mut later: Signals, stop: impl FnOnce() + Copy + Send + 'static) -> ! {
    let (started, limit) = (Instant::now(), limit::exit_limit());
    // It runs the program's code, which may block.
    if thread::Builder::new().name("pool-stop".into()).spawn(stop).is_err() {
        stop();
    }
    let mut wait_until = |time| {
        while let Some(left) = Duration::checked_sub(time, started.elapsed()) {
            if let Some(signal) = later() {
                limit::give_up("at a second signal", 128 + signal);
            }
            thread::sleep(left.min(POLL));
        }
    };
    wait_until(limit::last_call(limit));
    exit::interrupt();
    wait_until(limit);
    limit::give_up(format_args!("{limit:?} after the signal"), 1)
}
