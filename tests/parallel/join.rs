use std::hint::black_box;
use std::sync::Mutex;
use std::thread;

use pool_runtime::{Pool, Settings, TaskContext, join};

use crate::support::*;
use crate::*;

/// Forks two halves that can finish only on different threads.
pub fn apart<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    let gate = Gate::default();
    join(|| (meet(&gate, 2), first()).1, || (meet(&gate, 2), second()).1)
}

#[test]
fn halves_borrow_and_return_on_every_pool() {
    fn double(values: &mut [u64]) -> u64 {
        if let [value] = values {
            *value *= 2;
            return *value;
        }
        let (low, high) = values.split_at_mut(values.len() / 2);
        let (low, high) = join(|| double(low), || double(high));
        low + high
    }
    everywhere(|_| {
        let mut values: Vec<_> = (0..5000).collect();
        assert_eq!(double(&mut values), 4999 * 5000);
        assert!(values.into_iter().eq((0..5000).map(|value| 2 * value)));
    });
}

#[test]
fn a_half_goes_to_the_running_tasks_pool_or_else_to_cpu() {
    let (first, second) = apart(thread_name, thread_name);
    assert_eq!(first, thread_name());
    assert_mentions(second, &["cpu"]);
    assert_mentions(inside(&fixed(2), |_| apart(|| (), thread_name).1), &["test"]);
}

#[test]
fn halves_are_no_tasks_and_keep_within_max() {
    let pool = Pool::builder("test").core(1).max(3).capacity(1).build().unwrap();
    assert_eq!(inside(&pool, |_| apart(|| fibonacci(20), || fibonacci(20))), (6765, 6765));
    let stats = finish(&pool);
    assert_eq!((stats.submitted, stats.rejected), (1, 0));
    assert!(stats.largest <= 3);
}

/// After many forks in peace a half is private, and its parent does nothing more to share it.
pub fn take_a_half_from_a_blocked_parent() {
    let pool = fixed(2);
    let busy = occupy(&pool, 1);
    let fork_after_many = move || {
        let gate = Gate::default();
        fibonacci(16);
        join(|| (busy.open(), meet(&gate, 2)), || meet(&gate, 2));
    };
    inside(&pool, |_| _ = join(fork_after_many, || ()));
}

#[test]
fn a_worker_that_becomes_free_takes_a_half_whose_parent_is_blocked() {
    (0..20).for_each(|_| take_a_half_from_a_blocked_parent());
}

#[test]
fn a_worker_that_a_resize_adds_takes_a_waiting_half() {
    let (pool, gate) = (fixed(1), Gate::default());
    let shared = gate.clone();
    let task = pool.submit(move || _ = join(|| meet(&shared, 2), || meet(&shared, 2)));
    gate.await_arrivals(1);
    pool.reconfigure(Settings::new().core(2).max(2)).unwrap();
    result(task).unwrap();
}

#[test]
fn joins_finish_through_resizes_and_shutdown_now() {
    let (pool, gate) = (fixed(4), Gate::default());
    let shared = gate.clone();
    let task = pool.submit(move || {
        meet(&shared, 1);
        while !pool_runtime::cancelled() {
            assert_eq!(fibonacci(15), 610);
        }
        fibonacci(20)
    });
    gate.await_arrivals(1);
    for size in [1, 4, 2, 3].repeat(10) {
        pool.reconfigure(Settings::new().core(size).max(size)).unwrap();
        thread::yield_now();
    }
    assert!(pool.shutdown_now().is_empty());
    assert_eq!(result(task), Ok(6765));
    finish(&pool);
}

#[test]
fn a_waiting_parent_helps_with_descendants_and_nothing_else() {
    inside(&fixed(2), |pool| {
        let parent = thread::current().id();
        let (unrelated, (_, helper)) =
            apart(|| pool.submit(|| ()), || apart(|| (), || thread::current().id()));
        assert_eq!(helper, parent);
        drop(unrelated);
    });

    // The lock is held by whoever waits, so an unrelated half that ran there would deadlock.
    static LOCK: Mutex<()> = Mutex::new(());
    fn locking(depth: u32) -> u64 {
        if depth == 0 {
            let _held = LOCK.lock().unwrap();
            return fibonacci(12);
        }
        let (a, b) = join(|| locking(depth - 1), || locking(depth - 1));
        a + b
    }
    assert_eq!(inside(&fixed(4), |_| locking(8)), 144 << 8);
}

#[test]
fn a_free_worker_prefers_an_ordinary_task_to_a_half() {
    let (pool, log, gate) = (fixed(2), Log::default(), Gate::default());
    let busy = occupy(&pool, 1);
    let (half, shared) = (log.task("half"), gate.clone());
    let parent = pool.submit(move || _ = join(|| meet(&shared, 2), || (half(), meet(&shared, 2))));
    gate.await_arrivals(1);
    pool.execute(log.task("task")).unwrap();
    busy.open();
    result(parent).unwrap();
    assert_eq!(log.read(), ["task", "half"]);
}

#[test]
fn a_stolen_half_may_fill_its_own_pool() {
    let block = pool_runtime::Rejection::Block { timeout: None };
    let pool = Pool::builder("test").core(2).max(2).capacity(1).rejection(block).build().unwrap();
    inside(&pool, |pool| _ = apart(|| (), || (0..5000).for_each(|_| pool.execute(|| ()).unwrap())));
    assert_eq!(finish(&pool).completed, 5001);
}

#[test]
fn a_stolen_half_has_the_context_in_which_it_was_forked() {
    let value = || TaskContext::current().value::<u8>().copied();
    let with = |number: u8| TaskContext::current().with_value(number);
    inside(&fixed(2), move |_| {
        let inner = || {
            fibonacci(16);
            (with(2).run(|| apart(|| (), value).1), apart(|| (), value).1)
        };
        assert_eq!(with(1).run(|| join(inner, value)), ((Some(2), Some(1)), Some(1)));
    });
}

#[test]
fn both_halves_are_woken_when_their_task_is_cancelled() {
    let (pool, gate) = (fixed(2), Gate::default());
    let shared = gate.clone();
    let sleep = move || (meet(&shared, 1), pool_runtime::sleep(10 * PATIENCE).unwrap_err());
    let task = pool.submit(move || _ = apart(&sleep, &sleep));
    gate.await_arrivals(2);
    task.cancel();
    assert_eq!(finish(&pool).panicked, 0);
}

#[test]
fn an_operator_who_cancels_a_task_reaches_its_stolen_halves() {
    let (pool, gate) = (fixed(3), Gate::default());
    let shared = gate.clone();
    let sleep = move || (meet(&shared, 1), pool_runtime::sleep(10 * PATIENCE).unwrap_err());
    // A new context begins a new outermost `join`, on the thief.
    let task = move || _ = apart(&sleep, || TaskContext::current().run(|| apart(&sleep, &sleep)));
    pool.task().name("search").execute(task).unwrap();
    gate.await_arrivals(3);
    assert_eq!(pool.cancel_function("search"), 1);
    assert_eq!(finish(&pool).panicked, 0);
}

#[test]
fn an_operator_may_cancel_one_stolen_half() {
    let pool = fixed(2);
    let task = pool.submit(|| apart(|| (), || pool_runtime::sleep(10 * PATIENCE)).1);
    settles_to(true, || pool.tasks().iter().any(is_waiting));
    assert_eq!(pool.cancel_function("pool_runtime::join"), 1);
    assert!(result(task).unwrap().is_err());
}

#[test]
fn a_deadlock_through_a_stolen_half_is_found() {
    let pool = fixed(2);
    let own = pool.clone();
    let same_key = move || own.task().key(1).submit(|| ()).join();
    let task = pool.task().key(1).submit(move || apart(|| (), same_key).1);
    assert_mentions(assert_fails!(result(task).unwrap(), Deadlock), &["half of a `join`"]);
}

#[test]
fn deep_and_lopsided_recursion_overflows_no_stack() {
    const DEPTH: u32 = 50_000;
    fn left(depth: u32) -> u32 {
        if depth == 0 { 0 } else { join(|| left(depth - 1), || ()).0 + 1 }
    }
    fn right(depth: u32) -> u32 {
        if depth == 0 { 0 } else { join(|| black_box(()), || right(depth - 1)).1 + 1 }
    }
    fn always_stolen(depth: u32) -> u32 {
        if depth == 0 { 0 } else { apart(|| (), || always_stolen(depth - 1)).1 + 1 }
    }
    for size in [1, 2] {
        let pool =
            Pool::builder("test").core(size).max(size).stack_size(128 << 10).build().unwrap();
        assert_eq!(inside(&pool, |_| (left(DEPTH), right(DEPTH))), (DEPTH, DEPTH));
    }
    assert_eq!(inside(&fixed(2), |_| always_stolen(3000)), 3000);
}

#[test]
fn a_panic_is_passed_on_after_the_other_half_has_ended() {
    inside(&fixed(2), |_| {
        let drops = Counter::default();
        assert_eq!(panic_of(|| apart(|| fail("first"), || drops.on_drop())), "first");
        assert_eq!(drops.get(), 1);
        assert_eq!(panic_of(|| apart(|| drops.on_drop(), || fail("second"))), "second");
        assert_eq!(drops.get(), 2);
        assert_eq!(panic_of(|| apart(|| fail("first"), || fail("second"))), "first");
        assert_eq!(fibonacci(15), 610);
    });
}

#[test]
fn a_half_that_has_not_started_is_dropped_when_the_first_panics() {
    inside(&fixed(1), |_| {
        let (drops, runs) = (Counter::default(), &Counter::default());
        let owned = drops.on_drop();
        assert_eq!(panic_of(|| join(|| fail("first"), move || (owned, runs.add()))), "first");
        assert_eq!((drops.get(), runs.get()), (1, 0));
    });
}

#[test]
fn random_panics_leak_nothing_and_drop_nothing_twice() {
    fn grow(seed: u64, depth: u32, made: &Counter, drops: &Counter) -> impl Send + use<> {
        let mut dice = Dice(seed);
        let [first, second, own] = [(); 3].map(|()| (made.add(), drops.on_drop()));
        let [left, right] = [(); 2].map(|()| dice.below(1 << 30) as u64);
        if dice.below(3000) == 0 {
            fail("unlucky");
        }
        if depth > 0 {
            let child = |seed| Box::new(grow(seed, depth - 1, made, drops)) as Box<dyn Send>;
            join(move || (child(left), first), move || (child(right), second));
        }
        own
    }
    inside(&fixed(3), |_| {
        let (made, drops) = (Counter::default(), Counter::default());
        let fails = |&seed: &u64| catch_unwind(|| drop(grow(seed, 10, &made, &drops))).is_err();
        assert!((1..50).contains(&(0..50).filter(fails).count()));
        assert_eq!(made.get(), drops.get());
    });
}
