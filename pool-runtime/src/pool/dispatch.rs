//! Sends a task down a fast path if one is sure to be right, and otherwise to a `Submission`.
//!
//! The caller is a thread, which may have to wait or to run the task.

use super::submission::{Caller, Submission, Submitted};
use super::{Options, Pool, worker};
use crate::task::{CellRef, Context, Job, MakeJob, Site};

impl Pool {
    /// Takes any task. It comes as an `Option` so that it need not be copied into one.
    #[inline(never)]
    pub(super) fn dispatch(
        &self,
        mut job: Option<Job>,
        options: Option<&mut Options>,
    ) -> Submitted {
        self.try_fast_path(&mut job, options.as_deref().unwrap_or(&Options::new()));
        if job.is_none() { Ok(None) } else { self.dispatch_slowly(job, options) }
    }

    /// Takes a task with no cell. Inlined, this writes the closure from registers straight into its
    /// slot. That is under the lock, so making the job must not allocate.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn dispatch_inline(
        &self,
        job: impl MakeJob,
        options: Option<&mut Options>,
    ) -> Submitted {
        let engine = self.engine();
        let is_fork = || engine.steals() && worker::is_current(engine);
        match options.as_deref().map_or(Some(None), Options::sole_priority) {
            Some(priority) if self.honours(priority) && !is_fork() && !self.needs_extras() => {
                self.finish_dispatch(engine.try_enqueue(job, priority.unwrap_or(0)), options)
            }
            _ => self.dispatch(Some(job.make()), options),
        }
    }

    /// Takes a task with no options and a cell. One copy of this serves every function.
    #[inline(never)]
    pub(super) fn dispatch_cell(&self, site: &'static Site, cell: CellRef) -> Submitted {
        let job = move || Job::from_parts((site, cell));
        if self.needs_extras() {
            return self.dispatch(Some(job()), None);
        }
        self.finish_dispatch(self.try_plain(job), None)
    }

    /// Gives the task its context, and takes it if that needs no waiting.
    pub(super) fn try_fast_path(&self, job: &mut Option<Job>, options: &Options) {
        let engine = self.engine();
        let Options { priority, ref key, delay, queue_timeout, due, periodic } = *options;
        if !periodic {
            Job::capture_context(job);
        }
        if key.is_some() || due.is_some() {
            return;
        }
        match (priority, delay, queue_timeout.or(engine.signals.queue_timeout())) {
            _ if !self.honours(priority) => {}
            (None, None, None) => _ = self.try_plain(job),
            (Some(priority), None, None) => _ = engine.try_enqueue(job, priority),
            (_, None, Some(timeout)) => {
                engine.try_enqueue_expiring(job, priority.unwrap_or(0), timeout)
            }
            (None, Some(delay), None) => engine.try_delay(job, delay),
            (_, Some(_), _) => {}
        }
    }

    #[inline(always)]
    fn honours(&self, priority: Option<i32>) -> bool {
        priority.is_none() || self.engine().honours_priority
    }

    /// Whether even a task with no options needs a deadline or a context.
    #[inline(always)]
    fn needs_extras(&self) -> bool {
        self.engine().signals.queue_timeout().is_some() || Context::is_present()
    }

    /// Returns the task if no fast path takes it.
    #[inline(always)]
    fn try_plain<J: MakeJob>(&self, job: J) -> Option<J> {
        let engine = self.engine();
        let job = if engine.steals() { worker::fork(engine, job)? } else { job };
        engine.try_enqueue(job, 0)
    }

    #[inline(always)]
    fn finish_dispatch(
        &self,
        left: Option<impl MakeJob>,
        options: Option<&mut Options>,
    ) -> Submitted {
        match left {
            None => Ok(None),
            Some(job) => self.dispatch_slowly(Some(job.make()), options),
        }
    }

    #[cold]
    fn dispatch_slowly(&self, job: Option<Job>, options: Option<&mut Options>) -> Submitted {
        let options = options.map(std::mem::take).unwrap_or_default();
        Submission::new(self, job, options, Caller::Thread).complete()
    }
}
