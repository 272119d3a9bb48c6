//! Items that one task maps, each in a slot that holds first the item and then its result.
//!
//! The reader can take back the items that have not been started, and read the results that there
//! are, while the task is stuck in a slow item. That costs one uncontended atomic write an item.
//!
//! # Protocol
//!
//! 1. Whoever moves the cursor past a slot has *claimed* it, and alone may touch its contents.
//! 2. A runner claims one slot, replaces the item with its result, and sets `is_ready`. From then
//!    on the slot is the reader's.
//! 3. The reader *closes* the batch by claiming all the slots that are left.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crate::sync::UnsafeCell;
use crate::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

pub(super) struct Batch<T, R> {
    cursor: AtomicUsize,
    slots: Vec<Slot<T, R>>,
}

struct Slot<T, R> {
    is_ready: AtomicBool,
    contents: UnsafeCell<Contents<T, R>>,
}

enum Contents<T, R> {
    Item(T),
    Result(R),
    Nothing,
}

// SAFETY: one thread at a time touches a slot's contents, and only to move them in or out.
unsafe impl<T: Send, R: Send> Sync for Slot<T, R> {}

impl<T, R> Slot<T, R> {
    /// # Safety
    ///
    /// The slot is the caller's, by rule 1 or 2.
    #[inline(always)]
    unsafe fn replace(&self, new: Contents<T, R>) -> Contents<T, R> {
        // SAFETY: the caller's promise.
        self.contents.with_mut(|contents| mem::replace(unsafe { &mut *contents }, new))
    }

    /// # Safety
    ///
    /// The caller has just claimed the slot.
    #[inline(always)]
    unsafe fn take_item(&self) -> T {
        // SAFETY: rule 1.
        match unsafe { self.replace(Contents::Nothing) } {
            Contents::Item(item) => item,
            _ => unreachable!("a slot is claimed once"),
        }
    }
}

impl<T, R> Batch<T, R> {
    /// Maps the next item. Returns false if none is left.
    #[inline(always)]
    pub fn run_next(&self, map: impl FnOnce(T) -> R) -> bool {
        let Some(slot) = self.slots.get(self.cursor.fetch_add(1, Relaxed)) else { return false };
        // SAFETY: the slot has been claimed, and is not ready.
        unsafe { mem::forget(slot.replace(Contents::Result(map(slot.take_item())))) };
        slot.is_ready.store(true, Release);
        true
    }

    pub fn unclaimed(&self) -> usize {
        self.slots.len().saturating_sub(self.cursor.load(Relaxed))
    }
}

/// The one right to a batch's results, which it takes in order.
pub(super) struct Reader<T, R> {
    batch: Arc<Batch<T, R>>,
    next: usize,
    /// The number of slots, or after `close` the number that runners claimed.
    end: usize,
}

impl<T, R> Reader<T, R> {
    /// Makes a batch, with room for `expected` items at first.
    pub fn new(items: impl Iterator<Item = T>, expected: usize) -> Self {
        let mut slots = Vec::with_capacity(expected);
        slots.extend(items.map(|item| Slot {
            is_ready: AtomicBool::new(false),
            contents: UnsafeCell::new(Contents::Item(item)),
        }));
        let end = slots.len();
        Self { batch: Arc::new(Batch { cursor: AtomicUsize::new(0), slots }), next: 0, end }
    }

    pub fn batch(&self) -> &Arc<Batch<T, R>> {
        &self.batch
    }

    /// How many results are still to be taken.
    pub fn len(&self) -> usize {
        self.end - self.next
    }

    pub fn has_started(&self) -> bool {
        self.batch.cursor.load(Relaxed) > 0
    }

    /// Takes back the items that have not been started.
    pub fn close(&mut self) -> VecDeque<T> {
        let slots = &self.batch.slots;
        let claimed = self.batch.cursor.swap(slots.len(), Relaxed).min(slots.len());
        self.end = self.end.min(claimed);
        // SAFETY: rule 3.
        slots[claimed..].iter().map(|slot| unsafe { slot.take_item() }).collect()
    }

    #[inline(always)]
    fn ready_slot(&self) -> Option<&Slot<T, R>> {
        self.batch.slots.get(self.next).filter(|slot| slot.is_ready.load(Acquire))
    }

    pub fn has_result(&self) -> bool {
        self.ready_slot().is_some()
    }

    /// The next result, if it is ready.
    #[inline(always)]
    pub fn take(&mut self) -> Option<R> {
        // SAFETY: rule 2, and there is no other reader.
        let contents = unsafe { self.ready_slot()?.replace(Contents::Nothing) };
        self.next += 1;
        match contents {
            Contents::Result(result) => Some(result),
            _ => unreachable!("a slot that is ready has a result"),
        }
    }
}

#[cfg(all(test, pool_loom))]
#[test]
fn each_item_is_mapped_or_taken_back_but_not_both() {
    loom::model(|| {
        let mut reader = Reader::new((0..3).map(Box::new), 3);
        let runners = [(); 2].map(|()| {
            let batch = reader.batch().clone();
            loom::thread::spawn(move || _ = batch.run_next(|item| item))
        });
        let unstarted = reader.close();
        let mut seen: Vec<_> = reader.take().into_iter().collect();
        runners.into_iter().for_each(|runner| runner.join().unwrap());
        seen.extend(std::iter::from_fn(|| reader.take()).chain(unstarted));
        assert_eq!((seen, reader.len()), ((0..3).map(Box::new).collect(), 0));
    });
}
