//! Sends a task down a fast path if one is sure to be right, and otherwise to a `Submission`.

use super::submission::{Caller, Submission, Submitted};
use super::{Options, Pool, worker};
use crate::task::Job;

impl Pool {
    /// Takes the task in `job`, from a thread, which may have to wait or to run it.
    #[inline(always)]
    pub(super) fn dispatch(
        &self,
        job: &mut Option<Job>,
        options: Option<&mut Options>,
    ) -> Submitted {
        self.try_fast_path(job, options.as_deref());
        if job.is_none() { Ok(None) } else { self.dispatch_slowly(job, options) }
    }

    /// Gives the task its context, and takes it if that needs no waiting.
    #[inline(always)]
    pub(super) fn try_fast_path(&self, job: &mut Option<Job>, options: Option<&Options>) {
        match options {
            None => self.try_without_options(job),
            Some(options) => self.try_with_options(job, options),
        }
    }

    /// Not inlined, so that each pooled function costs only a call to this.
    #[inline(never)]
    fn try_without_options(&self, job: &mut Option<Job>) {
        let engine = self.engine();
        Job::capture_context(job);
        match engine.signals.queue_timeout() {
            Some(timeout) => engine.try_enqueue_expiring(job, 0, timeout),
            None => self.try_plain(job),
        }
    }

    fn try_with_options(&self, job: &mut Option<Job>, options: &Options) {
        let engine = self.engine();
        let Options { priority, ref key, delay, queue_timeout, due, periodic } = *options;
        if !periodic {
            Job::capture_context(job);
        }
        if key.is_some() || due.is_some() {
            return;
        }
        match (priority, delay, queue_timeout.or(engine.signals.queue_timeout())) {
            (Some(_), ..) if !engine.honours_priority => {}
            (None, None, None) => self.try_plain(job),
            (Some(priority), None, None) => engine.try_enqueue(job, priority),
            (_, None, Some(timeout)) => {
                engine.try_enqueue_expiring(job, priority.unwrap_or(0), timeout)
            }
            (None, Some(delay), None) => engine.try_delay(job, delay),
            (_, Some(_), _) => {}
        }
    }

    #[inline(always)]
    fn try_plain(&self, job: &mut Option<Job>) {
        let engine = self.engine();
        if !engine.steals() || !worker::fork(engine, job) {
            engine.try_enqueue(job, 0);
        }
    }

    #[cold]
    pub(super) fn dispatch_slowly(
        &self,
        job: &mut Option<Job>,
        options: Option<&mut Options>,
    ) -> Submitted {
        let options = options.map(std::mem::take).unwrap_or_default();
        Submission::new(self, job, options, Caller::Thread).complete()
    }
}
