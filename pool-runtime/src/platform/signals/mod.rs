//! The signals that ask a process to stop: SIGTERM and SIGINT, or a Windows console's events.

#[cfg(target_os = "linux")]
mod init;
#[cfg(all(feature = "signals", unix))]
mod unix;
#[cfg(all(feature = "signals", windows))]
mod windows;

use std::io;

#[cfg(target_os = "linux")]
pub(crate) use init::on_stop_ignored_by_init;
#[cfg(all(feature = "signals", unix))]
pub(crate) use unix::on_stop;
#[cfg(all(feature = "signals", windows))]
pub(crate) use windows::on_stop;

/// Takes the number of a signal that has come, without waiting for one.
pub(crate) type Signals = Box<dyn FnMut() -> Option<i32>>;

/// Gets the first signal's number and the later signals, on a thread of its own.
pub(crate) type Handler = fn(i32, Signals) -> !;

#[cfg(not(target_os = "linux"))]
pub(crate) fn on_stop_ignored_by_init(_: Handler) -> io::Result<()> {
    Ok(())
}

#[cfg(all(feature = "signals", not(any(unix, windows))))]
pub(crate) fn on_stop(_: Handler) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(any(target_os = "linux", all(feature = "signals", any(unix, windows))))]
fn spawn_listener(listen: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name("pool-signals".into()).spawn(listen).map(drop)
}
