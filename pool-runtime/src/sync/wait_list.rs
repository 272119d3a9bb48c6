//! Threads and futures that wait in line for something guarded by a lock.

use std::collections::BTreeMap;
use std::task::Waker;

/// A waiter's place in line. It keeps the place until it leaves, however often it is woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn(u64);

/// Usually only the first waiter is woken. Whoever leaves must wake the next, so a wake-up is never lost
/// with a waiter that gave up. Wakers are handed out to be woken or dropped outside the lock.
#[derive(Default)]
pub(crate) struct WaitList {
    waiters: BTreeMap<Turn, Option<Waker>>,
    issued: u64,
}

impl WaitList {
    pub fn len(&self) -> usize {
        self.waiters.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    /// Whether nobody is ahead of the holder of `turn`, or of a newcomer.
    pub fn is_next(&self, turn: Option<Turn>) -> bool {
        self.waiters.keys().next().is_none_or(|&first| Some(first) == turn)
    }

    /// Joins the line, or renews the waker of a place in it. Returns the waker it replaces.
    #[must_use]
    pub fn wait(&mut self, turn: &mut Option<Turn>, waker: Waker) -> Option<Waker> {
        let turn = *turn.get_or_insert_with(|| {
            self.issued += 1;
            Turn(self.issued)
        });
        self.waiters.insert(turn, Some(waker)).flatten()
    }

    #[must_use]
    pub fn leave(&mut self, turn: Turn) -> Option<Waker> {
        self.waiters.remove(&turn).flatten()
    }

    /// The first waiter's waker, unless it has been woken already.
    #[must_use]
    pub fn notify(&mut self) -> Option<Waker> {
        self.waiters.values_mut().next()?.take()
    }

    pub fn notify_all(&mut self) -> impl Iterator<Item = Waker> {
        self.waiters.values_mut().filter_map(Option::take)
    }
}
