use std::sync::mpsc;
use std::time::Duration;

use pool_runtime::{Growth, Pool, Preset, QueueKind, Rejection, Task, TaskError};

use crate::support::*;
use crate::{assert_fails, narrow};

fn depth(pool: &Pool, levels: u32) -> Result<u32, TaskError> {
    let own = pool.clone();
    if levels == 0 { Ok(0) } else { Ok(pool.submit(move || depth(&own, levels - 1)).join()?? + 1) }
}

#[test]
fn parents_and_children_finish_on_one_thread() {
    for kind in [QueueKind::Linked, QueueKind::Priority, QueueKind::Delay] {
        let pool = narrow(1).queue(kind).build().unwrap();
        assert_eq!(depth(&pool, 50), Ok(50));
        assert_eq!(finish(&pool).completed, 50);
    }
}

#[test]
fn a_waiting_worker_runs_only_the_task_that_it_waits_for() {
    let (pool, log) = (narrow(8).build().unwrap(), Log::default());
    let (own, own_log) = (pool.clone(), log.clone());
    let parent = pool.submit(move || {
        own.execute(own_log.task("unrelated")).unwrap();
        let child =
            own.submit(own_log.task("child")).join_timeout(Duration::from_millis(1)).unwrap_err();
        own_log.push("a timed wait ran nothing");
        child.join().unwrap();
        own_log.push("parent");
    });
    result(parent).unwrap();
    finish(&pool);
    assert_eq!(log.read(), ["a timed wait ran nothing", "child", "parent", "unrelated"]);
}

#[test]
fn a_worker_that_waits_for_a_task_running_elsewhere_runs_nothing() {
    for preset in [Preset::Fixed, Preset::WorkStealing] {
        let pool = Pool::builder("pair").preset(preset).size(2).build().unwrap();
        let (running, joining, ran) = (Gate::default(), Gate::default(), Log::default());
        let (own, child, wait, unrelated) =
            (pool.clone(), running.clone(), joining.task(), ran.task(()));
        let parent = pool.submit(move || {
            let task = own.submit(child.task());
            child.await_arrivals(1);
            own.execute(unrelated).unwrap();
            wait();
            task.join()
        });
        joining.await_arrivals(1);
        pool.execute(ran.task(())).unwrap();
        joining.open();
        settles_to(true, || pool.tasks().iter().any(is_waiting));
        assert_eq!(ran.read().len(), 0);
        running.open();
        assert_eq!(result(parent), Ok(Ok(())));
        assert_eq!((finish(&pool).completed, ran.read().len()), (4, 2));
    }
}

#[test]
fn a_worker_runs_a_delayed_child_when_it_falls_due() {
    let pool = narrow(8).build().unwrap();
    let (own, started) = (pool.clone(), std::time::Instant::now());
    let parent = pool
        .submit(move || own.schedule(Duration::from_millis(5), move || started.elapsed()).join());
    assert!(result(parent).unwrap().unwrap() >= Duration::from_millis(5));
    finish(&pool);
}

#[test]
fn a_wait_that_would_break_an_order_is_a_deadlock_and_its_task_never_runs() {
    let single = Pool::builder("single").preset(Preset::Single).build().unwrap();
    let own = single.clone();
    let error = assert_fails!(
        result(single.submit(move || own.submit(|| unreachable!()).join())).unwrap(),
        Deadlock
    );
    assert_mentions(error, &["a worker of `single` waits for", "queued on `single`"]);
    assert_eq!(finish(&single).panicked, 0);

    let pool = Pool::builder("keyed").core(4).build().unwrap();
    let own = pool.clone();
    let parent = pool
        .task()
        .key(1)
        .submit(move || [2, 1].map(|key| own.task().key(key).submit(move || key).join()));
    let [other_key, same_key] = result(parent).unwrap();
    assert_eq!(other_key, Ok(2));
    assert_mentions(assert_fails!(same_key, Deadlock), &["same key"]);
    finish(&pool);
}

#[test]
fn a_cycle_across_pools_names_its_chain() {
    let [a, b] = ["a", "b"].map(|name| Pool::builder(name).core(1).build().unwrap());
    let (own_a, own_b) = (a.clone(), b.clone());
    let outcome =
        result(a.submit(move || own_b.submit(move || own_a.submit(|| ()).join()).join())).unwrap();
    // Whichever of the two waits came second closed the cycle.
    let error = assert_fails!(outcome.and_then(|inner| inner), Deadlock);
    assert_mentions(
        error,
        &[
            "a worker of `a` waits for",
            "running on `b`",
            "a worker of `b` waits for",
            "queued on `a`",
        ],
    );
    settles_to(0, || b.stats().active);
    finish(&a);
    finish(&b);
}

#[test]
fn of_two_tasks_that_join_each_other_exactly_one_fails() {
    let (pool, log, gate) =
        (Pool::builder("pair").core(2).build().unwrap(), Log::default(), Gate::default());
    gate.open();
    let [(to_first, first), (to_second, second)] = [(); 2].map(|()| {
        let ((sender, other), log, arrive) =
            (mpsc::channel::<Task<()>>(), log.clone(), gate.task());
        (
            sender,
            pool.submit(move || {
                log.push(matches!(
                    (arrive(), other.recv().unwrap().join()).1,
                    Err(TaskError::Deadlock(_))
                ))
            }),
        )
    });
    gate.await_arrivals(2);
    to_first.send(second).unwrap();
    to_second.send(first).unwrap();
    finish(&pool);
    assert_eq!(log.read(), [true, false]);
}

#[test]
fn a_pool_that_may_grow_does_so_instead_of_deadlocking() {
    for growth in [Growth::QueueFirst, Growth::Auto] {
        let a = Pool::builder("a").core(1).max(2).capacity(100).growth(growth).build().unwrap();
        let b = Pool::builder("b").core(1).build().unwrap();
        let (own_a, own_b) = (a.clone(), b.clone());
        assert_eq!(
            result(a.submit(move || own_b.submit(move || own_a.submit(|| 7).join()).join())),
            Ok(Ok(Ok(7)))
        );
        finish(&a);
        finish(&b);
    }
}

#[test]
fn busy_chains_of_waits_raise_no_false_alarm() {
    let pools = ["a", "b", "c"].map(|name| {
        Pool::builder(name)
            .core(3)
            .capacity(2)
            .rejection(Rejection::Block { timeout: None })
            .build()
            .unwrap()
    });
    fn relay(pools: [Pool; 3], hops: &'static [usize], n: u32) -> Result<u32, TaskError> {
        let Some((&next, rest)) = hops.split_first() else { return Ok(n) };
        std::thread::yield_now();
        pools[next].clone().submit(move || relay(pools, rest, n)).join()?
    }
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                (0..300).for_each(|n| assert_eq!(relay(pools.clone(), &[0, 0, 1, 1, 2], n), Ok(n)))
            });
        }
    });
    pools.iter().for_each(|pool| _ = finish(pool));
}

#[test]
fn joining_a_task_with_ones_own_key_is_a_deadlock_whatever_timers_there_are() {
    let pool = narrow(8).build().unwrap();
    let (own, timer) = (pool.clone(), pool.schedule(secs(3600), || ()));
    let parent = pool.task().key(1).submit(move || own.task().key(1).submit(|| ()).join());
    assert_mentions(assert_fails!(result(parent).unwrap(), Deadlock), &["same key"]);
    assert!(timer.cancel());
    finish(&pool);
}

#[test]
fn a_single_pool_lets_its_worker_overdraw_in_order() {
    let builder = Pool::builder("single").preset(Preset::Single).capacity(1);
    let (pool, log) = (builder.rejection(crate::BLOCK).build().unwrap(), Log::default());
    let (own, own_log) = (pool.clone(), log.clone());
    let parent = pool.submit(move || (0..3000).try_for_each(|n| own.execute(own_log.task(n))));
    assert_eq!(result(parent), Ok(Ok(())));
    finish(&pool);
    assert_eq!(log.read(), Vec::from_iter(0..3000));
}
