//! The C runtime's `exit`.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod parked;

use std::ffi::c_int;
use std::sync::OnceLock;

#[cfg(target_os = "linux")]
pub(crate) use parked::Parked;

use super::fork;

// SAFETY: both are in every C runtime that std links, with these signatures, and neither has a
// precondition.
unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> c_int;
    safe fn _exit(code: c_int) -> !;
}

static HOOK: OnceLock<Hook> = OnceLock::new();

struct Hook {
    run: fn(),
    #[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(dead_code))]
    is_in_task: fn() -> bool,
}

extern "C" fn run_hook() {
    HOOK.get().inspect(|hook| (hook.run)());
}

/// Calls `run`, once or more, on a thread that returns from `main` or calls `exit`. Only the first
/// call counts, and it returns false if that cannot be arranged.
pub(crate) fn set_hook(run: fn(), is_in_task: fn() -> bool) -> bool {
    let _no_fork = fork::postpone();
    HOOK.set(Hook { run, is_in_task }).is_err() || atexit(run_hook) == 0
}

/// The C runtime calls a hook once. After this, the next thread that exits meets it too.
pub(crate) fn repeat_hook() {
    atexit(run_hook);
}

/// Ends the process without running exit hooks.
pub(crate) fn immediately(code: i32) -> ! {
    _exit(code)
}

/// From inside the hook, makes the process end with `code`.
pub(crate) fn change_code(code: i32) -> ! {
    cfg_select! {
        // SAFETY: glibc lets a hook call `exit`, and goes on with the hooks that are left.
        all(target_os = "linux", target_env = "gnu") => unsafe { libc::exit(code) },
        unix => {
            // SAFETY: null asks for every open stream.
            unsafe { libc::fflush(std::ptr::null_mut()) };
            _exit(code)
        }
        _ => _exit(code),
    }
}

/// Has the hook run before any other, if this thread calls `exit` from a task.
///
/// Hooks run last to first, so a C library that was set up after the first pool would be torn down
/// while tasks still use it. But glibc runs an exiting thread's destructors before any hook.
pub(crate) fn hook_first() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
    {
        use super::OsThread;

        struct Sentinel;

        impl Drop for Sentinel {
            fn drop(&mut self) {
                // On any other thread, it may be only the thread that ends.
                let is_main = || OsThread::current() == OsThread::main();
                HOOK.get().filter(|hook| (hook.is_in_task)() || is_main()).inspect(|it| (it.run)());
            }
        }

        thread_local!(static SENTINEL: Sentinel = const { Sentinel });

        /// The main thread may never use a pool, so it gets its sentinel before `main`.
        #[used]
        #[unsafe(link_section = ".init_array")]
        static BEFORE_MAIN: extern "C" fn() = {
            extern "C" fn start() {
                hook_first();
            }
            start
        };

        let _ = SENTINEL.try_with(|_| ());
    }
}

/// Only on Linux does std park a thread in `process::exit`.
#[cfg(not(target_os = "linux"))]
pub(crate) struct Parked {
    pub thread: super::OsThread,
}

#[cfg(not(target_os = "linux"))]
impl Parked {
    pub fn all() -> impl Iterator<Item = Self> {
        std::iter::empty()
    }

    pub fn code(&self) -> Option<i32> {
        None
    }
}
