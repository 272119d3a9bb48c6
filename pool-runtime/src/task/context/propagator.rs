//! Thread-locals of other crates that should follow a task.

use std::any::Any;

use crate::report;

/// Carries a thread-local of someone else's from a task's submitter to its worker.
/// [`#[propagator]`](macro@crate::propagator) registers one for every pool.
///
/// ```
/// use pool_runtime::Propagator;
/// use std::cell::Cell;
///
/// thread_local!(static LOCALE: Cell<&'static str> = const { Cell::new("en") });
///
/// struct Locale;
///
/// impl Propagator for Locale {
///     type Captured = &'static str;
///
///     fn capture(&self) -> Option<&'static str> {
///         Some(LOCALE.get())
///     }
///
///     fn restore(&self, locale: &&'static str) -> impl Sized {
///         std::mem::DropGuard::new(LOCALE.replace(locale), |outer| LOCALE.set(outer))
///     }
/// }
/// ```
pub trait Propagator: Send + Sync + 'static {
    /// What travels with the task.
    type Captured: Send + Sync + 'static;

    /// On the submitting thread. `None` means that there is nothing to carry.
    fn capture(&self) -> Option<Self::Captured>;

    /// On the thread that runs the task, just before it. The guard that this returns is dropped
    /// just after.
    fn restore(&self, captured: &Self::Captured) -> impl Sized;
}

/// A [`Propagator`] of any type. Only generated code names this.
#[allow(missing_docs)]
pub trait Propagate: Send + Sync {
    fn capture_any(&self) -> Option<Box<dyn Any + Send + Sync>>;
    fn run_with(&self, captured: &dyn Any, body: &mut dyn FnMut());
}

impl<P: Propagator> Propagate for P {
    fn capture_any(&self) -> Option<Box<dyn Any + Send + Sync>> {
        Some(Box::new(self.capture()?))
    }

    fn run_with(&self, captured: &dyn Any, body: &mut dyn FnMut()) {
        let restore = || captured.downcast_ref().map(|captured| self.restore(captured));
        let _guard = report::contain("a propagator's `restore`", restore);
        body();
    }
}

/// A registered [`Propagator`]. Only generated code names this.
pub struct PropagatorRef(pub fn() -> &'static dyn Propagate);

inventory::collect!(PropagatorRef);

/// What one propagator took from a submitter.
pub(super) struct Captured(&'static dyn Propagate, Box<dyn Any + Send + Sync>);

impl Captured {
    #[inline]
    pub fn is_possible() -> bool {
        inventory::iter::<PropagatorRef>().next().is_some()
    }

    pub fn all() -> Box<[Self]> {
        let capture = |registered: &PropagatorRef| {
            let capture = || Some(Self(registered.0(), registered.0().capture_any()?));
            report::contain("a propagator's `capture`", capture)?
        };
        inventory::iter::<PropagatorRef>().filter_map(capture).collect()
    }

    pub fn run(all: &[Self], body: &mut dyn FnMut()) {
        match all {
            [] => body(),
            [Self(first, value), rest @ ..] => {
                first.run_with(&**value, &mut || Self::run(rest, body))
            }
        }
    }
}
