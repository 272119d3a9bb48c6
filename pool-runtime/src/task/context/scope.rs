//! The registry that a test has entered, which this layer knows only as some value.

use std::any::Any;
use std::cell::RefCell;
use std::mem::DropGuard;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

thread_local!(static SCOPE: RefCell<Option<Scope>> = const { RefCell::new(None) });

/// Spares programs that never enter a scope the look at the thread-local.
static ANY_SCOPE: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
pub(crate) struct Scope(pub Arc<dyn Any + Send + Sync>);

impl Scope {
    #[inline]
    pub fn is_possible() -> bool {
        ANY_SCOPE.load(Relaxed)
    }

    #[inline]
    pub fn current() -> Option<Self> {
        Self::is_possible().then(|| SCOPE.try_with(|scope| scope.borrow().clone()).ok()?)?
    }

    /// Sets this thread's scope, and returns the one that it had.
    pub fn replace(scope: Option<Self>) -> Option<Self> {
        if scope.is_some() && !Self::is_possible() {
            ANY_SCOPE.store(true, Relaxed);
        }
        SCOPE.try_with(|current| current.replace(scope)).ok().flatten()
    }

    /// Runs `body` in `scope`, and then restores the thread's own.
    #[inline]
    pub fn run<R>(scope: Option<&Self>, body: impl FnOnce() -> R) -> R {
        let outer = Self::is_possible().then(|| Self::replace(scope.cloned()));
        let _restore = outer.map(|outer| DropGuard::new(outer, |outer| drop(Self::replace(outer))));
        body()
    }
}

/// A thread's scope, for work that must not keep it alive.
pub(crate) struct WeakScope(Option<Weak<dyn Any + Send + Sync>>);

impl WeakScope {
    pub fn current() -> Self {
        Self(Scope::current().map(|scope| Arc::downgrade(&scope.0)))
    }

    pub fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        Scope::run(self.0.as_ref().and_then(Weak::upgrade).map(Scope).as_ref(), body)
    }
}
