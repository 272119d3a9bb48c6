//! Tasks in the hands of user code.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::ledger::Fate;
use super::submission::Caller;
use super::verdict::Verdict;
use super::{Engine, Fixtures, Pool, RejectionHandler, Setup};
use crate::report;
use crate::spec::{DEFAULT_CAPACITY, Discipline, Growth, Order, QueueKind, Rejection, Spec};
use crate::task::{Job, Site};
use crate::unwind::lock;

/// A task that a pool has not run, as a [`RejectionHandler`] or the caller of
/// [`Pool::shutdown_now`] gets it.
///
/// Run it, or drop it to resolve its handle with the reason. It goes inert if the task resolves
/// some other way first, as by being cancelled.
///
/// ```
/// use std::time::Duration;
///
/// let pool = pool_runtime::Pool::builder("mail").build()?;
/// let task = pool.schedule(Duration::from_secs(3600), || "sent");
/// for ticket in pool.shutdown_now() {
///     ticket.run();
/// }
/// assert_eq!(task.join()?, "sent");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Ticket(Arc<Held>);

/// Shared, so that a submitter can take back a task that its handler has dropped.
struct Held {
    job: Mutex<Option<Job>>,
    site: &'static Site,
    engine: Arc<Engine>,
    verdict: Verdict,
}

impl Held {
    fn take(&self) -> Option<Job> {
        lock(&self.job).take()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.engine.fail_all(self.take(), &self.verdict);
    }
}

impl Ticket {
    pub(super) fn new(engine: &Arc<Engine>, job: Job, verdict: Verdict) -> Self {
        Self(Arc::new(Held {
            site: job.site(),
            job: Mutex::new(Some(job)),
            engine: engine.clone(),
            verdict,
        }))
    }

    /// Gives a task to a handler. Returns it if the handler has dropped it by the time it returns.
    pub(super) fn offer(
        pool: &Pool,
        handler: &Arc<dyn RejectionHandler>,
        job: Job,
        verdict: Verdict,
        caller: Caller,
    ) -> Option<Job> {
        let ticket = Self::new(pool.engine(), job, verdict);
        let held = ticket.0.clone();
        let (owned_pool, handler) = (pool.clone(), handler.clone());
        let handle = move || {
            report::contain("a rejection handler", || handler.rejected(ticket, &owned_pool));
        };
        match caller {
            Caller::Thread => handle(),
            // If the helper is full too it drops the ticket, which rejects the task.
            Caller::Future => drop(pool.engine().handler_pool().execute(handle)),
        }
        Arc::into_inner(held)?.take()
    }

    /// Runs the task on this thread. Its result or panic goes to its handle.
    pub fn run(self) {
        self.0.take().into_iter().for_each(|job| self.0.engine.run_on_caller(job));
    }

    /// The function's path, or the `name` in its attribute.
    pub fn function(&self) -> &'static str {
        self.0.site.name()
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ticket").field(&self.function()).finish()
    }
}

impl Engine {
    pub(super) fn run_on_caller(&self, job: Job) {
        let Some(mut claim) = job.claim() else { return };
        if claim.deadline().is_some_and(|deadline| self.clock.has_reached(deadline)) {
            return self.fail(claim, &Verdict::EXPIRED);
        }
        let ending = claim.run(&self.name);
        let account = self.ledger.account(claim.site());
        account.note(ending.outcome());
        account.count(Fate::RanOnCaller);
    }

    /// One thread, while it is needed, on which handlers may block without stalling an executor.
    fn handler_pool(&self) -> &Pool {
        self.handler_pool.get_or_init(|| {
            let own = self.setup().spec.clone();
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
                stuck_after: None,
                discipline: Discipline::Shared,
                ..own
            };
            let setup = Setup { spec, handler: None, overflow: None, factory: None };
            Pool::new(&format!("{}-handler", self.name), setup, Fixtures::default(), Box::new(()))
        })
    }
}
