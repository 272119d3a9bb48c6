//! The one way into a pool.
//!
//! `options` turns what is said about a task into data on it. `admission` decides whether there is
//! room, and `policy` what becomes of the task if there is none.

mod admission;
mod handler;
mod options;
mod policy;

use std::sync::Arc;

pub use options::Options;
use options::Terms;

use super::engine::{Engine, Pool};
use super::worker;
use crate::spec::Discipline;
use crate::task::runtime::Runtime;
use crate::task::{Job, TaskError};

/// Who submits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Caller {
    /// A thread that gets no handle. It waits for room here, and is given any error.
    Detached,
    /// A thread that gets a handle, which holds any error and any wait for room.
    Handle,
    /// As `Handle`, but it must not be blocked, or made to run anything.
    Future,
    /// As `Handle`, in a scope. From one of the pool's own workers the task is a fork, on any pool
    /// and past any limit.
    Scope(WhenFull),
}

/// What becomes of a scoped task that finds its pool full.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WhenFull {
    Policy,
    Wait,
}

/// On success, the pool that has the task, if that is not the one it was given to.
pub(crate) type Submitted = Result<Option<Pool>, TaskError>;

#[inline(always)]
pub(crate) fn submit(
    pool: &Pool,
    mut job: Job,
    options: Option<&mut Options>,
    caller: Caller,
) -> Submitted {
    let engine = pool.engine();
    let (runtime, mut terms) = (Runtime::current(), Terms::PLAIN);
    let is_bare = options.is_none() && runtime.is_none() && !Terms::may_apply(engine);
    let is_plain = is_bare || terms.attach(engine, &mut job, options, runtime, caller);
    let is_scoped = matches!(caller, Caller::Scope(_));
    let is_for_stealing = engine.discipline == Discipline::Stealing || is_scoped;
    if is_plain && is_for_stealing && worker::may_fork(engine, &job, is_scoped) {
        worker::fork(engine, job);
        return Ok(None);
    }
    let mut state = engine.lock();
    state.submitted += 1;
    if is_plain && state.is_sure_to_fit(&job) {
        engine.enqueue(state, job);
        return Ok(None);
    }
    Submission { pool, engine, terms: &terms, caller }.admit(state, job)
}

/// A task on its way into one pool, where that takes more than a look at a count.
struct Submission<'a> {
    pool: &'a Pool,
    engine: &'a Arc<Engine>,
    terms: &'a Terms,
    caller: Caller,
}

impl Submission<'_> {
    fn refuse(&self, job: Job, error: TaskError) -> Submitted {
        if self.caller == Caller::Detached {
            self.engine.abort_quietly(job, &error);
            return Err(error);
        }
        self.engine.abort(job, error);
        Ok(None)
    }
}
