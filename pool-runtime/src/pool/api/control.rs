//! What an operator can see of a pool's tasks, and do about them.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::pool::engine::Pool;
use crate::pool::join;
use crate::pool::metrics::{Event, EventKind};
use crate::task::{Extras, Job, Key, LaneKind, Reason, TaskError};

/// The most waiting tasks that are listed.
const LISTED: usize = 100;
/// Marks the id of a delayed task. No stamp is this large.
const DELAYED: u64 = 1 << 62;
const BY_OPERATOR: Reason = Reason::fixed(TaskError::Cancelled, "an operator cancelled it");

/// Names one task of one pool, for [`Pool::cancel`]. A delayed task gets another when it falls due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId(u64);

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::LowerHex::fmt(&self.0, f)
    }
}

impl FromStr for TaskId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl Serialize for TaskId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A task that is running or waiting. See [`Pool::tasks`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LiveTask {
    /// What to give [`Pool::cancel`].
    pub id: TaskId,
    /// The function's path, or the `name` in its attribute.
    pub function: &'static str,
    /// How long it has run, or else been queued. `None` while it is delayed, or timings are off.
    #[serde(serialize_with = "crate::pool::in_seconds::duration")]
    pub age: Option<Duration>,
    /// Its key, as the text and numbers that the key hashes. This is users' data.
    pub key: Option<String>,
    /// Its tenant, in the same way.
    pub tenant: Option<String>,
    /// What it is doing.
    pub state: TaskState,
}

/// What a [`LiveTask`] is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "is")]
#[non_exhaustive]
pub enum TaskState {
    /// It has a thread.
    Running {
        /// That thread's name.
        worker: String,
        /// The task or the room that it waits for, if it does.
        waits_for: Option<String>,
    },
    /// It waits for a thread.
    WaitingForWorker,
    /// It waits for an earlier task with its key.
    WaitingForKey,
    /// Its tenant has as many running as it may.
    WaitingForTenant,
    /// It waits for its delay, or for its next attempt.
    WaitingForDelay,
    /// It waits for the pool's `rate`.
    WaitingForRate,
    /// The pool is paused.
    WaitingForResume,
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Running { worker, waits_for: None } => return write!(f, "running on {worker}"),
            Self::Running { worker, waits_for: Some(what) } => {
                return write!(f, "running on {worker}, waiting for {what}");
            }
            Self::WaitingForWorker => "waiting for a worker",
            Self::WaitingForKey => "waiting for its key",
            Self::WaitingForTenant => "waiting for its tenant's turn",
            Self::WaitingForDelay => "waiting for its delay",
            Self::WaitingForRate => "waiting for the rate",
            Self::WaitingForResume => "waiting for the pool to resume",
        })
    }
}

impl Pool {
    /// The running tasks, and the 100 that have waited longest. A long queue does not make it slow.
    ///
    /// ```
    /// let pool = pool_runtime::Pool::builder("mail").build()?;
    /// pool.pause();
    /// let task = pool.task().name("send").key("ada").submit(|| ());
    /// let listed = &pool.tasks()[0];
    /// assert_eq!((listed.function, listed.key.as_deref()), ("send", Some("ada")));
    /// assert!(pool.cancel(listed.id) && task.join().is_err());
    /// # Ok::<(), pool_runtime::ConfigError>(())
    /// ```
    pub fn tasks(&self) -> Vec<LiveTask> {
        let engine = self.engine();
        // Showing a key is the user's code, so under the lock it is only cloned.
        let mut tasks: Vec<(LiveTask, [Option<Key>; 2])> = Vec::new();
        let mut list = |id, function, age, keys, state| {
            tasks.push((
                LiveTask { id: TaskId(id), function, age, key: None, tenant: None, state },
                keys,
            ));
        };
        let keys_of =
            |extras: Option<&Extras>| extras.map(|it| it.keys.clone()).unwrap_or_default();
        let mut threads = Vec::new();

        let mut state = engine.lock();
        state.backlog.census();
        let (now, mut head) = (engine.clock.now(), state.backlog.head());
        for worker in state.roster.workers() {
            let Some((id, (function, age))) = worker.task().zip(worker.running(&engine.clock))
            else {
                continue;
            };
            let keys = worker.lanes().map(|lane| Some(head.sorted().lane_key(lane?)?.1.clone()));
            list(
                id,
                function,
                Some(age),
                keys,
                TaskState::Running { worker: worker.name.clone(), waits_for: None },
            );
            threads.push(worker.token);
        }
        let mut listed = 0;
        head.inspect(LISTED, |stamp, job, lane| {
            let waiting = match lane {
                _ if state.is_paused => TaskState::WaitingForResume,
                Some(LaneKind::Key) => TaskState::WaitingForKey,
                Some(LaneKind::Tenant) => TaskState::WaitingForTenant,
                None if state.backlog.is_throttled() && state.has_free_worker() => {
                    TaskState::WaitingForRate
                }
                None => TaskState::WaitingForWorker,
            };
            let age = state.spec().timings.then(|| now - stamp.moment());
            list(stamp.0, job.site.name(), age, keys_of(job.extras.as_deref()), waiting);
            listed += 1;
        });
        drop(head);
        for (_, number, site, extras) in state.timers.delayed.iter().take(LISTED - listed) {
            list(DELAYED | number, site.name(), None, keys_of(extras), TaskState::WaitingForDelay);
        }
        drop(state);

        for (thread, (task, _)) in threads.into_iter().zip(&mut tasks) {
            if let TaskState::Running { waits_for, .. } = &mut task.state {
                *waits_for = join::describe_wait(thread);
            }
        }
        let show = |(task, keys): (LiveTask, [Option<Key>; 2])| {
            let [key, tenant] = keys.map(|key| key.as_ref().map(Key::to_string));
            LiveTask { key, tenant, ..task }
        };
        tasks.into_iter().map(show).collect()
    }

    /// Cancels a task that [`tasks`](Self::tasks) has listed. One that waits never starts. In one
    /// that is running, [`cancelled`](crate::cancelled) becomes true. Returns false if it has gone.
    pub fn cancel(&self, id: TaskId) -> bool {
        let engine = self.engine();
        let mut state = engine.lock();
        let delayed = (id.0 & DELAYED != 0)
            .then(|| state.timers.delayed.iter().find(|it| DELAYED | it.1 == id.0));
        let job = match delayed.flatten().map(|(slot, ..)| slot) {
            Some(slot) => state.remove_delayed(slot),
            None => state.backlog.remove_stamped(id.0),
        };
        state.line.forget(&job);
        engine.settle(state);
        self.cancel_all(Vec::from_iter(job), |task, _| task == id.0, format_args!("task {id}")) > 0
    }

    /// As [`cancel`](Self::cancel), for every task of the function with this name. Returns how many.
    /// A schedule's next run is left alone.
    pub fn cancel_function(&self, function: &str) -> usize {
        let engine = self.engine();
        let mut state = engine.lock();
        engine.spill_forks(&mut state);
        let mut jobs = state.backlog.remove_all(|job| job.site.name() == function);
        let delayed = state.timers.delayed.iter().filter(|(_, _, site, _)| site.name() == function);
        let slots: Vec<_> = delayed.map(|(slot, ..)| slot).collect();
        jobs.extend(slots.into_iter().filter_map(|slot| state.remove_delayed(slot)));
        state.line.forget(&jobs);
        engine.settle(state);
        self.cancel_all(jobs, |_, name| name == function, format_args!("the tasks of `{function}`"))
    }

    /// Aborts `waiting`, and asks the running tasks whose id and function match to stop.
    fn cancel_all(
        &self,
        waiting: Vec<Job>,
        matches: impl Fn(u64, &str) -> bool,
        what: fmt::Arguments<'_>,
    ) -> usize {
        let (engine, queued, mut running) = (self.engine(), waiting.len(), 0);
        engine.abort_all(waiting, &BY_OPERATOR);
        let workers: Vec<_> = engine.lock().roster.workers().cloned().collect();
        for worker in workers {
            let task = worker.task().zip(worker.running(&engine.clock));
            if let Some((id, _)) = task.filter(|&(id, (function, _))| matches(id, function)) {
                worker.ask_to_stop(id);
                engine.wake_sleeping_tasks(Some(worker.token));
                running += 1;
            }
        }
        if queued + running > 0 {
            engine.emit(
                EventKind::Action,
                None,
                format_args!("cancelled {what}: {queued} waiting, {running} running"),
            );
        }
        queued + running
    }

    /// Has the pool queue tasks and start none, until [`resume`](Self::resume), a shutdown or the end
    /// of the process. Running tasks go on.
    pub fn pause(&self) {
        if self.engine().set_paused(true) {
            self.engine().emit(EventKind::Action, None, "paused");
        }
    }

    /// Ends a [`pause`](Self::pause).
    pub fn resume(&self) {
        if self.engine().set_paused(false) {
            self.engine().emit(EventKind::Action, None, "resumed");
        }
    }

    /// Waits until the pool has no task running, queued or delayed, and returns false if that takes
    /// longer than `timeout`. The next run of a schedule does not count.
    pub fn await_idle(&self, timeout: Duration) -> bool {
        !crate::pool::worker::is_current(self.engine())
            && self.engine().await_idle(timeout).is_some()
    }

    /// The pool's latest events, oldest first: up to 128 of each kind.
    pub fn events(&self) -> Vec<Event> {
        self.engine().events.recent()
    }
}
