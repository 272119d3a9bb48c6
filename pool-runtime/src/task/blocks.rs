//! Memory for what a submitter makes and a worker frees: cells, extras and large closures.
//!
//! An allocator is slow at that, and cannot say which block it will give out next. A cache of
//! blocks can, so a submitter fetches each from the worker's core ahead of need. Workers pass the
//! blocks that they free back in batches, through a depot that is emptied when a burst is over.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::platform::{self, fork::PerProcess};
use crate::sync::MODELLED;
use crate::unwind::lock;

/// The size classes. With an allocator's own word, each is a multiple of 16.
const SIZES: [usize; 3] = [88, 136, 248];
const ALIGN: usize = align_of::<u64>();
/// The most blocks of a size that a thread keeps for its own tasks.
const MOST_KEPT: usize = 1024;
/// Blocks go to and from the depot this many at a time.
const BATCH: usize = 128;
/// How far ahead a block is fetched: enough to cover a trip to another core's cache.
const AHEAD: usize = 8;

thread_local! {
    static CACHES: [RefCell<Cache>; 3] = const { [Cache::of(0), Cache::of(1), Cache::of(2)] };
    static SHARES_SURPLUS: Cell<bool> = const { Cell::new(false) };
}

static DEPOT: PerProcess<Mutex<[Vec<Stack>; 3]>> = PerProcess::new(Mutex::default);
static DEPOT_IN_USE: AtomicBool = AtomicBool::new(false);

/// What a pool says to the caches.
pub(crate) mod cache {
    use super::*;

    /// Has this thread pass on the blocks that it cannot keep. It must see to it that `trim` follows.
    pub fn share_surplus() {
        SHARES_SURPLUS.set(true);
    }

    pub fn has_excess() -> bool {
        DEPOT_IN_USE.load(Relaxed)
    }

    /// Gives back the memory that a burst took.
    pub fn trim() {
        if DEPOT_IN_USE.swap(false, Relaxed) {
            let _batches = std::mem::take(&mut *lock(&DEPOT));
        }
    }
}

/// Unused blocks of one size. The last is used first.
struct Stack {
    class: usize,
    blocks: Vec<NonNull<u8>>,
}

// SAFETY: nothing else refers to the blocks.
unsafe impl Send for Stack {}

impl Drop for Stack {
    fn drop(&mut self) {
        for block in self.blocks.drain(..) {
            set_usable(block, self.class, true);
            // SAFETY: each block was allocated with this layout, and nothing else refers to it.
            unsafe { alloc::dealloc(block.as_ptr(), layout(self.class)) }
        }
    }
}

struct Cache {
    stack: Stack,
    /// A thread keeps no more blocks than it has had to ask for, or one batch.
    allowance: usize,
}

impl Cache {
    const fn of(class: usize) -> RefCell<Self> {
        RefCell::new(Self { stack: Stack { class, blocks: Vec::new() }, allowance: BATCH })
    }

    #[inline(always)]
    fn take(&mut self, class: usize) -> (NonNull<u8>, usize) {
        if self.stack.blocks.len() <= AHEAD {
            self.refill();
        }
        let blocks = &mut self.stack.blocks;
        let later = blocks[blocks.len() - 1 - AHEAD].addr().get();
        prefetch(later, SIZES[class]);
        (blocks.pop().expect("there are some"), later)
    }

    #[cold]
    fn refill(&mut self) {
        let Stack { class, blocks } = &mut self.stack;
        let before = blocks.len();
        match cache::has_excess().then(|| lock(&DEPOT)[*class].pop()).flatten() {
            Some(mut batch) => drop(blocks.splice(..0, batch.blocks.drain(..))),
            None => drop(blocks.splice(..0, (0..4 * AHEAD).map(|_| fresh(layout(*class))))),
        }
        self.allowance = MOST_KEPT.min(self.allowance + blocks.len() - before);
    }

    #[inline(always)]
    fn keep(&mut self, block: NonNull<u8>) {
        self.stack.blocks.push(block);
        if self.stack.blocks.len() > self.allowance {
            self.shed();
        }
    }

    #[cold]
    fn shed(&mut self) {
        let Stack { class, blocks } = &mut self.stack;
        let batch = Stack { class: *class, blocks: blocks.split_off(blocks.len() - BATCH) };
        if SHARES_SURPLUS.get() {
            lock(&DEPOT)[*class].push(batch);
            DEPOT_IN_USE.store(true, Relaxed);
        }
    }
}

/// Where the memory for one type comes from.
#[derive(Clone, Copy)]
pub(super) enum Supply {
    Class(usize),
    Exact(Layout),
}

impl Supply {
    pub const fn of(layout: Layout) -> Self {
        let mut class = 0;
        while class < SIZES.len() && layout.align() <= ALIGN && !MODELLED {
            if layout.size() <= SIZES[class] {
                return Self::Class(class);
            }
            class += 1;
        }
        Self::Exact(layout)
    }

    /// Memory, and the address of memory that this thread will probably be given a few calls
    /// later, or 0.
    #[inline(always)]
    pub fn allocate(self) -> (NonNull<u8>, usize) {
        match self {
            Self::Class(class) => take_block(class),
            Self::Exact(layout) => (fresh(layout), 0),
        }
    }

    /// # Safety
    ///
    /// `memory` came from `allocate`, holds nothing that needs dropping, and is not used again.
    #[inline(always)]
    pub unsafe fn free(self, memory: NonNull<u8>) {
        match self {
            Self::Class(class) => keep_block(class, memory),
            Self::Exact(layout) if layout.size() == 0 => {}
            // SAFETY: the caller's promise; this is the layout that `allocate` used.
            Self::Exact(layout) => unsafe { alloc::dealloc(memory.as_ptr(), layout) },
        }
    }
}

/// A `Box` in a cached block.
pub(crate) struct Block<T>(NonNull<T>, PhantomData<T>);

// SAFETY: it owns its value, as a `Box` does.
unsafe impl<T: Send> Send for Block<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Block<T> {}

impl<T> Block<T> {
    const SUPPLY: Supply = Supply::of(Layout::new::<T>());

    #[inline(always)]
    pub fn new(value: T) -> Self {
        Self::new_with(|| value)
    }

    /// Makes the value where it will lie. If `make` panics, the block leaks.
    #[inline(always)]
    pub fn new_with(make: impl FnOnce() -> T) -> Self {
        let memory = Self::SUPPLY.allocate().0.cast();
        // SAFETY: the memory is fit for a `T`, and unused.
        unsafe { memory.write(make()) };
        Self(memory, PhantomData)
    }

    pub fn into_inner(self) -> T {
        let memory = ManuallyDrop::new(self).0;
        // SAFETY: the value is moved out once, and then the block holds nothing.
        unsafe { (memory.read(), Self::SUPPLY.free(memory.cast())).0 }
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(self.0.addr().get(), size_of::<T>());
    }
}

impl<T> Deref for Block<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the block owns the value.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Block<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`, and the block is borrowed exclusively.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Block<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the value is dropped once, and then the block holds nothing.
        unsafe {
            self.0.drop_in_place();
            Self::SUPPLY.free(self.0.cast());
        }
    }
}

/// Starts to take the cache lines of `size` bytes from other cores.
#[inline(always)]
pub(super) fn prefetch(address: usize, size: usize) {
    for offset in (0..size).step_by(64).chain([size.saturating_sub(1)]) {
        platform::prefetch_for_write(std::ptr::without_provenance::<u8>(address + offset));
    }
}

fn layout(class: usize) -> Layout {
    Layout::from_size_align(SIZES[class], ALIGN).expect("the sizes are small")
}

fn fresh(layout: Layout) -> NonNull<u8> {
    if layout.size() == 0 {
        return layout.dangling_ptr();
    }
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc::alloc(layout) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

#[inline(never)]
fn take_block(class: usize) -> (NonNull<u8>, usize) {
    let taken = with_cache(class, |cache| cache.take(class));
    let (block, later) = taken.unwrap_or_else(|| (fresh(layout(class)), 0));
    set_usable(block, class, true);
    (block, later)
}

#[inline]
fn keep_block(class: usize, block: NonNull<u8>) {
    set_usable(block, class, false);
    if with_cache(class, |cache| cache.keep(block)).is_none() {
        drop(Stack { class, blocks: vec![block] });
    }
}

/// `None` if the thread is ending, or the allocator has called back into a pool.
#[inline(always)]
fn with_cache<R>(class: usize, act: impl FnOnce(&mut Cache) -> R) -> Option<R> {
    CACHES.try_with(|caches| Some(act(&mut *caches[class].try_borrow_mut().ok()?))).ok()?
}

/// Has AddressSanitizer report any use of a block while it is in a cache.
#[inline(always)]
#[allow(unused_variables)]
fn set_usable(block: NonNull<u8>, class: usize, usable: bool) {
    #[cfg(pool_asan)]
    {
        // SAFETY: the sanitizer's runtime has these, and they accept any memory of the program's.
        unsafe extern "C" {
            safe fn __asan_poison_memory_region(start: NonNull<u8>, size: usize);
            safe fn __asan_unpoison_memory_region(start: NonNull<u8>, size: usize);
        }
        let mark = if usable { __asan_unpoison_memory_region } else { __asan_poison_memory_region };
        mark(block, SIZES[class]);
    }
}
