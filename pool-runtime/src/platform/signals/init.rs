//! SIGTERM and SIGINT in process 1, to which Linux delivers only signals that have a handler.
//!
//! The program may install a handler of its own at any time, and that one must win. It replaces
//! ours, but some libraries also call the handler that they replaced. So ours acts only if it is
//! still the one installed.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, PipeWriter, Read, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::{mem, process, ptr};

use super::{Handler, spawn_listener};

const SIGNALS: [c_int; 2] = [libc::SIGTERM, libc::SIGINT];

/// Takes the first signal to the listener.
static PIPE: OnceLock<PipeWriter> = OnceLock::new();
static FIRST: AtomicI32 = AtomicI32::new(0);
static LATER: AtomicI32 = AtomicI32::new(0);

/// Does nothing in any other process, or for a signal that the program handles.
pub(crate) fn on_stop_ignored_by_init(handler: Handler) -> io::Result<()> {
    let is_unhandled = |signal: &c_int| handler_of(*signal) == libc::SIG_DFL;
    if process::id() != 1 || !SIGNALS.iter().any(is_unhandled) {
        return Ok(());
    }
    let (mut reader, writer) = io::pipe()?;
    if PIPE.set(writer).is_err() {
        return Ok(());
    }
    spawn_listener(move || {
        block_signals();
        if reader.read_exact(&mut [0]).is_ok() {
            let later = || Some(LATER.swap(0, Relaxed)).filter(|&signal| signal != 0);
            handler(FIRST.load(Relaxed), Box::new(later));
        }
    })?;
    SIGNALS.into_iter().filter(is_unhandled).for_each(|signal| set_handler(signal, ours()));
    Ok(())
}

fn ours() -> libc::sighandler_t {
    // A function's address may differ from one mention to the next.
    static HANDLER: extern "C" fn(c_int) = on_signal;
    HANDLER as libc::sighandler_t
}

/// Everything that it calls is async-signal-safe, and cannot fail and so change `errno`.
extern "C" fn on_signal(signal: c_int) {
    if handler_of(signal) != ours() {
        return;
    }
    if process::id() != 1 {
        // A forked child ends as any other process would.
        set_handler(signal, libc::SIG_DFL);
        // SAFETY: it has no precondition.
        unsafe { libc::raise(signal) };
    } else if FIRST.compare_exchange(0, signal, Relaxed, Relaxed).is_err() {
        LATER.store(signal, Relaxed);
    } else if let Some(mut pipe) = PIPE.get() {
        let _ = pipe.write(&[0]);
    }
}

fn handler_of(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction
    }
}

fn set_handler(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: the handler is the default or `on_signal`.
    unsafe { libc::signal(signal, handler) };
}

/// A program that reads its signals from a `signalfd` blocks them in its threads, and relies on no
/// other thread taking them.
fn block_signals() {
    // SAFETY: the set is emptied before it is used, and outlives the calls.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&raw mut set);
        SIGNALS.into_iter().for_each(|signal| _ = libc::sigaddset(&raw mut set, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const set, ptr::null_mut());
    }
}
