//! Blocking queues for any type, after those of `java.util.concurrent`.
//!
//! All seven are a [`BlockingQueue`] and share its methods. They are built on the structures that
//! pools queue their tasks in.
//!
//! | Queue | Order | Adds |
//! |---|---|---|
//! | [`ArrayQueue`] | first in; allocates once | fairness |
//! | [`LinkedQueue`] | first in | |
//! | [`PriorityQueue`] | greatest, then first in | a comparator |
//! | [`DelayQueue`] | earliest, once due | |
//! | [`SynchronousQueue`] | hand to hand | fairness |
//! | [`TransferQueue`] | first in | waiting until a value is received |
//! | [`Deque`] | either end | |
//!
//! ```
//! use pool_runtime::queue::ArrayQueue;
//!
//! let queue = ArrayQueue::new(16);
//! let total = std::thread::scope(|scope| {
//!     scope.spawn(|| {
//!         (1..=100).for_each(|n| queue.put(n).unwrap());
//!         queue.close();
//!     });
//!     std::iter::from_fn(|| queue.take()).sum::<u32>()
//! });
//! assert_eq!(total, 5050);
//! ```

mod blocking;
mod fifo;
mod heap;
mod kinds;
mod linked;
mod store;

pub use blocking::{BlockingQueue, InsertError};
pub(crate) use fifo::{Fifo, NextSlot, Reader, Reading};
pub(crate) use heap::Heap;
pub use kinds::{
    ArrayQueue, DelayQueue, Deque, LinkedQueue, PriorityQueue, SynchronousQueue, TransferQueue,
    kind,
};
pub(crate) use linked::Linked;
pub use store::Delayed;
