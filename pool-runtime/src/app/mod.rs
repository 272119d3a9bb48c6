//! A program's start and end: `init`, `#[main]` and signals.

mod entry;
mod init;
mod signals;

pub use entry::{MainResult, run_main, run_main_async, start_main};
pub use init::{init, init_with};
#[cfg(feature = "signals")]
pub use signals::handle_signals;
pub use signals::shutdown_requested;

pub use crate::registry::exit::exit;
pub use crate::registry::exit::request::ShutdownRequested;
