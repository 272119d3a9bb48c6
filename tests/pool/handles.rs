use std::thread;
use std::time::{Duration, Instant};

use pool_runtime::{ManualClock, Order, Pool, QueueKind, TaskError};

use crate::support::*;
use crate::{assert_fails, narrow};

#[test]
fn a_panic_costs_no_worker() {
    let pool = narrow(8).build().unwrap();
    let error = assert_fails!(pool.submit(|| panic!("bad {}", 7)).join(), Panicked);
    assert_eq!(error.failure().message(), "bad 7");
    assert_mentions(error, &["a_panic_costs_no_worker", "`narrow`", "bad 7"]);
    pool.execute(|| panic!("detached")).unwrap();
    pool.execute(|| Err::<(), _>("refused")).unwrap();
    // A payload, and then an unread result, whose destructors panic too.
    pool.execute(|| std::panic::panic_any(OnDrop(Some(|| panic!("payload"))))).unwrap();
    let gate = occupy(&pool, 1);
    drop(pool.submit(|| OnDrop(Some(|| panic!("result")))));
    gate.open();
    assert_eq!(pool.submit(thread_name).join().unwrap(), "narrow-1");
    let stats = finish(&pool);
    assert_eq!((stats.completed, stats.panicked, stats.failed), (7, 3, 1));
}

#[test]
fn a_timed_wait_neither_ends_early_nor_touches_the_task() {
    let pool = narrow(8).build().unwrap();
    let gate = occupy(&pool, 1);
    let started = Instant::now();
    // A stray unpark must not cut it short.
    thread::current().unpark();
    let task = pool.submit(|| 7).join_timeout(Duration::from_millis(20)).unwrap_err();
    assert!(started.elapsed() >= Duration::from_millis(20));
    let task = task.join_timeout(Duration::ZERO).unwrap_err();
    gate.open();
    assert_eq!(task.join_timeout(Duration::MAX).unwrap(), Ok(7));
    finish(&pool);
}

#[test]
fn cancel_frees_the_slot_and_drops_the_closure_at_once() {
    let builders = [
        narrow(3),
        narrow(3).queue(QueueKind::Priority),
        narrow(3).queue(QueueKind::Deque).order(Order::Lifo),
    ];
    for builder in builders {
        let (pool, drops, log) = (builder.build().unwrap(), Counter::default(), Log::default());
        let gate = occupy(&pool, 1);
        pool.execute(log.task("kept")).unwrap();
        for round in 1..=2000 {
            let tasks =
                [drops.on_drop(), drops.on_drop()].map(|guard| pool.submit(move || drop(guard)));
            assert_eq!(pool.stats().queued, 3);
            assert!(tasks.iter().all(|task| task.cancel() && !task.cancel()));
            assert_eq!((drops.get(), pool.stats().queued), (2 * round, 1));
            tasks.into_iter().for_each(|task| drop(assert_fails!(task.join(), Cancelled)));
        }
        pool.execute(log.task("kept")).unwrap();
        gate.open();
        assert_eq!(finish(&pool).cancelled, 4000);
        assert_eq!(log.read(), ["kept", "kept"]);
    }
}

#[test]
fn cancel_asks_a_running_task_and_only_that_one_to_stop() {
    let (clock, gate) = (ManualClock::new(), Gate::default());
    let pool = Pool::builder("sleepers").core(2).clock(&clock).build().unwrap();
    gate.open();
    let [stopped, spared] = [gate.task(), gate.task()]
        .map(|arrive| pool.submit(|| (arrive(), pool_runtime::sleep(secs(60))).1.is_ok()));
    gate.await_arrivals(2);
    assert!(!stopped.cancel());
    assert_eq!(stopped.join(), Ok(false));
    settles_to(true, || (clock.advance(secs(60)), spared.is_finished()).1);
    assert_eq!(spared.join(), Ok(true));
    assert_eq!(pool.submit(pool_runtime::cancelled).join(), Ok(false));
    finish(&pool);
}

#[test]
fn a_dropped_handle_lets_the_task_run_and_its_result_is_dropped_once() {
    let (pool, drops) = (narrow(8).build().unwrap(), Counter::default());
    let gate = occupy(&pool, 1);
    let [early, late] = [drops.on_drop(), drops.on_drop()].map(|value| pool.submit(move || value));
    drop(early);
    gate.open();
    finish(&pool);
    assert_eq!(drops.get(), 1);
    drop(late);
    assert_eq!(drops.get(), 2);
}

/// A value that checks where it lies and what it holds, as it is dropped.
struct Shaped<const BYTES: usize, Align>([Align; 0], [u8; BYTES], Counter);

impl<const BYTES: usize, Align> Drop for Shaped<BYTES, Align> {
    fn drop(&mut self) {
        // A panic here would be contained, so a fault shows as a drop that is not counted.
        if std::hint::black_box(&raw const *self).is_aligned() && self.1 == [7; BYTES] {
            self.2.add();
        }
    }
}

#[test]
fn captures_and_results_of_any_shape_arrive_whole_and_are_dropped_once() {
    #[repr(align(256))]
    struct Wide;

    fn check<const IN: usize, In: Send + 'static, const OUT: usize, Out: Send + 'static>() {
        let (pool, drops) = (narrow(8).build().unwrap(), Counter::default());
        let gate = occupy(&pool, 1);
        let [joined, unread, abandoned, cancelled, panicked] = [1, 2, 3, 4, 0].map(|divisor| {
            let capture = Shaped::<IN, In>([], [7; IN], drops.clone());
            pool.submit(move || {
                let capture = capture;
                Shaped::<OUT, Out>([], [7 * divisor / divisor; OUT], capture.2.clone())
            })
        });
        drop(abandoned);
        assert!(cancelled.cancel() && drops.get() == 1);
        gate.open();
        finish(&pool);
        assert_eq!(drops.get(), 6, "five captures, and the abandoned result");
        assert_fails!(cancelled.join().map(drop), Cancelled);
        assert_fails!(panicked.join().map(drop), Panicked);
        drop((joined.join().unwrap(), unread));
        assert_eq!(drops.get(), 8);
    }
    // On each side of the sizes that are reused.
    check::<0, u8, 0, u8>();
    check::<7, u8, 9, u8>();
    check::<8, u8, 56, u8>();
    check::<55, u8, 57, u8>();
    check::<4096, u8, 1, u128>();
    check::<1, Wide, 1, u8>();
    check::<1, u8, 300, Wide>();
}

#[test]
fn handles_and_errors_cross_threads() {
    fn shareable<T: Send + Sync + Unpin + 'static>() {}
    shareable::<pool_runtime::Task<std::cell::Cell<u8>>>();
    shareable::<TaskError>();
    let pool = narrow(8).build().unwrap();
    let task = pool.submit(|| 7);
    assert_eq!(thread::spawn(|| task.join()).join().unwrap(), Ok(7));
    finish(&pool);
}
