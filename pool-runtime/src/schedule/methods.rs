//! The methods of [`Pool`] that schedule a closure.

use std::time::Duration;

use super::{Schedule, Timing};
use crate::pool::{Pool, Task};
use crate::task::{Detached, Site, TaskError};

impl Pool {
    /// Runs `task` once, after `delay`. Any pool can do this.
    ///
    /// ```
    /// let pool = pool_runtime::pool("timers")?;
    /// assert_eq!(pool.schedule(std::time::Duration::from_millis(1), || 42).join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn schedule<F, T>(&self, delay: Duration, task: F) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().delay(delay).submit(task)
    }

    /// Runs `task` again and again. A panic or an `Err` is reported, and the series goes on.
    ///
    /// # Errors
    ///
    /// If the pool has shut down, or schedules have stopped for exit.
    pub fn schedule_with<F, R>(&self, timing: Timing, mut task: F) -> Result<Schedule, TaskError>
    where
        F: FnMut() -> R + Send + 'static,
        R: Detached,
    {
        let schedule = Schedule::idle(self, Site::of::<F>(), Box::new(move || task().complaint()));
        schedule.retime(self, Some(timing)).map(|()| schedule)
    }

    /// [`schedule_with`](Self::schedule_with) for [`Timing::every`].
    ///
    /// # Errors
    ///
    /// As for `schedule_with`.
    pub fn schedule_at_fixed_rate<R: Detached>(
        &self,
        initial_delay: Duration,
        period: Duration,
        task: impl FnMut() -> R + Send + 'static,
    ) -> Result<Schedule, TaskError> {
        self.schedule_with(Timing::every(period).initial_delay(initial_delay), task)
    }

    /// [`schedule_with`](Self::schedule_with) for [`Timing::fixed_delay`].
    ///
    /// # Errors
    ///
    /// As for `schedule_with`.
    pub fn schedule_with_fixed_delay<R: Detached>(
        &self,
        initial_delay: Duration,
        delay: Duration,
        task: impl FnMut() -> R + Send + 'static,
    ) -> Result<Schedule, TaskError> {
        self.schedule_with(Timing::fixed_delay(delay).initial_delay(initial_delay), task)
    }
}
