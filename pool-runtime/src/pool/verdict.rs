//! Why a task will never run.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use crate::task::{Cause, Failure, Site, TaskError};

/// An error that has yet to be given its function and its pool.
#[derive(Clone)]
pub(super) struct Verdict {
    cause: Cause,
    pub message: Cow<'static, str>,
}

impl Verdict {
    pub const CANCELLED: Self = Self::fixed(TaskError::Cancelled, "it had not started");
    pub const SERIES_ENDED: Self = Self::fixed(TaskError::Cancelled, "schedules have stopped");
    pub const EXPIRED: Self =
        Self::fixed(TaskError::Expired, "it did not start within its `queue_timeout`");
    pub const SHUT_DOWN: Self = Self::fixed(TaskError::ShutDown, "the pool has shut down");
    pub const TOO_LATE: Self = Self::fixed(
        TaskError::ShutDown,
        "the pool is shutting down, and it would fall due after `shutdown_timeout`",
    );

    pub const fn fixed(cause: Cause, message: &'static str) -> Self {
        Self { cause, message: Cow::Borrowed(message) }
    }

    pub fn new(cause: Cause, message: String) -> Self {
        Self { cause, message: message.into() }
    }

    pub fn no_thread(error: &io::Error) -> Self {
        Self::new(TaskError::Rejected, format!("no thread could be started: {error}"))
    }

    #[cold]
    pub fn error(&self, site: &Site, pool: &Arc<str>) -> TaskError {
        (self.cause)(Failure::new(site, pool, self.message.clone()))
    }
}
