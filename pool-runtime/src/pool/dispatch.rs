//! Sends a task down a fast path if one is sure to be right, and otherwise to a `Submission`.

use super::submission::{Caller, Submission, Submitted};
use super::{Options, Pool, worker};
use crate::spec::Discipline;
use crate::task::{Context, Job};

impl Pool {
    /// Takes the task in `job`, from a thread, which may have to wait or to run it.
    #[inline(always)]
    pub(super) fn dispatch(
        &self,
        job: &mut Option<Job>,
        options: Option<&mut Options>,
    ) -> Submitted {
        match &options {
            None => self.try_fast_path(job),
            Some(options) => self.try_fast_path_with(job, options),
        }
        if job.is_none() { Ok(None) } else { self.dispatch_slowly(job, options) }
    }

    /// Takes a task with no options if it can, without ever waiting. Not inlined, so that each
    /// pooled function costs only a call to this.
    #[inline(never)]
    pub(super) fn try_fast_path(&self, job: &mut Option<Job>) {
        let engine = self.engine();
        if self.prepare(job)
            && (engine.discipline != Discipline::Stealing || !worker::fork(engine, job))
        {
            engine.try_enqueue(job, 0);
        }
    }

    /// As `try_fast_path`, for the options that have one.
    pub(super) fn try_fast_path_with(&self, job: &mut Option<Job>, options: &Options) {
        let engine = self.engine();
        match *options {
            Options { key: Some(_), .. }
            | Options { queue_timeout: Some(_), .. }
            | Options { due: Some(_), .. } => {}
            Options { priority: None, delay: None, .. } => self.try_fast_path(job),
            Options { priority: Some(priority), delay: None, .. }
                if engine.honours_priority && self.prepare(job) =>
            {
                engine.try_enqueue(job, priority)
            }
            Options { priority: None, delay: Some(delay), .. } if self.prepare(job) => {
                engine.try_delay(job, delay)
            }
            _ => {}
        }
    }

    /// Gives the task its context. Returns false if it needs more than a fast path does.
    #[inline(always)]
    fn prepare(&self, job: &mut Option<Job>) -> bool {
        let plain = self.engine().signals.queue_timeout().is_none();
        if plain && Context::is_possible() {
            Job::capture_context(job);
        }
        plain
    }

    #[cold]
    fn dispatch_slowly(&self, job: &mut Option<Job>, options: Option<&mut Options>) -> Submitted {
        let options = options.map(std::mem::take).unwrap_or_default();
        Submission::new(self, job, options, Caller::Thread).complete()
    }
}
