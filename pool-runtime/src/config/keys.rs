//! Every key, once: its path, how it is read, and what it means.

use std::net::SocketAddr;
use std::time::Duration;

use super::formula::Count;
use super::values::{self, Parsed};
use super::{fold, suggest};
use crate::schedule::{Cron, parse_cron, parse_zone};
use crate::spec::{Growth, Missed, Order, Preset, QueueKind, Rejection};

/// A key and the type of its value.
pub(crate) struct Key<T> {
    pub info: KeyInfo,
    pub parse: fn(&str) -> Parsed<T>,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) struct KeyInfo {
    /// One or two names, joined by a dot.
    pub path: &'static str,
    pub shape: Shape,
    pub doc: &'static str,
    pub check: fn(&str) -> Parsed<()>,
}

/// What a value looks like, for lists and for the schema.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) enum Shape {
    Boolean,
    /// A number or text.
    Scalar,
    Duration,
    OneOf(fn() -> Vec<&'static str>),
    /// One of these, or a registered name.
    Like(fn() -> Vec<&'static str>),
    List,
}

/// The keys of one kind of entry.
pub(crate) type Table = &'static [KeyInfo];

macro_rules! keys {
    ($table:ident { $($name:ident: $type:ty = $path:literal, $parse:expr, $shape:expr, $doc:literal;)+ }) => {
        $(pub(crate) const $name: Key<$type> = Key {
            info: KeyInfo { path: $path, shape: $shape, doc: $doc, check: |text| $parse(text).map(drop) },
            parse: $parse,
        };)+
        pub(crate) const $table: Table = &[$($name.info),+];
    };
}

use Shape::{Boolean, Like, List, OneOf, Scalar};
const TIME: Shape = Shape::Duration;

keys!(POOL {
    PRESET: Preset = "preset", values::keyword::<Preset>, OneOf(values::names::<Preset>), "A ready-made kind of pool.";
    SIZE: Count = "size", values::some_threads, Scalar, "The threads of a `fixed`, `scheduled` or `work_stealing` pool. Default: `cpus`.";
    CORE: Count = "core", values::threads, Scalar, "Threads kept when idle: a number, or arithmetic over `cpus`. Default: `cpus`.";
    MAX: Count = "max", values::some_threads, Scalar, "The most threads. Default: `core`.";
    GROWTH: Growth = "growth", values::keyword::<Growth>, OneOf(values::names::<Growth>), "When threads beyond `core` are started.";
    KEEP_ALIVE: Duration = "keep_alive", values::duration, TIME, "How long a thread beyond `core` stays idle. Default: `60s`.";
    CORE_TIMEOUT: bool = "core_timeout", values::boolean, Boolean, "Whether core threads retire too.";
    PRESTART: bool = "prestart", values::boolean, Boolean, "Whether core threads start with the pool.";
    KIND: QueueKind = "queue.kind", values::queue_kind, Like(values::names::<QueueKind>), "Where tasks wait. Default: `linked`.";
    CAPACITY: Option<Count> = "queue.capacity", values::capacity, Scalar, "The most tasks that may wait, or `unbounded`. Default: 65536.";
    FAIR: bool = "queue.fair", values::boolean, Boolean, "Whether submitters that wait for room keep their order (`array`, `synchronous`).";
    ORDER: Order = "queue.order", values::keyword::<Order>, OneOf(values::names::<Order>), "Which end of a `deque` runs first.";
    POLICY: Rejection = "rejection.policy", values::rejection, Like(values::names::<Rejection>), "What a full pool does with a task. Default: `abort`.";
    BLOCK_TIMEOUT: Option<Duration> = "rejection.timeout", values::limit, TIME, "How long `block` waits for room.";
    OVERFLOW_TO: String = "rejection.to", values::text, Scalar, "The pool that `overflow` submits to.";
    THREAD_NAME: String = "threads.name", values::thread_name, Scalar, "Default: `{pool}-{n}`.";
    STACK_SIZE: usize = "threads.stack_size", values::stack_size, Scalar, "From `64KiB` to `1GiB`.";
    PRIORITY: u8 = "threads.priority", values::priority, Scalar, "1 to 10, or `lowest`, `low`, `normal`, `high`, `highest`.";
    AFFINITY: Vec<usize> = "threads.affinity", values::cpu_list, List, "The CPUs that the threads may use.";
    DAEMON: bool = "threads.daemon", values::boolean, Boolean, "Whether the process may exit while this pool has work.";
    FACTORY: String = "threads.factory", values::text, Scalar, "The name of a `#[thread_factory]`.";
    QUEUE_TIMEOUT: Option<Duration> = "queue_timeout", values::limit, TIME, "A task that has not started in this time expires.";
    TIMEOUT: Option<Duration> = "timeout", values::limit, TIME, "The longest time from a call's submission to its result.";
    TENANT_RUNNING: Option<Count> = "per_tenant.running", values::share, Scalar, "The most tasks of one tenant that run at once.";
    TENANT_QUEUED: Option<Count> = "per_tenant.queued", values::share, Scalar, "The most tasks of one tenant that may wait.";
    KEY_QUEUED: Option<Count> = "per_key.queued", values::share, Scalar, "The most tasks with one key that may wait.";
    RATE: Option<Duration> = "rate.limit", values::rate, Scalar, "How fast tasks may start, as in `100/s`.";
    BURST: u32 = "rate.burst", values::burst, Scalar, "How many tasks may start together after a pause. Default: 1.";
    FIRST_BACKOFF: Duration = "backoff.first", values::period, TIME, "The wait before a task's first retry. Default: `100ms`.";
    MAX_BACKOFF: Duration = "backoff.max", values::period, TIME, "The longest wait before a retry. Default: `10s`.";
    STUCK_AFTER: Option<Duration> = "stuck_after", values::limit, TIME, "A task still running after this time is reported.";
    TIMINGS: bool = "timings", values::boolean, Boolean, "Whether waits and run times are measured. Default: true.";
    HOOKS: Vec<String> = "hooks", values::list, List, "The names of `#[pool_hooks]`.";
});

keys!(SCHEDULE {
    ENABLED: bool = "enabled", values::boolean, Boolean, "False turns the schedule off.";
    ON_POOL: String = "pool", values::text, Scalar, "The pool that runs it. Default: `timers`.";
    EVERY: Duration = "every", values::period, TIME, "The time between starts.";
    FIXED_DELAY: Duration = "fixed_delay", values::period, TIME, "The time from one run's end to the next one's start.";
    CRON: Cron = "cron", parse_cron, Scalar, "Five fields, or six with seconds first.";
    ZONE: jiff::tz::TimeZone = "zone", parse_zone, Scalar, "The IANA time zone of `cron`. Default: `UTC`.";
    INITIAL_DELAY: Duration = "initial_delay", values::duration, TIME, "The time until the first run. Default: one period.";
    MISSED: Missed = "missed", values::keyword::<Missed>, OneOf(values::names::<Missed>), "What to do about runs that fell due while it was late.";
});

keys!(TOP {
    WATCH: bool = "watch", values::boolean, Boolean, "Whether the file is reloaded when it changes.";
    SHUTDOWN_TIMEOUT: Option<Duration> = "shutdown_timeout", values::limit, TIME, "The longest wait for accepted work at exit.";
    LISTEN: SocketAddr = "admin.listen", values::address, Scalar, "Where the admin endpoint listens.";
    TOKEN: String = "admin.token", values::token, Scalar, "The bearer token. Prefer `POOLS_ADMIN__TOKEN` to writing it here.";
    HOSTS: Vec<String> = "admin.hosts", values::list, List, "Host names under which the endpoint may be reached.";
});

/// Variables that choose the configuration rather than belong to it.
pub(super) const SELECTORS: [&str; 4] = ["config", "profile", "cpus", "check"];

/// Groups that may be written as their main key's value alone: `queue: array`.
pub(crate) const SHORTHANDS: [(&str, KeyInfo); 3] =
    [("queue", KIND.info), ("rejection", POLICY.info), ("rate", RATE.info)];

/// What Java, Spring and dynamic-tp call our keys, folded.
const FOREIGN: &[(&[&str], KeyInfo)] = &[
    (&["corepoolsize", "coresize", "min", "minthreads"], CORE.info),
    (&["maximumpoolsize", "maxpoolsize", "maxsize", "maxthreads"], MAX.info),
    (&["poolsize", "nthreads", "workers"], SIZE.info),
    (&["keepalivetime", "keepaliveseconds"], KEEP_ALIVE.info),
    (&["allowcorethreadtimeout"], CORE_TIMEOUT.info),
    (&["prestartallcorethreads"], PRESTART.info),
    (&["workqueue", "queuetype", "type"], KIND.info),
    (&["queuecapacity", "queuesize"], CAPACITY.info),
    (
        &["handler", "rejectedexecutionhandler", "rejectedhandlertype", "rejectionpolicy"],
        POLICY.info,
    ),
    (&["threadnameprefix", "threadname"], THREAD_NAME.info),
    (&["threadfactory"], FACTORY.info),
    (&["runtimeout"], STUCK_AFTER.info),
    (&["fixedrate", "period"], EVERY.info),
    (&["timezone"], ZONE.info),
    (&["port", "address", "bind"], LISTEN.info),
];

impl KeyInfo {
    /// The group, which is empty for a key at the top of its entry, and the name in it.
    pub fn split(&self) -> (&'static str, &'static str) {
        self.path.split_once('.').unwrap_or(("", self.path))
    }
}

/// Each path that names a key of `table`, shorthands included.
pub(crate) fn paths(table: Table) -> impl Iterator<Item = (&'static str, KeyInfo)> {
    let in_table = move |(_, main): &(_, KeyInfo)| table.iter().any(|key| key.path == main.path);
    table.iter().map(|key| (key.path, *key)).chain(SHORTHANDS.into_iter().filter(in_table))
}

/// Finds a key by its path, in any letter case and with `-` for `_`.
pub(crate) fn find(table: Table, path: &str) -> Option<KeyInfo> {
    fn plain(path: &str) -> impl Iterator<Item = u8> {
        path.bytes().map(|byte| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() })
    }
    paths(table).find(|(known, _)| plain(known).eq(plain(path))).map(|(_, key)| key)
}

/// What to write instead of `path`, which is not in `table`. `others` may also stand there.
pub(crate) fn help_for(table: Table, path: &str, others: &[&'static str]) -> String {
    let (group, name) = path.rsplit_once('.').unwrap_or(("", path));
    let foreign = FOREIGN
        .iter()
        .filter(|(names, _)| names.contains(&fold(name).as_str()))
        .map(|(_, key)| key);
    let misplaced = table.iter().filter(|key| fold(key.split().1) == fold(name));
    if let Some(key) = foreign.filter(|key| find(table, key.path).is_some()).chain(misplaced).next()
    {
        return match key.split() {
            ("", name) => format!("the key for that is `{name}`"),
            (group, name) => {
                format!("the key for that is `{group}.{name}`: `{group}: {{ {name}: ... }}`")
            }
        };
    }
    let sibling = |key: &KeyInfo| match key.split() {
        (own, name) if fold(own) == fold(group) => Some(name),
        (own, _) => group.is_empty().then_some(own),
    };
    let mut known: Vec<_> = others
        .iter()
        .copied()
        .filter(|_| group.is_empty())
        .chain(table.iter().filter_map(sibling))
        .collect();
    known.dedup();
    suggest::choices(name, "keys", known)
}
