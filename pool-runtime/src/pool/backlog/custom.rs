//! A queue that the user has written.

use std::collections::{BTreeMap, VecDeque};

use crate::report;
use crate::task::Site;

/// Decides the order in which a pool's tasks run.
///
/// It holds only tickets. The pool keeps the tasks and enforces `queue.capacity`, and if the
/// queue panics or loses a ticket, the pool runs the oldest task. Its methods are called under
/// a lock of the pool's, so they must be quick and must not use the pool.
///
/// ```
/// use pool_runtime::{QueuedTask, WorkQueue, work_queue};
///
/// #[derive(Default)]
/// struct NewestFirst(Vec<QueuedTask>);
///
/// impl WorkQueue for NewestFirst {
///     fn offer(&mut self, task: QueuedTask) -> bool {
///         self.0.push(task);
///         true
///     }
///     fn poll(&mut self) -> Option<QueuedTask> {
///         self.0.pop()
///     }
///     fn remove(&mut self, task: QueuedTask) {
///         self.0.retain(|other| *other != task);
///     }
/// }
///
/// // In pools.yaml: `queue: newest_first`.
/// #[work_queue(name = "newest_first")]
/// fn newest_first() -> NewestFirst {
///     NewestFirst::default()
/// }
/// ```
pub trait WorkQueue: Send + 'static {
    /// Takes a task, or returns false to say that the queue is full.
    fn offer(&mut self, task: QueuedTask) -> bool;

    /// Gives up the task to run next.
    fn poll(&mut self) -> Option<QueuedTask>;

    /// Forgets a task that was cancelled, expired or run out of turn.
    fn remove(&mut self, task: QueuedTask);
}

/// Stands for a task in a [`WorkQueue`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct QueuedTask {
    id: u64,
    function: &'static str,
    priority: i32,
}

impl QueuedTask {
    fn new(id: u64, site: &Site, priority: i32) -> Self {
        Self { id, function: site.name(), priority }
    }

    /// Unique in its pool, and greater for a later arrival.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The function's path, or the `name` in its attribute.
    pub fn function(&self) -> &'static str {
        self.function
    }

    /// The task's priority; 0 if it has none.
    pub fn priority(&self) -> i32 {
        self.priority
    }
}

/// A user's queue orders tickets. Their slots stay here, so that it cannot lose a task.
pub(super) struct Custom {
    queue: Box<dyn WorkQueue>,
    slots: BTreeMap<u64, (u32, QueuedTask)>,
    /// Tasks that the user's queue has refused. They are offered again as it empties.
    refused: VecDeque<QueuedTask>,
}

impl Custom {
    pub fn new(queue: Box<dyn WorkQueue>) -> Self {
        Self { queue, slots: BTreeMap::new(), refused: VecDeque::new() }
    }

    pub fn refused(&self) -> usize {
        self.refused.len()
    }

    pub fn push(&mut self, slot: u32, id: u64, site: &Site, priority: i32) {
        let ticket = QueuedTask::new(id, site, priority);
        self.slots.insert(id, (slot, ticket));
        if !self.refused.is_empty() || !self.offer(ticket) {
            self.refused.push_back(ticket);
        }
    }

    /// Takes the slot that the user's queue chooses or, if it has no good answer, the oldest.
    pub fn pop(&mut self) -> Option<u32> {
        let oldest = *self.slots.keys().next()?;
        let chosen = report::contain("a work queue's `poll`", || self.queue.poll()).flatten();
        let Some((slot, _)) = chosen.and_then(|ticket| self.slots.remove(&ticket.id)) else {
            return self.remove(oldest);
        };
        self.refused.retain(|&other| Some(other) != chosen);
        self.offer_refused();
        Some(slot)
    }

    pub fn remove(&mut self, id: u64) -> Option<u32> {
        let (slot, ticket) = self.slots.remove(&id)?;
        if let Some(index) = self.refused.iter().rposition(|&other| other == ticket) {
            self.refused.remove(index);
        } else {
            report::contain("a work queue's `remove`", || self.queue.remove(ticket));
            self.offer_refused();
        }
        Some(slot)
    }

    /// A panic counts as taking the ticket and losing it.
    fn offer(&mut self, ticket: QueuedTask) -> bool {
        report::contain("a work queue's `offer`", || self.queue.offer(ticket)) != Some(false)
    }

    fn offer_refused(&mut self) {
        while self.refused.front().copied().is_some_and(|ticket| self.offer(ticket)) {
            self.refused.pop_front();
        }
    }
}
