//! What can be said about one task.

use std::hash::Hash;
use std::time::Duration;

use super::Task;
use crate::pool::engine::Pool;
use crate::pool::submit::Options;
use crate::task::{Detached, Once, Report, Site, TaskError};

/// A task with options, from [`Pool::task`].
///
/// ```
/// use std::time::Duration;
///
/// let pool = pool_runtime::Pool::builder("accounts").build()?;
/// let account = 42;
/// let task = pool.task().key(account).queue_timeout(Duration::from_secs(5)).submit(|| 1 + 1);
/// assert_eq!(task.join()?, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing runs until `submit` or `execute`"]
pub struct TaskBuilder<'a> {
    pool: &'a Pool,
    options: Options,
    site: Option<&'static Site>,
}

impl<'a> TaskBuilder<'a> {
    #[inline]
    pub(super) fn new(pool: &'a Pool) -> Self {
        Self { pool, options: Options::new(), site: None }
    }

    /// The task's name in errors and metrics, in place of that of the function it is written in.
    pub fn name(self, name: &'static str) -> Self {
        Self { site: Some(Site::interned(name)), ..self }
    }

    /// Tenants that have tasks waiting take turns, and each is held to the pool's `per_tenant`.
    pub fn tenant(self, tenant: impl Hash + Eq + Send + Sync + 'static) -> Self {
        Self { options: self.options.tenant(tenant), ..self }
    }

    /// The task's deadline is `timeout` after its submission, or after any delay. This replaces the
    /// pool's `timeout`, and its children inherit it: see [`TaskContext`](crate::TaskContext).
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { options: self.options.timeout(timeout), ..self }
    }

    /// Higher runs first; the default is 0. Any other value is rejected by a pool whose queue is
    /// neither `priority` nor custom.
    pub fn priority(self, priority: i32) -> Self {
        Self { options: self.options.priority(priority), ..self }
    }

    /// Tasks of this pool with equal keys, of the same type, run one at a time in the order of
    /// their submission.
    pub fn key(self, key: impl Hash + Eq + Send + Sync + 'static) -> Self {
        Self { options: self.options.key(key), ..self }
    }

    /// The task does not start before `delay` has passed. It cannot also have a key.
    pub fn delay(self, delay: Duration) -> Self {
        Self { options: self.options.delay(delay), ..self }
    }

    /// The task expires unless it starts within `timeout`, counted from the end of any delay.
    /// This replaces the pool's `queue_timeout`.
    pub fn queue_timeout(self, timeout: Duration) -> Self {
        Self { options: self.options.queue_timeout(timeout), ..self }
    }

    /// As [`Pool::submit`].
    pub fn submit<F, T>(mut self, task: F) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let body = Once(move |_: &mut Report| task());
        self.pool.submit_as(
            self.site.unwrap_or(Site::of::<F>()),
            Some(&mut self.options),
            None,
            body,
        )
    }

    /// As [`Pool::execute`].
    ///
    /// # Errors
    ///
    /// As for [`Pool::execute`].
    pub fn execute<F, R>(mut self, task: F) -> Result<(), TaskError>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Detached,
    {
        self.pool.execute_as(self.site.unwrap_or(Site::of::<F>()), Some(&mut self.options), task)
    }
}
