//! Values in order of rank, and in order of arrival within a rank.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::Linked;

/// Dead entries that a heap may hold beyond as many as it has live ones.
const SLACK: usize = 64;

struct Entry<R, T> {
    rank: R,
    arrival: u64,
    value: T,
}

impl<R: Ord, T> Ord for Entry<R, T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.rank.cmp(&self.rank).then(other.arrival.cmp(&self.arrival))
    }
}

impl<R: Ord, T> PartialOrd for Entry<R, T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R: Ord, T> PartialEq for Entry<R, T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<R: Ord, T> Eq for Entry<R, T> {}

/// A stable heap: the lowest rank comes first.
pub(crate) struct Heap<R, T> {
    entries: BinaryHeap<Entry<R, T>>,
    arrivals: u64,
}

impl<R: Ord, T> Default for Heap<R, T> {
    fn default() -> Self {
        Self { entries: BinaryHeap::new(), arrivals: 0 }
    }
}

impl<R: Ord, T> Heap<R, T> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn push(&mut self, rank: R, value: T) {
        self.arrivals += 1;
        self.entries.push(Entry { rank, arrival: self.arrivals, value });
    }

    pub fn peek(&self) -> Option<(&R, &T)> {
        self.entries.peek().map(|entry| (&entry.rank, &entry.value))
    }

    pub fn pop(&mut self) -> Option<(R, T)> {
        let entry = self.entries.pop()?;
        if self.entries.is_empty() {
            self.entries.shrink_to(16 * SLACK);
        }
        Some((entry.rank, entry.value))
    }

    /// Removes the match that would have come out first.
    pub fn remove(&mut self, mut matches: impl FnMut(&R, &T) -> bool) -> Option<(R, T)> {
        let entries = self.entries.as_slice().iter().enumerate();
        let found =
            entries.filter(|(_, it)| matches(&it.rank, &it.value)).max_by_key(|(_, it)| *it);
        let index = found?.0;
        let mut entries = std::mem::take(&mut self.entries).into_vec();
        let entry = entries.swap_remove(index);
        self.entries = entries.into();
        Some((entry.rank, entry.value))
    }

    /// Drops dead entries once they outnumber the at most `live` others, so that their cost in
    /// memory is bounded and in time is constant for each. Returns whether it did.
    pub fn sweep(&mut self, live: usize, mut is_live: impl FnMut(u64, &T) -> bool) -> bool {
        let due = self.entries.len() > 2 * live + SLACK;
        if due {
            self.entries.retain(|entry| is_live(entry.arrival, &entry.value));
            self.entries.shrink_to(4 * self.entries.len() + SLACK);
        }
        due
    }
}

/// A heap that can also give up its earliest arrival, or any value by its slot, in constant time.
pub(crate) struct Ranked<R, T> {
    /// Each with the low bits of its arrival, to tell it from an earlier user of the slot.
    values: Linked<(u32, T)>,
    order: Heap<R, u32>,
}

impl<R: Ord, T> Default for Ranked<R, T> {
    fn default() -> Self {
        Self { values: Linked::default(), order: Heap::default() }
    }
}

impl<R: Ord + Copy, T> Ranked<R, T> {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn next_slot(&self) -> u32 {
        self.values.next_slot()
    }

    #[inline]
    pub fn push(&mut self, rank: R, value: T) {
        self.order.push(rank, self.values.next_slot());
        self.values.push_back((self.order.arrivals as u32, value));
    }

    /// The slots and values, in order of arrival.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.values.iter().map(|(slot, (_, value))| (slot, value))
    }

    pub fn first_rank(&mut self) -> Option<R> {
        loop {
            let first = self.order.entries.peek()?;
            if holds(&self.values, first.value, first.arrival) {
                return Some(first.rank);
            }
            self.order.pop();
        }
    }

    pub fn pop(&mut self) -> Option<T> {
        self.first_rank()?;
        let (_, slot) = self.order.pop()?;
        Some(self.values.remove(slot)?.1)
    }

    #[inline]
    pub fn remove_if(&mut self, slot: u32, is_it: impl FnOnce(&T) -> bool) -> Option<T> {
        let (_, value) = self.values.remove_if(slot, |(_, value)| is_it(value))?;
        self.order.sweep(self.values.len(), |arrival, &slot| holds(&self.values, slot, arrival));
        Some(value)
    }
}

fn holds<T>(values: &Linked<(u32, T)>, slot: u32, arrival: u64) -> bool {
    values.get(slot).is_some_and(|(tag, _)| *tag == arrival as u32)
}
