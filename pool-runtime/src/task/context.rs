//! What follows a task from the thread that submitted it.

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Span};

thread_local!(static SCOPE: RefCell<Option<Scope>> = const { RefCell::new(None) });

/// Spares programs that never enter a scope the look at the thread-local.
static ANY_SCOPE: AtomicBool = AtomicBool::new(false);

/// A value that a thread passes on to its tasks: the registry that a test has entered.
#[derive(Clone)]
pub(crate) struct Scope(pub Arc<dyn Any + Send + Sync>);

impl Scope {
    #[inline]
    pub fn is_possible() -> bool {
        ANY_SCOPE.load(Relaxed)
    }

    pub fn current() -> Option<Self> {
        SCOPE.try_with(|scope| scope.borrow().clone()).ok().flatten()
    }

    /// Sets this thread's scope, and returns the one that it had.
    pub fn replace(scope: Option<Self>) -> Option<Self> {
        if scope.is_some() && !Self::is_possible() {
            ANY_SCOPE.store(true, Relaxed);
        }
        SCOPE.try_with(|current| current.replace(scope)).ok().flatten()
    }
}

/// A thread's scope, for work that must not keep it alive.
pub(crate) struct WeakScope(Option<Weak<dyn Any + Send + Sync>>);

impl WeakScope {
    pub fn current() -> Self {
        Self(Scope::current().map(|scope| Arc::downgrade(&scope.0)))
    }

    pub fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        Context { span: None, scope: self.0.as_ref().and_then(Weak::upgrade).map(Scope) }.run(body)
    }
}

/// The submitter's tracing span and scope.
pub(crate) struct Context {
    span: Option<(Span, Dispatch)>,
    scope: Option<Scope>,
}

impl Context {
    /// False if the process has no subscriber and no scope, which takes two loads to tell.
    #[inline]
    pub fn is_possible() -> bool {
        LevelFilter::current() != LevelFilter::OFF || Scope::is_possible()
    }

    /// Whether `capture` would find anything.
    #[inline(always)]
    pub fn is_present() -> bool {
        #[inline(never)]
        fn look() -> bool {
            tracing::dispatcher::get_default(|it| it.current_span().id().is_some())
                || Scope::current().is_some()
        }
        Self::is_possible() && look()
    }

    /// This thread's context, unless it is empty.
    pub fn capture() -> Option<Self> {
        let span = Span::current();
        let dispatch = span.with_subscriber(|(_, dispatch)| dispatch.clone());
        let context = Self { span: dispatch.map(|it| (span, it)), scope: Scope::current() };
        (context.span.is_some() || context.scope.is_some()).then_some(context)
    }

    /// Runs `body` in this context, and then restores the thread's own.
    #[inline(never)]
    pub fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Restore(Option<Scope>);
        impl Drop for Restore {
            fn drop(&mut self) {
                Scope::replace(self.0.take());
            }
        }
        let _restore = Restore(Scope::replace(self.scope.clone()));
        match &self.span {
            Some((span, dispatch)) => {
                tracing::dispatcher::with_default(dispatch, || span.in_scope(body))
            }
            None => body(),
        }
    }
}
