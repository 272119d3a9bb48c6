//! The tokio runtime that a caller is in. Without the feature `tokio`, there is none.

#[cfg(feature = "tokio")]
pub(crate) use with_tokio::*;
#[cfg(not(feature = "tokio"))]
pub(crate) use without_tokio::*;

#[cfg(feature = "tokio")]
mod with_tokio {
    use std::cell::Cell;

    use tokio::runtime::{Handle, RuntimeFlavor, TryCurrentError};

    use crate::unwind;

    #[derive(Clone)]
    pub(crate) struct Runtime(Handle);

    impl Runtime {
        #[inline(always)]
        pub fn current() -> Option<Self> {
            /// Reading the handle stalls if an error was written there, so it must not be read early.
            #[inline(never)]
            fn take(current: &mut Option<Result<Handle, TryCurrentError>>) -> Option<Runtime> {
                current.take()?.ok().map(Runtime)
            }
            let current = &mut Some(Handle::try_current());
            if matches!(current, Some(Ok(_))) { take(current) } else { None }
        }

        pub fn enter(&self) -> impl Drop {
            std::mem::DropGuard::new(self.0.enter(), drop)
        }
    }

    /// Calls `block`, having first had another thread take over this one's tasks, if this is a
    /// worker of a runtime that can do that.
    pub(crate) fn hand_over<R>(block: impl FnOnce() -> R) -> R {
        thread_local!(static REFUSED: Cell<bool> = const { Cell::new(false) });
        if REFUSED.get() || !may_hand_over() {
            return block();
        }
        let mut block = Some(block);
        let attempt = || {
            block.take().map(|block| std::panic::catch_unwind(std::panic::AssertUnwindSafe(block)))
        };
        match unwind::catch(|| tokio::task::block_in_place(attempt)) {
            Ok(Some(result)) => result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            _ => {
                REFUSED.set(true);
                block.expect("tokio refuses before it calls")()
            }
        }
    }

    /// In a `LocalSet` tokio refuses with a panic, and it has no way to ask first. But such a set
    /// is driven by a thread of the program's own, and mostly by its main one.
    fn may_hand_over() -> bool {
        let is_threaded = |it: Handle| it.runtime_flavor() == RuntimeFlavor::MultiThread;
        let is_worker =
            |name: &str| name.starts_with("tokio-") || (name != "main" && cfg!(panic = "unwind"));
        tokio::task::try_id().is_some()
            && Handle::try_current().is_ok_and(is_threaded)
            && std::thread::current().name().is_some_and(is_worker)
    }
}

#[cfg(not(feature = "tokio"))]
mod without_tokio {
    #[derive(Clone)]
    pub(crate) struct Runtime(!);

    impl Runtime {
        #[inline]
        pub fn current() -> Option<Self> {
            None
        }

        pub fn enter(&self) -> Box<()> {
            self.0
        }
    }

    pub(crate) fn hand_over<R>(block: impl FnOnce() -> R) -> R {
        block()
    }
}
