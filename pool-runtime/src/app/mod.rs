//! A program's start and end: `init`, `#[main]` and signals.

mod entry;
mod init;
#[cfg(all(feature = "signals", unix))]
mod signals;
mod stop_request;

pub use entry::{MainResult, run_main, run_main_async};
pub use init::{init, init_with};
#[cfg(all(feature = "signals", unix))]
pub use signals::handle_signals;
pub use stop_request::{ShutdownRequested, shutdown_requested};
