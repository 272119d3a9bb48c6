//! Which contexts lie below which, and what to do when one is cancelled.
//!
//! A tree is kept as a list of brackets: a context is an opening and a closing one, with all of
//! its descendants between them. So a context that is dropped just takes its two out, and its
//! children are then its parent's. Nothing points up, so a chain of any length keeps only its live
//! links, and cancelling is a walk from one bracket to the other, with no recursion.

use std::any::Any;
use std::sync::{Arc, Weak};
use std::task::Waker;

use crate::queue::Linked;
use crate::report;
use crate::sync::atomic::{AtomicBool, Ordering::*};
use crate::sync::{Lock, Turn, WaitList};
use crate::task::Member;

pub(super) type Value = Arc<dyn Any + Send + Sync>;

/// An opening bracket has its context, and a closing one nothing.
type Tree = Arc<Lock<Linked<Option<Weak<Node>>>>>;

pub(super) struct Node {
    /// At most one of each type.
    pub values: Box<[Value]>,
    /// Set under the tree's lock, as the brackets are taken out.
    cancelled: AtomicBool,
    tree: Tree,
    open: u32,
    close: u32,
    /// Whoever joins looks at `cancelled` under this lock, and a canceller empties it after setting
    /// that. So each member is stopped by one or the other.
    dependants: Lock<Dependants>,
}

#[derive(Default)]
struct Dependants {
    tasks: Vec<Member>,
    sleepers: WaitList,
}

impl Node {
    /// A context below `parent`, or the root of a new tree.
    pub fn new(parent: Option<&Self>, values: Box<[Value]>) -> Arc<Self> {
        let new_tree = || Arc::new(Lock::new(Linked::default()));
        let tree: Tree = parent.map_or_else(new_tree, |parent| parent.tree.clone());
        let locked = tree.clone();
        // Held until the context exists, so that a canceller cannot miss it.
        let mut brackets = locked.lock();
        let cancelled = parent.is_some_and(Self::is_cancelled);
        Arc::new_cyclic(|node| {
            let mut insert = |bracket| match parent {
                _ if cancelled => 0,
                Some(parent) => brackets.insert_before(parent.close, bracket),
                None => brackets.push_back(bracket),
            };
            let (open, close) = (insert(Some(node.clone())), insert(None));
            let (cancelled, dependants) =
                (AtomicBool::new(cancelled), Lock::new(Dependants::default()));
            Self { values, cancelled, tree, open, close, dependants }
        })
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Acquire)
    }

    pub fn cancel(&self) {
        let mut brackets = self.tree.lock();
        if self.is_cancelled() {
            return;
        }
        let within = |&slot: &u32| brackets.after(slot).filter(|_| slot != self.close);
        let slots = std::iter::successors(Some(self.open), within);
        // One that is being dropped takes out its own brackets.
        let nodes: Vec<_> = slots.filter_map(|slot| brackets[slot].as_ref()?.upgrade()).collect();
        for node in &nodes {
            node.cancelled.store(true, Release);
            brackets.remove(node.open);
            brackets.remove(node.close);
        }
        drop(brackets);
        for node in nodes {
            let Dependants { tasks, mut sleepers } = std::mem::take(&mut *node.dependants.lock());
            tasks.iter().for_each(Member::abandon);
            for sleeper in sleepers.notify_all() {
                report::contain("a waker", || sleeper.wake());
            }
        }
    }

    /// Has the task stopped when this is cancelled.
    #[inline]
    pub fn enrol(&self, member: Member) {
        let mut dependants = self.dependants.lock();
        if self.is_cancelled() {
            drop(dependants);
            return member.abandon();
        }
        member.join(&mut dependants.tasks);
    }

    /// Has `waker` woken when this is cancelled, until `forget` is called.
    pub fn watch(&self, turn: &mut Option<Turn>, waker: Waker) {
        let _replaced = self.dependants.lock().sleepers.wait(turn, waker);
    }

    pub fn forget(&self, turn: Turn) {
        let _waker = self.dependants.lock().sleepers.leave(turn);
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if !self.is_cancelled() {
            let mut brackets = self.tree.lock();
            brackets.remove(self.open);
            brackets.remove(self.close);
        }
    }
}
