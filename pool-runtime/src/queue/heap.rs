//! Values in order of rank, and in order of arrival within a rank.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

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
        let arrival = self.next_arrival();
        self.push_arrived(rank, arrival, value);
    }

    /// A place in the order of arrival, for a value that may be pushed later.
    pub fn next_arrival(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    pub fn push_arrived(&mut self, rank: R, arrival: u64, value: T) {
        self.entries.push(Entry { rank, arrival, value });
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

    /// Drops the first entry if it is dead. Returns whether it did.
    pub fn pop_if(&mut self, is_dead: impl FnOnce(u64, &T) -> bool) -> bool {
        self.entries.peek().is_some_and(|it| is_dead(it.arrival, &it.value)) && self.pop().is_some()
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
