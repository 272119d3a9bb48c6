//! The settings that are a choice among names.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// An enum whose plain variants have names in configuration.
pub(crate) trait Keyword: Sized + PartialEq + 'static {
    const NAMES: &'static [(&'static str, Self)];

    fn keyword(&self) -> Option<&'static str> {
        let same = |value| std::mem::discriminant(value) == std::mem::discriminant(self);
        Self::NAMES.iter().find(|(_, value)| same(value)).map(|(name, _)| *name)
    }
}

macro_rules! keywords {
    ($type:ident { $($name:literal => $value:expr),+ $(,)? } $(else $custom:path)?) => {
        impl Keyword for $type {
            const NAMES: &'static [(&'static str, Self)] = &[$(($name, $value)),+];
        }

        /// The name used in `pools.yaml`.
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                $(if let $custom(name) = self {
                    return f.pad(name);
                })?
                f.pad(self.keyword().unwrap_or_default())
            }
        }
    };
}

/// When a pool starts threads beyond `core`.
///
/// ```
/// # use pool_runtime::{Growth, Pool};
/// let pool = Pool::builder("io").core(2).max(64).growth(Growth::ThreadsFirst).build()?;
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Growth {
    /// Only when the queue is full, as in Java.
    QueueFirst,
    /// Whenever no worker is free. Tasks queue once there are `max` threads.
    ThreadsFirst,
    /// When measurement shows that more threads finish more tasks.
    Auto,
}

keywords!(Growth {
    "queue_first" => Self::QueueFirst,
    "threads_first" => Self::ThreadsFirst,
    "auto" => Self::Auto,
});

/// Where a pool's tasks wait.
///
/// ```
/// # use pool_runtime::{Pool, QueueKind};
/// let pool = Pool::builder("jobs").queue(QueueKind::Priority).capacity(500).build()?;
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QueueKind {
    /// First in, first out, in memory that is allocated once.
    Array,
    /// First in, first out, in memory that follows the queue's length.
    Linked,
    /// Highest priority first, then first in.
    Priority,
    /// Each task once its delay has passed.
    Delay,
    /// No waiting: a task goes straight to a thread or is rejected.
    Synchronous,
    /// In a pool, as in Java, this behaves as `Linked` does.
    Transfer,
    /// From either end: see [`Order`].
    Deque,
    /// The [`WorkQueue`](crate::WorkQueue) registered under this name.
    Custom(String),
}

keywords!(QueueKind {
    "array" => Self::Array,
    "linked" => Self::Linked,
    "priority" => Self::Priority,
    "delay" => Self::Delay,
    "synchronous" => Self::Synchronous,
    "transfer" => Self::Transfer,
    "deque" => Self::Deque,
} else Self::Custom);

/// Which end of a [`QueueKind::Deque`] workers take from.
///
/// ```
/// # use pool_runtime::{Order, Pool, QueueKind};
/// let pool = Pool::builder("tiles").queue(QueueKind::Deque).order(Order::Lifo).build()?;
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// The oldest task first.
    Fifo,
    /// The newest task first.
    Lifo,
}

keywords!(Order { "fifo" => Self::Fifo, "lifo" => Self::Lifo });

/// What becomes of a task when the queue is full and no thread may be started.
///
/// ```
/// # use pool_runtime::{Pool, Rejection};
/// let timeout = Some(std::time::Duration::from_secs(5));
/// let pool = Pool::builder("db").rejection(Rejection::Block { timeout }).build()?;
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rejection {
    /// It fails as [`TaskError::Rejected`](crate::TaskError::Rejected).
    Abort,
    /// The submitter runs it.
    CallerRuns,
    /// It is dropped and counted.
    Discard,
    /// The earliest arrival in the queue is dropped in its favour.
    DiscardOldest,
    /// The submitter waits for room.
    Block {
        /// How long before the task is rejected after all.
        timeout: Option<Duration>,
    },
    /// It is submitted to another pool.
    Overflow {
        /// That pool's name.
        to: String,
    },
    /// It goes to the [`RejectionHandler`](crate::RejectionHandler) registered under this name.
    Custom(String),
}

keywords!(Rejection {
    "abort" => Self::Abort,
    "caller_runs" => Self::CallerRuns,
    "discard" => Self::Discard,
    "discard_oldest" => Self::DiscardOldest,
    "block" => Self::Block { timeout: None },
    "overflow" => Self::Overflow { to: String::new() },
} else Self::Custom);

/// A ready-made kind of pool, after the factory methods of Java's `Executors`.
///
/// ```
/// # use pool_runtime::{Pool, Preset};
/// let pool = Pool::builder("cpu").preset(Preset::Fixed).size(4).build()?;
/// assert_eq!(pool.stats().max, 4);
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Preset {
    /// `size` threads and a queue.
    Fixed,
    /// One thread, and tasks strictly in order.
    Single,
    /// No queue, and up to 512 threads that retire when idle.
    Cached,
    /// `size` threads and a delay queue.
    Scheduled,
    /// One thread and a delay queue.
    SingleScheduled,
    /// `size` threads that keep the tasks they submit and steal each other's.
    WorkStealing,
}

keywords!(Preset {
    "fixed" => Self::Fixed,
    "single" => Self::Single,
    "cached" => Self::Cached,
    "scheduled" => Self::Scheduled,
    "single_scheduled" => Self::SingleScheduled,
    "work_stealing" => Self::WorkStealing,
});

/// What a schedule does about runs that fell due while it was late.
///
/// ```
/// # use pool_runtime::{Missed, Timing};
/// let timing = Timing::every(std::time::Duration::from_secs(60)).missed(Missed::Once);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Missed {
    /// Leave them out, and wait for the next time.
    #[default]
    Skip,
    /// Run once at once for all of them.
    Once,
    /// Run every one, back to back, as Java does.
    Burst,
}

keywords!(Missed { "skip" => Self::Skip, "once" => Self::Once, "burst" => Self::Burst });

impl QueueKind {
    pub(crate) fn can_be_fair(&self) -> bool {
        matches!(self, Self::Array | Self::Synchronous)
    }
}
