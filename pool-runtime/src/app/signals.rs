//! `#[main(signals)]`: a graceful stop at the first signal, and an abrupt one at the second.

use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::stop_request;
use crate::{platform, registry, report};

/// Starts to listen. Only generated code calls this.
pub fn handle_signals() {
    let start = || -> io::Result<_> {
        let signals = Signals::new([SIGTERM, SIGINT])?;
        thread::Builder::new().name("pool-signals".into()).spawn(|| listen(signals))
    };
    if let Err(error) = start() {
        report::stderr(format_args!("cannot handle signals: {error}"));
        std::process::exit(2);
    }
}

fn listen(mut signals: Signals) {
    let mut signals = signals.forever();
    signals.next();
    let limit = registry::exit_limit();
    let countdown = thread::Builder::new().name("pool-deadline".into()).spawn(move || {
        thread::sleep(limit);
        give_up(&format!("{limit:?} after the signal"), 1);
    });
    if let Err(error) = countdown {
        report::warn(format_args!("the wait after this signal has no limit: {error}"));
    }
    registry::all_pools().iter().for_each(|engine| engine.stop_schedules(limit));
    stop_request::announce();
    if let Some(signal) = signals.next() {
        give_up("at a second signal", 128 + signal);
    }
}

fn give_up(when: &str, code: i32) -> ! {
    let left = registry::unfinished(&registry::all_pools());
    report::stderr(format_args!(
        "{when}, gave up waiting for {}",
        if left.is_empty() { "`main` to return" } else { &left }
    ));
    platform::_exit(code)
}
