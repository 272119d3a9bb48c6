//! Every option of a task with every other, on every shape of pool.

use pool_runtime::{
    ManualClock, Order, Pool, PoolBuilder, Preset, QueueKind, Rejection, Task, TaskContext,
};

use crate::support::*;
use crate::{BLOCK, assert_fails};

type Shape = fn(PoolBuilder) -> PoolBuilder;

const SHAPES: [(&str, Shape); 8] = [
    ("linked", |it| it.core(2).max(2)),
    ("array", |it| it.core(2).max(2).queue(QueueKind::Array).capacity(64).rejection(BLOCK)),
    ("priority", |it| it.core(2).max(2).queue(QueueKind::Priority)),
    ("delay", |it| it.core(2).max(2).queue(QueueKind::Delay)),
    ("lifo", |it| it.core(2).max(2).queue(QueueKind::Deque).order(Order::Lifo)),
    ("stealing", |it| it.preset(Preset::WorkStealing).size(2)),
    ("rate", |it| it.core(2).max(2).rate(1000, secs(1)).burst(1000)),
    ("shares", |it| it.core(2).max(2).running_per_tenant(1).rejection(Rejection::CallerRuns)),
];

#[derive(Clone, Copy, Debug)]
struct Options {
    key: bool,
    tenant: bool,
    queue_timeout: bool,
    timeout: bool,
    context: bool,
}

impl Options {
    fn submit<T: Send + 'static>(
        self,
        pool: &Pool,
        context: &TaskContext,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> Task<T> {
        let mut task = pool.task();
        task = if self.key { task.key(1) } else { task };
        task = if self.tenant { task.tenant(2) } else { task };
        task = if self.queue_timeout { task.queue_timeout(secs(10)) } else { task };
        task = if self.timeout { task.timeout(secs(20)) } else { task };
        if self.context { context.run(|| task.submit(body)) } else { task.submit(body) }
    }
}

fn for_each_combination(check: impl Fn(&Pool, &ManualClock, Options)) {
    for ((name, shape), bits) in SHAPES.into_iter().flat_map(|it| (0..32).map(move |n| (it, n))) {
        let [key, tenant, queue_timeout, timeout, context] =
            [1, 2, 4, 8, 16].map(|n| bits & n != 0);
        let (options, clock) =
            (Options { key, tenant, queue_timeout, timeout, context }, ManualClock::new());
        let name_it = || std::thread::panicking().then(|| eprintln!("on {name}, with {options:?}"));
        let _naming = OnDrop(Some(|| _ = name_it()));
        let pool = shape(Pool::builder(name)).clock(&clock).build().unwrap();
        check(&pool, &clock, options);
        assert_eq!(finish(&pool).tenants, 0);
    }
}

#[test]
fn each_option_has_its_effect_on_tasks_from_outside_and_from_a_worker() {
    for_each_combination(|pool, _, options| {
        let (own, log) = (pool.clone(), Log::default());
        let batch = move || {
            let context = TaskContext::default().with_value(7_u8);
            let body = |n| {
                let (note, context) = (log.task(n), TaskContext::current);
                move || (note(), context().value::<u8>().is_some(), context().remaining())
            };
            let tasks: Vec<_> = (0..6).map(|n| options.submit(&own, &context, body(n))).collect();
            let expected = Ok(((), options.context, options.timeout.then_some(secs(20))));
            tasks.into_iter().for_each(|task| assert_eq!(task.join(), expected));
            assert!(!options.key || log.read().ends_with(&[0, 1, 2, 3, 4, 5]));
        };
        batch.clone()();
        result(pool.submit(batch)).unwrap();
    });
}

#[test]
fn a_waiting_task_ends_by_whichever_comes_first() {
    for_each_combination(|pool, clock, options| {
        let (gate, context) = (occupy(pool, 2), TaskContext::current());
        let [cancelled, late] = [(); 2].map(|()| options.submit(pool, &context, || ()));
        assert!(cancelled.cancel());
        clock.advance(secs(if options.queue_timeout { 10 } else { 20 }));
        if options.queue_timeout || options.timeout {
            assert_fails!(late.join(), Expired);
        } else if options.context {
            context.cancel();
            assert_fails!(late.join(), Cancelled);
        } else {
            gate.open();
            assert_eq!(result(late), Ok(()));
        }
        assert_eq!(pool.stats().queued, 0);
        gate.open();
    });
}

/// A fork stays with its worker, which takes the newest first.
#[test]
fn a_time_limit_leaves_work_stealing_on() {
    let builder = Pool::builder("stealing").preset(Preset::WorkStealing).size(1);
    let pool = builder.queue_timeout(secs(60)).timeout(secs(60)).build().unwrap();
    let (own, log) = (pool.clone(), Log::default());
    let own_log = log.clone();
    pool.execute(move || (0..3).try_for_each(|n| own.execute(own_log.task(n)))).unwrap();
    assert!(pool.await_idle(PATIENCE));
    assert_eq!(log.read(), [2, 1, 0]);
}
