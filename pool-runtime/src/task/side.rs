//! What a cell holds for others, under a lock of its own.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::Waker;

use super::{Children, Member, ThreadToken};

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
    /// The scopes that it has open.
    pub scopes: Vec<Arc<dyn Children>>,
    /// Of its body, in `sleep`.
    pub sleepers: Wakers,
    /// Of threads that wait until it is done. A scope and a handle may both do that.
    pub watchers: Wakers,
    /// What to report if nobody reads the `Err` that it returned.
    pub unread: Option<String>,
}

/// The latest waker of each thread.
#[derive(Default)]
pub(super) struct Wakers(Vec<(ThreadToken, Waker)>);

impl Wakers {
    pub fn register(&mut self, waker: Waker) {
        let thread = ThreadToken::current();
        self.0.retain(|(other, _)| *other != thread);
        self.0.push((thread, waker));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self) -> impl Iterator<Item = Waker> + use<> {
        std::mem::take(&mut self.0).into_iter().map(|(_, waker)| waker)
    }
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
        self.sleepers.0.clear();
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
