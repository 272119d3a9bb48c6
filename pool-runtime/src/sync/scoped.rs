//! A thread-local that lends out a reference for the length of a call.
#![allow(unsafe_code)]

use std::cell::Cell;

use super::thread::LocalKey;

/// It has no destructor, so it can be read while the thread or the process exits.
pub(crate) struct Scoped<T>(Cell<*const T>);

impl<T> Scoped<T> {
    pub const fn new() -> Self {
        Self(Cell::new(std::ptr::null()))
    }

    /// Makes `value` the current one while `body` runs. `None` hides the value of an outer call.
    #[inline(always)]
    pub fn set<R>(key: &'static LocalKey<Self>, value: Option<&T>, body: impl FnOnce() -> R) -> R {
        let replace = |pointer| key.with(|scoped| scoped.0.replace(pointer));
        let outer = replace(value.map_or(std::ptr::null(), std::ptr::from_ref));
        let _restore = std::mem::DropGuard::new(outer, |outer| _ = replace(outer));
        body()
    }

    /// Calls `read` outside `LocalKey::with`, which is then small enough to be inlined.
    #[inline(always)]
    pub fn get<R>(key: &'static LocalKey<Self>, read: impl FnOnce(Option<&T>) -> R) -> R {
        let value = key.with(|scoped| scoped.0.get());
        // SAFETY: the pointer is null, or was set by a call to `set` further up this thread's
        // stack (`Scoped` is not `Sync`), which borrows the value until after `read` returns.
        read(unsafe { value.as_ref() })
    }
}
