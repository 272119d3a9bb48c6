//! Work that makes more work, on pools that are small and full.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use pool_runtime::{Pool, Preset, QueueKind, Rejection, TaskError};

use crate::support::*;
use crate::{BLOCK, narrow};

/// Visits a binary tree of `pages`, a task for each, and holds `lock` while it submits.
fn crawl(pool: &Pool, lock: Option<Arc<Mutex<()>>>, visited: Counter, page: usize, pages: usize) {
    visited.add();
    let _held = lock.as_ref().map(|lock| lock.lock().unwrap());
    for link in [2 * page + 1, 2 * page + 2].into_iter().filter(|&link| link < pages) {
        let (own, lock, visited) = (pool.clone(), lock.clone(), visited.clone());
        pool.execute(move || crawl(&own, lock, visited, link, pages)).unwrap();
    }
}

fn crawl_all(pool: &Pool, lock: Option<Arc<Mutex<()>>>, pages: usize) {
    let (own, visited) = (pool.clone(), Counter::default());
    let count = visited.clone();
    pool.execute(move || crawl(&own, lock, count, 0, pages)).unwrap();
    assert!(pool.await_idle(PATIENCE), "{:?}", pool.stats());
    assert_eq!((visited.get(), finish(pool).panicked), (pages, 0));
}

#[test]
fn a_crawl_finishes_under_every_queue_and_policy_that_loses_nothing() {
    for kind in [QueueKind::Linked, QueueKind::Array, QueueKind::Priority, QueueKind::Delay] {
        for (policy, workers) in [(BLOCK, 1), (BLOCK, 3), (Rejection::CallerRuns, 2)] {
            let builder = Pool::builder("crawl").core(workers).max(workers).stack_size(128 << 10);
            let pool = builder.queue(kind.clone()).capacity(4).rejection(policy).build().unwrap();
            crawl_all(&pool, None, 10_000);
        }
    }
}

#[test]
fn a_worker_may_hold_a_lock_while_it_submits_to_its_own_full_pool() {
    for workers in [1, 3] {
        let builder = Pool::builder("crawl").core(workers).max(workers);
        let pool = builder.capacity(2).rejection(BLOCK).build().unwrap();
        crawl_all(&pool, Some(Arc::default()), 5000);
    }
}

#[test]
fn a_task_may_hold_a_lock_that_the_full_pool_it_submits_to_wants() {
    let [near, far] = [(); 2].map(|()| narrow(1).rejection(BLOCK).build().unwrap());
    let (other, lock) = (far.clone(), Arc::new(Mutex::new(())));
    let producer = near.submit(move || {
        let _held = lock.lock().unwrap();
        std::iter::repeat_n(lock.clone(), 6)
            .try_for_each(|it| other.execute(move || drop(it.lock())))
    });
    assert_eq!(result(producer), Ok(Ok(())));
    assert_eq!(finish(&far).completed, 6);
}

#[test]
fn caller_runs_does_not_overflow_the_stack_with_a_chain() {
    fn step(pool: Pool, left: usize, steps: Counter) {
        if steps.add() < left {
            pool.clone().execute(move || step(pool, left, steps)).unwrap();
        }
    }
    let builder = narrow(1).stack_size(128 << 10).rejection(Rejection::CallerRuns);
    let (pool, steps) = (builder.build().unwrap(), Counter::default());
    let (own, count) = (pool.clone(), steps.clone());
    let first = move || own.execute(|| ()).map(|()| step(own, 50_000, count));
    result(pool.submit(first)).unwrap().unwrap();
    assert!(pool.await_idle(PATIENCE));
    assert_eq!(steps.get(), 50_001);
    assert!(finish(&pool).ran_on_caller > 0);
}

#[test]
fn a_producer_task_is_held_back_while_another_worker_can_make_room() {
    let pool = Pool::builder("pair").core(2).max(2).capacity(4).rejection(BLOCK).build().unwrap();
    let (gate, own) = (occupy(&pool, 1), pool.clone());
    let producer = pool.submit(move || (0..100_000).for_each(|_| own.execute(|| ()).unwrap()));
    settles_to(true, || pool.stats().blocked == 1);
    let stats = pool.stats();
    assert!(stats.overdrawn > 0 && stats.queued < 50_000, "{stats:?}");
    gate.open();
    result(producer).unwrap();
    assert_eq!(finish(&pool).completed, 100_002);
}

#[test]
fn keyed_follow_ups_into_a_full_queue_run_in_order() {
    for workers in [1, 2] {
        let builder = Pool::builder("keyed").core(workers).max(workers);
        let (pool, log) = (builder.capacity(1).rejection(BLOCK).build().unwrap(), Log::default());
        let (own, own_log) = (pool.clone(), log.clone());
        let follow_up =
            move || (0..3000).for_each(|n| own.task().key(1).execute(own_log.task(n)).unwrap());
        result(pool.task().key(1).submit(follow_up)).unwrap();
        finish(&pool);
        assert_eq!(log.read(), Vec::from_iter(0..3000));
    }
}

#[test]
fn two_full_pools_that_feed_each_other_finish_beside_a_timer() {
    let pools = [(); 2].map(|()| narrow(1).rejection(BLOCK).build().unwrap());
    let (both_running, timer) = (Gate::default(), pools[0].schedule(secs(3600), || ()));
    let feeders = [0, 1].map(|side| {
        let (other, wait) = (pools[1 - side].clone(), both_running.task());
        pools[side].submit(move || (wait(), (0..5).for_each(|_| other.execute(|| ()).unwrap())))
    });
    both_running.await_arrivals(2);
    both_running.open();
    feeders.into_iter().for_each(|feeder| _ = result(feeder).unwrap());
    assert!(timer.cancel());
    assert_eq!(pools.each_ref().map(|pool| finish(pool).completed), [6, 6]);
}

#[test]
fn joining_a_child_behind_another_key_is_no_deadlock() {
    let (pool, log) = (narrow(8).build().unwrap(), Log::default());
    let (own, own_log) = (pool.clone(), log.clone());
    let parent = pool.task().key("parent").submit(move || {
        own.task().key("child").execute(own_log.task(1)).unwrap();
        own.task().key("child").submit(own_log.task(2)).join()
    });
    assert_eq!((result(parent), log.read()), (Ok(Ok(())), vec![1, 2]));
    finish(&pool);
}

#[test]
fn a_chain_of_joins_finishes_on_a_small_stack() {
    fn depth(pool: &Pool, levels: u32) -> Result<u32, TaskError> {
        let own = pool.clone();
        let below = move || if levels == 1 { Ok(0) } else { depth(&own, levels - 1) };
        Ok(pool.submit(below).join()?? + 1)
    }
    for preset in [Preset::Fixed, Preset::WorkStealing] {
        let pool = Pool::builder("deep").preset(preset).size(2).stack_size(128 << 10);
        let pool = pool.build().unwrap();
        assert_eq!(depth(&pool, 20_000), Ok(20_000));
        finish(&pool);
    }
}

#[test]
fn join_leaves_the_child_to_a_worker_that_is_free_or_may_start() {
    thread_local!(static BUFFER: RefCell<u32> = const { RefCell::new(0) });
    for prestart in [false, true] {
        let pool = Pool::builder("roomy").core(2).max(2).prestart(prestart).build().unwrap();
        let own = pool.clone();
        let child = || BUFFER.with_borrow_mut(|_| thread_name());
        let parent = pool.submit(move || {
            let differs = |_| own.submit(child).join().is_ok_and(|name| name != thread_name());
            BUFFER.with_borrow_mut(|_| (0..200).all(differs))
        });
        assert_eq!(result(parent), Ok(true));
        finish(&pool);
    }
}

#[test]
fn workers_that_feed_themselves_still_reach_outside_tasks() {
    fn feed(pool: Pool, is_over: Arc<AtomicBool>, rounds: Counter) {
        rounds.add();
        if !is_over.load(SeqCst) {
            pool.clone().execute(move || feed(pool, is_over, rounds)).unwrap();
        }
    }
    let pool = Pool::builder("greedy").preset(Preset::WorkStealing).size(1).build().unwrap();
    let (is_over, rounds) = (Arc::new(AtomicBool::new(false)), Counter::default());
    let (own, flag, count) = (pool.clone(), is_over.clone(), rounds.clone());
    pool.execute(move || feed(own, flag, count)).unwrap();
    settles_to(true, || rounds.get() > 100);
    result(pool.submit(move || is_over.store(true, SeqCst))).unwrap();
    assert!(pool.await_idle(PATIENCE));
    finish(&pool);
}

#[test]
fn invoke_any_submits_nothing_after_a_success() {
    let pool = narrow(1).rejection(BLOCK).build().unwrap();
    assert_eq!(pool.invoke_any((0..100_000).map(|n| move || Ok::<_, ()>(n))), Ok(0));
    assert!(finish(&pool).submitted < 10);
}
