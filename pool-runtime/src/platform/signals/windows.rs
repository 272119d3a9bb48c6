//! Ctrl-C, Ctrl-Break, and the closing of the console, which is how a container is stopped.
#![allow(unsafe_code)]

use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{io, thread};

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_LOGOFF_EVENT, SetConsoleCtrlHandler,
};
use windows_sys::core::BOOL;

use super::{Handler, spawn_listener};

// The C runtime's numbers, so that exit codes are those of Unix.
const SIGINT: i32 = 2;
const SIGTERM: i32 = 15;

static LISTENER: OnceLock<mpsc::Sender<i32>> = OnceLock::new();

/// Call it once.
pub(crate) fn on_stop(handler: Handler) -> io::Result<()> {
    let (sender, signals) = mpsc::channel();
    spawn_listener(move || {
        if let Ok(first) = signals.recv() {
            handler(first, Box::new(move || signals.try_recv().ok()));
        }
    })?;
    LISTENER.get_or_init(|| sender);
    // SAFETY: `forward` has the signature of a handler, and may run on any thread.
    match unsafe { SetConsoleCtrlHandler(Some(forward), true.into()) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Windows calls this on a new thread for each event.
extern "system" fn forward(event: u32) -> BOOL {
    let signal = match event {
        CTRL_C_EVENT | CTRL_BREAK_EVENT => SIGINT,
        // A service is told of any user's logging off, which is no reason to stop.
        CTRL_LOGOFF_EVENT => return false.into(),
        _ => SIGTERM,
    };
    let is_handled = LISTENER.get().is_some_and(|listener| listener.send(signal).is_ok());
    if is_handled && signal == SIGTERM {
        // After these events, the process is ended as soon as the handler returns.
        thread::sleep(Duration::MAX);
    }
    is_handled.into()
}
