use std::thread;
use std::time::Duration;

use pool_runtime::{
    ManualClock, Pool, PoolHooks, Preset, QueueKind, Registry, Rejection, Settings,
};

use crate::support::*;
use crate::{BLOCK, assert_fails, narrow};

/// A pool with its one worker held up and its one slot taken.
fn full(builder: pool_runtime::PoolBuilder) -> (Pool, Gate) {
    let pool = builder.build().unwrap();
    let gate = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    (pool, gate)
}

#[test]
fn abort_gives_the_counts_and_the_keys_to_raise() {
    let (pool, gate) = full(narrow(1));
    let drops = Counter::default();
    let guard = drops.on_drop();
    let task = pool.submit(move || drop(guard));
    assert!(task.is_finished());
    assert_eq!(drops.get(), 1);
    let wanted = [
        "abort_gives_the_counts",
        "`narrow`",
        "1 of at most 1 threads",
        "1 queued of 1",
        "`max`",
        "`queue.capacity`",
    ];
    assert_mentions(assert_fails!(task.join(), Rejected), &wanted);
    gate.open();
    assert_eq!(finish(&pool).rejected, 1);
}

#[test]
fn discard_resolves_a_handle_and_counts_a_detached_task() {
    let (pool, gate) = full(narrow(1).rejection(Rejection::Discard));
    assert_fails!(pool.submit(|| ()).join(), Discarded);
    assert_eq!(pool.execute(|| unreachable!()), Ok(()));
    gate.open();
    assert_eq!(finish(&pool).discarded, 2);
}

#[test]
fn discard_oldest_drops_the_earliest_arrival_whatever_its_priority() {
    let pool =
        narrow(2).queue(QueueKind::Priority).rejection(Rejection::DiscardOldest).build().unwrap();
    let (gate, log) = (occupy(&pool, 1), Log::default());
    let [first, ..] =
        [5, 1, 9].map(|priority| pool.task().priority(priority).submit(log.task(priority)));
    assert_fails!(first.join(), Discarded);
    gate.open();
    finish(&pool);
    assert_eq!(log.read(), [9, 1]);
}

#[test]
fn caller_runs_contains_a_panic_and_refuses_after_shutdown() {
    let (pool, gate) = full(narrow(1).rejection(Rejection::CallerRuns));
    assert_eq!(pool.submit(|| thread::current().id()).join(), Ok(thread::current().id()));
    assert_fails!(pool.submit(|| panic!("on the caller")).join(), Panicked);
    pool.shutdown();
    assert_fails!(pool.submit(|| ()).join(), ShutDown);
    gate.open();
    let stats = finish(&pool);
    assert_eq!((stats.ran_on_caller, stats.panicked, stats.shut_down), (2, 1, 1));
}

#[test]
fn a_blocked_submitter_goes_on_whichever_way_room_appears() {
    let ways: [fn(&Pool, &Gate, pool_runtime::Task<()>); 4] = [
        |_, gate, _| gate.open(),
        |_, _, queued| assert!(queued.cancel()),
        |pool, _, _| drop(pool.reconfigure(Settings::new().capacity(2)).unwrap()),
        |pool, _, _| drop(pool.reconfigure(Settings::new().max(2)).unwrap()),
    ];
    for make_room in ways {
        let pool = narrow(1).rejection(BLOCK).build().unwrap();
        let (gate, queued) = (occupy(&pool, 1), pool.submit(|| ()));
        let task = thread::scope(|scope| {
            let submitter = scope.spawn(|| pool.submit(|| 7));
            settles_to(1, || pool.stats().blocked);
            make_room(&pool, &gate, queued);
            submitter.join().unwrap()
        });
        gate.open();
        assert_eq!(task.join(), Ok(7));
        finish(&pool);
    }
}

#[test]
fn block_gives_up_at_its_timeout_and_not_before() {
    let clock = ManualClock::new();
    let (pool, gate) =
        full(narrow(1).clock(&clock).rejection(Rejection::Block { timeout: Some(secs(5)) }));
    thread::scope(|scope| {
        let submitter = scope.spawn(|| (pool.execute(|| ()), clock.elapsed()));
        settles_to(1, || pool.stats().blocked);
        // This expires a second sooner, and so shows that the pool has looked at the time.
        let probe = pool.task().delay(secs(4)).timeout(Duration::from_nanos(1)).submit(|| ());
        clock.advance(secs(4) + Duration::from_nanos(1));
        settles_to(1, || pool.stats().expired);
        assert_fails!(probe.join(), Expired);
        assert_eq!((pool.stats().blocked, submitter.is_finished()), (1, false));
        clock.advance(secs(1) - Duration::from_nanos(1));
        let (outcome, waited) = submitter.join().unwrap();
        assert_fails!(outcome, Rejected);
        assert_eq!(waited, secs(5));
    });
    gate.open();
    finish(&pool);
}

#[test]
fn submitters_behind_a_long_queue_wait_for_room_and_all_get_in() {
    const SLOTS: usize = 20_000;
    for fair in [false, true] {
        let pool =
            narrow(SLOTS).queue(QueueKind::Array).fair(fair).rejection(BLOCK).build().unwrap();
        let gate = occupy(&pool, 1);
        let submit = || (0..SLOTS).for_each(|_| pool.execute(|| ()).unwrap());
        submit();
        thread::scope(|scope| {
            let _submitters = [(); 2].map(|()| scope.spawn(|| pool.execute(|| ()).unwrap()));
            settles_to(2, || pool.stats().blocked);
            assert_eq!(pool.stats().queued, SLOTS);
            gate.open();
            submit();
        });
        finish(&pool);
        assert_eq!(pool.stats().completed, 2 * SLOTS as u64 + 3);
    }
}

#[test]
fn shutdown_wakes_every_blocked_submitter() {
    for shut_down in [Pool::shutdown, |pool: &Pool| drop(pool.shutdown_now())] {
        let (pool, gate) = full(narrow(1).rejection(BLOCK));
        thread::scope(|scope| {
            let submitters = [(); 3].map(|()| scope.spawn(|| pool.execute(|| ())));
            settles_to(3, || pool.stats().blocked);
            shut_down(&pool);
            submitters.into_iter().for_each(|it| drop(assert_fails!(it.join().unwrap(), ShutDown)));
        });
        gate.open();
        finish(&pool);
    }
}

#[test]
fn a_fair_queue_admits_in_order_of_arrival() {
    for builder in [
        narrow(1).queue(QueueKind::Array),
        Pool::builder("hand").core(1).queue(QueueKind::Synchronous),
    ] {
        let pool = builder.fair(true).rejection(BLOCK).build().unwrap();
        let (gate, log) = (occupy(&pool, 1), Log::default());
        (0..pool.stats().capacity.unwrap()).for_each(|_| pool.execute(|| ()).unwrap());
        thread::scope(|scope| {
            for n in 0..4 {
                let (pool, task) = (&pool, log.task(n));
                scope.spawn(move || pool.execute(task).unwrap());
                settles_to(n + 1, || pool.stats().blocked);
            }
            gate.open();
            // A newcomer that is awake, and would otherwise get in first.
            pool.execute(log.task(4)).unwrap();
        });
        finish(&pool);
        assert_eq!(log.read(), [0, 1, 2, 3, 4]);
    }
}

#[test]
fn a_worker_overdraws_its_own_full_pool_and_runs_nothing_inside_itself() {
    let pool = narrow(1).rejection(BLOCK).build().unwrap();
    let inner = pool.clone();
    let task = pool.submit(move || {
        (0..3)
            .map(|_| inner.submit(thread_name))
            .map(|it| (it.is_finished(), it))
            .collect::<Vec<_>>()
    });
    let finished_at_once: Vec<_> =
        result(task).unwrap().iter().map(|(finished, _)| *finished).collect();
    assert_eq!(finished_at_once, [false; 3]);
    finish(&pool);
}

#[test]
fn single_keeps_its_order_under_every_policy() {
    let cases: [(_, &[u8]); 5] = [
        (Rejection::Abort, &[0, 1]),
        (Rejection::Discard, &[0, 1]),
        (Rejection::DiscardOldest, &[3, 4]),
        (Rejection::CallerRuns, &[0, 1, 2, 3, 4]),
        (BLOCK, &[0, 1, 2, 3, 4]),
    ];
    for (policy, expected) in cases {
        let builder = Pool::builder("single").preset(Preset::Single).capacity(2);
        let pool = builder.rejection(policy.clone()).build().unwrap();
        let (gate, log) = (occupy(&pool, 1), Log::default());
        thread::scope(|scope| {
            let submitter = scope.spawn(|| (0..5).for_each(|n| drop(pool.execute(log.task(n)))));
            settles_to(true, || submitter.is_finished() || pool.stats().blocked == 1);
            gate.open();
        });
        assert_eq!((finish(&pool).ran_on_caller, &log.read()[..]), (0, expected), "{policy:?}");
    }
}

#[test]
fn a_rejection_counts_delayed_tasks_apart_from_the_queue() {
    let (pool, gate) = full(narrow(1));
    let delayed = pool.schedule(secs(3600), || ());
    assert_mentions(pool.execute(|| ()).unwrap_err(), &["1 queued of 1, and 1 delayed)"]);
    assert!(delayed.cancel());
    gate.open();
    finish(&pool);
}

#[test]
fn overflow_moves_the_task_with_its_handle() {
    let spare = Pool::builder("spare").core(1).capacity(1).build().unwrap();
    let (pool, gate) = full(narrow(1).overflow_to(&spare));
    assert_eq!(pool.submit(thread_name).join().unwrap(), "spare-1");
    let spare_gate = occupy(&spare, 1);
    let moved = pool.submit(|| ());
    assert_eq!(assert_fails!(pool.execute(|| ()), Rejected).failure().pool(), "spare");
    assert!(moved.cancel());
    assert_eq!(spare.stats().queued, 0);
    assert_mentions(spare.reconfigure(Settings::new().overflow_to(&pool)).unwrap_err(), &["cycle"]);
    [gate, spare_gate].iter().for_each(Gate::open);
    assert_eq!(finish(&pool).overflowed, 3);
    finish(&spare);
}

#[test]
fn a_built_pool_lets_go_of_a_pool_that_it_no_longer_overflows_to() {
    struct Ended(Counter);
    impl PoolHooks for Ended {
        fn terminated(&self, _: &str) {
            self.0.add();
        }
    }
    let ended = Counter::default();
    let spare = Pool::builder("spare").hooks(Ended(ended.clone())).build().unwrap();
    let pool = narrow(1).overflow_to(&spare).build().unwrap();
    drop(spare);
    pool.reconfigure(Settings::new().capacity(2)).unwrap();
    assert_eq!(ended.get(), 0);
    pool.reconfigure(Settings::new().rejection(Rejection::Abort)).unwrap();
    assert_eq!(ended.get(), 1);
}

#[test]
fn an_overflow_by_name_keeps_its_pool_through_other_changes() {
    let entered = Registry::from_yaml("pools: { spare: }").unwrap().enter();
    let (pool, gate) = full(narrow(1).rejection(Rejection::Overflow { to: "spare".into() }));
    drop(entered);
    pool.reconfigure(Settings::new().keep_alive(secs(5))).unwrap();
    assert_eq!(pool.submit(thread_name).join().unwrap(), "spare-1");
    gate.open();
    finish(&pool);
}

#[test]
fn a_submitter_that_waits_for_its_key_does_not_keep_others_from_a_free_worker() {
    let pool = Pool::builder("keyed").core(2).capacity(1).rejection(BLOCK).build().unwrap();
    let (other, slow_key) = (occupy(&pool, 1), Gate::default());
    (0..2).for_each(|_| pool.task().key(1).execute(slow_key.task()).unwrap());
    thread::scope(|scope| {
        scope.spawn(|| pool.task().key(1).execute(|| ()).unwrap());
        settles_to(1, || pool.stats().blocked);
        let unkeyed = scope.spawn(|| pool.submit(|| ()).join());
        settles_to(2, || pool.stats().blocked);
        other.open();
        settles_to(true, || unkeyed.is_finished());
        assert_eq!(unkeyed.join().unwrap(), Ok(()));
        slow_key.open();
    });
    assert_eq!(finish(&pool).panicked, 0);
}
