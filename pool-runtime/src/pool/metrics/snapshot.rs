//! Snapshots of a pool.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde::ser::{SerializeStruct, Serializer};

use super::{Histogram, in_seconds};

/// Where a pool is in its life. It only moves down this list.
///
/// ```
/// use pool_runtime::{Pool, PoolState};
///
/// let pool = Pool::builder("jobs").build()?;
/// assert_eq!(pool.stats().state, PoolState::Running);
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PoolState {
    /// It accepts tasks.
    Running,
    /// It refuses new tasks, and runs those it has.
    Shutdown,
    /// It has handed back its queue, and asked running tasks to stop.
    Stop,
    /// Its threads have ended, and the terminated hook is running.
    Tidying,
    /// Nothing is left.
    Terminated,
}

impl fmt::Display for PoolState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Declares `Outcomes`, and `Stats` with the same counts among its own fields.
macro_rules! with_outcomes {
    (
        $(#[$stats_meta:meta])* pub struct Stats { $($(#[$doc:meta])* pub $field:ident: $type:ty,)+ }
        $(#[$meta:meta])* pub struct Outcomes { $($(#[$count_doc:meta])* pub $count:ident: u64,)+ }
    ) => {
        $(#[$stats_meta])*
        pub struct Stats {
            $($(#[$doc])* pub $field: $type,)+
            $($(#[$count_doc])* pub $count: u64,)+
        }

        $(#[$meta])*
        pub struct Outcomes {
            $($(#[$count_doc])* pub $count: u64,)+
        }

        /// The fields of `Stats` that are read under the pool's lock.
        pub(crate) struct Gauges {
            $(pub $field: $type,)+
        }

        impl Stats {
            pub(crate) fn new(gauges: Gauges, outcomes: Outcomes) -> Self {
                Self { $($field: gauges.$field,)+ $($count: outcomes.$count,)+ }
            }

            /// The counts of what has become of tasks.
            pub fn outcomes(&self) -> Outcomes {
                Outcomes { $($count: self.$count,)+ }
            }
        }

        impl Outcomes {
            /// Each count, with the name of its field.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($count), self.$count)),+].into_iter()
            }

            pub(super) fn plus(self, other: Self) -> Self {
                Self { $($count: self.$count + other.$count,)+ }
            }
        }
    };
}

with_outcomes! {
    /// A pool's counts. They are exact: once no task is on the move,
    /// `submitted = outcomes().ended() + active + queued + scheduled + blocked`.
    ///
    /// ```
    /// let pool = pool_runtime::Pool::builder("jobs").build()?;
    /// pool.submit(|| ()).join()?;
    /// let stats = pool.stats();
    /// assert_eq!((stats.submitted, stats.completed, stats.queued), (1, 1, 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[derive(Clone, Debug, PartialEq, Eq, Serialize)]
    #[non_exhaustive]
    pub struct Stats {
        /// Where the pool is in its life.
        pub state: PoolState,
        /// The threads that it keeps when idle.
        pub core: usize,
        /// The most threads that it may have.
        pub max: usize,
        /// The most tasks that may wait. `None` if unbounded.
        pub capacity: Option<usize>,
        /// Its threads now.
        pub threads: usize,
        /// Threads that have a task.
        pub active: usize,
        /// The most threads that it has had.
        pub largest: usize,
        /// Tasks that wait for a thread, a key or a delay.
        pub queued: usize,
        /// Schedules that wait for their next run.
        pub scheduled: usize,
        /// Submitters that wait for room.
        pub blocked: usize,
        /// Keys with a task queued or running.
        pub keys: usize,
        /// Tenants with a task queued or running.
        pub tenants: usize,
        /// Of the queued tasks, those beyond the capacity. A pool's own workers may overdraw it.
        pub overdrawn: usize,
        /// Of the queued tasks, those that wait for the `rate`, a resume, their key or their tenant.
        pub throttled: usize,
        /// Running tasks that have taken longer than `stuck_after`.
        pub stuck: usize,
        /// Whether it is paused.
        pub paused: bool,
        /// Tasks ever given to the pool, whatever became of them.
        pub submitted: u64,
    }

    /// What has become of tasks. Each is counted once in the first eight fields.
    ///
    /// ```
    /// let pool = pool_runtime::Pool::builder("jobs").build()?;
    /// pool.submit(|| ()).join()?;
    /// assert_eq!(pool.stats().outcomes().ended(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
    #[non_exhaustive]
    pub struct Outcomes {
        /// Tasks that ran to their end, or to a panic, on the pool's threads.
        pub completed: u64,
        /// Tasks run by their submitter, or by the holder of their ticket.
        pub ran_on_caller: u64,
        /// Tasks passed on to another pool.
        pub overflowed: u64,
        /// Tasks that ended as `Rejected`.
        pub rejected: u64,
        /// Tasks dropped by `discard` or `discard_oldest`.
        pub discarded: u64,
        /// Tasks cancelled before they started, also to end a deadlock.
        pub cancelled: u64,
        /// Tasks that did not start in time.
        pub expired: u64,
        /// Tasks that did not run because the pool shut down.
        pub shut_down: u64,
        /// Of the tasks that ran, those known to have returned an `Err`: calls of a `#[pooled]`
        /// function, and closures with no handle.
        pub failed: u64,
        /// Of the tasks that ran, those that panicked.
        pub panicked: u64,
        /// Of the tasks that ran, those that had not finished at their deadline.
        pub timed_out: u64,
        /// Attempts that failed and were followed by another. They are not counted as tasks.
        pub retried: u64,
    }
}

impl Outcomes {
    /// Tasks that the pool is done with.
    pub fn ended(&self) -> u64 {
        self.iter().take(8).map(|(_, count)| count).sum()
    }
}

/// A pool in detail. It serialises with times in seconds.
///
/// ```
/// let pool = pool_runtime::pool("io")?;
/// pool.submit(|| ()).join()?;
/// for function in pool.status().functions {
///     println!("{}: {} done", function.name, function.outcomes.completed);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The pool's name.
    pub name: String,
    /// Its counts.
    pub stats: Stats,
    /// How long tasks waited for a thread.
    pub queue_wait: Histogram,
    /// How long tasks ran.
    pub run_time: Histogram,
    /// How long the earliest arrival among the runnable tasks has waited.
    #[serde(serialize_with = "in_seconds::duration")]
    pub oldest_queued: Option<Duration>,
    /// The counts and timings of each function, by name.
    pub functions: Vec<FunctionStats>,
    /// What each worker is doing.
    pub workers: Vec<WorkerStatus>,
    /// Time that tasks wait, as for I/O, for each unit that they compute. `None` with no workers,
    /// or off Linux.
    pub wait_ratio: Option<f64>,
    /// The threads that the recent load needs: the rate at which tasks arrive times their mean run
    /// time, with room for bursts, and at most `cpus * (1 + wait_ratio)`. Recent is the last 30 to
    /// 60 s, or longer if status is seldom read. `None` if fewer than 20 tasks ran in that time.
    pub suggested_size: Option<usize>,
    /// The latest decisions of `growth: auto`, oldest first.
    pub resizes: Vec<Resize>,
}

/// One function's tasks on one pool. See [`Status`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FunctionStats {
    /// The function's path, or the `name` in its attribute.
    pub name: &'static str,
    /// What has become of its tasks.
    pub outcomes: Outcomes,
    /// The start of the latest panic message or reported `Err`.
    pub last_failure: Option<String>,
    /// How long they waited for a thread.
    pub queue_wait: Histogram,
    /// How long they ran.
    pub run_time: Histogram,
}

/// One worker. See [`Status`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerStatus {
    /// The thread's name.
    pub name: String,
    /// The function that it is running, and for at least how long.
    pub running: Option<(&'static str, Duration)>,
}

impl Serialize for WorkerStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (function, time) = self.running.unzip();
        let mut fields = serializer.serialize_struct("WorkerStatus", 3)?;
        fields.serialize_field("name", &self.name)?;
        fields.serialize_field("function", &function)?;
        fields.serialize_field("running_for", &time.map(|time| time.as_secs_f64()))?;
        fields.end()
    }
}

/// A decision of `growth: auto`. See [`Status`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Resize {
    /// When it was made.
    #[serde(rename = "time", serialize_with = "in_seconds::moment")]
    pub at: std::time::SystemTime,
    /// The threads allowed before.
    pub from: usize,
    /// The threads allowed after.
    pub to: usize,
    /// Why.
    pub reason: String,
}
