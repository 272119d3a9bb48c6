//! A type-erased closure that needs no allocation if it is small.
//!
//! Allocating on one thread and freeing on another costs more than the whole queue.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::Report;
use super::blocks::Block;

/// Four words, so that a queue slot is one cache line.
type Storage = MaybeUninit<[usize; 4]>;

/// `Box<dyn FnOnce(&mut Report) + Send>`, usually without the box.
pub(crate) struct InlineFn {
    /// Moves the closure out of the storage, then calls it or, given `None`, drops it.
    consume: unsafe fn(*mut Storage, Option<&mut Report>),
    storage: Storage,
    /// The closure is `Send`, but may not be `Sync`.
    closure: PhantomData<Box<dyn Send>>,
}

impl InlineFn {
    /// Does nothing.
    pub const SPENT: Self =
        Self { consume: |_, _| (), storage: Storage::uninit(), closure: PhantomData };

    #[inline]
    pub fn new<F: FnOnce(&mut Report) + Send + 'static>(closure: F) -> Self {
        if const { fits::<F>() } {
            Self::store(closure)
        } else {
            let closure = Block::new(closure);
            Self::store(move |report: &mut Report| closure.into_inner()(report))
        }
    }

    #[inline]
    fn store<F: FnOnce(&mut Report) + Send + 'static>(closure: F) -> Self {
        assert!(fits::<F>());
        let mut storage = Storage::uninit();
        // SAFETY: the storage is large and aligned enough, as just checked.
        unsafe { storage.as_mut_ptr().cast::<F>().write(closure) };
        Self { consume: consume::<F>, storage, closure: PhantomData }
    }

    /// Calls the closure where it lies, and leaves this spent.
    #[inline(always)]
    pub fn call(&mut self, report: &mut Report) {
        let consume = std::mem::replace(&mut self.consume, |_, _| ());
        // SAFETY: `consume` was made for the stored type, and cannot be reached again.
        unsafe { consume(&raw mut self.storage, Some(report)) }
    }
}

impl Drop for InlineFn {
    fn drop(&mut self) {
        // SAFETY: `consume` was made for the stored type, or ignores it.
        unsafe { (self.consume)(&raw mut self.storage, None) }
    }
}

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Storage>() && align_of::<F>() <= align_of::<Storage>()
}

/// # Safety
///
/// `storage` holds an `F`, which is not used again.
unsafe fn consume<F: FnOnce(&mut Report)>(storage: *mut Storage, call: Option<&mut Report>) {
    // SAFETY: the caller's promise.
    let closure = unsafe { storage.cast::<F>().read() };
    if let Some(report) = call {
        closure(report);
    }
}
