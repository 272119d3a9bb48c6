//! Tasks in the hands of user code.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::Engine;
use crate::task::{Job, Site, TaskError};
use crate::unwind::lock;

/// A task that a pool has not run, as a [`RejectionHandler`](crate::RejectionHandler) or the caller of
/// [`Pool::shutdown_now`](crate::Pool::shutdown_now) gets it.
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
    /// What the task ends with if it is not run.
    error: TaskError,
}

impl Drop for Held {
    fn drop(&mut self) {
        let job = lock(&self.job).take();
        job.into_iter().for_each(|job| self.engine.abort(job, self.error.clone()));
    }
}

impl Ticket {
    pub(crate) fn new(engine: &Arc<Engine>, job: Job, error: TaskError) -> Self {
        let (site, engine) = (job.site, engine.clone());
        Self(Arc::new(Held { job: Mutex::new(Some(job)), site, engine, error }))
    }

    /// Gives this to `holder`. Returns the task if the holder has dropped it by the time it returns.
    pub(crate) fn lend(self, holder: impl FnOnce(Self)) -> Option<Job> {
        let held = self.0.clone();
        holder(self);
        lock(&Arc::into_inner(held)?.job).take()
    }

    pub(crate) fn redeem(&self) -> Option<(&Arc<Engine>, Job)> {
        Some((&self.0.engine, lock(&self.0.job).take()?))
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
