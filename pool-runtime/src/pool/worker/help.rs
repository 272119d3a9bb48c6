//! A worker that waits for a task of its own pool may run that task itself.
//!
//! That saves the pool from a deadlock, but puts the task on a stack, and beside thread-locals,
//! that are in use. So it is done only where no other thread would run the task soon.

use std::sync::Arc;

use super::{Worker, with};
use crate::pool::engine::Engine;
use crate::spec::Discipline;
use crate::sync::Moment;
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::{CellRef, Job, Place, TaskContext};

/// How readily a worker runs the task that it waits for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Help {
    /// Only if no worker is free for it, and none may be started.
    IfNoWorkerIsFree,
    /// Also if it is a fork, or on a pool for forks.
    AsJoiner,
    /// Nothing else can move. It may then run a task with the same key that must come first.
    LastResort,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Helped {
    Ran,
    No,
    /// The task falls due at this time.
    NotBefore(Moment),
}

/// Runs an awaited task on this thread, if it is a worker that may.
#[inline]
pub(crate) fn help(engine: &Arc<Engine>, cell: &CellRef, help: Help) -> Helped {
    with(engine, |worker| worker.run_awaited(cell, help)).unwrap_or(Helped::No)
}

impl Worker {
    #[inline(never)]
    fn run_awaited(&self, cell: &CellRef, help: Help) -> Helped {
        // Inside this task, one with an earlier deadline would keep its waiter past that.
        let own_deadline = || {
            TaskContext::with_current(|it| it.map_or(Moment::NEVER, TaskContext::deadline_moment))
        };
        let is_urgent = cell.deadline() != Moment::NEVER && cell.deadline() < own_deadline();
        if cell.is_claimed() || (is_urgent && help != Help::LastResort) {
            return Helped::No;
        }
        let is_own_fork = cell.place() == Place::Forked
            && help != Help::IfNoWorkerIsFree
            && self.engine.signals.may_fork.load(Relaxed);
        let mut fork = None;
        if is_own_fork {
            self.owner.deque.take(cell, &mut fork);
        }
        match &mut fork {
            Some(job) => self.run_nested(job),
            None => match self.take_from_backlog(cell, help) {
                Ok(mut job) => self.run_nested(&mut job),
                Err(helped) => return helped,
            },
        }
        Helped::Ran
    }

    #[inline(never)]
    fn take_from_backlog(&self, cell: &CellRef, help: Help) -> Result<Job, Helped> {
        let engine = &self.engine;
        let is_fork = cell.place() == Place::Forked;
        if engine.discipline == Discipline::Strict && !is_fork {
            return Err(Helped::No);
        }
        let mut state = engine.lock();
        if let Place::Delayed(slot) = cell.place()
            && let Some(due) = state.timers.delayed.due(slot, cell)
        {
            if due > engine.clock.now() {
                return Err(Helped::NotBefore(due));
            }
            state.release_due(due, usize::MAX);
        }
        state.backlog.census();
        let is_for_forks = is_fork || engine.discipline == Discipline::Stealing;
        if help == Help::IfNoWorkerIsFree || (help == Help::AsJoiner && !is_for_forks) {
            let unserved = state.unserved() + usize::from(is_fork && !state.has_free_worker());
            let may_start = if engine.may_start(&state) { state.roster.headroom() } else { 0 };
            if unserved <= may_start {
                engine.add_workers(state, unserved);
                return Err(Helped::No);
            } else if may_start > 0 {
                engine.add_workers(state, may_start);
                state = engine.lock();
            }
        }
        if cell.place() == Place::Forked {
            engine.spill_forks(&mut state);
        }
        let job = state.backlog.take_for(cell, help == Help::LastResort, &self.permits());
        engine.settle(state);
        job.ok_or(Helped::No)
    }
}
