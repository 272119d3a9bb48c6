//! An asymmetric fence: a light one and a heavy one order memory as two full fences would.
//!
//! The light one only restrains the compiler. The heavy one has the kernel interrupt each of the
//! process's running threads, which is a full fence at whatever point that thread has reached.

#[cfg(any(pool_loom, pool_shuttle))]
pub(super) use modelled::*;
#[cfg(not(any(pool_loom, pool_shuttle)))]
pub(super) use real::*;

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod real {
    use std::sync::Once;
    use std::sync::atomic::{AtomicBool, Ordering::*, compiler_fence};

    static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

    #[inline(always)]
    pub fn light() {
        compiler_fence(SeqCst);
    }

    /// Returns false if the system refused, as a seccomp filter may begin to at any time.
    #[must_use]
    pub fn heavy() -> bool {
        let passed = os::interrupt_threads();
        if !passed {
            IS_AVAILABLE.store(false, Relaxed);
        }
        passed
    }

    /// Whether `heavy` can be expected to work. The first call only begins to find out.
    pub fn is_available() -> bool {
        static REGISTRATION: Once = Once::new();
        REGISTRATION.call_once(|| {
            // Registering waits for every CPU to pass through the scheduler, which takes
            // milliseconds. Without a thread to spare for that, owners go on using their locks.
            let register = || IS_AVAILABLE.store(os::register(), Relaxed);
            drop(std::thread::Builder::new().name("membarrier".into()).spawn(register));
        });
        IS_AVAILABLE.load(Relaxed)
    }

    #[cfg(target_os = "linux")]
    mod os {
        use rustix::thread::{MembarrierCommand, membarrier};

        pub fn register() -> bool {
            membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
        }

        pub fn interrupt_threads() -> bool {
            membarrier(MembarrierCommand::PrivateExpedited).is_ok()
        }
    }

    #[cfg(not(target_os = "linux"))]
    mod os {
        pub fn register() -> bool {
            false
        }

        pub fn interrupt_threads() -> bool {
            false
        }
    }
}

/// A model checker knows only the symmetric fence, which promises the same.
#[cfg(any(pool_loom, pool_shuttle))]
mod modelled {
    use std::cell::Cell;

    use crate::sync::atomic::{Ordering::SeqCst, fence};

    // All the threads of one model run on one thread of the system.
    std::thread_local!(pub static IS_REFUSED: Cell<bool> = const { Cell::new(false) });

    pub fn light() {
        if !IS_REFUSED.get() {
            fence(SeqCst);
        }
    }

    pub fn heavy() -> bool {
        light();
        !IS_REFUSED.get()
    }

    pub fn is_available() -> bool {
        true
    }
}
