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

/// Where the memory for one type of cell comes from.
#[derive(Clone, Copy)]
pub(super) enum Supply {
    Small,
    Large,
    Exact(Layout),
}

impl Supply {
    /// A sanitizer must see each cell freed to catch a use after that, so then none is a block.
    pub const fn of(layout: Layout) -> Self {
        const fn fits(layout: Layout, block: Layout) -> bool {
            layout.size() <= block.size() && layout.align() <= block.align()
        }
        match layout {
            _ if MODELLED || cfg!(pool_sanitize) => Self::Exact(layout),
            _ if fits(layout, BLOCKS[0]) => Self::Small,
            _ if fits(layout, BLOCKS[1]) => Self::Large,
            _ => Self::Exact(layout),
        }
    }

    /// Memory, and the address of memory that this thread will probably be given a few calls
    /// later, or 0.
    #[inline(always)]
    pub fn allocate(self) -> (NonNull<u8>, usize) {
        match self {
            Self::Small => take_block::<0>(),
            Self::Large => take_block::<1>(),
            Self::Exact(layout) => (fresh(layout), 0),
        }
    }

    /// # Safety
    ///
    /// `memory` came from `allocate`, holds nothing that needs dropping, and is not used again.
    #[inline(always)]
    pub unsafe fn free(&self, memory: NonNull<u8>) {
        let unkept = match *self {
            Self::Small => keep_block::<0>(memory),
            Self::Large => keep_block::<1>(memory),
            Self::Exact(layout) => Some(layout),
        };
        if let Some(layout) = unkept {
            // SAFETY: the caller's promise; this is the layout that `allocate` used.
            unsafe { alloc::dealloc(memory.as_ptr(), layout) }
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
    assert!(layout.size() > 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc::alloc(layout) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

#[inline(never)]
fn take_block<const CLASS: usize>() -> (NonNull<u8>, usize) {
    with_spare(CLASS, Spare::take).unwrap_or_else(|| (fresh(BLOCKS[CLASS]), 0))
}

/// Returns the block's layout if it was not kept.
#[inline(always)]
fn keep_block<const CLASS: usize>(block: NonNull<u8>) -> Option<Layout> {
    let keep = |Spare { blocks, allowance, .. }: &mut Spare| {
        (blocks.len() < *allowance).then(|| blocks.push(block))
    };
    with_spare(CLASS, keep).flatten().is_none().then_some(BLOCKS[CLASS])
}

/// `None` if the thread is ending, or the allocator has called back into a pool.
#[inline(always)]
fn with_spare<R>(class: usize, act: impl FnOnce(&mut Spare) -> R) -> Option<R> {
    SPARE.try_with(|spare| Some(act(&mut *spare[class].try_borrow_mut().ok()?))).ok()?
}
