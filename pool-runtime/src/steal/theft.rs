//! The record of a stolen half, shared by its owner and its thief.

use std::sync::Arc;
use std::thread;

use super::Work;
use crate::sync::Lock;
use crate::sync::atomic::{AtomicBool, Ordering::*};

pub(crate) struct Theft<W: Work> {
    pub thief: W::Thread,
    /// The stolen half that the owner was running when it forked this one.
    parent: Option<Arc<Self>>,
    /// The number of its ancestors.
    depth: usize,
    latch: AtomicBool,
    outcome: Lock<thread::Result<()>>,
}

impl<W: Work> Theft<W> {
    pub(super) fn new(parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self {
            thief: W::current_thread(),
            depth: parent.as_ref().map_or(0, |parent| parent.depth + 1),
            parent,
            latch: AtomicBool::new(false),
            outcome: Lock::new(Ok(())),
        })
    }

    /// Whether this is `other` or one of its descendants.
    pub fn is_within(&self, other: &Self) -> bool {
        std::iter::successors(Some(self), |theft| theft.parent.as_deref())
            .find(|theft| theft.depth <= other.depth)
            .is_some_and(|theft| std::ptr::eq(theft, other))
    }

    /// Sets the latch, after which the half's frame may be gone.
    pub(super) fn finish(&self, outcome: thread::Result<()>) {
        if outcome.is_err() {
            *self.outcome.lock() = outcome;
        }
        self.latch.store(true, Release);
    }

    pub fn is_finished(&self) -> bool {
        self.latch.load(Acquire)
    }

    pub(super) fn take_outcome(&self) -> thread::Result<()> {
        std::mem::replace(&mut self.outcome.lock(), Ok(()))
    }
}

impl<W: Work> Drop for Theft<W> {
    /// Lopsided recursion makes a line of ancestors too long to drop recursively.
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.take().and_then(Arc::into_inner) {
            self.parent = parent.parent.take();
        }
    }
}
