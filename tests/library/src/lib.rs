//! Pooled functions in a dependency.
#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]

use std::sync::Mutex;

use pools::pooled;

pub struct Shelf<T>(pub T);

impl<T: Send + 'static> Shelf<T> {
    /// Registered, and so checked at startup, even if it is never instantiated.
    #[pooled(pool = "library", crate = pools)]
    pub fn fetch(self) -> (T, String) {
        (self.0, std::thread::current().name().unwrap_or_default().to_owned())
    }
}

/// In this edition the guard outlives the body's locals, though not its arguments.
#[pooled(pool = "library", crate = "::pools")]
pub fn locked(value: Mutex<u8>) -> u8 {
    *value.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
