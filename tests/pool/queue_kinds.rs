use std::collections::BTreeMap;
use std::sync::mpsc;

use pool_runtime::{ManualClock, Order, Pool, Preset, QueueKind};

use crate::support::*;
use crate::{assert_fails, narrow};

#[test]
fn each_kind_has_its_order() {
    let cases = [
        (narrow(8).queue(QueueKind::Array), [0, 1, 2, 3]),
        (narrow(8).queue(QueueKind::Transfer), [0, 1, 2, 3]),
        (narrow(8).queue(QueueKind::Deque), [0, 1, 2, 3]),
        (narrow(8).queue(QueueKind::Deque).order(Order::Lifo), [3, 2, 1, 0]),
    ];
    for (builder, order) in cases {
        let (pool, log) = (builder.build().unwrap(), Log::default());
        let gate = occupy(&pool, 1);
        (0..4).for_each(|n| pool.execute(log.task(n)).unwrap());
        gate.open();
        finish(&pool);
        assert_eq!(log.read(), order);
    }
}

#[test]
fn priority_ties_keep_their_order_of_arrival() {
    let (pool, log) = (narrow(1000).queue(QueueKind::Priority).build().unwrap(), Log::default());
    let gate = occupy(&pool, 1);
    let mut tasks: Vec<_> =
        (0..600).map(|n| ([0, i32::MIN, 7, i32::MAX, -1][n * n % 5], n)).collect();
    tasks.iter().for_each(|&task| pool.task().priority(task.0).execute(log.task(task)).unwrap());
    gate.open();
    finish(&pool);
    tasks.sort_by_key(|(priority, _)| std::cmp::Reverse(*priority));
    assert_eq!(log.read(), tasks);
}

#[test]
fn sorted_queues_follow_a_model_through_arrivals_cancels_and_runs() {
    for (seed, lifo) in [(1, false), (2, false), (3, true), (4, true)] {
        let builder = match lifo {
            true => narrow(10_000).queue(QueueKind::Deque).order(Order::Lifo),
            false => narrow(10_000).queue(QueueKind::Priority),
        };
        let (pool, mut dice) = (builder.build().unwrap(), Dice(seed));
        // The greatest is next. Each task holds the worker until its own gate is opened.
        let (mut model, mut held) = (BTreeMap::new(), occupy(&pool, 1));
        let ((sender, started), mut arrivals, mut cancels) = (mpsc::channel(), 0_i64.., 0);
        for round in 0..=40 {
            let count = if round % 30 == 0 { 3100 } else { dice.pick([0, 1, 2, 60]) };
            for arrival in arrivals.by_ref().take(count) {
                let rare = dice.below(2000) as i32 - 1000;
                let priority =
                    if lifo { 0 } else { dice.pick([i32::MIN, -1, 0, 7, i32::MAX, rare]) };
                let rank = (priority, if lifo { arrival } else { -arrival });
                let (gate, sender) = (Gate::default(), sender.clone());
                let wait = gate.task();
                let task = move || (sender.send(rank).unwrap(), wait()).1;
                model.insert(rank, (pool.task().priority(priority).submit(task), gate));
            }
            let odds = dice.pick([4, 30, usize::MAX]);
            for (_, (task, _)) in model.extract_if(.., |_, _| dice.below(odds) == 0) {
                assert!(task.cancel());
                cancels += 1;
            }
            let runs =
                if round % 20 == 0 && round > 0 { usize::MAX } else { dice.pick([0, 1, 40]) };
            for (rank, (_, gate)) in std::iter::from_fn(|| model.pop_last()).take(runs) {
                std::mem::replace(&mut held, gate).open();
                assert_eq!(started.recv_timeout(PATIENCE), Ok(rank), "seed {seed}");
            }
            assert_eq!(pool.stats().queued, model.len());
        }
        held.open();
        let stats = finish(&pool);
        assert_eq!((stats.cancelled, stats.completed), (cancels, stats.submitted - cancels));
    }
}

#[test]
fn options_that_cannot_be_honoured_are_refused() {
    let pool = narrow(8).build().unwrap();
    assert_mentions(
        assert_fails!(pool.task().priority(1).execute(|| ()), Rejected),
        &["queue: priority"],
    );
    assert_mentions(
        assert_fails!(pool.task().key(1).delay(secs(1)).execute(|| ()), Rejected),
        &["key and a delay"],
    );
    finish(&pool);
}

#[test]
fn delayed_tasks_take_slots_of_a_delay_queue() {
    let clock = ManualClock::new();
    let pool = narrow(2).queue(QueueKind::Delay).clock(&clock).build().unwrap();
    let [first, second, third] = [1, 2, 3].map(|n| pool.schedule(secs(n), move || n));
    assert_fails!(third.join(), Rejected);
    assert!(second.cancel());
    let fourth = pool.schedule(secs(1), || 4);
    clock.advance(secs(1));
    assert_eq!((first.join(), fourth.join()), (Ok(1), Ok(4)));
    finish(&pool);
}

#[test]
fn presets_have_their_shapes() {
    let shape = |builder: pool_runtime::PoolBuilder| {
        builder.build().map(|pool| pool.stats()).map(|it| (it.core, it.max, it.capacity)).unwrap()
    };
    let preset = |preset| Pool::builder("preset").preset(preset);
    for sized in [Preset::Fixed, Preset::Scheduled, Preset::WorkStealing] {
        assert_eq!(shape(preset(sized).size(5)), (5, 5, Some(65_536)));
    }
    assert_eq!(shape(preset(Preset::Single)), (1, 1, Some(65_536)));
    assert_eq!(shape(preset(Preset::SingleScheduled)), (1, 1, Some(65_536)));
    assert_eq!(shape(preset(Preset::Cached)), (0, 512, Some(0)));
}

fn sum(pool: &Pool, from: u64, to: u64) -> u64 {
    if to - from <= 2 {
        return (from..to).sum();
    }
    let middle = from.midpoint(to);
    let [left, right] = [(from, middle), (middle, to)].map(|(from, to)| {
        let own = pool.clone();
        pool.submit(move || sum(&own, from, to))
    });
    // Both orders of joining, so that the awaited fork is sometimes not the latest.
    let [first, second] = if from.is_multiple_of(3) { [left, right] } else { [right, left] };
    first.join().unwrap() + second.join().unwrap()
}

#[test]
fn work_stealing_forks_and_joins_at_any_size() {
    for size in [1, 2, 8] {
        let pool = Pool::builder("forks")
            .preset(Preset::WorkStealing)
            .size(size)
            .capacity(1)
            .build()
            .unwrap();
        let own = pool.clone();
        assert_eq!(result(pool.submit(move || sum(&own, 0, 20_000))), Ok(199_990_000));
        finish(&pool);
    }
}

#[test]
fn forks_of_a_blocked_worker_are_stolen_even_after_shutdown() {
    let pool = Pool::builder("forks").preset(Preset::WorkStealing).size(4).build().unwrap();
    let (own, start, together) = (pool.clone(), Gate::default(), Gate::default());
    let wait = start.task();
    let parent = pool.submit(move || {
        wait();
        (0..3).for_each(|_| own.execute(together.task()).unwrap());
        together.await_arrivals(3);
        together.open();
    });
    pool.shutdown();
    start.open();
    result(parent).unwrap();
    assert_eq!(finish(&pool).completed, 4);
}

#[test]
fn forks_beyond_a_workers_share_meet_the_capacity_and_are_handed_back() {
    let pool =
        Pool::builder("forks").preset(Preset::WorkStealing).size(1).capacity(10).build().unwrap();
    let (own, gate) = (pool.clone(), Gate::default());
    let wait = gate.task();
    let parent =
        pool.submit(move || ((0..2000).filter(|_| own.execute(|| ()).is_ok()).count(), wait()));
    gate.await_arrivals(1);
    assert_eq!(pool.shutdown_now().len(), 1034);
    gate.open();
    assert_eq!(parent.join(), Ok((1034, ())));
    finish(&pool);
}
