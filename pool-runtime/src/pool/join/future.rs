//! Running an async body on a pool's thread.
//!
//! While the body is pending on nothing but tasks, its thread waits for them as a `join` would: it
//! helps, and takes part in the search for deadlocks.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::{Awaited, Sleep, Until};
use crate::sync::{Parker, Scoped, per_thread};
use crate::task::TaskContext;

/// A body that awaits more tasks than this is not checked for deadlock.
const CHECKED: usize = 64;

/// The tasks that were pending in one poll of a body.
struct Pending {
    waker: Waker,
    /// Each with whether it has the body's own waker.
    tasks: RefCell<Vec<(Awaited, bool)>>,
}

per_thread! {
    static PENDING: Scoped<Pending> = Scoped::new();
}

/// A task has been given `waker`, and is not ready.
pub(crate) fn note_pending(waker: &Waker, task: impl FnOnce() -> Awaited) {
    Scoped::get(&PENDING, |pending| {
        let pending = pending.filter(|pending| pending.tasks.borrow().len() < CHECKED)?;
        pending.tasks.borrow_mut().push((task(), waker.will_wake(&pending.waker)));
        Some(())
    });
}

/// Runs a future to its end on this thread. If the thread's context is cancelled or passes its
/// deadline first, the future is dropped at its next `.await`, and this gives `None`.
pub(crate) fn block_on_body<F: Future>(future: F) -> Option<F::Output> {
    let (mut future, parker) = (pin!(future), Parker::new());
    let pending = Pending { waker: parker.waker(), tasks: RefCell::default() };
    let mut poll = || {
        let poll = || future.as_mut().poll(&mut Context::from_waker(&pending.waker));
        Scoped::set(&PENDING, Some(&pending), poll)
    };
    if let Poll::Ready(output) = poll() {
        return Some(output);
    }
    let context = TaskContext::with_current(|context| context.cloned()).unwrap_or_default();
    let _watching = context.watch(parker.waker());
    // The clones of the waker that are ours: two from the start, and the context's if it took one.
    let ours = 2 + usize::from(context.can_be_cancelled());
    let mut sleep = Sleep::new(Until::Answered);
    while !context.is_cancelled() {
        let (tasks, are_direct): (Vec<_>, Vec<bool>) = pending.tasks.take().into_iter().unzip();
        let (clock, deadline) = (context.clock(), context.deadline_moment());
        match tasks.first() {
            None => clock.park_until(&parker, deadline),
            Some(first) => {
                // If only these tasks have the waker, nothing else can wake the body.
                let is_all = !are_direct.contains(&false)
                    && Arc::strong_count(&parker) == ours + tasks.len();
                let limit = first.engine.clock.after(context.remaining());
                sleep.once_for_any(&tasks, &parker, is_all, limit);
            }
        }
        if !context.is_cancelled()
            && let Poll::Ready(output) = poll()
        {
            return Some(output);
        }
    }
    None
}
