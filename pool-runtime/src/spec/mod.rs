//! Settings that have been checked, with no trace of where they came from.

mod choices;

use std::time::Duration;

pub(crate) use choices::Keyword;
pub use choices::{Growth, Missed, Order, Preset, QueueKind, Rejection};

/// The capacity of a queue with no bound.
pub(crate) const UNBOUNDED: usize = usize::MAX;
pub(crate) const DEFAULT_CAPACITY: usize = 65_536;
/// The most slots that are allocated ahead of need: 256 MiB of tasks.
pub(crate) const MAX_ARRAY_CAPACITY: usize = 1 << 22;
/// The limit on waiting at exit when there must be one and `shutdown_timeout` is unset.
pub(crate) const DEFAULT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

/// Everything that describes one pool. `core <= max`, and `max >= 1`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spec {
    pub core: usize,
    pub max: usize,
    pub growth: Growth,
    pub keep_alive: Duration,
    pub core_timeout: bool,
    pub prestart: bool,
    pub queue: QueueKind,
    pub capacity: usize,
    pub fair: bool,
    pub order: Order,
    pub rejection: Rejection,
    pub threads: ThreadSpec,
    pub queue_timeout: Option<Duration>,
    /// The longest time from a call's submission to its result.
    pub timeout: Option<Duration>,
    pub sharing: Sharing,
    pub backoff: Backoff,
    pub stuck_after: Option<Duration>,
    pub timings: bool,
    pub hooks: Vec<String>,
    pub discipline: Discipline,
    pub shutdown_timeout: Duration,
    /// The value of `cpus` in formulas.
    pub cpus: usize,
}

/// Limits on how tasks share a pool. `None` is no limit, and no number is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sharing {
    pub running_per_tenant: Option<usize>,
    pub queued_per_tenant: Option<usize>,
    pub queued_per_key: Option<usize>,
    pub rate: Option<Rate>,
}

/// Tasks start one `interval` apart, or up to `burst` together after a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    pub interval: Duration,
    pub burst: u32,
}

/// The waits between the attempts of a task with `retry`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Backoff {
    pub first: Duration,
    pub max: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { first: Duration::from_millis(100), max: Duration::from_secs(10) }
    }
}

/// What a preset promises beyond its sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Discipline {
    Shared,
    /// One task at a time, in order: nothing runs on a caller or a waiter.
    Strict,
    /// Workers keep the tasks they submit, and idle ones steal.
    Stealing,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ThreadSpec {
    /// `{pool}` and `{n}` are filled in.
    pub name: String,
    pub stack_size: Option<usize>,
    /// Java's scale: 1 to 10.
    pub priority: Option<u8>,
    pub affinity: Option<Vec<usize>>,
    pub daemon: bool,
    pub factory: Option<String>,
}

impl Spec {
    pub fn honours_priority(&self) -> bool {
        matches!(self.queue, QueueKind::Priority | QueueKind::Custom(_))
    }

    pub fn honours_delay(&self) -> bool {
        self.queue == QueueKind::Delay
    }

    /// The keys in which `new` differs, of those that are fixed for a pool's life.
    pub fn changes_needing_restart(&self, new: &Self) -> Vec<&'static str> {
        let keys = [
            ("preset", self.discipline != new.discipline),
            ("queue.kind", self.queue != new.queue),
            ("queue.order", self.order != new.order),
            ("hooks", self.hooks != new.hooks),
        ];
        keys.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }
}
