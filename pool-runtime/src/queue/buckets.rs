//! Values by priority, and in order of arrival within one.
//!
//! Tasks mostly have a few priorities, so a ring for each beats a heap several times over.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Linked;

/// A value, and the slots of its neighbours in the ring of its priority.
struct Member<T> {
    value: T,
    priority: i32,
    earlier: u32,
    later: u32,
}

pub(crate) struct Buckets<T> {
    members: Linked<Member<T>>,
    /// The earliest arrival of each priority that has one.
    firsts: BTreeMap<i32, u32>,
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Self { members: Linked::default(), firsts: BTreeMap::new() }
    }
}

impl<T> Buckets<T> {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn oldest(&self) -> Option<(u32, &T)> {
        self.members.iter().next().map(|(slot, member)| (slot, &member.value))
    }

    /// `make` is given the value's slot.
    #[inline(always)]
    pub fn push(&mut self, priority: i32, make: impl FnOnce(u32) -> T) {
        let slot = self.members.next_slot();
        self.members.push_back_with(|| Member {
            value: make(slot),
            priority,
            earlier: slot,
            later: slot,
        });
        let first = *self.firsts.entry(priority).or_insert(slot);
        let last = self.members[first].earlier;
        self.link(last, slot);
        self.link(slot, first);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        let (_, &first) = self.firsts.last_key_value()?;
        self.remove_if(first, |_| true)
    }

    #[inline(always)]
    pub fn remove_if(&mut self, slot: u32, is_it: impl FnOnce(&T) -> bool) -> Option<T> {
        let &Member { priority, earlier, later, .. } =
            self.members.get(slot).filter(|member| is_it(&member.value))?;
        self.link(earlier, later);
        self.members.prefetch(self.members[later].later);
        match self.firsts.entry(priority) {
            Entry::Occupied(only) if later == slot => _ = only.remove(),
            Entry::Occupied(mut first) if *first.get() == slot => _ = first.insert(later),
            _ => {}
        }
        Some(self.members.remove(slot)?.value)
    }

    #[inline]
    fn link(&mut self, earlier: u32, later: u32) {
        self.members[earlier].later = later;
        self.members[later].earlier = earlier;
    }
}
