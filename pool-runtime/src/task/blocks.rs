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

/// What small cells are given. With an allocator's own word these take 80 and 128 bytes.
const BLOCKS: [Layout; 2] = [Layout::new::<[u64; 9]>(), Layout::new::<[u64; 15]>()];
/// A thread keeps at most this many blocks of each size, and no more than it has had to allocate.
const MOST_KEPT: usize = 1024;
const AHEAD: usize = 8;
/// Blocks are allocated this many at a time, so that the next are known even in a long batch.
const REFILL: usize = 2 * AHEAD;

thread_local! {
    static SPARE: [RefCell<Spare>; 2] = const { [Spare::of(BLOCKS[0]), Spare::of(BLOCKS[1])] };
}

struct Spare {
    layout: Layout,
    /// The last is used first.
    blocks: Vec<NonNull<u8>>,
    allowance: usize,
}

impl Spare {
    const fn of(layout: Layout) -> RefCell<Self> {
        RefCell::new(Self { layout, blocks: Vec::new(), allowance: 0 })
    }

    #[inline(always)]
    fn take(&mut self) -> (NonNull<u8>, usize) {
        if self.blocks.len() <= AHEAD {
            self.refill();
        }
        let later = self.blocks[self.blocks.len() - 1 - AHEAD].addr().get();
        prefetch(later);
        (self.blocks.pop().expect("there are some"), later)
    }

    #[cold]
    fn refill(&mut self) {
        let refill: [_; REFILL] = std::array::from_fn(|_| fresh(self.layout));
        self.blocks.splice(..0, refill.into_iter().rev());
        self.allowance = MOST_KEPT.min(self.allowance + REFILL);
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        for block in self.blocks.drain(..) {
            // SAFETY: each block was allocated with this layout, and nothing else refers to it.
            unsafe { alloc::dealloc(block.as_ptr(), self.layout) }
        }
    }
}

/// The index of the smallest block that fits. A sanitizer must see each cell freed to catch a use
/// after that, so then none does.
#[inline(always)]
fn class(layout: Layout) -> Option<usize> {
    let fits = |block: &Layout| layout.size() <= block.size() && layout.align() <= block.align();
    BLOCKS.iter().position(fits).filter(|_| !MODELLED && !cfg!(pool_sanitize))
}

/// Memory for `layout`, and the address of memory that this thread will probably be given a few
/// calls later, or 0.
#[inline(always)]
pub(super) fn allocate(layout: Layout) -> (NonNull<u8>, usize) {
    class(layout).map_or_else(|| (fresh(layout), 0), take_block)
}

/// # Safety
///
/// `memory` came from `allocate(layout)`, holds nothing that needs dropping, and is not used again.
#[inline(always)]
pub(super) unsafe fn free(memory: NonNull<u8>, layout: Layout) {
    let class = class(layout);
    let keep = |Spare { blocks, allowance, .. }: &mut Spare| {
        (blocks.len() < *allowance).then(|| blocks.push(memory)).is_some()
    };
    if class.and_then(|class| with_spare(class, keep)) != Some(true) {
        // SAFETY: the caller's promise; this is the layout that `allocate` chose.
        unsafe { alloc::dealloc(memory.as_ptr(), class.map_or(layout, |class| BLOCKS[class])) }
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
    assert!(layout.size() > 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc::alloc(layout) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

#[inline(never)]
fn take_block(class: usize) -> (NonNull<u8>, usize) {
    with_spare(class, Spare::take).unwrap_or_else(|| (fresh(BLOCKS[class]), 0))
}

/// `None` if the thread is ending, or the allocator has called back into a pool.
#[inline(always)]
fn with_spare<R>(class: usize, act: impl FnOnce(&mut Spare) -> R) -> Option<R> {
    SPARE.try_with(|spare| Some(act(&mut *spare[class].try_borrow_mut().ok()?))).ok()?
}
