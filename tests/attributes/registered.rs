use std::io;
use std::thread::JoinHandle;
use std::time::UNIX_EPOCH;

use pool_runtime::{
    ManualClock, Pool, PoolHooks, QueuedTask, Registry, RunOutcome, TaskInfo, Ticket, WorkQueue,
    WorkerThread,
};
use pool_runtime::{pool_hooks, rejection_handler, scheduled, thread_factory, work_queue};

use crate::support::*;

#[rejection_handler(name = "run_here")]
fn run_here(job: Ticket, _: &Pool) {
    job.run();
}

#[thread_factory]
fn shouting(worker: WorkerThread) -> io::Result<JoinHandle<()>> {
    worker.builder().name(worker.name().to_uppercase()).spawn(|| worker.run())
}

struct Stack(Vec<QueuedTask>);

impl WorkQueue for Stack {
    fn offer(&mut self, task: QueuedTask) -> bool {
        self.0.push(task);
        true
    }

    fn poll(&mut self) -> Option<QueuedTask> {
        self.0.pop()
    }

    fn remove(&mut self, task: QueuedTask) {
        self.0.retain(|other| *other != task);
    }
}

#[work_queue(name = "stack")]
fn stack() -> impl WorkQueue {
    Stack(Vec::new())
}

thread_local!(static STARTED: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });

struct Counting;

impl PoolHooks for Counting {
    fn before_task(&self, _: &TaskInfo<'_>) {
        STARTED.set(STARTED.get() + 1);
    }
}

#[pool_hooks(name = "counting")]
fn counting() -> Counting {
    Counting
}

/// Asks for the pool `old` at a known point of a reload: after its checks.
#[pool_hooks]
fn wants_old() -> impl PoolHooks {
    struct Nothing;
    impl PoolHooks for Nothing {}
    pool_runtime::pool("old").unwrap();
    Nothing
}

#[test]
fn a_pool_that_is_asked_for_during_a_reload_is_not_removed() {
    let registry = Registry::from_yaml("pools: { old: }").unwrap();
    let _entered = registry.enter();
    let error = registry.reload_yaml("pools: { new: { hooks: [wants_old] } }").unwrap_err();
    assert_mentions(error, &["`old` is in use"]);
    assert!(registry.pool("old").is_ok() && registry.pool("new").is_err());
}

#[test]
fn parts_are_selected_by_name_in_the_file_or_the_environment() {
    let file = "pools: { io: { max: 1, queue: { kind: stack, capacity: 2 }, rejection: RunHere, threads: { factory: shouting }, hooks: [counting] } }";
    let variables = [
        ("MAX", "1"),
        ("QUEUE", "stack"),
        ("QUEUE__CAPACITY", "2"),
        ("REJECTION", "run_here"),
        ("THREADS__FACTORY", "shouting"),
        ("HOOKS", "counting"),
    ];
    let from_environment = variables.iter().fold(Registry::builder(), |builder, (key, value)| {
        builder.env(&format!("POOLS_IO__{key}"), value)
    });
    for builder in [Registry::builder().yaml(file), from_environment] {
        let pool = builder.build().unwrap().pool("io").unwrap();
        let gate = occupy(&pool, 1);
        let tasks = [(); 3].map(|()| pool.submit(|| (thread_name(), STARTED.get())));
        gate.open();
        assert_eq!(
            tasks.map(|task| task.join().unwrap()),
            [("IO-1".into(), 3), ("IO-1".into(), 2), (thread_name(), 0)]
        );
    }
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    let error = Registry::from_yaml(
        "pools: { a: { queue: stak, rejection: nope, hooks: [count], threads: { factory: x } } }",
    )
    .unwrap_err();
    assert_eq!(error.problems().len(), 4);
    assert_mentions(
        error,
        &["did you mean `stack`?", "`block`, `overflow`, `run_here`", "`counting`", "`shouting`"],
    );
}

#[scheduled(every = "10s")]
fn sweep() {}

#[scheduled(
    pool = "io",
    cron = "0 * * * *",
    zone = "Asia/Kolkata",
    missed = "once",
    name = "hourly"
)]
fn on_the_hour() -> io::Result<()> {
    Err(io::Error::other("it goes on"))
}

#[scheduled(pool = "io", every = "1000d", jitter = "1d")]
fn rare() {}

#[test]
fn a_disabled_schedule_is_listed_and_can_be_run_by_hand() {
    let builder = Registry::builder().clock(&ManualClock::new()).schedules();
    let registry = builder.yaml("schedules: { sweep: { enabled: false } }").build().unwrap();
    let named = |name| registry.schedules().into_iter().find(|it| it.name() == name).unwrap();
    let jittered = named("rare").status().next_run.unwrap() - secs(1000 * 86_400);
    assert!(jittered > UNIX_EPOCH && jittered <= UNIX_EPOCH + secs(86_400));
    assert_eq!(named("hourly").status().timing.unwrap(), "cron 0 * * * * (Asia/Kolkata)");
    named("sweep").run_now().unwrap();
    settles_to(Some(UNIX_EPOCH), || named("sweep").status().last_success);
    assert_eq!((named("sweep").status().timing, named("sweep").status().next_run), (None, None));
}

/// The first run uses tokio's timer, and the second never ends.
#[scheduled(pool = "io", every = "2000d", timeout = "1m")]
async fn asynchronous() {
    if ASYNC_RUNS.add() > 0 {
        std::future::pending::<()>().await;
    }
    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
}

static ASYNC_RUNS: std::sync::LazyLock<Counter> = std::sync::LazyLock::new(Counter::default);

#[test]
fn an_async_schedule_uses_tokio_and_is_dropped_at_its_timeout() {
    let (runtime, clock) = (tokio::runtime::Runtime::new().unwrap(), ManualClock::new());
    let _in_tokio = runtime.enter();
    let registry = Registry::builder().yaml("pools:").clock(&clock).schedules().build().unwrap();
    let schedule = registry.schedules().into_iter().find(|it| it.name() == "asynchronous").unwrap();
    schedule.run_now().unwrap();
    settles_to(Some(RunOutcome::Succeeded), || schedule.status().outcome);
    schedule.run_now().unwrap();
    settles_to(2, || ASYNC_RUNS.get());
    clock.advance(secs(60));
    settles_to(Some(RunOutcome::TimedOut), || schedule.status().outcome);
}

fn runs(registry: &Registry, name: &str) -> u64 {
    let functions = registry.status().into_iter().flat_map(|pool| pool.functions);
    functions.filter(|it| it.name == name).map(|it| it.outcomes.completed).sum()
}

#[test]
fn schedules_start_only_when_asked_and_follow_reloads() {
    assert_eq!(Registry::from_yaml("").unwrap().pool("timers").unwrap().stats().scheduled, 0);
    let clock = ManualClock::new();
    let registry = Registry::builder().yaml("pools:").clock(&clock).schedules().build().unwrap();
    let advance = |seconds, name, expected| {
        clock.advance(secs(seconds));
        settles_to(expected, || runs(&registry, name));
    };
    advance(10, "sweep", 1);
    // An unrelated change keeps the phase; a new period starts from now.
    advance(5, "sweep", 1);
    registry.reload_yaml("pools: { other: }").unwrap();
    advance(5, "sweep", 2);
    registry.reload_yaml("schedules: { sweep: { fixed_delay: 1s } }").unwrap();
    advance(1, "sweep", 3);
    registry.reload_yaml("schedules: { sweep: { enabled: false } }").unwrap();
    assert_eq!(registry.pool("timers").unwrap().stats().scheduled, 0);
    // Kolkata's hours begin at half past those of UTC.
    advance(1800 - 21, "hourly", 1);
    advance(3600, "hourly", 2);
    assert_eq!(runs(&registry, "sweep"), 3);
}

#[test]
fn schedules_are_overridden_by_the_environment_and_checked() {
    let registry =
        Registry::builder().env("POOLS_SCHEDULES__SWEEP__EVERY", "1m").schedules().build().unwrap();
    let setting = &registry.explain().schedules["sweep"][0];
    assert_eq!(
        (setting.value.as_str(), setting.source.as_str()),
        ("1m", "POOLS_SCHEDULES__SWEEP__EVERY")
    );
    let text =
        "schedules: { swep: { every: 1s }, sweep: { zone: UTC }, hourly: { zone: Mars/Olympus } }";
    let error = Registry::builder().yaml(text).schedules().build().unwrap_err();
    assert_mentions(error, &["did you mean `sweep`?", "`zone` does not go with `every`", "tzdata"]);
}

#[test]
fn a_library_registers_parts_and_schedules_through_a_renamed_crate() {
    let text = "pools: { shelf: { max: 1, queue: shelf_queue, rejection: shelf_handler, threads: { factory: shelf_factory }, hooks: [shelf_hooks] } }";
    let clock = ManualClock::new();
    let registry = Registry::builder().yaml(text).clock(&clock).schedules().build().unwrap();
    let pool = registry.pool("shelf").unwrap();
    let gate = occupy(&pool, 1);
    let tasks = [(); 2].map(|()| pool.submit(thread_name));
    gate.open();
    assert_eq!(tasks.map(|task| task.join().unwrap()), ["shelver".to_owned(), thread_name()]);
    clock.advance(secs(24 * 3600));
    settles_to(1, || runs(&registry, "stocktake"));
}
