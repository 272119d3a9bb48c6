//! Staying usable in the child of a `fork()`.
//!
//! The child has a copy of all memory but only the thread that forked, so a lock that another
//! thread held stays locked for ever. Process-wide state deals with that in one of two ways. What
//! belongs to the parent's threads is a [`PerProcess`], and the child starts afresh. What the child
//! should inherit is locked only under [`postpone`].
//!
//! Where there is no `fork()`, no handler runs and the generation stays 0.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};
use std::time::Duration;
use std::{ptr, thread};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// The number of [`Postponed`] guards, or `FORKING`. It is not an `RwLock`, because unlocking one in
/// the child may try to wake threads that are not there.
static GATE: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = usize::MAX;

thread_local! {
    /// This thread's share of `GATE`.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

/// The number of forks between the first process that called [`watch`] and this one.
#[inline]
pub(crate) fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Has [`generation`] follow every later fork. Calling it again does nothing.
pub(crate) fn watch() {
    #[cfg(unix)]
    handlers::install();
}

/// Keeps other threads from forking until the guard is dropped. Guards nest, and never wait for
/// one another. Take the guard before the lock that it protects.
pub(crate) fn postpone() -> Postponed {
    watch();
    change_gate(|guards| (guards != FORKING).then(|| guards + 1));
    HELD.set(HELD.get() + 1);
    Postponed(PhantomData)
}

/// The guard of [`postpone`]. It stays on the thread that counts it.
#[must_use]
pub(crate) struct Postponed(PhantomData<*const ()>);

impl Drop for Postponed {
    fn drop(&mut self) {
        HELD.set(HELD.get() - 1);
        GATE.fetch_sub(1, Release);
    }
}

/// Waits until `change` accepts the gate's value. Forks are rare and guards brief, so it polls.
fn change_gate(change: impl Fn(usize) -> Option<usize>) {
    while GATE.try_update(Acquire, Relaxed, &change).is_err() {
        thread::sleep(Duration::from_micros(50));
    }
}

#[cfg(unix)]
mod handlers {
    use std::ffi::c_int;
    use std::sync::atomic::AtomicBool;

    use super::*;

    type Handler = extern "C" fn();

    // SAFETY: POSIX gives it this signature, and it has no precondition.
    unsafe extern "C" {
        safe fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> c_int;
    }

    thread_local! {
        static IN_FORK: Cell<bool> = const { Cell::new(false) };
    }

    /// A fork could copy a `Once` while it runs. So threads that race here each install the
    /// handlers, and `IN_FORK` makes all but one set do nothing.
    pub(super) fn install() {
        static INSTALLED: AtomicBool = AtomicBool::new(false);
        if !INSTALLED.load(Acquire) && pthread_atfork(prepare, resume, resume_in_child) == 0 {
            INSTALLED.store(true, Release);
        }
    }

    extern "C" fn prepare() {
        if !IN_FORK.replace(true) {
            // This thread lives on in the child and releases its own locks there.
            GATE.fetch_sub(HELD.get(), Release);
            change_gate(|guards| (guards == 0).then_some(FORKING));
        }
    }

    extern "C" fn resume() {
        if IN_FORK.replace(false) {
            GATE.store(HELD.get(), Release);
        }
    }

    extern "C" fn resume_in_child() {
        GENERATION.fetch_add(IN_FORK.get().into(), Relaxed);
        resume();
    }
}

/// A static that is made on first use, and made anew in a forked child. The child leaks its copy
/// of the parent's value, which may be locked or half changed.
pub(crate) struct PerProcess<T: 'static> {
    /// Null, or a leaked box.
    current: AtomicPtr<Instance<T>>,
    make: fn() -> T,
    shares: PhantomData<&'static OnceLock<T>>,
}

struct Instance<T> {
    generation: u32,
    value: OnceLock<T>,
}

impl<T> PerProcess<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self { current: AtomicPtr::new(ptr::null_mut()), make, shares: PhantomData }
    }

    #[inline]
    fn instance(&self) -> &'static Instance<T> {
        loop {
            let current = self.current.load(Acquire);
            // SAFETY: `replace` publishes only whole boxes, which are never freed or moved.
            match unsafe { current.as_ref() } {
                Some(instance) if instance.generation == generation() => return instance,
                _ => self.replace(current),
            }
        }
    }

    #[cold]
    fn replace(&self, stale: *mut Instance<T>) {
        watch();
        let fresh = Instance { generation: generation(), value: OnceLock::new() };
        let fresh = Box::into_raw(Box::new(fresh));
        if self.current.compare_exchange(stale, fresh, AcqRel, Relaxed).is_err() {
            // SAFETY: another thread was first, so nobody else has seen this box.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

impl<T> Deref for PerProcess<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.instance().value.get_or_init(self.make)
    }
}
