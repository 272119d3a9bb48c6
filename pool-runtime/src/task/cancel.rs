//! Stopping a task from outside, and with it the tasks that it waits for.

use std::ops::Deref;
use std::sync::Arc;

use super::{Abandoned, CellRef, Reason, Site};

/// The pool that has a task.
pub(crate) trait Owner: Send + Sync {
    /// Ends the task if it has not started, and returns whether it did. With no reason it is
    /// cancelled, and that error is made only if someone reads it.
    fn revoke(&self, site: &'static Site, cell: &CellRef, reason: Option<&Reason>) -> bool;
}

/// The tasks of a scope, which the task that opened it knows as a whole.
pub(crate) trait Children: Send + Sync {
    fn members(&self) -> Vec<Member>;
}

/// A reference that is counted only if it must be.
pub(crate) enum Shared<T: ?Sized + 'static> {
    Static(&'static T),
    Counted(Arc<T>),
}

impl<T: ?Sized> Clone for Shared<T> {
    #[inline]
    fn clone(&self) -> Self {
        match self {
            Self::Static(value) => Self::Static(value),
            Self::Counted(value) => Self::Counted(value.clone()),
        }
    }
}

impl<T: ?Sized> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self {
            Self::Static(value) => value,
            Self::Counted(value) => value,
        }
    }
}

/// A task as its parent or its context knows it: it can be stopped, but its result is not theirs.
#[derive(Clone)]
pub(crate) struct Member {
    pub site: &'static Site,
    pub cell: CellRef,
    pub owner: Shared<dyn Owner>,
}

impl Member {
    /// Adds this to a list. Those that have ended go when it would grow, so the list stays within
    /// twice the live ones, at a constant cost for each.
    #[inline]
    pub fn join(self, members: &mut Vec<Self>) {
        if members.len() == members.capacity() {
            members.retain(|member| !member.cell.is_done());
            members.reserve(members.len());
        }
        members.push(self);
    }

    /// Stops the task only if it has not started.
    pub fn withdraw(&self) -> bool {
        self.owner.revoke(self.site, &self.cell, None)
    }

    /// Withdraws the task and returns true. If it is running, asks it to stop, and does all this
    /// to its children.
    pub fn cancel(&self) -> bool {
        if self.withdraw() {
            return true;
        }
        // The sleepers are woken last, so that no worker comes free for a child that is to go.
        let (mut children, mut sleepers) = self.cell.ask_to_stop();
        // A task between two attempts may have just become withdrawable.
        self.withdraw();
        while let Some(child) = children.pop() {
            if !child.withdraw() {
                let (more, sleeper) = child.cell.ask_to_stop();
                child.withdraw();
                children.extend(more);
                sleepers.extend(sleeper);
            }
        }
        sleepers.into_iter().for_each(std::task::Waker::wake);
        false
    }

    /// Its context has been cancelled: it never starts, or else nobody waits for it any longer.
    pub fn abandon(&self) {
        let revoke = || self.owner.revoke(self.site, &self.cell, Some(&Reason::CONTEXT_CANCELLED));
        if !revoke() {
            self.cell.abandon_then(Abandoned::Cancelled, || ());
            revoke();
        }
    }
}
