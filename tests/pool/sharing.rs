//! Tenants, the limits for each tenant and key, and the rate.

use pool_runtime::{ManualClock, Pool, Preset, Rejection, Settings};

use crate::support::*;
use crate::{BLOCK, assert_fails, narrow};

#[test]
fn tenants_take_turns() {
    let (pool, log) = (narrow(100).build().unwrap(), Log::default());
    let gate = occupy(&pool, 1);
    for tenant in "aaaabbc".chars() {
        pool.task().tenant(tenant).execute(log.task(tenant)).unwrap();
    }
    assert_eq!(pool.stats().tenants, 3);
    gate.open();
    assert_eq!(finish(&pool).tenants, 0);
    assert_eq!(String::from_iter(log.read()), "abcabaa");
}

#[test]
fn a_tenant_runs_no_more_than_its_share_and_follows_a_change() {
    let pool = Pool::builder("shared").core(4).max(4).running_per_tenant(1).build().unwrap();
    let gate = Gate::default();
    (0..3).for_each(|_| pool.task().tenant("noisy").execute(gate.task()).unwrap());
    gate.await_arrivals(1);
    assert_eq!(result(pool.task().tenant("quiet").submit(|| 7)), Ok(7));
    assert_eq!((pool.stats().active, pool.stats().throttled), (1, 2));
    pool.reconfigure(Settings::new().running_per_tenant(3)).unwrap();
    gate.await_arrivals(3);
    gate.open();
    assert_eq!(finish(&pool).completed, 4);
}

#[test]
fn a_parent_can_join_a_child_of_its_own_tenant() {
    let pool = Pool::builder("shared").core(2).max(2).running_per_tenant(1).build().unwrap();
    let own = pool.clone();
    let parent = pool.task().tenant(1).submit(move || own.task().tenant(1).submit(|| 7).join());
    assert_eq!(result(parent), Ok(Ok(7)));
    finish(&pool);
}

#[test]
fn a_rejection_names_the_tenant_or_key_that_is_at_its_limit() {
    let pool = narrow(100).queued_per_tenant(2).queued_per_key(1).build().unwrap();
    let gate = occupy(&pool, 1);
    let as_tenant = |tenant: &'static str| pool.task().tenant(tenant).execute(|| ());
    let with_key = |key: u32| pool.task().key(key).execute(|| ());
    [as_tenant("acme"), as_tenant("acme"), with_key(42)].into_iter().for_each(Result::unwrap);
    assert_mentions(assert_fails!(as_tenant("acme"), Rejected), &["`acme`", "per_tenant.queued"]);
    assert_mentions(assert_fails!(with_key(42), Rejected), &["`42`", "per_key.queued"]);
    [as_tenant("other"), with_key(43)].into_iter().for_each(Result::unwrap);
    assert!(pool.events().iter().all(|event| !event.message.contains("acme")));
    gate.open();
    assert_eq!(finish(&pool).rejected, 2);
}

#[test]
fn a_rejection_names_the_key_that_fills_the_queue() {
    let pool = narrow(4).build().unwrap();
    let gate = occupy(&pool, 1);
    (0..4).for_each(|_| pool.task().key("hot").execute(|| ()).unwrap());
    assert_mentions(assert_fails!(pool.execute(|| ()), Rejected), &["`hot`", "per_key.queued"]);
    gate.open();
}

#[test]
fn a_tenant_at_its_limit_holds_back_or_evicts_only_its_own() {
    let pool = narrow(100).queued_per_tenant(1).rejection(BLOCK).build().unwrap();
    let (gate, submit) = (occupy(&pool, 1), |tenant: u8| pool.task().tenant(tenant).submit(|| ()));
    let first = [submit(0), submit(1)];
    std::thread::scope(|scope| {
        let blocked = scope.spawn(|| submit(1).join());
        settles_to(1, || pool.stats().blocked);
        drop(submit(2));
        assert!(first[1].cancel());
        settles_to(0, || pool.stats().blocked);
        pool.reconfigure(Settings::new().rejection(Rejection::DiscardOldest)).unwrap();
        drop(submit(1));
        assert_fails!(blocked.join().unwrap(), Discarded);
    });
    gate.open();
    assert_eq!(finish(&pool).completed, 4);
}

#[test]
fn a_single_pool_refuses_a_tenant() {
    let pool = Pool::builder("single").preset(Preset::Single).build().unwrap();
    assert_mentions(assert_fails!(pool.task().tenant(1).execute(|| ()), Rejected), &["`single`"]);
}

#[test]
fn tasks_start_at_the_rate_and_hold_no_thread_meanwhile() {
    let (clock, log) = (ManualClock::new(), Log::default());
    let builder = Pool::builder("paced").core(2).max(2).clock(&clock);
    let pool = builder.rate(1, secs(1)).burst(2).build().unwrap();
    for _ in 0..6 {
        let (clock, log) = (clock.clone(), log.clone());
        pool.execute(move || log.push(clock.elapsed().as_secs())).unwrap();
    }
    for started in 2..5 {
        let stats = || (pool.stats().completed, pool.stats().active, pool.stats().throttled);
        settles_to((started, 0, 6 - started as usize), stats);
        if started < 4 {
            clock.advance(secs(1));
        }
    }
    pool.reconfigure(Settings::new().no_rate()).unwrap();
    finish(&pool);
    assert_eq!(log.read(), [0, 0, 1, 2, 2, 2]);
}
