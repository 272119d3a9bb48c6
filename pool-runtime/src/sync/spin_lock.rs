//! A lock for critical sections of a few nanoseconds.
//!
//! It costs one atomic read-modify-write where a mutex costs two, and the second would be a
//! quarter of a task's whole trip. The price is that unlocking wakes nobody, so a waiter backs
//! off, then yields, then sleeps in short steps; a descheduled holder always gets its CPU back.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use super::atomic::{AtomicBool, Ordering::*};
use super::{Expecting, MODELLED, UnsafeCell, thread, try_yield};
use crate::platform;

/// Pauses double up to 2^this. Long ones let the holder keep the cache line for a run of tasks.
const BACKOFF_STEPS: u32 = 7;
const YIELDS: u32 = 32;
const SLEEP: Duration = Duration::from_micros(50);

#[repr(C)] // The flag shares a cache line with the first fields it guards.
pub(crate) struct SpinLock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: `locked` gives one thread at a time access to the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    #[cfg(not(pool_loom))]
    #[inline]
    pub const fn new(value: T) -> Self {
        Self { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        // Interrupts mostly land just after a cache miss. So the miss comes before the lock is
        // taken, or a thread would often lose its CPU while holding it.
        platform::prefetch_for_write(&self.locked);
        if self.locked.load(Relaxed)
            || self.locked.compare_exchange(false, true, Acquire, Relaxed).is_err()
        {
            acquire_contended(&self.locked);
        }
        Guard { lock: self, access: PhantomData }
    }
}

#[cold]
fn acquire_contended(locked: &AtomicBool) {
    for attempt in 0_u32.. {
        if MODELLED {
            thread::yield_now();
        } else if attempt < BACKOFF_STEPS {
            (0..2 << attempt).for_each(|_| std::hint::spin_loop());
        } else if attempt >= BACKOFF_STEPS + YIELDS || try_yield(Expecting::More).is_none() {
            std::thread::sleep(SLEEP);
        }
        if locked.compare_exchange(false, true, Acquire, Relaxed).is_ok() {
            return;
        }
    }
}

pub(crate) struct Guard<'a, T> {
    lock: &'a SpinLock<T>,
    /// Makes the guard `Sync` only if `T` is.
    access: PhantomData<&'a mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock, and the reference does not outlive it.
        self.lock.value.with(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`, and the guard is borrowed exclusively.
        self.lock.value.with_mut(|value| unsafe { &mut *value })
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.lock.locked.store(false, Release);
    }
}

#[cfg(all(test, pool_loom))]
#[test]
fn holders_exclude_and_see_each_other() {
    loom::model(|| {
        let lock = SpinLock { locked: AtomicBool::new(false), value: UnsafeCell::new(0) };
        let lock = std::sync::Arc::new(lock);
        let shared = lock.clone();
        let other = thread::spawn(move || *shared.lock() += 1);
        *lock.lock() += 1;
        other.join().unwrap();
        assert_eq!(*lock.lock(), 2);
    });
}
