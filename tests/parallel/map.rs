use std::cell::Cell;
use std::rc::Rc;

use pool_runtime::{Pool, Rejection, Settings, TaskContext, TaskError};

use crate::support::*;
use crate::*;

/// Enough quick items for the batches to have grown.
const MANY: usize = 50_000;

#[test]
fn results_come_in_order_from_an_input_that_cannot_be_sent() {
    everywhere(|pool| {
        for length in [0, 1, 33, MANY] {
            let (offset, unsendable) = (7, Rc::new(()));
            let input = (0..length).inspect(move |_| drop(unsendable.clone()));
            let results: Result<Vec<_>, _> =
                pool.scope(|it| it.map(input, |n| n + offset).collect());
            assert!(results.unwrap().into_iter().eq(offset..length + offset));
        }
    });
}

#[test]
fn map_unordered_yields_every_result_once() {
    everywhere(|pool| {
        let mut results: Vec<_> =
            pool.scope(|it| it.map_unordered(0..MANY, |n| n).flatten().collect());
        results.sort_unstable();
        assert!(results.into_iter().eq(0..MANY));
    });
}

#[test]
fn map_unordered_passes_an_item_that_is_stuck() {
    for stuck in [0, MANY - 10] {
        let (pool, gate) = (fixed(2), Gate::default());
        pool.scope(|scope| {
            let mut results = scope.map_unordered(0..MANY, |n| (n == stuck).then(|| gate.pass()));
            assert!(results.by_ref().take(MANY - 1).all(|result| result == Ok(None)));
            gate.open();
            assert_eq!(results.collect::<Vec<_>>(), [Ok(Some(()))]);
        });
    }
}

#[test]
fn quick_items_are_batched_and_read_a_bounded_way_ahead() {
    let (pool, read) = (fixed(2), Cell::new(0));
    pool.scope(|scope| {
        let results = scope.map((0..).inspect(|&n| read.set(n)), |n| n);
        for n in results.take(10 * MANY).map(Result::unwrap) {
            assert!(read.get() - n <= 33 * 512, "{} at {n}", read.get());
        }
    });
    assert!(finish(&pool).submitted < 5 * MANY as u64);
}

#[test]
fn slow_items_after_quick_ones_run_side_by_side() {
    let test = |pool: &Pool| {
        let gate = Gate::default();
        let item = |n| (n >= MANY).then(|| meet(&gate, 3));
        let slow = pool.scope(|it| it.map(0..MANY + 3, item).filter_map(Result::unwrap).count());
        assert_eq!(slow, 3);
    };
    test(&fixed(3));
    inside(&fixed(3), test);
}

#[test]
fn quick_items_go_on_behind_a_slow_one_but_no_further_than_usual() {
    let (gate, read) = (Gate::default(), Cell::new(0));
    let item = |n| (n == 0 || n == 200).then(|| meet(&gate, 2));
    fixed(2).scope(|scope| {
        let first = scope.map((0..).inspect(|&n| read.set(n)), item).next();
        assert_eq!(first, Some(Ok(Some(()))));
    });
    assert!((200..=33 * 512).contains(&read.get()), "{}", read.get());
}

#[test]
fn an_error_is_seen_at_once_and_cancels_the_rest() {
    let (pool, early, late) = (fixed(2), Counter::default(), Counter::default());
    let item = |n: usize| match n {
        ..=MANY => (early.add(), if n == MANY { Err(n) } else { Ok(()) }).1,
        // A batch that has lost its CPU makes way, so an earlier item may still need a worker.
        _ if early.get() <= MANY => Ok(()),
        _ => {
            late.add();
            until_cancelled();
            Ok(())
        }
    };
    let outcome: Result<(), _> = pool.scope(|it| it.map(0.., item).try_for_each(Result::unwrap));
    assert_eq!((outcome, finish(&pool).panicked), (Err(MANY), 0));
    assert!(late.get() < 40, "{}", late.get());
}

#[test]
fn a_panic_fails_only_its_own_item() {
    everywhere(|pool| {
        let item = |n| if n % 5000 == 4999 { fail("bad item") } else { n };
        pool.scope(|scope| {
            let mut count = 0;
            for (n, result) in scope.map(0..20_000, item).enumerate() {
                match result {
                    Err(TaskError::Panicked(it)) => {
                        assert_eq!((n % 5000, it.message()), (4999, "bad item"))
                    }
                    other => assert_eq!(other, Ok(n)),
                }
                count += 1;
            }
            assert_eq!(count, 20_000);
        });
    });
}

#[test]
fn every_item_and_result_is_dropped_however_the_map_ends() {
    everywhere(|pool| {
        for input_panics in [false, true] {
            let (made, drops) = (Counter::default(), Counter::default());
            let input = (0..).map(|n| match input_panics && n == 5000 {
                true => fail("input"),
                false => (made.add(), drops.on_drop()),
            });
            let run = || pool.scope(|scope| scope.map(input, |item| item).take(6000).count());
            assert_eq!(catch_unwind(AssertUnwindSafe(run)).is_err(), input_panics);
            assert_eq!(made.get(), drops.get());
        }
    });
}

#[test]
fn a_forgotten_map_has_ended_when_the_scope_returns() {
    everywhere(|pool| {
        let (read, ran) = (Cell::new(0), Counter::default());
        pool.scope(|scope| {
            let mut results = scope.map((1..).inspect(|&n| read.set(n)), |_| ran.add());
            results.next();
            forget(results);
        });
        assert_eq!(ran.get(), read.get());
    });
}

#[test]
fn a_map_waits_for_room_whatever_the_policy() {
    for policy in
        [Rejection::Abort, Rejection::Discard, Rejection::DiscardOldest, Rejection::CallerRuns]
    {
        let pool =
            Pool::builder("test").core(1).max(1).capacity(1).rejection(policy).build().unwrap();
        let busy = occupy(&pool, 1);
        let queued = pool.submit(|| ());
        std::thread::scope(|threads| {
            threads.spawn(|| (settles_to(1, || pool.stats().blocked), busy.open()));
            let names: Vec<_> = pool.scope(|it| it.map(0..100, |_| thread_name()).collect());
            assert!(names.into_iter().all(|name| name.unwrap().starts_with("test")));
        });
        result(queued).unwrap();
    }
}

#[test]
fn an_endless_map_leaves_room_and_turns_for_ordinary_tasks() {
    let pool = Pool::builder("test").core(1).max(1).capacity(8).rejection(Rejection::Abort);
    let pool = pool.build().unwrap();
    pool.scope(|scope| {
        let mut results = scope.map(0_u64.., |n| n);
        for _ in 0..20 {
            results.nth(1000).unwrap().unwrap();
            result(pool.submit(|| ())).unwrap();
        }
    });
}

#[test]
fn a_map_goes_on_through_resizes() {
    let pool = fixed(4);
    pool.scope(|scope| {
        for (n, result) in scope.map(0..MANY, |n| n).enumerate() {
            assert_eq!(result, Ok(n));
            if n % 5000 == 0 {
                let size = 1 + n / 5000 % 4;
                pool.reconfigure(Settings::new().core(size).max(size)).unwrap();
            }
        }
    });
}

#[test]
fn each_item_gets_an_error_after_shutdown_now_or_a_cancel() {
    let outcomes = |stop: fn(&Pool, &TaskContext)| {
        let (pool, context) = (fixed(2), TaskContext::current().child());
        let each = |(n, result): (usize, Result<usize, _>)| {
            (n == 5000).then(|| stop(&pool, &context));
            result.map(|value| assert_eq!(value, n))
        };
        let mut all: Vec<_> =
            context.run(|| pool.scope(|it| it.map(0..MANY, |n| n).enumerate().map(each).collect()));
        assert_eq!(all.len(), MANY);
        all.pop().unwrap()
    };
    assert_fails!(outcomes(|pool, _| drop(pool.shutdown_now())), ShutDown);
    assert_fails!(outcomes(|_, context| context.cancel()), Cancelled);
}
