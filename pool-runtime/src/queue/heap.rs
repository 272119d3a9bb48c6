//! Values in order of rank, and in order of arrival within a rank.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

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
///
/// Times mostly arrive in order, as when many tasks have the same delay. Those are only queued.
pub(crate) struct Heap<R, T> {
    in_order: VecDeque<Entry<R, T>>,
    others: BinaryHeap<Entry<R, T>>,
    arrivals: u64,
}

impl<R: Ord, T> Default for Heap<R, T> {
    fn default() -> Self {
        Self { in_order: VecDeque::new(), others: BinaryHeap::new(), arrivals: 0 }
    }
}

impl<R: Ord, T> Heap<R, T> {
    pub fn len(&self) -> usize {
        self.in_order.len() + self.others.len()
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

    #[inline]
    pub fn push_arrived(&mut self, rank: R, arrival: u64, value: T) {
        let entry = Entry { rank, arrival, value };
        if self.in_order.back().is_none_or(|last| *last > entry) {
            self.in_order.push_back(entry);
        } else {
            self.others.push(entry);
        }
    }

    #[inline]
    fn first(&self) -> Option<&Entry<R, T>> {
        self.in_order.front().max(self.others.peek())
    }

    #[inline]
    pub fn peek(&self) -> Option<(&R, &T)> {
        self.first().map(|entry| (&entry.rank, &entry.value))
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(R, T)> {
        let is_in_order = self.in_order.front() > self.others.peek();
        let entry = if is_in_order { self.in_order.pop_front() } else { self.others.pop() }?;
        if self.len() == 0 {
            self.shrink_to(16 * SLACK);
        }
        Some((entry.rank, entry.value))
    }

    /// Drops the first entry if it is dead. Returns whether it did.
    #[inline]
    pub fn pop_if(&mut self, is_dead: impl FnOnce(u64, &T) -> bool) -> bool {
        self.first().is_some_and(|it| is_dead(it.arrival, &it.value)) && self.pop().is_some()
    }

    /// Removes the match that would have come out first.
    pub fn remove(&mut self, mut matches: impl FnMut(&R, &T) -> bool) -> Option<(R, T)> {
        let entries = self.in_order.iter().chain(self.others.as_slice()).enumerate();
        let found =
            entries.filter(|(_, it)| matches(&it.rank, &it.value)).max_by_key(|(_, it)| *it);
        let index = found?.0;
        let entry = self.in_order.remove(index).unwrap_or_else(|| {
            let mut others = std::mem::take(&mut self.others).into_vec();
            let entry = others.swap_remove(index - self.in_order.len());
            self.others = others.into();
            entry
        });
        Some((entry.rank, entry.value))
    }

    /// Drops dead entries once they outnumber the at most `live` others, so that their cost in
    /// memory is bounded and in time is constant for each. Returns whether it did.
    #[inline]
    pub fn sweep(&mut self, live: usize, mut is_live: impl FnMut(u64, &T) -> bool) -> bool {
        let due = self.len() > 2 * live + SLACK;
        if due {
            self.in_order.retain(|entry| is_live(entry.arrival, &entry.value));
            self.others.retain(|entry| is_live(entry.arrival, &entry.value));
            self.shrink_to(4 * self.len() + SLACK);
        }
        due
    }

    fn shrink_to(&mut self, capacity: usize) {
        self.in_order.shrink_to(capacity);
        self.others.shrink_to(capacity);
    }
}
