//! A lock for critical sections of a few nanoseconds.
//!
//! It costs one atomic read-modify-write where a mutex costs two, and a busy mutex also makes a
//! system call at each unlock. The price is that unlocking wakes nobody. So a waiter first backs
//! off, which is nearly always enough. If not, the holder has lost its CPU, and waiters queue on a
//! real mutex. Only the first of them goes on polling, however many cores there are.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;
use std::time::Duration;

use super::atomic::{AtomicBool, Ordering::*};
use super::{MODELLED, UnsafeCell, thread, try_yield};
use crate::{platform, unwind};

/// Pauses double up to 2^this. Long ones let the holder keep the cache line for a run of tasks.
const BACKOFF_STEPS: u32 = 7;
/// A yield does nothing for a holder of lower priority, so after this many the first waiter sleeps.
const YIELDS: u32 = 32;
const SLEEP: Duration = Duration::from_micros(50);

/// A lock that only two or three threads can want does without the queue, and is smaller.
#[repr(C)] // The flag shares a cache line with the first fields it guards.
pub(crate) struct SpinLock<T, const QUEUES: usize = 1> {
    locked: AtomicBool,
    queue: [Mutex<()>; QUEUES],
    value: UnsafeCell<T>,
}

// SAFETY: `locked` gives one thread at a time access to the value.
unsafe impl<T: Send, const QUEUES: usize> Sync for SpinLock<T, QUEUES> {}

impl<T, const QUEUES: usize> SpinLock<T, QUEUES> {
    #[cfg(not(pool_loom))]
    #[inline]
    pub const fn new(value: T) -> Self {
        Self {
            locked: AtomicBool::new(false),
            queue: [const { Mutex::new(()) }; QUEUES],
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        // Interrupts mostly land just after a cache miss. So the miss comes before the lock is
        // taken, or a thread would often lose its CPU while holding it.
        platform::prefetch_for_write(&self.locked);
        if !try_acquire(&self.locked) {
            acquire_contended(&self.locked, self.queue.first());
        }
        Guard { locked: &self.locked, value: &self.value, access: PhantomData }
    }
}

/// Reads first, so that a waiter does not take the cache line from the holder for nothing.
#[inline]
fn try_acquire(locked: &AtomicBool) -> bool {
    !locked.load(Relaxed) && locked.compare_exchange(false, true, Acquire, Relaxed).is_ok()
}

#[cold]
fn acquire_contended(locked: &AtomicBool, queue: Option<&Mutex<()>>) {
    let mut _place = None;
    for attempt in 0_u32.. {
        if MODELLED {
            thread::yield_now();
        } else if attempt < BACKOFF_STEPS {
            (0..2 << attempt).for_each(|_| std::hint::spin_loop());
        } else if attempt == BACKOFF_STEPS {
            _place = queue.map(unwind::lock);
        } else if attempt >= BACKOFF_STEPS + YIELDS || !try_yield() {
            std::thread::sleep(SLEEP);
        }
        if try_acquire(locked) {
            return;
        }
    }
}

pub(crate) struct Guard<'a, T> {
    locked: &'a AtomicBool,
    value: &'a UnsafeCell<T>,
    /// Makes the guard `Sync` only if `T` is.
    access: PhantomData<&'a mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock, and the reference does not outlive it.
        self.value.with(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`, and the guard is borrowed exclusively.
        self.value.with_mut(|value| unsafe { &mut *value })
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.locked.store(false, Release);
    }
}

#[cfg(all(test, pool_loom))]
#[test]
fn holders_exclude_and_see_each_other() {
    loom::model(|| {
        let lock = SpinLock::<_> {
            locked: AtomicBool::new(false),
            queue: [Mutex::new(())],
            value: UnsafeCell::new(0),
        };
        let lock = std::sync::Arc::new(lock);
        let shared = lock.clone();
        let other = thread::spawn(move || *shared.lock() += 1);
        *lock.lock() += 1;
        other.join().unwrap();
        assert_eq!(*lock.lock(), 2);
    });
}
