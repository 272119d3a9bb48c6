//! Memory for task cells, reused by the thread that asks for it.
//!
//! A cell comes back from a worker's cache. Knowing which block is next lets a submitter fetch it
//! ahead of need, which an allocator cannot offer, and which matters more than its own cost.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ptr::NonNull;

use crate::platform;
use crate::sync::MODELLED;

/// What every small cell is given. With an allocator's own word it is two cache lines.
const BLOCK: Layout = Layout::new::<[u64; 15]>();
/// A thread keeps at most this many blocks (128 KiB), and no more than it has had to allocate.
const MOST_KEPT: usize = 1024;
const AHEAD: usize = 8;

thread_local!(static SPARE: RefCell<Spare> = const { RefCell::new(Spare { blocks: Vec::new(), allowance: 0 }) });

struct Spare {
    blocks: Vec<NonNull<u8>>,
    allowance: usize,
}

impl Drop for Spare {
    fn drop(&mut self) {
        // SAFETY: each block was allocated with this layout, and nothing else refers to it.
        self.blocks.drain(..).for_each(|block| unsafe { alloc::dealloc(block.as_ptr(), BLOCK) });
    }
}

/// A sanitizer must see each cell freed to catch a use after that.
const fn is_small<T>() -> bool {
    size_of::<T>() <= BLOCK.size()
        && align_of::<T>() <= BLOCK.align()
        && !MODELLED
        && !cfg!(pool_sanitize)
}

/// Memory for a `T`, which is not of size zero, and the address of memory that this thread will
/// probably be given a few calls later.
#[inline(always)]
pub(super) fn allocate<T>() -> (NonNull<T>, usize) {
    const { assert!(size_of::<T>() > 0) };
    let (block, later) =
        if is_small::<T>() { take_block() } else { (fresh(Layout::new::<T>()), 0) };
    (block.cast(), later)
}

/// # Safety
///
/// `memory` came from `allocate::<T>`, holds nothing that needs dropping, and is not used again.
#[inline(always)]
pub(super) unsafe fn free<T>(memory: NonNull<T>) {
    if !(is_small::<T>() && keep_block(memory.cast())) {
        // SAFETY: the caller's promise; this is the layout that `allocate` chose.
        unsafe {
            alloc::dealloc(
                memory.as_ptr().cast(),
                if is_small::<T>() { BLOCK } else { Layout::new::<T>() },
            )
        }
    }
}

/// Starts to take a block's cache lines from other cores.
#[inline(always)]
pub(super) fn prefetch(address: usize) {
    for offset in [0, 64] {
        platform::prefetch_for_write(std::ptr::without_provenance::<u8>(address + offset));
    }
}

fn fresh(layout: Layout) -> NonNull<u8> {
    // SAFETY: no caller passes a size of zero.
    NonNull::new(unsafe { alloc::alloc(layout) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

#[inline(never)]
fn take_block() -> (NonNull<u8>, usize) {
    let reuse = |spare: &RefCell<Spare>| {
        let Spare { blocks, allowance } = &mut *spare.borrow_mut();
        let Some(block) = blocks.pop() else {
            *allowance = (*allowance + 1).min(MOST_KEPT);
            return None;
        };
        let later = blocks.len().checked_sub(AHEAD).map(|index| blocks[index].addr().get());
        Some((block, later.inspect(|&later| prefetch(later)).unwrap_or(0)))
    };
    SPARE.try_with(reuse).ok().flatten().unwrap_or_else(|| (fresh(BLOCK), 0))
}

#[inline(never)]
fn keep_block(block: NonNull<u8>) -> bool {
    let keep = |spare: &RefCell<Spare>| {
        let Spare { blocks, allowance } = &mut *spare.borrow_mut();
        (blocks.len() < *allowance).then(|| blocks.push(block)).is_some()
    };
    SPARE.try_with(keep).unwrap_or(false)
}
