//! A thread's private list: its newest halves, linked through the frames that hold them.
#![allow(unsafe_code)]

use std::ptr;

use super::fence;
use super::half::Header;
use crate::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use crate::sync::per_thread;

/// The link of the oldest private half, and the head of an empty list.
const END: *mut Header = ptr::dangling_mut();
/// The link of a half that has left the list (rule 3).
const PUBLISHED: *mut Header = ptr::null_mut();

per_thread! {
    static LIST: PrivateList = PrivateList {
        head: AtomicPtr::new(END),
        is_biased: AtomicBool::new(false),
    };
}

pub(super) struct PrivateList {
    /// Written only by the list's own thread.
    head: AtomicPtr<Header>,
    /// Written only under the lock of the deque that has the bias.
    is_biased: AtomicBool,
}

impl PrivateList {
    /// Lends this thread's list.
    #[inline(always)]
    pub fn with<R>(access: impl FnOnce(&Self) -> R) -> R {
        LIST.with(access)
    }

    /// The link for the next half.
    #[inline(always)]
    pub fn head(&self) -> *mut Header {
        self.head.load(Relaxed)
    }

    /// Returns false if the caller must publish the half.
    ///
    /// # Safety
    ///
    /// The half is linked to `head()`. It stays where it is until it has been popped and, if that
    /// fails, reclaimed; and newer halves are popped before it.
    #[inline(always)]
    pub unsafe fn push(&self, half: *mut Header) -> bool {
        self.set_head(half)
    }

    /// Returns false if only the deque can tell whose the half is.
    ///
    /// # Safety
    ///
    /// The half is the newest that this thread has pushed and not popped.
    #[inline(always)]
    pub unsafe fn pop(&self, half: *mut Header) -> bool {
        // SAFETY: a half that has not been popped is alive.
        let link = unsafe { (*half).link.load(Relaxed) };
        self.set_head(link) && link != PUBLISHED
    }

    /// The owner's side of rule 2. Returns whether it still has the bias.
    #[inline(always)]
    fn set_head(&self, head: *mut Header) -> bool {
        self.head.store(head, Release);
        fence::light();
        self.is_biased.load(Relaxed)
    }

    pub fn set_biased(&self, is_biased: bool) {
        self.is_biased.store(is_biased, Relaxed);
    }

    /// Marks each private half as published and passes it on, newest first.
    ///
    /// # Safety
    ///
    /// The caller holds the deque's lock. It is the owner, or has revoked the bias in this hold.
    pub unsafe fn drain(&self, mut publish: impl FnMut(*mut Header)) {
        let mut half = self.head.load(Acquire);
        while half != END && half != PUBLISHED {
            // SAFETY: the owner cannot leave the frame without the lock (rule 2).
            let link = unsafe { &(*half).link };
            let older = link.load(Relaxed);
            if older != PUBLISHED {
                link.store(PUBLISHED, Relaxed);
                publish(half);
            }
            half = older;
        }
    }

    /// Has the owner forget halves that are all published.
    pub fn clear(&self) {
        self.head.store(END, Relaxed);
    }
}

/// Whether a half has left the list.
///
/// # Safety
///
/// The half is alive, and the caller holds the deque's lock.
pub(super) unsafe fn is_published(half: *mut Header) -> bool {
    // SAFETY: the caller's promise.
    unsafe { (*half).link.load(Relaxed) == PUBLISHED }
}
