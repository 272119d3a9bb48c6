//! The second closure of a `join`, in its parent's stack frame.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

use crate::sync::UnsafeCell;
use crate::sync::atomic::AtomicPtr;

/// What halves of every type begin with.
pub(super) struct Header {
    /// The next older half in the private list, or one of that list's marks.
    pub link: AtomicPtr<Header>,
    run: unsafe fn(*const Header),
}

impl Header {
    /// Replaces a half's closure with its result. After a panic it has neither.
    ///
    /// # Safety
    ///
    /// `this` came from [`Half::header`], and the caller has stolen that half.
    pub unsafe fn run(this: *const Self) {
        // SAFETY: the half is alive (rule 4), and `run` was made for its type.
        unsafe { ((*this).run)(this) }
    }
}

/// It drops nothing by itself, since only the protocol knows what it holds.
#[repr(C)]
pub(super) struct Half<F, R> {
    header: Header,
    stage: UnsafeCell<Stage<F, R>>,
}

union Stage<F, R> {
    closure: ManuallyDrop<F>,
    result: ManuallyDrop<R>,
}

impl<F: FnOnce() -> R + Send, R: Send> Half<F, R> {
    #[inline(always)]
    pub fn new(closure: F, link: *mut Header) -> Self {
        Self {
            header: Header { link: AtomicPtr::new(link), run: Self::run },
            stage: UnsafeCell::new(Stage { closure: ManuallyDrop::new(closure) }),
        }
    }

    /// A pointer that may be used to reach the whole half.
    #[inline(always)]
    pub fn header(&self) -> *mut Header {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// # Safety
    ///
    /// The caller has stolen the half or taken it back, and calls this once.
    #[inline(always)]
    pub unsafe fn take_closure(&self) -> F {
        // SAFETY: nobody else has touched the stage, or will.
        self.stage.with_mut(|stage| unsafe { ManuallyDrop::take(&mut (*stage).closure) })
    }

    /// # Safety
    ///
    /// A thief has run the half to its end and set the latch, and the caller calls this once.
    #[inline(always)]
    pub unsafe fn take_result(&self) -> R {
        // SAFETY: the latch orders the thief's write before this.
        self.stage.with_mut(|stage| unsafe { ManuallyDrop::take(&mut (*stage).result) })
    }

    unsafe fn run(header: *const Header) {
        // SAFETY: the header is the first field of a live half, whose stage is the thief's until
        // it sets the latch.
        unsafe {
            let half = &*header.cast::<Self>();
            let result = ManuallyDrop::new(half.take_closure()());
            half.stage.with_mut(|stage| stage.write(Stage { result }));
        }
    }
}
