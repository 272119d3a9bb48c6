//! SIGTERM and SIGINT, shared with whoever else handles them through `signal-hook`, as tokio does.
#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level;

use super::{Handler, spawn_listener};
use crate::platform::fork;

/// The generation of the last process that had a listener.
static LISTENING: AtomicU32 = AtomicU32::new(NOBODY);
const NOBODY: u32 = u32::MAX;

/// Call it once in each process.
pub(crate) fn on_stop(handler: Handler) -> io::Result<()> {
    // A handler cannot be removed, so none is installed until there is a thread to serve it.
    let (hand_over, handed) = mpsc::channel::<Signals>();
    spawn_listener(move || {
        if let Ok(mut signals) = handed.recv()
            && let Some(first) = signals.forever().next()
        {
            handler(first, Box::new(move || signals.pending().next()));
        }
    })?;
    let _no_fork = fork::postpone();
    let signals = Signals::new([SIGTERM, SIGINT])?;
    if LISTENING.swap(fork::generation(), Relaxed) == NOBODY {
        [SIGTERM, SIGINT].into_iter().try_for_each(end_children_by_default)?;
    }
    hand_over.send(signals).map_err(|_| io::Error::other("the listener has ended"))
}

/// A forked child has the handler but not the listener, and would ignore the signal.
fn end_children_by_default(signal: i32) -> io::Result<()> {
    let action = move || {
        if LISTENING.load(Relaxed) != fork::generation() {
            let _ = low_level::emulate_default_handler(signal);
        }
    };
    // SAFETY: the action reads two atomics and calls a function that is async-signal-safe.
    unsafe { low_level::register(signal, action) }.map(drop)
}
