//! A type-erased closure that needs no allocation if it is small.
//!
//! Allocating on one thread and freeing on another costs more than the whole queue.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// Five words, so that a queue slot is one cache line.
type Storage = MaybeUninit<[usize; 5]>;

/// Where a detached task leaves the text of the `Err` that it returned.
pub(crate) type Complaint = Option<String>;

/// `Box<dyn FnOnce(&mut Complaint) + Send>`, usually without the box.
pub(crate) struct InlineFn {
    /// Moves the closure out of the storage, then calls it or, given `None`, drops it.
    consume: unsafe fn(*mut Storage, Option<&mut Complaint>),
    storage: Storage,
    /// The closure is `Send`, but may not be `Sync`.
    closure: PhantomData<Box<dyn Send>>,
}

impl InlineFn {
    #[inline]
    pub fn new<F: FnOnce(&mut Complaint) + Send + 'static>(closure: F) -> Self {
        if const { fits::<F>() } { Self::store(closure) } else { Self::store(Box::new(closure)) }
    }

    #[inline]
    fn store<F: FnOnce(&mut Complaint) + Send + 'static>(closure: F) -> Self {
        assert!(fits::<F>());
        let mut storage = Storage::uninit();
        // SAFETY: the storage is large and aligned enough, as just checked.
        unsafe { storage.as_mut_ptr().cast::<F>().write(closure) };
        Self { consume: consume::<F>, storage, closure: PhantomData }
    }

    pub fn call(self, complaint: &mut Complaint) {
        Self::call_in_place(&mut Some(self), |this| Some(this), complaint);
    }

    /// Calls the closure that `find` points to inside `holder`, without moving it first, and
    /// leaves `holder` empty. The rest of the holder is forgotten, not dropped.
    #[inline(always)]
    pub(super) fn call_in_place<H>(
        holder: &mut Option<H>,
        find: impl FnOnce(&mut H) -> Option<&mut Self>,
        complaint: &mut Complaint,
    ) {
        struct Forget<H>(*mut Option<H>);
        impl<H> Drop for Forget<H> {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: it comes from a `&mut` that is not used again.
                unsafe { self.0.write(None) }
            }
        }
        let holder = std::ptr::from_mut(holder);
        // SAFETY: as above; this borrow ends before `Forget` is dropped.
        let Some(this) = unsafe { &mut *holder }.as_mut().and_then(find) else { return };
        let _forget = Forget(holder);
        // SAFETY: `consume` was made for the stored type. `this` lies in the holder or is owned
        // by it, and the holder is forgotten however the call ends, so it is not consumed again.
        unsafe { (this.consume)(&raw mut this.storage, Some(complaint)) }
    }
}

impl Drop for InlineFn {
    fn drop(&mut self) {
        // SAFETY: `consume` was made for the stored type, and `call` has not run it.
        unsafe { (self.consume)(&raw mut self.storage, None) }
    }
}

pub(super) const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Storage>() && align_of::<F>() <= align_of::<Storage>()
}

/// # Safety
///
/// `storage` holds an `F`, which is not used again.
unsafe fn consume<F: FnOnce(&mut Complaint)>(storage: *mut Storage, call: Option<&mut Complaint>) {
    // SAFETY: the caller's promise.
    let closure = unsafe { storage.cast::<F>().read() };
    if let Some(complaint) = call {
        closure(complaint);
    }
}
