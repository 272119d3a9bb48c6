//! What a cell holds for others, under a lock of its own.

use std::cell::RefCell;
use std::task::Waker;

use super::{Member, ThreadToken};

#[derive(Default)]
pub(super) struct Side {
    /// Of whoever waits for the task.
    pub waker: Option<Waker>,
    pub more: Option<Box<More>>,
}

/// What few tasks need.
#[derive(Default)]
pub(super) struct More {
    /// The tasks with handles that it has submitted while running. Some may have ended.
    pub children: Vec<Member>,
    /// Of its body, in `sleep`.
    pub sleepers: Vec<(ThreadToken, Waker)>,
    /// Of threads that wait until it is done. A scope and a handle may both do that.
    pub watchers: Vec<(ThreadToken, Waker)>,
    /// What to report if nobody reads the `Err` that it returned.
    pub unread: Option<String>,
}

thread_local! {
    /// Saves a task that forks two allocations. One is needed for each level of nesting.
    #[allow(clippy::vec_box)] // It is the boxes that are reused.
    static SPARE: RefCell<Vec<Box<More>>> = const { RefCell::new(Vec::new()) };
}

impl Side {
    #[inline]
    pub fn more(&mut self) -> &mut More {
        let spare = || SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        self.more.get_or_insert_with(|| spare().unwrap_or_default())
    }
}

impl More {
    #[inline]
    pub fn recycle(mut self: Box<Self>) {
        const KEPT: usize = 64;
        self.sleepers.clear();
        self.unread = None;
        self.children.clear();
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < KEPT && self.children.capacity() <= KEPT {
                spare.push(self);
            }
        });
    }
}
