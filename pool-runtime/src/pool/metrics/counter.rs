//! A counter that costs no atomic read-modify-write.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A counter with one writer at a time. It orders nothing, so it is std's even in a model.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.get() + amount);
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
