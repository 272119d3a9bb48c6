//! Where a blocking queue keeps its values.

use std::cmp::Ordering;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use super::{Fifo, Heap, Linked};

/// A value that a [`DelayQueue`](super::DelayQueue) holds back until its time.
///
/// ```
/// use pool_runtime::queue::{DelayQueue, Delayed};
/// use std::time::Instant;
///
/// struct Retry(Instant);
///
/// impl Delayed for Retry {
///     fn due(&self) -> Instant {
///         self.0
///     }
/// }
///
/// let queue = DelayQueue::new(100);
/// assert!(queue.offer(Retry(Instant::now())).is_ok());
/// assert!(queue.poll().is_some());
/// ```
pub trait Delayed {
    /// When the value may be taken. It is read once, as the value is inserted.
    fn due(&self) -> Instant;
}

impl<T> Delayed for (Instant, T) {
    fn due(&self) -> Instant {
        self.0
    }
}

pub(super) type Comparator<T> = Arc<dyn Fn(&T, &T) -> Ordering + Send + Sync>;

/// A value that ranks by its queue's comparator, greatest first.
pub(super) struct Compared<T>(T, Comparator<T>);

impl<T> Ord for Compared<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        // Unwinding out of the heap would lose the value being moved.
        crate::report::contain("a comparator", || self.1(&other.0, &self.0))
            .unwrap_or(Ordering::Equal)
    }
}

impl<T> PartialOrd for Compared<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Compared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for Compared<T> {}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Front,
    Back,
}

/// A value, and its sender if that waits until it has been received.
pub(super) type Parcel<T> = (T, Option<Waker>);

pub(super) enum Store<T> {
    Fifo(Fifo<T>),
    Listed(Linked<Parcel<T>>),
    Priority(Heap<Compared<T>, ()>, Comparator<T>),
    Delay(Heap<Instant, T>, fn(&T) -> Instant),
}

impl<T> Store<T> {
    pub fn len(&self) -> usize {
        match self {
            Self::Fifo(fifo) => fifo.len(),
            Self::Listed(list) => list.len(),
            Self::Priority(heap, _) => heap.len(),
            Self::Delay(heap, _) => heap.len(),
        }
    }

    /// Returns the value's slot, if the store has slots.
    pub fn push(&mut self, end: End, (value, sender): Parcel<T>) -> Option<u32> {
        match self {
            Self::Fifo(fifo) => fifo.push(fifo.last_stamp() + 1, value),
            Self::Listed(list) if end == End::Front => {
                return Some(list.push_front((value, sender)));
            }
            Self::Listed(list) => return Some(list.push_back((value, sender))),
            Self::Priority(heap, comparator) => heap.push(Compared(value, comparator.clone()), ()),
            Self::Delay(heap, due) => heap.push(due(&value), value),
        }
        None
    }

    /// When the next value falls due, if values have to.
    pub fn next_due(&self) -> Option<Instant> {
        let Self::Delay(heap, _) = self else { return None };
        heap.peek().map(|(due, _)| *due)
    }

    /// Takes the next value that is due.
    pub fn pop(&mut self, end: End) -> Option<Parcel<T>> {
        if self.next_due().is_some_and(|due| due > Instant::now()) {
            return None;
        }
        let value = match self {
            Self::Fifo(fifo) => fifo.pop().inspect(|_| fifo.trim_if_empty())?.1,
            Self::Listed(list) => return list.remove(slot_at(list, end)?),
            Self::Priority(heap, _) => heap.pop()?.0.0,
            Self::Delay(heap, _) => heap.pop()?.1,
        };
        Some((value, None))
    }

    pub fn peek<R>(&mut self, end: End, read: impl FnOnce(&T) -> R) -> Option<R> {
        match self {
            Self::Fifo(fifo) => fifo.peek(|_, value| read(value)),
            Self::Listed(list) => list.get(slot_at(list, end)?).map(|(value, _)| read(value)),
            Self::Priority(heap, _) => heap.peek().map(|(rank, ())| read(&rank.0)),
            Self::Delay(heap, _) => heap.peek().map(|(_, value)| read(value)),
        }
    }

    pub fn remove(&mut self, mut matches: impl FnMut(&T) -> bool) -> Option<Parcel<T>> {
        let value = match self {
            Self::Fifo(fifo) => fifo.remove(0, |_, value| Some(matches(value)))?.1,
            Self::Listed(list) => {
                let (slot, _) = list.iter().find(|(_, (value, _))| matches(value))?;
                return list.remove(slot);
            }
            Self::Priority(heap, _) => heap.remove(|rank, ()| matches(&rank.0))?.0.0,
            Self::Delay(heap, _) => heap.remove(|_, value| matches(value))?.1,
        };
        Some((value, None))
    }

    /// Whether the value that `sender` left in `slot` is still there.
    pub fn holds(&self, slot: u32, sender: &Waker) -> bool {
        let Self::Listed(list) = self else { return false };
        matches!(list.get(slot), Some((_, Some(waker))) if waker.data() == sender.data())
    }

    pub fn take_back(&mut self, slot: u32) -> Option<T> {
        let Self::Listed(list) = self else { return None };
        Some(list.remove(slot)?.0)
    }

    pub fn senders(&self) -> Vec<Waker> {
        let Self::Listed(list) = self else { return Vec::new() };
        list.iter().filter_map(|(_, (_, sender))| sender.clone()).collect()
    }
}

fn slot_at<T>(list: &Linked<T>, end: End) -> Option<u32> {
    if end == End::Front { list.first() } else { list.last() }
}
