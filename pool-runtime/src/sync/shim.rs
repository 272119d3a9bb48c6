//! The one place that chooses between std, loom (`--cfg pool_loom`) and shuttle
//! (`--cfg pool_shuttle`).

/// Whether a model checker schedules the threads. It has no real time, so nothing may spin.
pub(crate) const MODELLED: bool = cfg!(any(pool_loom, pool_shuttle));

#[cfg(pool_loom)]
use loom as source;
#[cfg(pool_shuttle)]
use shuttle as source;
#[cfg(not(any(pool_loom, pool_shuttle)))]
use std as source;

pub(crate) use source::sync::{Arc as CheckedArc, atomic};
pub(crate) use source::thread;

#[cfg(any(pool_loom, pool_shuttle))]
pub(crate) use modelled::*;
#[cfg(not(any(pool_loom, pool_shuttle)))]
pub(crate) use real::*;

#[cfg(pool_loom)]
pub(crate) use loom::cell::UnsafeCell;

/// `std::cell::UnsafeCell` with loom's interface, which marks where each access ends.
#[cfg(not(pool_loom))]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(pool_loom))]
impl<T> UnsafeCell<T> {
    #[inline]
    pub const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub fn with<R>(&self, access: impl FnOnce(*const T) -> R) -> R {
        access(self.0.get())
    }

    #[inline]
    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

#[cfg(not(any(pool_loom, pool_shuttle)))]
mod real {
    use std::time::Duration;

    pub(crate) use crate::sync::spin_lock::{Guard, SpinLock as Lock};

    macro_rules! per_thread {
        ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
            std::thread_local!($(#[$doc])* static $name: $type = const { $value });
        };
    }

    macro_rules! per_process {
        (static $name:ident: $type:ty = $value:expr;) => {
            static $name: $crate::platform::fork::PerProcess<$type> =
                $crate::platform::fork::PerProcess::new(|| $value);
        };
    }

    pub(crate) use {per_process, per_thread};

    pub(crate) fn has_ended(thread: &std::thread::JoinHandle<()>) -> bool {
        thread.is_finished()
    }

    /// Suspends and resumes the thread that made it. May resume without cause.
    pub(crate) struct Sleeper(std::thread::Thread);

    impl Sleeper {
        pub fn new() -> Self {
            Self(std::thread::current())
        }

        pub fn suspend(&self, limit: Option<Duration>) {
            limit.map_or_else(std::thread::park, std::thread::park_timeout);
        }

        pub fn resume(&self) {
            self.0.unpark();
        }
    }
}

#[cfg(any(pool_loom, pool_shuttle))]
mod modelled {
    use std::time::Duration;

    use super::source::sync::{Condvar, Mutex};
    pub(crate) use super::source::{lazy_static, sync::MutexGuard as Guard, thread_local};

    macro_rules! per_thread {
        ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
            $crate::sync::thread_local!(static $name: $type = $value);
        };
    }

    macro_rules! per_process {
        (static $name:ident: $type:ty = $value:expr;) => {
            $crate::sync::lazy_static! { static ref $name: $type = $value; }
        };
    }

    pub(crate) use {per_process, per_thread};

    pub(crate) fn has_ended(_: &super::thread::JoinHandle<()>) -> bool {
        false
    }

    /// Stands in for the spin lock, which has a model of its own.
    pub(crate) struct Lock<T, const QUEUES: usize = 1>(Mutex<T>);

    impl<T, const QUEUES: usize> Lock<T, QUEUES> {
        pub fn new(value: T) -> Self {
            Self(Mutex::new(value))
        }

        pub fn lock(&self) -> Guard<'_, T> {
            self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
        }
    }

    pub(crate) struct Sleeper(Mutex<bool>, Condvar);

    impl Sleeper {
        pub fn new() -> Self {
            Self(Mutex::new(false), Condvar::new())
        }

        pub fn suspend(&self, limit: Option<Duration>) {
            assert!(limit.is_none(), "models take their timeouts from a `ManualClock`");
            let mut resumed = self.0.lock().unwrap();
            while !std::mem::take(&mut *resumed) {
                resumed = self.1.wait(resumed).unwrap();
            }
        }

        pub fn resume(&self) {
            *self.0.lock().unwrap() = true;
            self.1.notify_one();
        }
    }
}
