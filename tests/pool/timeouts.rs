use std::time::Duration;

use pool_runtime::{ManualClock, QueueKind, Rejection, Settings};

use crate::support::*;
use crate::{assert_fails, narrow};

#[test]
fn a_task_expires_on_time_while_every_worker_is_stuck() {
    for kind in [QueueKind::Linked, QueueKind::Priority] {
        let (clock, drops) = (ManualClock::new(), Counter::default());
        let pool = narrow(3).queue(kind).queue_timeout(secs(10)).clock(&clock).build().unwrap();
        let (gate, guard) = (occupy(&pool, 1), drops.on_drop());
        pool.execute(move || unreachable!("{}", size_of_val(&guard))).unwrap();
        let patient = pool.task().queue_timeout(secs(60)).submit(|| 7);
        let hasty = pool.task().queue_timeout(secs(1)).submit(|| ());

        clock.advance(secs(1));
        assert_mentions(assert_fails!(hasty.join(), Expired), &["queue_timeout"]);
        assert_eq!((pool.stats().queued, drops.get()), (2, 0));
        clock.advance(secs(9));
        settles_to((1, 1), || (pool.stats().queued, drops.get()));
        gate.open();
        assert_eq!(patient.join(), Ok(7));
        let stats = finish(&pool);
        assert_eq!((stats.expired, stats.panicked), (2, 0));
    }
}

#[test]
fn a_late_task_never_starts_even_if_a_worker_reaches_it_first() {
    let clock = ManualClock::new();
    let pool = narrow(1000).queue_timeout(secs(1)).clock(&clock).build().unwrap();
    let (gate, own) = (Gate::default(), clock.clone());
    let wait = gate.task();
    pool.execute(move || (wait(), own.advance(secs(1))).1).unwrap();
    let tasks: Vec<_> = (0..1000).map(|_| pool.submit(|| ())).collect();
    gate.open();
    tasks.into_iter().for_each(|task| drop(assert_fails!(task.join(), Expired)));
    assert_eq!(finish(&pool).completed, 1);
}

#[test]
fn the_timeout_covers_waiting_for_room_and_for_a_key_but_not_a_delay() {
    let clock = ManualClock::new();
    let pool = narrow(1)
        .rejection(Rejection::Block { timeout: None })
        .queue_timeout(secs(5))
        .clock(&clock)
        .build()
        .unwrap();
    let (delayed, gate) = (pool.schedule(secs(100), || 7), Gate::default());
    pool.task().key(1).execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    let behind_key = pool.task().key(1).queue_timeout(secs(6)).submit(|| ());
    std::thread::scope(|scope| {
        let blocked = scope.spawn(|| pool.execute(|| ()));
        settles_to(1, || pool.stats().blocked);
        clock.advance(secs(5));
        assert_fails!(blocked.join().unwrap(), Expired);
    });
    clock.advance(secs(1));
    assert_fails!(behind_key.join(), Expired);
    gate.open();
    clock.advance(secs(94));
    assert_eq!(delayed.join(), Ok(7));
    finish(&pool);
}

#[test]
fn a_timeout_can_be_set_and_lifted_live() {
    let pool = narrow(8).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.reconfigure(Settings::new().queue_timeout(Duration::from_millis(1))).unwrap();
    assert_fails!(result(pool.submit(|| ())), Expired);
    pool.reconfigure(Settings::new().queue_timeout(None)).unwrap();
    let task = pool.submit(|| 7).join_timeout(Duration::from_millis(10)).unwrap_err();
    gate.open();
    assert_eq!(task.join(), Ok(7));
    finish(&pool);
}
