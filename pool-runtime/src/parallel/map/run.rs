//! The task that maps one batch.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::batch::Batch;
use super::pace::{ITEMS_PER_LOOK, OVERTIME};
use crate::parallel::join;
use crate::task::{Failure, Site, TaskError};
use crate::{cancelled, unwind};

/// A map's function, and the names for its errors.
pub(super) struct Function<F> {
    pub call: F,
    pub site: &'static Site,
    pub pool: Arc<str>,
    /// The reader is a worker, and may be in a slow item itself when this batch meets one. So it
    /// cannot be relied on to split the batch, which is offered to free workers instead.
    pub is_read_by_worker: bool,
}

impl<F> Function<F> {
    /// Maps items until none is left, one panics, or the batch should make way. Returns the time
    /// that this took.
    pub fn run<T: Send, R: Send>(&self, batch: &Batch<T, Result<R, TaskError>>) -> Duration
    where
        F: Fn(T) -> R + Sync,
    {
        let started = Instant::now();
        self.share(batch, started);
        started.elapsed()
    }

    fn share<T: Send, R: Send>(&self, batch: &Batch<T, Result<R, TaskError>>, started: Instant)
    where
        F: Fn(T) -> R + Sync,
    {
        if !self.is_read_by_worker || batch.unclaimed() < 2 {
            return self.drain(batch, started);
        }
        // A thief passes the offer on. Its owner comes to the second half only when it is to stop.
        let has_stopped = &AtomicBool::new(false);
        join(
            || (self.drain(batch, started), has_stopped.store(true, Relaxed)),
            || (!has_stopped.load(Relaxed)).then(|| self.share(batch, started)),
        );
    }

    fn drain<T, R>(&self, batch: &Batch<T, Result<R, TaskError>>, started: Instant)
    where
        F: Fn(T) -> R,
    {
        let mut panic = None;
        loop {
            for _ in 0..ITEMS_PER_LOOK {
                let map = |item| {
                    unwind::catch(|| (self.call)(item))
                        .map_err(|message| self.error(panic.insert(message)))
                };
                if !batch.run_next(map) {
                    return;
                }
                // The task ends as one that panicked, so that the pool counts it.
                if let Some(message) = panic {
                    resume_unwind(Box::new(message));
                }
            }
            if started.elapsed() > OVERTIME || cancelled() {
                return;
            }
        }
    }

    #[cold]
    fn error(&self, message: &str) -> TaskError {
        TaskError::Panicked(Failure::new(self.site, &self.pool, message.to_owned()))
    }
}
