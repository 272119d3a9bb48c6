use std::time::Duration;

use pool_runtime::{ManualClock, Registry, pooled};

use crate::support::*;
use crate::{assert_fails, enter};

#[pooled(pool = "test", detach, priority = urgency)]
fn urgent(log: Log<u8>, urgency: u8) {
    log.push(urgency);
}

#[pooled(pool = "test", delay = Duration::from_secs(seconds), queue_timeout = "1m 30s", name = "reminder")]
fn later(seconds: u64) -> u64 {
    seconds
}

#[pooled(pool = "test", key = (user, 7), priority = 0)]
fn for_user(user: String, gate: Gate) -> String {
    gate.pass();
    user
}

#[test]
fn priority_orders_the_queue() {
    let ((_entered, pool), log) = (enter("max: 1, queue: priority"), Log::default());
    let gate = occupy(&pool, 1);
    for urgency in [1, 3, 2] {
        urgent(log.clone(), urgency).unwrap();
    }
    gate.open();
    finish(&pool);
    assert_eq!(log.read(), [3, 2, 1]);
}

#[test]
#[should_panic(
    expected = "has a `priority`, which the `linked` queue of pool `test` cannot honour"
)]
fn priority_needs_its_queue() {
    let (_entered, _) = enter("");
    drop(urgent(Log::default(), 1));
}

#[test]
fn delay_queue_timeout_and_name() {
    let clock = ManualClock::new();
    let registry = Registry::builder()
        .yaml("pools: { test: { preset: single_scheduled } }")
        .clock(&clock)
        .build()
        .unwrap();
    let (_entered, pool) = (registry.enter(), registry.pool("test").unwrap());
    let (soon, late) = (later(5), later(10));
    clock.advance(secs(5));
    assert_eq!((soon.join(), late.is_finished()), (Ok(5), false));
    let gate = occupy(&pool, 1);
    clock.advance(secs(95));
    assert_eq!(assert_fails!(late.join(), Expired).failure().function(), "reminder");
    gate.open();
    let status = pool.status();
    let outcomes = status.functions.iter().find(|it| it.name == "reminder").unwrap().outcomes;
    assert_eq!((outcomes.completed, outcomes.expired), (1, 1));
}

#[test]
fn a_key_names_an_argument_without_taking_it() {
    let ((_entered, pool), gate) = (enter("core: 3, queue: priority"), Gate::default());
    let tasks = ["ann", "ann", "bob"].map(|user| for_user(user.to_owned(), gate.clone()));
    gate.await_arrivals(2);
    assert_eq!((pool.stats().keys, pool.stats().queued), (2, 1));
    gate.open();
    assert_eq!(tasks.map(|task| task.join().unwrap()), ["ann", "ann", "bob"]);
}
