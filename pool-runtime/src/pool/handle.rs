//! The half of a task that its submitter holds.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::engine::wake_all;
use super::home::Home;
use super::ledger::Fate;
use super::verdict::Verdict;
use super::{Engine, wait, worker};
use crate::sync::Moment;
use crate::task::{CellRef, Claim, Handle, Place, Site, TaskError};

/// A handle to a task's result: [`join`](Self::join) it, or `.await` it on any executor.
///
/// Every handle resolves. Dropping one lets the task run, and a [`TaskError`] is then reported.
///
/// ```
/// use std::time::Duration;
///
/// let task = pool_runtime::pool("cpu")?.submit(|| 6 * 7);
/// match task.join_timeout(Duration::from_secs(10)) {
///     Ok(result) => assert_eq!(result?, 42),
///     Err(unfinished) => drop(unfinished.cancel()),
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "join or await the task; if nobody needs its result, use `detach` or `execute`"]
pub struct Task<T> {
    handle: Handle<T>,
    site: &'static Site,
    home: Home,
}

impl<T> Task<T> {
    #[inline]
    pub(super) fn new(site: &'static Site, handle: Handle<T>, home: Home) -> Self {
        wait::note_submission(handle.cell());
        Self { handle, site, home }
    }

    /// Waits for the result. A worker of the same pool runs the task itself if it is still queued.
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran, or if the wait could never end.
    #[inline]
    pub fn join(mut self) -> Result<T, TaskError> {
        if self.handle.cell().place() == Place::Forked && worker::join_fork(self.handle.sole()) {
            wait::note_wait();
            if let home @ Home::Counted(_) = self.home {
                worker::take_back(home);
            }
            return self.handle.take().expect("a task that has run has a result");
        }
        if !self.is_finished() {
            wait::untimed(&self.home, self.site, self.handle.cell())?;
        }
        self.result()
    }

    /// Waits at most `timeout` for the result.
    ///
    /// # Errors
    ///
    /// Gives the handle back if the time runs out. The task is not affected.
    pub fn join_timeout(mut self, timeout: Duration) -> Result<Result<T, TaskError>, Self> {
        if self.finishes_by(self.home.clock.after(Some(timeout))) {
            Ok(self.result())
        } else {
            Err(self)
        }
    }

    /// Whether `join` would return at once.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.handle.cell().is_done()
    }

    /// Stops the task from starting: its slot is freed, its closure is dropped, and it resolves
    /// as [`TaskError::Cancelled`].
    ///
    /// Returns false if it has started. Then [`cancelled`](crate::cancelled) becomes true inside
    /// it, and its result is whatever it returns.
    pub fn cancel(&self) -> bool {
        self.home.stop(self.site, self.handle.cell(), None)
    }

    pub(super) fn stop(&self, verdict: &Verdict) -> bool {
        self.home.stop(self.site, self.handle.cell(), Some(verdict))
    }

    pub(super) fn site(&self) -> &'static Site {
        self.site
    }

    pub(super) fn finishes_by(&self, deadline: Moment) -> bool {
        self.is_finished() || wait::timed(&self.home, self.site, self.handle.cell(), deadline)
    }

    /// Has `waker` woken when the task is done. Returns true if it is already.
    pub(super) fn watch(&self, waker: &Waker) -> bool {
        self.is_finished() || wait::watch(&self.home, self.site, self.handle.cell(), waker)
    }

    /// Runs the task here, if this thread is a worker that may.
    pub(super) fn help(&self) -> bool {
        worker::help(&self.home, self.site, self.handle.cell())
    }

    #[inline(always)]
    fn result(&mut self) -> Result<T, TaskError> {
        assert!(!self.handle.is_taken(), "a task's result is taken once");
        self.handle
            .take()
            .unwrap_or_else(|| Err(Verdict::CANCELLED.error(self.site, &self.home.name)))
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // An async body may be racing this task against a timer, so its worker steps in only
        // when no other is free.
        let engine = &*self.home;
        let ready = self.watch(cx.waker())
            || (worker::is_current(engine) && engine.is_backlogged() && self.help());
        if ready && self.is_finished() { Poll::Ready(self.result()) } else { Poll::Pending }
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("function", &self.site.name())
            .field("pool", &self.home.name)
            .field("finished", &self.is_finished())
            .finish()
    }
}

pub(super) struct CancelOnDrop<T>(pub Task<T>);

impl<T> Drop for CancelOnDrop<T> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Can stop a task, but has no claim on its result.
pub(crate) struct Revoker {
    pub(super) site: &'static Site,
    pub(super) cell: CellRef,
    pub(super) home: Home,
}

impl Revoker {
    /// Stops the task only if it has not started.
    pub fn withdraw(self) {
        self.home.revoke(self.site, &self.cell, &Verdict::CANCELLED);
    }

    /// As `Task::cancel`.
    pub fn cancel(self) {
        self.home.stop(self.site, &self.cell, None);
    }
}

impl Engine {
    /// Revokes a task or, if it is running, asks it to stop. Returns whether it was revoked.
    /// With no verdict it is cancelled, and that error is made only if someone reads it.
    fn stop(
        self: &Arc<Self>,
        site: &'static Site,
        cell: &CellRef,
        verdict: Option<&Verdict>,
    ) -> bool {
        let end = |claim: Claim| match verdict {
            Some(verdict) => self.fail(claim, verdict),
            None => {
                self.ledger.count(site, Fate::Cancelled);
                claim.discard();
            }
        };
        let revoked = self.claim_back(site, cell).map(end).is_some();
        if !cell.is_done() {
            cell.ask_to_stop();
            let nappers: Vec<_> = self.state.lock().nappers.notify_all().collect();
            wake_all(nappers);
        }
        revoked
    }
}
