//! The seven queues, and what each adds to the common methods.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use super::store::{End, Store};
use super::{BlockingQueue, Delayed, Fifo, Heap, InsertError, Linked};

/// The markers that tell the seven queues apart.
#[allow(missing_docs)] // Each is documented by its alias.
pub mod kind {
    pub enum Array {}
    pub enum Linked {}
    pub enum Priority {}
    pub enum Delay {}
    pub enum Synchronous {}
    pub enum Transfer {}
    pub enum Deque {}
}

/// First in, first out. Room for every value is allocated once, at the first insertion.
///
/// ```
/// let queue = pool_runtime::queue::ArrayQueue::fair(2);
/// queue.put("first").unwrap();
/// assert_eq!(queue.remaining_capacity(), 1);
/// ```
pub type ArrayQueue<T> = BlockingQueue<T, kind::Array>;

/// First in, first out, in memory that follows the length.
///
/// ```
/// let queue = pool_runtime::queue::LinkedQueue::new(usize::MAX);
/// (1..=3).for_each(|n| queue.put(n).unwrap());
/// assert_eq!(queue.drain(), [1, 2, 3]);
/// ```
pub type LinkedQueue<T> = BlockingQueue<T, kind::Linked>;

/// The greatest value first; equal ones in the order of their arrival.
///
/// ```
/// let queue = pool_runtime::queue::PriorityQueue::with_comparator(8, |a: &&str, b| a.len().cmp(&b.len()));
/// ["a", "ccc", "b"].into_iter().for_each(|word| queue.put(word).unwrap());
/// assert_eq!(queue.drain(), ["ccc", "a", "b"]);
/// ```
pub type PriorityQueue<T> = BlockingQueue<T, kind::Priority>;

/// Each value once it is [due](Delayed), the earliest first.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let queue = pool_runtime::queue::DelayQueue::new(8);
/// queue.put((Instant::now() + Duration::from_secs(60), "later")).unwrap();
/// assert_eq!((queue.len(), queue.poll()), (1, None));
/// ```
pub type DelayQueue<T> = BlockingQueue<T, kind::Delay>;

/// Holds nothing: each insertion waits for a thread to take the value.
///
/// ```
/// let queue = pool_runtime::queue::SynchronousQueue::new();
/// assert!(queue.offer(1).is_err());
/// std::thread::scope(|scope| {
///     scope.spawn(|| queue.put(2));
///     assert_eq!(queue.take(), Some(2));
/// });
/// ```
pub type SynchronousQueue<T> = BlockingQueue<T, kind::Synchronous>;

/// First in, first out, and a sender may wait until its value has been received.
///
/// ```
/// let queue = pool_runtime::queue::TransferQueue::new(8);
/// assert!(queue.try_transfer(1).is_err());
/// std::thread::scope(|scope| {
///     scope.spawn(|| queue.take());
///     queue.transfer(2).unwrap();
/// });
/// ```
pub type TransferQueue<T> = BlockingQueue<T, kind::Transfer>;

/// A queue with two ends. The common methods insert at the back and take from the front.
///
/// ```
/// let deque = pool_runtime::queue::Deque::new(8);
/// deque.put(2).unwrap();
/// deque.put_front(1).unwrap();
/// assert_eq!((deque.take_back(), deque.take()), (Some(2), Some(1)));
/// ```
pub type Deque<T> = BlockingQueue<T, kind::Deque>;

#[track_caller]
fn bounded<T, K>(store: Store<T>, capacity: usize, fair: bool) -> BlockingQueue<T, K> {
    assert!(capacity > 0, "a capacity of 0 holds nothing; use a `SynchronousQueue`");
    BlockingQueue::with(store, capacity, fair)
}

/// Declares `new` for a kind whose store needs no argument.
macro_rules! constructor {
    ($store:expr) => {
        /// A queue for at most `capacity` values; `usize::MAX` sets no bound.
        ///
        /// # Panics
        ///
        /// If `capacity` is 0.
        #[track_caller]
        pub fn new(capacity: usize) -> Self {
            bounded($store, capacity, false)
        }
    };
}

impl<T> ArrayQueue<T> {
    /// A queue for at most `capacity` values.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0 or over 4,194,304.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        Self::preallocated(capacity, false)
    }

    /// As `new`, but threads that wait are served strictly in order of arrival.
    #[track_caller]
    pub fn fair(capacity: usize) -> Self {
        Self::preallocated(capacity, true)
    }

    #[track_caller]
    fn preallocated(capacity: usize, fair: bool) -> Self {
        let limit = crate::spec::MAX_ARRAY_CAPACITY;
        assert!(
            capacity <= limit,
            "an `ArrayQueue` holds at most {limit} values; use a `LinkedQueue`"
        );
        let mut fifo = Fifo::new();
        fifo.reserve(capacity);
        bounded(Store::Fifo(fifo), capacity, fair)
    }
}

impl<T> LinkedQueue<T> {
    constructor!(Store::Fifo(Fifo::new()));
}

impl<T: Ord + 'static> PriorityQueue<T> {
    constructor!(Store::Priority(Heap::default(), Arc::new(T::cmp)));
}

impl<T> PriorityQueue<T> {
    /// As `new`, with the order given by `comparator`. If that panics, the panic is reported and
    /// the two values count as equal.
    #[track_caller]
    pub fn with_comparator(
        capacity: usize,
        comparator: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static,
    ) -> Self {
        bounded(Store::Priority(Heap::default(), Arc::new(comparator)), capacity, false)
    }
}

impl<T: Delayed> DelayQueue<T> {
    constructor!(Store::Delay(Heap::default(), T::due));
}

impl<T> SynchronousQueue<T> {
    /// A queue in which a newcomer may take a value ahead of a thread that waits.
    pub fn new() -> Self {
        Self::with(Store::Listed(Linked::default()), 0, false)
    }

    /// A queue in which threads that wait are served strictly in order of arrival.
    pub fn fair() -> Self {
        Self::with(Store::Listed(Linked::default()), 0, true)
    }
}

impl<T> Default for SynchronousQueue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> TransferQueue<T> {
    constructor!(Store::Listed(Linked::default()));

    /// Inserts a value and waits until a thread has it.
    ///
    /// # Errors
    ///
    /// Gives the value back if the queue is closed first.
    pub fn transfer(&self, value: T) -> Result<(), InsertError<T>> {
        self.hand_over(value, Duration::MAX)
    }

    /// Gives a value to a thread that is already waiting for one.
    ///
    /// # Errors
    ///
    /// Gives the value back if there is none, or the queue is closed.
    pub fn try_transfer(&self, value: T) -> Result<(), InsertError<T>> {
        self.hand_over(value, Duration::ZERO)
    }

    /// As [`transfer`](Self::transfer), but waits at most `timeout`.
    ///
    /// # Errors
    ///
    /// Gives the value back if nobody takes it in time, or the queue is closed.
    pub fn try_transfer_timeout(&self, value: T, timeout: Duration) -> Result<(), InsertError<T>> {
        self.hand_over(value, timeout)
    }
}

#[allow(clippy::missing_errors_doc)] // Each refers to the method that says.
impl<T> Deque<T> {
    constructor!(Store::Listed(Linked::default()));

    /// As [`offer`](Self::offer), at the front.
    pub fn offer_front(&self, value: T) -> Result<(), InsertError<T>> {
        self.insert(End::Front, value, Duration::ZERO)
    }

    /// As [`offer_timeout`](Self::offer_timeout), at the front.
    pub fn offer_front_timeout(&self, value: T, timeout: Duration) -> Result<(), InsertError<T>> {
        self.insert(End::Front, value, timeout)
    }

    /// As [`put`](Self::put), at the front.
    pub fn put_front(&self, value: T) -> Result<(), InsertError<T>> {
        self.insert(End::Front, value, Duration::MAX)
    }

    /// As [`poll`](Self::poll), from the back.
    pub fn poll_back(&self) -> Option<T> {
        self.extract(End::Back, Duration::ZERO)
    }

    /// As [`poll_timeout`](Self::poll_timeout), from the back.
    pub fn poll_back_timeout(&self, timeout: Duration) -> Option<T> {
        self.extract(End::Back, timeout)
    }

    /// As [`take`](Self::take), from the back.
    pub fn take_back(&self) -> Option<T> {
        self.extract(End::Back, Duration::MAX)
    }

    /// As [`peek`](Self::peek), at the back.
    pub fn peek_back(&self) -> Option<T>
    where
        T: Clone,
    {
        self.peek_at(End::Back)
    }
}
