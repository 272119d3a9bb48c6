//! Allocations and live bytes. One test, so that nothing else allocates beside it.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pool_runtime::{
    ManualClock, Order, Pool, PoolBuilder, QueueKind, Rejection, TaskContext, Ticket,
};
use support::*;

const TASKS: usize = 50_000;
/// What a pool and a thread may keep for reuse. A leak of 8 bytes a task would be more.
const KEPT: usize = 350 << 10;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Holds up a pool's one worker, and calls `check` with the pool, the gate and the bytes gained.
fn with_held_pool(builder: PoolBuilder, check: impl FnOnce(&Pool, &Gate, &dyn Fn() -> usize)) {
    let pool = builder.core(1).max(1).build().unwrap();
    let (gate, before) = (occupy(&pool, 1), BYTES.load(Relaxed));
    check(&pool, &gate, &|| BYTES.load(Relaxed).saturating_sub(before));
    gate.open();
    finish(&pool);
}

#[test]
fn memory_follows_the_tasks_that_wait() {
    let builder = || Pool::builder("memory");
    with_held_pool(builder(), |pool, gate, gained| {
        let before = ALLOCATIONS.load(Relaxed);
        (0..TASKS).for_each(|n| pool.execute(move || assert!(n < TASKS)).unwrap());
        // The queue allocates a segment for many tasks at a time.
        assert!(ALLOCATIONS.load(Relaxed) - before < TASKS / 100 && gained() <= 96 * TASKS);
        gate.open();
        settles_to(true, || gained() < KEPT);

        let (mut tasks, before) = (Vec::with_capacity(TASKS), ALLOCATIONS.load(Relaxed));
        tasks.extend((0..TASKS).map(|n| pool.submit(move || n)));
        assert!(ALLOCATIONS.load(Relaxed) - before < TASKS + TASKS / 100);
        tasks.into_iter().for_each(|task| _ = task.join().unwrap());
        settles_to(true, || gained() < KEPT);
    });

    with_held_pool(builder().queue(QueueKind::Priority), |pool, gate, gained| {
        (0..TASKS as i32).for_each(|n| pool.task().priority(n % 5000).execute(|| ()).unwrap());
        assert!(gained() > KEPT);
        gate.open();
        settles_to(true, || gained() < KEPT);
    });

    with_held_pool(builder(), |pool, gate, gained| {
        gate.open();
        outlive_children(pool, gained);
    });

    let kinds: [fn(PoolBuilder) -> PoolBuilder; 4] = [
        |it| it.queue(QueueKind::Linked),
        |it| it.queue(QueueKind::Priority),
        |it| it.queue(QueueKind::Delay),
        |it| it.queue(QueueKind::Deque).order(Order::Lifo),
    ];
    let policies: [fn(PoolBuilder) -> PoolBuilder; 5] = [
        |it| it.rejection(Rejection::Abort),
        |it| it.rejection(Rejection::Discard),
        |it| it.rejection(Rejection::DiscardOldest),
        |it| it.rejection(Rejection::CallerRuns),
        |it| it.rejection_handler(|job: Ticket, _: &Pool| drop(job)),
    ];
    for kind in kinds {
        for policy in policies {
            with_held_pool(policy(kind(builder())).capacity(4), reject_and_cancel);
        }
        let clock = ManualClock::new();
        with_held_pool(kind(builder()).clock(&clock), |pool, _, gained| {
            expire(pool, &clock, gained)
        });
    }
}

/// A context that lasts, a chain of contexts, and tenants that come and go.
fn outlive_children(pool: &Pool, gained: &dyn Fn() -> usize) {
    let server = TaskContext::current();
    let mut latest = server.child();
    for round in 0..1000 {
        let submit = |n| server.run(|| pool.task().tenant((round, n)).submit(|| ()));
        let tasks: Vec<_> = (0..1000).map(submit).collect();
        tasks.into_iter().for_each(|task| task.join().unwrap());
        (0..1000).for_each(|_| drop(server.child()));
        (0..100).for_each(|_| latest = latest.with_value(round));
    }
    settles_to(true, || gained() < 2 * KEPT);
    server.cancel();
    assert!(latest.is_cancelled() && pool.stats().tenants == 0);
}

fn reject_and_cancel(pool: &Pool, _: &Gate, gained: &dyn Fn() -> usize) {
    // What stays in front keeps the queue from ever emptying.
    pool.task().queue_timeout(secs(3600)).execute(|| ()).unwrap();
    for n in 0..TASKS {
        let tasks = [
            pool.schedule(secs(3600), || ()),
            pool.task().key(n).queue_timeout(secs(7200)).submit(|| ()),
            pool.submit(|| ()),
        ];
        drop(pool.execute(|| ()));
        for task in tasks {
            task.cancel();
            task.join().unwrap_err();
        }
    }
    let stats = pool.stats();
    let turned_away = (stats.rejected + stats.discarded + stats.ran_on_caller) as usize;
    assert!(gained() < KEPT && turned_away >= TASKS - 1, "{} bytes: {stats:?}", gained());
    drop(pool.shutdown_now());
}

fn expire(pool: &Pool, clock: &ManualClock, gained: &dyn Fn() -> usize) {
    pool.task().queue_timeout(secs(3600)).execute(|| ()).unwrap();
    let hasty = || pool.task().queue_timeout(secs(1));
    for round in 0..TASKS / 100 {
        let tasks: [_; 100] = std::array::from_fn(|n| match n % 3 {
            0 => hasty().submit(|| ()),
            1 => hasty().key(round).submit(|| ()),
            _ => hasty().key((round, n)).submit(|| ()),
        });
        clock.advance(secs(1));
        tasks.into_iter().for_each(|task| drop(assert_fails!(task.join(), Expired)));
    }
    assert!(gained() < KEPT, "{} bytes: {:?}", gained(), pool.stats());
}
