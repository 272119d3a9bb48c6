//! Values by priority, and in order of arrival within one.
//!
//! Tasks mostly have a few priorities, so a list for each beats a heap several times over.

use std::collections::{BTreeMap, VecDeque};

use super::Linked;

pub(crate) struct Buckets<T> {
    /// Each with the number of its arrival, to tell it from an earlier user of its slot.
    values: Linked<(u32, T)>,
    /// Slots and arrivals. Those of removed values stay until they are met or swept.
    lists: BTreeMap<i32, VecDeque<(u32, u32)>>,
    arrivals: u32,
    removed: usize,
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Self { values: Linked::default(), lists: BTreeMap::new(), arrivals: 0, removed: 0 }
    }
}

impl<T> Buckets<T> {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn next_slot(&self) -> u32 {
        self.values.next_slot()
    }

    pub fn oldest(&self) -> Option<(u32, &T)> {
        self.values.iter().next().map(|(slot, (_, value))| (slot, value))
    }

    #[inline]
    pub fn push(&mut self, priority: i32, value: T) {
        self.arrivals = self.arrivals.wrapping_add(1);
        let slot = self.values.push_back((self.arrivals, value));
        self.lists.entry(priority).or_default().push_back((slot, self.arrivals));
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        loop {
            let mut highest = self.lists.last_entry()?;
            let Some((slot, arrival)) = highest.get_mut().pop_front() else {
                highest.remove();
                continue;
            };
            match self.values.remove_if(slot, |(own, _)| *own == arrival) {
                Some((_, value)) => return Some(value),
                None => self.removed -= 1,
            }
        }
    }

    pub fn remove_if(&mut self, slot: u32, is_it: impl FnOnce(&T) -> bool) -> Option<T> {
        let (_, value) = self.values.remove_if(slot, |(_, value)| is_it(value))?;
        self.removed += 1;
        if self.removed > self.len() {
            self.sweep();
        }
        Some(value)
    }

    /// Forgets removed values, and gives back the memory of lists that have emptied.
    pub fn sweep(&mut self) {
        self.removed = 0;
        self.lists.retain(|_, list| {
            list.retain(|(slot, arrival)| {
                self.values.get(*slot).is_some_and(|(own, _)| own == arrival)
            });
            !list.is_empty()
        });
    }
}
