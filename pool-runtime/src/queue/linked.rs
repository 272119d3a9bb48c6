//! A list in order of arrival, with removal by slot in constant time.

use std::ops::{Index, IndexMut};

use crate::platform;

const NONE: u32 = u32::MAX;
/// A list that empties keeps no more nodes than this.
const KEPT_WHEN_EMPTY: usize = 1024;

struct Node<T> {
    /// `None` in a free node, whose `next` is the next free node.
    value: Option<T>,
    previous: u32,
    next: u32,
}

/// A doubly linked list in one vector. A value keeps its slot until it is removed.
pub(crate) struct Linked<T> {
    nodes: Vec<Node<T>>,
    first: u32,
    last: u32,
    free: u32,
    len: u32,
}

impl<T> Default for Linked<T> {
    fn default() -> Self {
        Self { nodes: Vec::new(), first: NONE, last: NONE, free: NONE, len: 0 }
    }
}

impl<T> Linked<T> {
    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn first(&self) -> Option<u32> {
        (self.first != NONE).then_some(self.first)
    }

    pub fn last(&self) -> Option<u32> {
        (self.last != NONE).then_some(self.last)
    }

    /// The slot that the next value will get.
    pub fn next_slot(&self) -> u32 {
        if self.free == NONE { self.len } else { self.free }
    }

    pub fn get(&self, slot: u32) -> Option<&T> {
        self.nodes.get(slot as usize)?.value.as_ref()
    }

    #[inline]
    pub fn prefetch(&self, slot: u32) {
        let node = self.nodes.as_ptr().wrapping_add(slot as usize);
        platform::prefetch(node);
        platform::prefetch(node.wrapping_add(1).wrapping_byte_sub(1));
    }

    pub fn get_mut(&mut self, slot: u32) -> Option<&mut T> {
        self.nodes.get_mut(slot as usize)?.value.as_mut()
    }

    /// The slot that follows one in use.
    pub fn after(&self, slot: u32) -> Option<u32> {
        Some(self.nodes[slot as usize].next).filter(|&next| next != NONE)
    }

    /// The slot that precedes one in use.
    pub fn before(&self, slot: u32) -> Option<u32> {
        Some(self.nodes[slot as usize].previous).filter(|&previous| previous != NONE)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        std::iter::successors(self.first(), |&slot| self.after(slot))
            .map(|slot| (slot, &self[slot]))
    }

    #[inline(always)]
    pub fn push_back(&mut self, value: T) -> u32 {
        self.push_back_with(|| value)
    }

    /// Makes the value where it will lie. A copy would stall on the stores that made it.
    #[inline(always)]
    pub fn push_back_with(&mut self, make: impl FnOnce() -> T) -> u32 {
        self.insert(self.last, make, NONE)
    }

    pub fn push_front(&mut self, value: T) -> u32 {
        self.insert(NONE, || value, self.first)
    }

    pub fn insert_before(&mut self, slot: u32, value: T) -> u32 {
        self.insert(self.nodes[slot as usize].previous, || value, slot)
    }

    pub fn pop_front(&mut self) -> Option<T> {
        self.remove(self.first)
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: u32) -> Option<T> {
        let node = self.nodes.get_mut(slot as usize).filter(|node| node.value.is_some())?;
        let (previous, next) = (node.previous, std::mem::replace(&mut node.next, self.free));
        self.join(previous, next);
        (self.free, self.len) = (slot, self.len - 1);
        // Last, so that the value moves once: each copy stalls on the one before.
        if self.len == 0 { self.remove_last(slot) } else { self.nodes[slot as usize].value.take() }
    }

    #[inline(never)]
    fn remove_last(&mut self, slot: u32) -> Option<T> {
        let value = self.nodes[slot as usize].value.take();
        self.nodes.clear();
        self.nodes.shrink_to(KEPT_WHEN_EMPTY);
        self.free = NONE;
        value
    }

    #[inline(always)]
    fn insert(&mut self, previous: u32, make: impl FnOnce() -> T, next: u32) -> u32 {
        let slot = self.next_slot();
        assert!(slot != NONE, "a queue holds at most 2^32 - 1 values");
        if self.free == NONE {
            self.nodes.push(const { Node { value: None, previous: NONE, next: NONE } });
        }
        let node = &mut self.nodes[slot as usize];
        node.value.get_or_insert_with(make);
        self.free = node.next;
        self.join(previous, slot);
        self.join(slot, next);
        self.len += 1;
        slot
    }

    #[inline]
    fn join(&mut self, left: u32, right: u32) {
        *self.nodes.get_mut(left as usize).map_or(&mut self.first, |node| &mut node.next) = right;
        *self.nodes.get_mut(right as usize).map_or(&mut self.last, |node| &mut node.previous) =
            left;
    }
}

impl<T> Index<u32> for Linked<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: u32) -> &T {
        self.get(slot).expect("the slot holds a value")
    }
}

impl<T> IndexMut<u32> for Linked<T> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut T {
        self.get_mut(slot).expect("the slot holds a value")
    }
}
