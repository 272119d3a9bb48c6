//! A schedule as a chain of delayed tasks. Each run sets the next, so two never overlap.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use super::timetable::{Now, Timetable};
use super::{Rule, RunOutcome, ScheduleStatus, Timing};
use crate::pool::{Engine, Options, Pool, WeakPool};
use crate::task::runtime::Runtime;
use crate::task::{Failure, Member, Site, TaskContext, TaskError, WeakScope};
use crate::unwind::lock;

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
/// assert!(schedule.status().last_success.is_some());
/// schedule.cancel();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Schedule(Arc<Series>);

/// Returns the run's error, if it has one.
type Body = Box<dyn FnMut() -> Option<String> + Send>;

struct Series {
    site: &'static Site,
    /// Weak, since the registry that it stands for may hold the pool, and so the series.
    scope: WeakScope,
    /// The tokio runtime in which the schedule was made.
    runtime: Option<Runtime>,
    plan: Mutex<Plan>,
}

struct Plan {
    /// Weak, so that a schedule does not keep a pool that nobody can reach.
    pool: WeakPool,
    engine: Arc<Engine>,
    /// `None` while the schedule is off.
    timetable: Option<Timetable>,
    /// Whether `run_now` has asked for a run that has not started.
    requested: bool,
    state: State,
    /// The task of the run that is waiting or in progress.
    task: Option<Member>,
    /// Counts the tasks submitted. All but the latest do nothing.
    submissions: u64,
    last_run: Option<Record>,
    last_success: Option<Duration>,
}

enum State {
    Waiting(Body),
    /// The timetable moves on after a run that is its own, and not one that was only requested or
    /// that began under another timing.
    Running {
        advances: bool,
    },
    /// Schedules have stopped, and the last run has dropped the body.
    Stopped,
    Cancelled,
}

struct Record {
    started: Duration,
    duration: Duration,
    outcome: RunOutcome,
    error: Option<String>,
}

impl Schedule {
    /// A schedule that is off until it is given a timing.
    pub(crate) fn idle(pool: &Pool, site: &'static Site, body: Body) -> Self {
        let plan = Plan {
            pool: pool.downgrade(),
            engine: pool.engine().clone(),
            timetable: None,
            requested: false,
            state: State::Waiting(body),
            task: None,
            submissions: 0,
            last_run: None,
            last_success: None,
        };
        let (scope, runtime) = (WeakScope::current(), Runtime::current());
        Self(Arc::new(Series { site, scope, runtime, plan: Mutex::new(plan) }))
    }

    /// Starts over with another timing, or none. A run in progress finishes first.
    pub(crate) fn retime(&self, pool: &Pool, timing: Option<Timing>) -> Result<(), TaskError> {
        let mut plan = lock(&self.0.plan);
        if plan.timetable.as_ref().map(|it| &it.timing) == timing.as_ref() && plan.pool.is(pool) {
            return Ok(());
        }
        (plan.pool, plan.engine) = (pool.downgrade(), pool.engine().clone());
        plan.timetable = timing.map(|it| Timetable::new(it, Now::on(&pool.engine().clock)));
        if let State::Running { advances } = &mut plan.state {
            *advances = false;
        }
        self.0.submit_next(plan)
    }

    /// The `name` of a `#[scheduled]` function, or the place where a closure was written.
    pub fn name(&self) -> &'static str {
        self.0.site.name()
    }

    /// Runs the schedule once more, without waiting for that, and even if it is disabled. During a
    /// run, one more follows it, however often this is called. The regular times stay as they
    /// are, but that a fixed delay counts from the end of any run.
    ///
    /// # Errors
    ///
    /// If the schedule has been cancelled, its pool has shut down, or schedules have stopped for
    /// exit.
    pub fn run_now(&self) -> Result<(), TaskError> {
        let mut plan = lock(&self.0.plan);
        let failure = |why: &'static str| Failure::new(self.0.site, &plan.engine.name, why);
        if matches!(plan.state, State::Cancelled) {
            return Err(TaskError::Cancelled(failure("its schedule has been cancelled")));
        } else if plan.engine.has_stopped_schedules() {
            return Err(TaskError::ShutDown(failure("schedules have stopped")));
        } else if std::mem::replace(&mut plan.requested, true) {
            return Ok(());
        }
        self.0.submit_next(plan).inspect_err(|_| lock(&self.0.plan).requested = false)
    }

    /// When the schedule runs next, and how its last run went.
    pub fn status(&self) -> ScheduleStatus {
        let mut plan = lock(&self.0.plan);
        let waits = matches!(plan.state, State::Waiting(_)) && !plan.engine.has_stopped_schedules();
        let now = waits.then(|| Now::on(&plan.engine.clock));
        let next_run = now.and_then(|now| match plan.requested {
            true => Some(now.wall),
            false => now.wall.checked_add(plan.timetable.as_mut()?.remaining(now)?),
        });
        let date = |time: Option<Duration>| SystemTime::UNIX_EPOCH.checked_add(time?);
        let last = plan.last_run.as_ref();
        ScheduleStatus {
            name: self.name(),
            pool: plan.engine.name.to_string(),
            timing: plan.timetable.as_ref().map(|it| it.timing.to_string()),
            running: matches!(plan.state, State::Running { .. }),
            next_run: date(next_run),
            last_run: date(last.map(|it| it.started)),
            outcome: last.map(|it| it.outcome),
            error: last.and_then(|it| it.error.clone()),
            duration: last.map(|it| it.duration),
            last_success: date(plan.last_success),
        }
    }

    /// Stops the schedule and drops its closure. In a run in progress,
    /// [`cancelled`](crate::cancelled) becomes true.
    pub fn cancel(&self) {
        let mut plan = lock(&self.0.plan);
        let _body = std::mem::replace(&mut plan.state, State::Cancelled);
        plan.timetable = None;
        let task = plan.task.take();
        drop(plan);
        task.inspect(|task| _ = task.cancel());
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        matches!(lock(&self.0.plan).state, State::Cancelled)
    }
}

impl Plan {
    /// Takes the body, if a run is due or has been requested.
    fn begin(&mut self, now: Now) -> Option<Body> {
        let table = self.timetable.as_mut();
        let is_delay =
            table.as_ref().is_some_and(|it| matches!(it.timing.rule, Rule::FixedDelay(_)));
        let is_due = table.and_then(|it| it.remaining(now)) == Some(Duration::ZERO);
        if !std::mem::take(&mut self.requested) && !is_due {
            return None;
        }
        match std::mem::replace(&mut self.state, State::Running { advances: is_due || is_delay }) {
            State::Waiting(body) => Some(body),
            _ => unreachable!("only the latest task of a waiting schedule begins a run"),
        }
    }
}

impl Series {
    /// Replaces the waiting task with one that suits the plan. A run in progress does so when it
    /// ends.
    fn submit_next(self: &Arc<Self>, mut plan: MutexGuard<'_, Plan>) -> Result<(), TaskError> {
        let State::Waiting(_) = plan.state else { return Ok(()) };
        let Some(pool) = plan.pool.upgrade() else { return Ok(()) };
        let engine = pool.engine();
        let wake = match plan.requested {
            true => Some(engine.clock.now()),
            false => plan.timetable.as_mut().and_then(|it| it.wake_at(&engine.clock)),
        };
        plan.submissions += 1;
        let (number, replaced) = (plan.submissions, plan.task.take());
        drop(plan);
        replaced.inspect(|task| _ = task.withdraw());
        let Some(wake) = wake else { return Ok(()) };

        let run = Run { series: self.clone(), number, engine: engine.clone() };
        let task = pool.submit_run(self.site, &mut Options::periodic(wake), move || run.run())?;
        let mut plan = lock(&self.plan);
        if matches!(plan.state, State::Cancelled) {
            drop(plan);
            task.cancel();
        } else if plan.submissions != number {
            drop(plan);
            task.withdraw();
        } else {
            plan.task = Some(task);
        }
        Ok(())
    }
}

/// The task for one run.
struct Run {
    series: Arc<Series>,
    number: u64,
    engine: Arc<Engine>,
}

impl Run {
    /// The plan, unless it has moved on from this task.
    fn plan(&self) -> Option<MutexGuard<'_, Plan>> {
        let has_stopped = self.engine.has_stopped_schedules();
        Some(lock(&self.series.plan)).filter(|plan| {
            !has_stopped
                && plan.submissions == self.number
                && matches!(plan.state, State::Waiting(_))
        })
    }

    fn run(self) -> Option<String> {
        let (mut plan, started) = (self.plan()?, Now::on(&self.engine.clock));
        let Some(mut body) = plan.begin(started) else {
            // This woke only to look at the wall clock. An error means that schedules have stopped.
            let _ = self.series.submit_next(plan);
            return None;
        };
        let timeout = plan.timetable.as_ref().and_then(|it| it.timing.timeout);
        drop(plan);
        let mut context = TaskContext::current();
        context.move_to(&self.engine.clock);
        let context = timeout.map_or(context.clone(), |timeout| context.with_timeout(timeout));
        let mut result = catch_unwind(AssertUnwindSafe(|| {
            let _runtime = self.series.runtime.as_ref().map(Runtime::enter);
            context.run(|| self.series.scope.run(&mut body))
        }));
        let (outcome, error) = match &mut result {
            Ok(error) if context.remaining() == Some(Duration::ZERO) => {
                *error = Some("it did not finish within its `timeout`".to_owned());
                (RunOutcome::TimedOut, error.clone())
            }
            Ok(None) => (RunOutcome::Succeeded, None),
            Ok(error) => (RunOutcome::Failed, error.clone()),
            Err(panic) => (RunOutcome::Panicked, text_of(&**panic)),
        };
        self.finish(body, started, outcome, error);
        // The pool counts and reports it.
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Records the run, puts the body back and submits the next.
    fn finish(&self, body: Body, started: Now, outcome: RunOutcome, error: Option<String>) {
        let (now, has_stopped) = (Now::on(&self.engine.clock), self.engine.has_stopped_schedules());
        let mut plan = lock(&self.series.plan);
        let duration = now.steady - started.steady;
        plan.last_run = Some(Record { started: started.wall, duration, outcome, error });
        if outcome == RunOutcome::Succeeded {
            plan.last_success = Some(now.wall);
        }
        let State::Running { advances } = plan.state else { return };
        if has_stopped {
            plan.state = State::Stopped;
            return;
        }
        if let Some(table) = plan.timetable.as_mut().filter(|_| advances) {
            table.advance(started, now);
        }
        plan.state = State::Waiting(body);
        let _ = self.series.submit_next(plan);
    }
}

/// A run that is evicted, or finds no thread, does not end the series.
impl Drop for Run {
    fn drop(&mut self) {
        let Some(mut plan) = self.plan() else { return };
        let now = Now::on(&self.engine.clock);
        plan.requested = false;
        if let Some(table) = &mut plan.timetable
            && table.remaining(now) == Some(Duration::ZERO)
        {
            table.advance(now, now);
        }
        let _ = self.series.submit_next(plan);
    }
}

fn text_of(panic: &(dyn Any + Send)) -> Option<String> {
    let text = panic.downcast_ref::<&str>().map(|text| (*text).to_owned());
    text.or_else(|| panic.downcast_ref::<String>().cloned())
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schedule").field(&self.name()).finish()
    }
}
