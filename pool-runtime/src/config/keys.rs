//! Every key, once: its meaning, path, format, type, default, and method in `Settings`.
//!
//! Parsing, the environment's names, the schema and `explain` all follow from these tables.

use std::net::SocketAddr;
use std::time::Duration;

use super::declare::keys;
pub(super) use super::declare::{Key, KeyInfo, Keys, Table};
use super::formula::Count;
use super::values::{self, Pace};
use super::{fold, suggest};
use crate::spec::{DEFAULT_CAPACITY, Growth, Missed, Order, Preset, QueueKind, Rejection};

keys!(POOL, struct PoolKeys, macro pool_setters {
    /// A ready-made kind of pool.
    PRESET("preset", PRESET) preset: Preset;
    /// The threads of a `fixed`, `scheduled` or `work_stealing` pool. Default: `cpus`.
    SIZE("size", SOME_THREADS) size: Count, fn size(threads: usize) => threads.into();
    /// The threads kept when idle. Default: `cpus`.
    CORE("core", THREADS) core: Count, fn core(threads: usize) => threads.into();
    /// The most threads. Default: `core`.
    MAX("max", SOME_THREADS) max: Count, fn max(threads: usize) => threads.into();
    /// When threads beyond `core` are started.
    GROWTH("growth", GROWTH) growth: Growth, fn growth(growth: Growth) => growth;
    /// How long a thread beyond `core` stays idle.
    KEEP_ALIVE("keep_alive", DURATION) keep_alive: Duration = Duration::from_secs(60),
        fn keep_alive(time: Duration) => time;
    /// Whether core threads retire too.
    CORE_TIMEOUT("core_timeout", BOOLEAN) core_timeout: bool = false,
        fn core_timeout(retire: bool) => retire;
    /// Whether core threads start with the pool.
    PRESTART("prestart", BOOLEAN) prestart: bool = false, fn prestart(start: bool) => start;
    /// Where tasks wait.
    KIND("queue.kind", QUEUE_KIND) queue: QueueKind = QueueKind::Linked;
    /// The most tasks that may wait, unless it is `unbounded`. Lowering it drops none.
    CAPACITY("queue.capacity", CAPACITY) capacity: Option<Count> = Some(DEFAULT_CAPACITY.into()),
        fn capacity(tasks: usize) => Some(tasks.into());
    /// Whether submitters that wait for room keep their order (`array`, `synchronous`).
    FAIR("queue.fair", BOOLEAN) fair: bool = false, fn fair(fair: bool) => fair;
    /// Which end of a `deque` runs first.
    ORDER("queue.order", ORDER) order: Order = Order::Fifo;
    /// What a full pool does with a task.
    POLICY("rejection.policy", POLICY) policy: Rejection = Rejection::Abort;
    /// How long `block` waits for room.
    BLOCK_TIMEOUT("rejection.timeout", TIME_LIMIT) block_timeout: Option<Duration> = None;
    /// The pool that `overflow` submits to.
    OVERFLOW_TO("rejection.to", TEXT) overflow_to: String;
    /// The threads' name, with `{pool}` and `{n}` filled in.
    THREAD_NAME("threads.name", THREAD_NAME) thread_name: String = "{pool}-{n}".into(),
        fn thread_name(pattern: &str) => pattern.into();
    /// The threads' stack size, from `64KiB` to `1GiB`.
    STACK_SIZE("threads.stack_size", STACK_SIZE) stack_size: usize,
        fn stack_size(bytes: usize) => bytes;
    /// The threads' priority, from 1 (`lowest`) through 5 (`normal`) to 10 (`highest`).
    PRIORITY("threads.priority", PRIORITY) priority: u8, fn thread_priority(level: u8) => level;
    /// The CPUs that the threads may use.
    AFFINITY("threads.affinity", CPU_LIST) affinity: Vec<usize>,
        fn affinity(cpus: &[usize]) => cpus.into();
    /// Whether the process may exit while this pool has work.
    DAEMON("threads.daemon", BOOLEAN) daemon: bool = false, fn daemon(daemon: bool) => daemon;
    /// The name of a `#[thread_factory]`.
    FACTORY("threads.factory", PART) factory: Option<String> = None;
    /// A task that has not started in this time expires.
    QUEUE_TIMEOUT("queue_timeout", TIME_LIMIT) queue_timeout: Option<Duration> = None,
        fn queue_timeout(time: impl Into<Option<Duration>>) => time.into();
    /// The longest time from a call's submission to its result.
    TIMEOUT("timeout", TIME_LIMIT) timeout: Option<Duration> = None,
        fn timeout(time: impl Into<Option<Duration>>) => time.into();
    /// The most tasks of one tenant that run at once.
    TENANT_RUNNING("per_tenant.running", SHARE) running_per_tenant: Option<Count> = None,
        fn running_per_tenant(tasks: impl Into<Option<usize>>) => tasks.into().map(Into::into);
    /// The most tasks of one tenant that may wait.
    TENANT_QUEUED("per_tenant.queued", SHARE) queued_per_tenant: Option<Count> = None,
        fn queued_per_tenant(tasks: impl Into<Option<usize>>) => tasks.into().map(Into::into);
    /// The most tasks with one key that may wait.
    KEY_QUEUED("per_key.queued", SHARE) queued_per_key: Option<Count> = None,
        fn queued_per_key(tasks: impl Into<Option<usize>>) => tasks.into().map(Into::into);
    /// How fast tasks may start, as in `100/s`.
    RATE("rate.limit", RATE) rate: Option<Pace> = None;
    /// How many tasks may start together after a pause, in a pool with a rate.
    BURST("rate.burst", BURST) burst: u32 = 1, fn burst(tasks: u32) => tasks;
    /// The wait before a task's first retry. Default: `100ms`.
    FIRST_BACKOFF("backoff.first", PERIOD) first_backoff: Duration;
    /// The longest wait before a retry. Default: `10s`.
    MAX_BACKOFF("backoff.max", PERIOD) max_backoff: Duration;
    /// A task still running after this time is reported.
    STUCK_AFTER("stuck_after", TIME_LIMIT) stuck_after: Option<Duration> = None,
        fn stuck_after(time: impl Into<Option<Duration>>) => time.into();
    /// Whether waits and run times are measured.
    TIMINGS("timings", BOOLEAN) timings: bool = true, fn timings(measure: bool) => measure;
    /// The names of `#[pool_hooks]`.
    HOOKS("hooks", LIST) hooks: Vec<String> = Vec::new();
});

keys!(SCHEDULE, struct ScheduleKeys, macro schedule_setters {
    /// False turns the schedule off.
    ENABLED("enabled", BOOLEAN) enabled: bool = true;
    /// The pool that runs it.
    ON_POOL("pool", TEXT) pool: String = "timers".into();
    /// The time between starts.
    EVERY("every", PERIOD) every: Duration;
    /// The time from one run's end to the next one's start.
    FIXED_DELAY("fixed_delay", PERIOD) fixed_delay: Duration;
    /// Five fields, or six with seconds first.
    CRON("cron", CRON) cron: String;
    /// The time zone of `cron`.
    ZONE("zone", ZONE) zone: String = "UTC".into();
    /// The time until the first run. Default: one period.
    INITIAL_DELAY("initial_delay", DURATION) initial_delay: Duration;
    /// Each run is put off by a random time up to this long.
    JITTER("jitter", DURATION) jitter: Duration = Duration::ZERO;
    /// The longest that one run may take.
    RUN_TIMEOUT("timeout", TIME_LIMIT) timeout: Option<Duration> = None;
    /// What to do about runs that fell due while it was late.
    MISSED("missed", MISSED) missed: Missed = Missed::default();
});

keys!(TOP, struct TopKeys, macro top_setters {
    /// Whether the file is reloaded when it changes.
    WATCH("watch", BOOLEAN) watch: bool = false;
    /// The longest wait for accepted work at exit.
    SHUTDOWN_TIMEOUT("shutdown_timeout", TIME_LIMIT) shutdown_timeout: Option<Duration> = None;
    /// Where the admin endpoint listens.
    LISTEN("admin.listen", ADDRESS) listen: SocketAddr;
    /// The bearer token. Prefer `POOLS_ADMIN__TOKEN` to writing it here.
    TOKEN("admin.token", TOKEN) token: String;
    /// Host names under which the endpoint may be reached.
    HOSTS("admin.hosts", LIST) hosts: Vec<String> = Vec::new();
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
