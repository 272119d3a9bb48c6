use std::time::Duration;

use pool_runtime::{Growth, Pool, QueueKind, Rejection, Settings};

use crate::support::*;
use crate::{assert_fails, narrow};

#[test]
fn core_and_max_move_together_in_both_directions() {
    let pool = Pool::builder("sizes").core(2).max(4).build().unwrap();
    let sizes = || (pool.stats().core, pool.stats().max);
    let changes = pool.reconfigure(Settings::new().core(8).max(16)).unwrap();
    assert_eq!(
        changes.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["pools.sizes.core: 2 -> 8", "pools.sizes.max: 4 -> 16"]
    );
    pool.reconfigure(Settings::new().max(2).core(1)).unwrap();
    assert_eq!(sizes(), (1, 2));
    let error = pool.reconfigure(Settings::new().core(3).capacity(5)).unwrap_err();
    assert_mentions(error, &["`core` (3) is greater than `max` (2)"]);
    assert_eq!((sizes(), pool.stats().capacity), ((1, 2), Some(65_536)));
    finish(&pool);
}

#[test]
fn lowering_max_works_under_a_backlog_and_raising_it_works_at_once() {
    let pool =
        Pool::builder("backlog").core(1).max(4).growth(Growth::ThreadsFirst).build().unwrap();
    let (first, second) = (occupy(&pool, 4), Gate::default());
    (0..20).for_each(|_| pool.execute(second.task()).unwrap());
    pool.reconfigure(Settings::new().max(2)).unwrap();
    first.open();
    settles_to((2, 18), || (pool.stats().threads, pool.stats().queued));
    pool.reconfigure(Settings::new().max(6)).unwrap();
    second.await_arrivals(6);
    second.open();
    assert_eq!(finish(&pool).completed, 24);
}

#[test]
fn a_shorter_keep_alive_reaches_sleeping_workers() {
    let pool = Pool::builder("sleepy").core(1).max(4).keep_alive(secs(3600)).build().unwrap();
    occupy(&pool, 4).open();
    settles_to(0, || pool.stats().active);
    pool.reconfigure(Settings::new().keep_alive(Duration::from_millis(1))).unwrap();
    settles_to(1, || pool.stats().threads);
    finish(&pool);
}

#[test]
fn the_queue_gets_the_capacity_that_is_shown_and_shrinking_drops_nothing() {
    for kind in [QueueKind::Array, QueueKind::Linked, QueueKind::Priority] {
        let pool = narrow(2).queue(kind).build().unwrap();
        let (gate, fill) =
            (occupy(&pool, 1), || (0..1000).filter(|_| pool.execute(|| ()).is_ok()).count());
        assert_eq!(fill(), 2);
        pool.reconfigure(Settings::new().capacity(600)).unwrap();
        assert_eq!((fill(), pool.stats().capacity), (598, Some(600)));
        pool.reconfigure(Settings::new().capacity(1)).unwrap();
        assert_fails!(pool.execute(|| ()), Rejected);
        pool.reconfigure(Settings::new().rejection(Rejection::DiscardOldest)).unwrap();
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.stats().queued, 600);
        gate.open();
        assert_eq!(finish(&pool).completed, 601);
    }
}

#[test]
fn a_new_policy_reaches_blocked_submitters() {
    let pool = narrow(1).rejection(Rejection::Block { timeout: Some(secs(3600)) }).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    std::thread::scope(|scope| {
        let blocked = scope.spawn(|| pool.execute(|| ()));
        settles_to(1, || pool.stats().blocked);
        pool.reconfigure(Settings::new().rejection(Rejection::Abort)).unwrap();
        assert_fails!(blocked.join().unwrap(), Rejected);
    });
    gate.open();
    finish(&pool);
}

#[test]
fn auto_grows_for_waiting_tasks_says_why_and_comes_back_when_idle() {
    let pool = Pool::builder("auto").core(1).max(16).growth(Growth::Auto).build().unwrap();
    settles_to(true, || {
        (pool.stats().queued..500)
            .for_each(|_| pool.execute(|| std::thread::sleep(Duration::from_millis(1))).unwrap());
        pool.stats().threads >= 4
    });
    assert_mentions(&pool.status().resizes[0].reason, &["tasks are waiting"]);
    settles_to(1, || pool.stats().threads);
    finish(&pool);
}
