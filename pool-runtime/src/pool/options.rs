//! What can be said about one task.

use std::hash::Hash;
use std::time::Duration;

use super::lanes::Key;
use super::{Pool, Task};
use crate::sync::Moment;
use crate::task::{Detached, Site, TaskError};

/// One task's options, as `#[pooled]` and [`TaskBuilder`] collect them.
#[derive(Default)]
pub struct Options {
    pub(super) priority: Option<i32>,
    pub(super) key: Option<Key>,
    pub(super) delay: Option<Duration>,
    pub(super) queue_timeout: Option<Duration>,
    pub(super) due: Option<Moment>,
    pub(super) periodic: bool,
}

#[allow(missing_docs)] // Only generated code calls these; `TaskBuilder` has the documentation.
impl Options {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn priority(self, priority: impl Into<i32>) -> Self {
        Self { priority: Some(priority.into()).filter(|&priority| priority != 0), ..self }
    }

    pub fn key(self, key: impl Hash + Eq + Send + Sync + 'static) -> Self {
        Self { key: Some(Key::new(key)), ..self }
    }

    pub fn delay(self, delay: Duration) -> Self {
        Self { delay: Some(delay).filter(|delay| !delay.is_zero()), ..self }
    }

    pub fn queue_timeout(self, timeout: Duration) -> Self {
        Self { queue_timeout: Some(timeout), ..self }
    }

    /// The task's priority or lack of one, if nothing else is said about it.
    #[inline(always)]
    pub(super) fn sole_priority(&self) -> Option<Option<i32>> {
        let Self {
            priority,
            key: None,
            delay: None,
            queue_timeout: None,
            due: None,
            periodic: false,
        } = self
        else {
            return None;
        };
        Some(*priority)
    }

    /// One run of a schedule.
    pub(crate) fn periodic(due: Moment) -> Self {
        Self { due: Some(due), periodic: true, ..Self::default() }
    }
}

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
    pub(super) pool: &'a Pool,
    pub(super) options: Options,
}

impl TaskBuilder<'_> {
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
        self.pool.submit_as(Site::of::<F>(), Some(&mut self.options), None, task)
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
        self.pool.execute_as(Site::of::<F>(), Some(&mut self.options), task)
    }
}
