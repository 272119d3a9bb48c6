//! A schedule as a chain of delayed tasks. Each run sets the next, so two never overlap.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::Timing;
use crate::pool::{Engine, Options, Pool, Revoker, Task, WeakPool};
use crate::sync::{Clock, Moment};
use crate::task::{Detached, Site, TaskError, WeakScope};
use crate::unwind::lock;

/// The longest sleep before a cron schedule checks the wall clock, which may have been set, or
/// have run on while the machine was suspended.
const CALENDAR_CHECK: Duration = Duration::from_secs(3600);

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
        Schedule::start(self, Site::of::<F>(), timing, Box::new(move || task().complaint()))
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

/// A running schedule. Dropping this leaves it running until its pool shuts down.
///
/// ```
/// use pool_runtime::Timing;
/// use std::time::Duration;
///
/// let (ticks, received) = std::sync::mpsc::channel();
/// let timing = Timing::every(Duration::from_millis(1));
/// let schedule = pool_runtime::pool("timers")?.schedule_with(timing, move || ticks.send(()))?;
/// assert_eq!(received.iter().take(3).count(), 3);
/// schedule.cancel();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Schedule(Arc<Series>);

type Body = Box<dyn FnMut() -> Option<String> + Send>;

struct Series {
    site: &'static Site,
    /// Weak, since the registry that it stands for may hold the pool, and so the series.
    scope: WeakScope,
    plan: Mutex<Plan>,
}

struct Plan {
    /// Weak, so that a schedule does not keep a pool that nobody can reach.
    pool: WeakPool,
    /// `None` while the schedule is off.
    timing: Option<Timing>,
    /// Changes with the timing, so that a run set under an older one does nothing.
    edition: u64,
    /// `None` during a run, and once cancelled.
    body: Option<Body>,
    /// The run that is waiting or in progress.
    task: Option<Revoker>,
    /// Counts runs set, so that the handle of a quick run does not replace that of the next.
    runs: u64,
    cancelled: bool,
}

impl Schedule {
    pub(crate) fn start(
        pool: &Pool,
        site: &'static Site,
        timing: Timing,
        body: Body,
    ) -> Result<Self, TaskError> {
        let schedule = Self::idle(pool, site, body);
        schedule.retime(pool, Some(timing))?;
        Ok(schedule)
    }

    /// A schedule that is off until it is given a timing.
    pub(crate) fn idle(pool: &Pool, site: &'static Site, body: Body) -> Self {
        let plan = Plan {
            pool: pool.downgrade(),
            timing: None,
            edition: 0,
            body: Some(body),
            task: None,
            runs: 0,
            cancelled: false,
        };
        Self(Arc::new(Series { site, scope: WeakScope::current(), plan: Mutex::new(plan) }))
    }

    /// Starts over with another timing, or none. A run in progress finishes first.
    pub(crate) fn retime(&self, pool: &Pool, timing: Option<Timing>) -> Result<(), TaskError> {
        let mut plan = lock(&self.0.plan);
        if plan.timing == timing && plan.pool.is(pool) {
            return Ok(());
        }
        (plan.pool, plan.timing, plan.edition) = (pool.downgrade(), timing, plan.edition + 1);
        if plan.body.is_none() {
            return Ok(());
        }
        let (waiting, edition) = (plan.task.take(), plan.edition);
        drop(plan);
        waiting.into_iter().for_each(Revoker::withdraw);
        self.0.set_run(edition, |timing, now| timing.first(now))
    }

    /// Stops the schedule and drops its closure. In a run in progress,
    /// [`cancelled`](crate::cancelled) becomes true.
    pub fn cancel(&self) {
        let mut plan = lock(&self.0.plan);
        (plan.cancelled, plan.timing) = (true, None);
        let (_body, task) = (plan.body.take(), plan.task.take());
        drop(plan);
        task.into_iter().for_each(Revoker::cancel);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        lock(&self.0.plan).cancelled
    }
}

impl Series {
    /// Sets the next run for the time that `due` gives, unless the plan has moved on.
    fn set_run(
        self: &Arc<Self>,
        edition: u64,
        due: impl FnOnce(&Timing, Duration) -> Option<Duration>,
    ) -> Result<(), TaskError> {
        let mut plan = lock(&self.plan);
        let (Some(timing), Some(pool), true) =
            (&plan.timing, plan.pool.upgrade(), plan.edition == edition)
        else {
            return Ok(());
        };
        let (engine, calendar) = (pool.engine(), timing.follows_calendar());
        let now = time_on(engine, calendar);
        let Some(due) = due(timing, now) else { return Ok(()) };
        let wake = match (calendar, &engine.clock) {
            (true, Clock::System) => {
                engine.clock.now() + due.saturating_sub(now).min(CALENDAR_CHECK)
            }
            _ => Moment(0) + due,
        };
        plan.runs += 1;
        let number = plan.runs;
        drop(plan);

        let run = Run {
            series: self.clone(),
            edition,
            due,
            calendar,
            engine: engine.clone(),
            ran: false,
        };
        let task = pool.submit_run(self.site, &mut Options::periodic(wake), move || run.run())?;
        let mut plan = lock(&self.plan);
        if plan.cancelled {
            drop(plan);
            task.cancel();
        } else if plan.edition != edition {
            drop(plan);
            task.withdraw();
        } else if plan.runs == number {
            let _finished = plan.task.replace(task);
            drop(plan);
        }
        Ok(())
    }
}

struct Run {
    series: Arc<Series>,
    edition: u64,
    due: Duration,
    calendar: bool,
    engine: Arc<Engine>,
    ran: bool,
}

/// A run that is evicted, or finds no thread, does not end the series.
impl Drop for Run {
    fn drop(&mut self) {
        if !self.ran && !self.engine.has_stopped_schedules() {
            let _ =
                self.series.set_run(self.edition, |timing, now| timing.next(self.due, now, now));
        }
    }
}

impl Run {
    fn run(mut self) -> Option<String> {
        self.ran = true;
        let started = time_on(&self.engine, self.calendar);
        if started < self.due {
            // Failing to set a run means that schedules have stopped.
            let _ = self.series.set_run(self.edition, |_, _| Some(self.due));
            return None;
        }
        let mut plan = lock(&self.series.plan);
        let current = plan.edition == self.edition && !self.engine.has_stopped_schedules();
        let body = plan.body.take_if(|_| current)?;
        drop(plan);
        let mut turn = Turn { run: &self, started, body: Some(body) };
        self.series.scope.run(turn.body.as_mut()?)
    }
}

/// Puts the body back and sets the next run, also after a panic.
struct Turn<'a> {
    run: &'a Run,
    started: Duration,
    body: Option<Body>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let Run { series, edition, due, .. } = self.run;
        let mut plan = lock(&series.plan);
        if plan.cancelled || self.run.engine.has_stopped_schedules() {
            return;
        }
        plan.body = self.body.take();
        let current = plan.edition;
        drop(plan);
        // Failing to set a run means that schedules have stopped.
        let _ = series.set_run(current, |timing, now| {
            if current == *edition {
                timing.next(*due, self.started, now)
            } else {
                timing.first(now)
            }
        });
    }
}

fn time_on(engine: &Engine, calendar: bool) -> Duration {
    match &engine.clock {
        Clock::System if calendar => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        clock => clock.now() - Moment(0),
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schedule").field(&self.0.site.name()).finish()
    }
}
