//! Giving a task to a user's rejection handler.

use std::sync::Arc;
use std::time::Duration;

use super::{Caller, Submission, Submitted, submit};
use crate::pool::engine::{Engine, Fixtures, Pool, RejectionHandler, Saturation, Setup, Ticket};
use crate::pool::metrics::EventKind;
use crate::pool::worker;
use crate::report;
use crate::spec::{
    DEFAULT_CAPACITY, Discipline, Growth, Order, QueueKind, Rejection, Sharing, Spec,
};
use crate::task::{Job, Report, Site, TaskError};

impl Ticket {
    /// Runs the task on this thread. Its result or panic goes to its handle.
    pub fn run(self) {
        self.redeem().into_iter().for_each(|(engine, job)| worker::run_on_caller(engine, job));
    }
}

impl Submission<'_> {
    pub(super) fn hand_to(
        &self,
        handler: &Arc<dyn RejectionHandler>,
        job: Job,
        full: &Saturation,
    ) -> Submitted {
        static SITE: Site = Site::named("rejection handler");
        let (engine, site) = (self.engine, job.site);
        let error = engine.turn_away(site, full, TaskError::Rejected, &[EventKind::Saturated]);
        let (pool, handler) = (self.pool.clone(), handler.clone());
        let handle = move |ticket| {
            _ = report::contain("a rejection handler", || handler.rejected(ticket, &pool))
        };
        let dropped = Ticket::new(engine, job, error.clone()).lend(|ticket| match self.caller {
            // If the helper is full too it drops the ticket, which rejects the task.
            Caller::Future => {
                let job = Job::detached(&SITE, move |_: &mut Report| handle(ticket));
                drop(submit(handler_pool(engine), job, None, Caller::Detached));
            }
            Caller::Detached | Caller::Handle | Caller::Scope(_) => handle(ticket),
        });
        let Some(job) = dropped else { return Ok(None) };
        engine.emit(EventKind::Rejected, Some(site.name()), full);
        self.refuse(job, error)
    }
}

/// One thread, while it is needed, on which handlers may block without stalling an executor.
fn handler_pool(engine: &Engine) -> &Pool {
    engine.handler_pool.get_or_init(|| {
        let own = engine.setup().spec.clone();
        let spec = Spec {
            core: 0,
            max: 1,
            growth: Growth::ThreadsFirst,
            keep_alive: Duration::from_secs(1),
            queue: QueueKind::Linked,
            capacity: own.capacity.clamp(1024, DEFAULT_CAPACITY),
            order: Order::Fifo,
            rejection: Rejection::Abort,
            queue_timeout: None,
            timeout: None,
            sharing: Sharing::default(),
            stuck_after: None,
            discipline: Discipline::Shared,
            ..own
        };
        let (name, setup) = (
            format!("{}-handler", engine.name),
            Setup { spec, handler: None, overflow: None, factory: None },
        );
        Pool::with_work(&name, setup, Fixtures::default(), Box::new(()), engine.work)
    })
}
