//! The waiting, bounding and closing that all seven queues share.

use std::marker::PhantomData;
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{error, fmt};

use super::store::{End, Store};
use crate::spec::UNBOUNDED;
use crate::sync::{Clock, Guard, Lock, Pace, Parker, Turn, WaitList, spin_then};

/// A queue that threads share and can wait on. `K` is its [kind](super::kind); use it through one
/// of the seven aliases, such as [`LinkedQueue`](super::LinkedQueue).
///
/// | | At once | With a timeout | Waiting |
/// |---|---|---|---|
/// | Insert | [`offer`](Self::offer) | [`offer_timeout`](Self::offer_timeout) | [`put`](Self::put) |
/// | Take | [`poll`](Self::poll) | [`poll_timeout`](Self::poll_timeout) | [`take`](Self::take) |
///
/// Closures, comparators and `clone` run under the queue's lock, and must not use the queue.
///
/// ```
/// let queue = pool_runtime::queue::LinkedQueue::new(1);
/// assert!(queue.offer('a').is_ok());
/// assert_eq!(queue.offer('b').unwrap_err().into_inner(), 'b');
/// assert_eq!(queue.poll(), Some('a'));
/// ```
pub struct BlockingQueue<T, K> {
    shared: Lock<Shared<T>>,
    /// Zero for a synchronous queue.
    capacity: usize,
    /// Whether newcomers go behind those who wait.
    fair: bool,
    kind: PhantomData<K>,
}

struct Shared<T> {
    store: Store<T>,
    closed: bool,
    putters: WaitList,
    takers: WaitList,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Putting,
    Taking,
}

/// One try at an operation, under the lock, by the holder of a turn or by a newcomer.
trait Attempt<T, R>: FnMut(&mut Shared<T>, Option<Turn>) -> Option<R> {}

impl<T, R, F: FnMut(&mut Shared<T>, Option<Turn>) -> Option<R>> Attempt<T, R> for F {}

/// A value that a queue did not take.
///
/// ```
/// use pool_runtime::queue::{InsertError, LinkedQueue};
///
/// let queue = LinkedQueue::new(8);
/// queue.close();
/// assert_eq!(queue.put(7), Err(InsertError::Closed(7)));
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InsertError<T> {
    /// There was no room, or no receiver, in the time allowed.
    Full(T),
    /// The queue is closed.
    Closed(T),
}

impl<T> InsertError<T> {
    /// The value.
    pub fn into_inner(self) -> T {
        let (Self::Full(value) | Self::Closed(value)) = self;
        value
    }
}

impl<T> fmt::Debug for InsertError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Full(_)) { "Full(..)" } else { "Closed(..)" })
    }
}

impl<T> fmt::Display for InsertError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Full(_)) {
            "the queue is full"
        } else {
            "the queue is closed"
        })
    }
}

impl<T> error::Error for InsertError<T> {}

impl<T, K> BlockingQueue<T, K> {
    pub(super) fn with(store: Store<T>, capacity: usize, fair: bool) -> Self {
        let shared = Shared {
            store,
            closed: false,
            putters: WaitList::default(),
            takers: WaitList::default(),
        };
        Self { shared: Lock::new(shared), capacity, fair, kind: PhantomData }
    }

    /// Inserts a value if there is room now.
    ///
    /// # Errors
    ///
    /// Gives the value back if the queue is full or closed.
    pub fn offer(&self, value: T) -> Result<(), InsertError<T>> {
        self.offer_timeout(value, Duration::ZERO)
    }

    /// Inserts a value, waiting at most `timeout` for room.
    ///
    /// # Errors
    ///
    /// Gives the value back if the queue stays full or is closed.
    pub fn offer_timeout(&self, value: T, timeout: Duration) -> Result<(), InsertError<T>> {
        if self.capacity == 0 {
            self.hand_over(value, timeout)
        } else {
            self.insert(End::Back, value, timeout)
        }
    }

    /// Inserts a value, waiting for room.
    ///
    /// # Errors
    ///
    /// Gives the value back if the queue is closed.
    pub fn put(&self, value: T) -> Result<(), InsertError<T>> {
        self.offer_timeout(value, Duration::MAX)
    }

    /// Takes the next value if there is one now.
    pub fn poll(&self) -> Option<T> {
        self.poll_timeout(Duration::ZERO)
    }

    /// Takes the next value, waiting at most `timeout` for one.
    pub fn poll_timeout(&self, timeout: Duration) -> Option<T> {
        self.extract(End::Front, timeout)
    }

    /// Takes the next value, waiting for one. `None` once the queue is closed and empty.
    pub fn take(&self) -> Option<T> {
        self.poll_timeout(Duration::MAX)
    }

    /// A copy of the next value, even if it is not yet due.
    pub fn peek(&self) -> Option<T>
    where
        T: Clone,
    {
        self.peek_at(End::Front)
    }

    /// Takes out the first value that `matches`, even if it is not yet due.
    pub fn remove(&self, matches: impl FnMut(&T) -> bool) -> Option<T> {
        let mut shared = self.shared.lock();
        let (value, sender) = (self.capacity > 0).then(|| shared.store.remove(matches))??;
        self.unlock(shared, sender);
        Some(value)
    }

    /// Takes every value that can be taken now, in order.
    pub fn drain(&self) -> Vec<T> {
        let mut shared = self.shared.lock();
        let parcels = std::iter::from_fn(|| self.pop(&mut shared, End::Front, None));
        let (values, senders): (Vec<_>, Vec<_>) = parcels.unzip();
        self.unlock(shared, senders.into_iter().flatten());
        values
    }

    /// The number of values held. A synchronous queue holds none.
    pub fn len(&self) -> usize {
        self.shared.lock().store.len().min(self.capacity)
    }

    /// Whether no values are held.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many more values fit; `usize::MAX` if there is no bound.
    pub fn remaining_capacity(&self) -> usize {
        if self.capacity == UNBOUNDED { UNBOUNDED } else { self.capacity - self.len() }
    }

    /// The threads that are asleep waiting for a value.
    pub fn waiting_takers(&self) -> usize {
        self.shared.lock().takers.len()
    }

    /// Refuses further values and wakes whoever waits. Values already in can still be taken.
    pub fn close(&self) {
        let mut shared = self.shared.lock();
        shared.closed = true;
        let senders = shared.store.senders();
        self.unlock(shared, senders);
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.shared.lock().closed
    }

    pub(super) fn peek_at(&self, end: End) -> Option<T>
    where
        T: Clone,
    {
        (self.capacity > 0).then(|| self.shared.lock().store.peek(end, T::clone))?
    }

    pub(super) fn insert(
        &self,
        end: End,
        value: T,
        timeout: Duration,
    ) -> Result<(), InsertError<T>> {
        self.insert_parcel(end, value, None, timeout).map(drop)
    }

    fn insert_parcel(
        &self,
        end: End,
        value: T,
        sender: Option<&Waker>,
        timeout: Duration,
    ) -> Result<Option<u32>, InsertError<T>> {
        let mut value = Some(value);
        let inserted = self.retry(Side::Putting, timeout, |shared: &mut Shared<T>, turn| {
            // A synchronous queue holds the values of those who wait to hand them over.
            let room = self.capacity == 0 || shared.store.len() < self.capacity;
            if shared.closed {
                Some(Err(InsertError::Closed(value.take()?)))
            } else if room && (!self.fair || shared.putters.is_next(turn)) {
                Some(Ok(shared.store.push(end, (value.take()?, sender.cloned()))))
            } else {
                None
            }
        });
        inserted
            .unwrap_or_else(|| Err(InsertError::Full(value.expect("the value was not inserted"))))
    }

    pub(super) fn extract(&self, end: End, timeout: Duration) -> Option<T> {
        let (value, sender) =
            self.retry(Side::Taking, timeout, |shared: &mut Shared<T>, turn| {
                let parcel = self.pop(shared, end, turn);
                (parcel.is_some() || (shared.closed && shared.store.len() == 0)).then_some(parcel)
            })??;
        sender.into_iter().for_each(Waker::wake);
        Some(value)
    }

    fn pop(
        &self,
        shared: &mut Shared<T>,
        end: End,
        turn: Option<Turn>,
    ) -> Option<(T, Option<Waker>)> {
        // Out of turn, a taker may have only what the other waiters will leave.
        let spare = || shared.store.len() + usize::from(turn.is_some()) > shared.takers.len();
        (!self.fair || shared.takers.is_next(turn) || spare()).then(|| shared.store.pop(end))?
    }

    /// Gives a value to a receiver, waiting at most `timeout` for one.
    pub(super) fn hand_over(&self, value: T, timeout: Duration) -> Result<(), InsertError<T>> {
        let mut shared = self.shared.lock();
        if !shared.closed && shared.store.len() < shared.takers.len() {
            // A taker looks once more under the lock before it gives up, so this one is promised.
            shared.store.push(End::Back, (value, None));
            self.unlock(shared, None);
            return Ok(());
        } else if timeout.is_zero() {
            return Err(if shared.closed {
                InsertError::Closed(value)
            } else {
                InsertError::Full(value)
            });
        }
        drop(shared);
        let (parker, deadline) = (Parker::new(), Clock::System.after(Some(timeout)));
        let sender = parker.waker();
        let slot = self
            .insert_parcel(End::Back, value, Some(&sender), timeout)?
            .expect("the store has slots");
        let mut check = || {
            let mut shared = self.shared.lock();
            if !shared.store.holds(slot, &sender) {
                return Some(Ok(()));
            }
            let error = if shared.closed { InsertError::Closed } else { InsertError::Full };
            let gives_up = shared.closed || Clock::System.has_reached(deadline);
            let value = gives_up.then(|| shared.store.take_back(slot))??;
            self.unlock(shared, None);
            Some(Err(error(value)))
        };
        spin_then(
            Pace::EAGER,
            &mut check,
            |check| check(),
            |check| loop {
                Clock::System.park_until(&parker, deadline);
                if let Some(result) = check() {
                    return result;
                }
            },
        )
    }

    /// Calls `attempt` until it gives something or the time is up, waiting in line between.
    fn retry<R>(
        &self,
        side: Side,
        timeout: Duration,
        mut attempt: impl Attempt<T, R>,
    ) -> Option<R> {
        let now = |attempt: &mut _| self.try_once(side, attempt, &mut None, None).ok();
        let first = now(&mut attempt);
        if first.is_some() || timeout.is_zero() {
            return first;
        }
        let deadline = Clock::System.after(Some(timeout));
        let sleep = |attempt: &mut _| {
            let (parker, mut turn) = (Parker::new(), None);
            loop {
                let waker = (!Clock::System.has_reached(deadline)).then(|| parker.waker());
                match self.try_once(side, attempt, &mut turn, waker) {
                    Err(until_due) if turn.is_some() => Clock::System
                        .park_until(&parker, deadline.min(Clock::System.after(until_due))),
                    result => return result.ok(),
                }
            }
        };
        // One that spins has no place in line, and cannot be promised a value.
        if self.fair || self.capacity == 0 {
            return sleep(&mut attempt);
        }
        spin_then(Pace::STEADY, &mut attempt, |attempt| now(attempt).map(Some), sleep)
    }

    /// If the attempt fails, joins the line with `waker` or, given none, leaves it. The error says
    /// how soon to look again without being woken.
    fn try_once<R>(
        &self,
        side: Side,
        attempt: &mut impl Attempt<T, R>,
        turn: &mut Option<Turn>,
        waker: Option<Waker>,
    ) -> Result<R, Option<Duration>> {
        let mut shared = self.shared.lock();
        let result = attempt(&mut shared, *turn);
        let line = if side == Side::Taking { &mut shared.takers } else { &mut shared.putters };
        if let (None, Some(waker)) = (&result, waker) {
            let _ours = line.wait(turn, waker);
            // Only the first taker watches the time, and wakes the next as it leaves.
            let watches = side == Side::Taking && line.is_next(*turn);
            let due = shared.store.next_due().filter(|_| watches);
            return Err(due.map(|due| due.saturating_duration_since(Instant::now())));
        }
        let left = turn.take().map(|turn| line.leave(turn));
        if result.is_some() || left.is_some() {
            self.unlock(shared, None);
        }
        result.ok_or(None)
    }

    /// Unlocks, and wakes whoever can now go on.
    fn unlock(&self, mut shared: Guard<'_, Shared<T>>, senders: impl IntoIterator<Item = Waker>) {
        let (mut taker, mut putter) = (None, None);
        if !shared.takers.is_empty() && (shared.closed || shared.store.len() > 0) {
            taker = shared.takers.notify();
        }
        if !shared.putters.is_empty() && (shared.closed || shared.store.len() < self.capacity) {
            putter = shared.putters.notify();
        }
        drop(shared);
        taker.into_iter().chain(putter).chain(senders).for_each(Waker::wake);
    }
}

impl<T, K> fmt::Debug for BlockingQueue<T, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockingQueue")
            .field("len", &self.len())
            .field("closed", &self.is_closed())
            .finish()
    }
}

#[cfg(all(test, not(any(pool_loom, pool_shuttle))))]
#[test]
fn a_fair_taker_whose_time_is_up_takes_the_value_that_it_was_promised() {
    let (queue, mut turns) = (super::SynchronousQueue::fair(), [None, None]);
    for turn in &mut turns {
        let _none = queue.shared.lock().takers.wait(turn, Waker::noop().clone());
    }
    assert_eq!([1, 2, 3].map(|value| queue.offer(value).is_ok()), [true, true, false]);
    let mut last_try = |taker: usize| {
        let mut pop = |shared: &mut Shared<u8>, turn| queue.pop(shared, End::Front, turn);
        queue.try_once(Side::Taking, &mut pop, &mut turns[taker], None).map(|(value, _)| value)
    };
    assert_eq!([last_try(1), last_try(0)], [Ok(1), Ok(2)]);
}
