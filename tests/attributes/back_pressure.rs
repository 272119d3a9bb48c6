//! Callers on tokio, and a full pool whose policy is `block`.

use pool_runtime::{Settings, pooled};
use tokio::runtime::Builder;

use crate::enter;
use crate::support::*;

const FULL: &str = "max: 1, queue: { capacity: 1 }, rejection: block";

#[pooled(pool = "test")]
fn echo(number: u32) -> u32 {
    number
}

#[pooled(pool = "test", key = 1)]
async fn in_order(number: u32, log: Log<u32>) {
    log.push(number);
}

#[test]
fn a_handle_awaits_room_and_leaves_the_runtime_free() {
    let (_entered, pool) = enter(FULL);
    let gate = occupy(&pool, 1);
    Builder::new_current_thread().build().unwrap().block_on(async {
        let calls: Vec<_> = (0..50).map(|n| tokio::spawn(async move { echo(n).await })).collect();
        while pool.stats().blocked < 49 {
            tokio::task::yield_now().await;
        }
        gate.open();
        for (n, call) in (0..).zip(calls) {
            assert_eq!(call.await.unwrap(), Ok(n));
        }
    });
}

#[test]
fn a_loop_that_drops_its_handles_is_held_back() {
    let (_entered, pool) = enter(FULL);
    let (gate, runtime) = (occupy(&pool, 1), Builder::new_current_thread().build().unwrap());
    let flood = async { (0..100).for_each(|_| drop(pool.submit(|| ()))) };
    std::thread::scope(|scope| {
        scope.spawn(|| runtime.block_on(flood));
        settles_to((1, 3), || (pool.stats().blocked, pool.stats().submitted));
        gate.open();
    });
}

#[test]
fn a_detached_call_hands_the_runtimes_thread_over_before_it_blocks() {
    let (_entered, pool) = enter(FULL);
    let (gate, own) = (occupy(&pool, 1), pool.clone());
    let runtime = Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let blocked = runtime.spawn(async move { (0..2).try_for_each(|_| own.execute(|| ())) });
    settles_to(1, || pool.stats().blocked);
    runtime.spawn(async move { gate.open() });
    assert_eq!(runtime.block_on(blocked).unwrap(), Ok(()));
}

#[test]
fn calls_with_one_key_keep_the_order_of_their_first_polls() {
    let ((_entered, pool), log) = (enter(FULL), Log::default());
    pool.reconfigure(Settings::new().core(3).max(3)).unwrap();
    Builder::new_current_thread().build().unwrap().block_on(async {
        let calls: Vec<_> = (0..500).map(|n| tokio::spawn(in_order(n, log.clone()))).collect();
        for call in calls {
            call.await.unwrap().unwrap();
        }
    });
    assert_eq!(log.read(), Vec::from_iter(0..500));
}
