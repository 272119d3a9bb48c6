use std::hash::{Hash, Hasher};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pool_runtime::{Growth, ManualClock, Pool, QueueKind, Rejection, WorkerThread};

use crate::support::*;
use crate::{assert_fails, narrow};

#[test]
fn growth_decides_between_a_thread_and_the_queue() {
    for (growth, expected) in [(Growth::QueueFirst, (1, 2)), (Growth::ThreadsFirst, (3, 0))] {
        let pool =
            Pool::builder("growing").core(1).max(3).capacity(2).growth(growth).build().unwrap();
        let gate = Gate::default();
        (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
        assert_eq!((pool.stats().threads, pool.stats().queued), expected);
        (0..2).for_each(|_| pool.execute(gate.task()).unwrap());
        assert_fails!(pool.execute(|| ()), Rejected);
        gate.open();
        assert_eq!(finish(&pool).completed, 5);
    }
}

#[test]
fn threads_first_reuses_a_free_worker() {
    let pool = Pool::builder("reuse").core(1).max(8).growth(Growth::ThreadsFirst).build().unwrap();
    (0..2000).for_each(|n| assert_eq!(pool.submit(move || n).join(), Ok(n)));
    assert_eq!(finish(&pool).largest, 1);
}

#[test]
fn a_worker_is_free_as_soon_as_its_result_is_seen() {
    let pool =
        Pool::builder("handoff").core(1).max(1).queue(QueueKind::Synchronous).build().unwrap();
    (0..20_000).for_each(|n| assert_eq!(pool.submit(move || n).join(), Ok(n)));
    finish(&pool);
}

#[test]
fn a_burst_is_not_rejected_while_workers_are_idle() {
    let pool = Pool::builder("burst").core(8).capacity(1).prestart(true).build().unwrap();
    for _ in 0..200 {
        let gate = Gate::default();
        let tasks: Vec<_> = (0..9).map(|_| pool.submit(gate.task())).collect();
        assert_fails!(pool.execute(|| ()), Rejected);
        gate.await_arrivals(8);
        gate.open();
        tasks.into_iter().for_each(|task| result(task).unwrap());
    }
    finish(&pool);
}

#[test]
fn the_bound_is_exact_across_segments() {
    for kind in [
        QueueKind::Array,
        QueueKind::Linked,
        QueueKind::Priority,
        QueueKind::Deque,
        QueueKind::Transfer,
    ] {
        let pool = narrow(1000).queue(kind).build().unwrap();
        let gate = occupy(&pool, 1);
        assert_eq!((0..1500).filter(|_| pool.execute(|| ()).is_ok()).count(), 1000);
        gate.open();
        assert_eq!(finish(&pool).completed, 1001);
    }
}

#[test]
fn a_task_queued_as_the_last_worker_retires_still_runs() {
    let pool = Pool::builder("fleeting").core(0).max(1).keep_alive(Duration::ZERO).build().unwrap();
    (0..1000).for_each(|n| assert_eq!(result(pool.submit(move || n)), Ok(n)));
    finish(&pool);
}

#[test]
fn a_task_behind_a_blocked_one_reaches_an_idle_worker_even_in_a_stream() {
    let pool = Pool::builder("stream")
        .core(4)
        .prestart(true)
        .rejection(Rejection::Block { timeout: None })
        .build()
        .unwrap();
    for _ in 0..20 {
        (0..5000).for_each(|_| pool.execute(|| ()).unwrap());
        occupy(&pool, 4).open();
    }
    finish(&pool);
}

/// Advances the clock until the pool has `threads`, however late its workers went to sleep.
fn retire_to(pool: &Pool, clock: &ManualClock, threads: usize) {
    settles_to(threads, || {
        clock.advance(secs(60));
        pool.stats().threads
    });
}

#[test]
fn workers_that_time_out_together_stop_at_core() {
    let (clock, starts) = (ManualClock::new(), Counter::default());
    let factory = flaky(&Arc::new(AtomicBool::new(true)), &starts);
    let pool =
        Pool::builder("ebb").core(2).max(8).clock(&clock).thread_factory(factory).build().unwrap();
    occupy(&pool, 8).open();
    retire_to(&pool, &clock, 2);
    clock.advance(secs(3600));
    assert!(pool.await_idle(PATIENCE));
    occupy(&pool, 2).open();
    assert_eq!((pool.stats().threads, starts.get()), (2, 8));
    finish(&pool);
}

#[test]
fn core_timeout_lets_every_thread_go_and_come_back() {
    let clock = ManualClock::new();
    let pool = Pool::builder("ebb")
        .core(2)
        .core_timeout(true)
        .prestart(true)
        .clock(&clock)
        .build()
        .unwrap();
    assert_eq!(pool.stats().threads, 2);
    retire_to(&pool, &clock, 0);
    assert_eq!(pool.submit(|| 7).join(), Ok(7));
    finish(&pool);
}

#[test]
fn a_trickle_does_not_keep_every_worker_alive() {
    let clock = ManualClock::new();
    let pool = Pool::builder("trickle").core(1).max(8).clock(&clock).build().unwrap();
    occupy(&pool, 8).open();
    // Spread over eight workers, a task a second would reach each well within its minute.
    for _ in (0..1200).take_while(|_| pool.stats().threads > 1) {
        pool.submit(|| ()).join().unwrap();
        clock.advance(secs(1));
        // Nothing announces that a worker has gone to sleep, or has woken to retire. One that
        // wakes just as the next task comes takes it, and stays for another minute.
        std::thread::sleep(Duration::from_millis(2));
    }
    settles_to(1, || pool.stats().threads);
    finish(&pool);
}

fn flaky(works: &Arc<AtomicBool>, attempts: &Counter) -> impl pool_runtime::ThreadFactory {
    let (works, attempts) = (works.clone(), attempts.clone());
    move |worker: WorkerThread| {
        attempts.add();
        if works.load(SeqCst) {
            worker.builder().spawn(|| worker.run())
        } else {
            Err(io::Error::other("out of threads"))
        }
    }
}

#[test]
fn with_no_worker_a_failed_start_rejects_with_its_error() {
    let (works, attempts) = (Arc::default(), Counter::default());
    let pool = Pool::builder("starved")
        .rejection(Rejection::Block { timeout: None })
        .thread_factory(flaky(&works, &attempts))
        .build()
        .unwrap();
    assert_mentions(
        assert_fails!(pool.submit(|| ()).join(), Rejected),
        &["out of threads", "starved"],
    );
    assert_mentions(
        assert_fails!(result(pool.task().key(1).submit(|| ())), Rejected),
        &["out of threads"],
    );
    assert_mentions(
        assert_fails!(result(pool.schedule(Duration::from_nanos(1), || ())), Rejected),
        &["out of threads"],
    );
    assert!(!pool.prestart());
    assert_eq!((pool.stats().threads, pool.stats().largest), (0, 0));
    works.store(true, SeqCst);
    assert_eq!(pool.submit(|| 1).join(), Ok(1));
    finish(&pool);
}

#[test]
fn with_a_worker_a_failed_start_uses_it_and_is_not_retried_for_every_task() {
    let (works, attempts, clock) =
        (Arc::new(AtomicBool::new(true)), Counter::default(), ManualClock::new());
    let pool = Pool::builder("starved")
        .core(4)
        .clock(&clock)
        .thread_factory(flaky(&works, &attempts))
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    works.store(false, SeqCst);
    let tasks: Vec<_> = (0..100).map(|n| pool.submit(move || n)).collect();
    assert_eq!(attempts.get(), 2);
    gate.open();
    assert_eq!(tasks.into_iter().map(|task| task.join().unwrap()).sum::<u32>(), 4950);
    finish(&pool);
}

#[test]
fn failed_starts_are_retried_only_once_time_has_passed() {
    let (works, attempts, clock) =
        (Arc::new(AtomicBool::new(true)), Counter::default(), ManualClock::new());
    let builder = Pool::builder("starved").core(2).max(2).clock(&clock);
    let pool = builder.thread_factory(flaky(&works, &attempts)).build().unwrap();
    let gate = occupy(&pool, 1);
    works.store(false, SeqCst);
    (0..20).for_each(|_| pool.execute(|| ()).unwrap());
    assert_eq!(attempts.get(), 2);
    // With no further task, the pool tries again by itself.
    works.store(true, SeqCst);
    clock.advance(secs(1));
    settles_to((20, 2, 3), || (pool.stats().completed, pool.stats().threads, attempts.get()));
    gate.open();
    finish(&pool);
}

#[test]
fn a_task_that_overflows_after_a_failed_start_is_counted_once_in_each_pool() {
    // With a clock each, the pools do not race to expire it.
    let [clock, spare_clock] = [(); 2].map(|()| ManualClock::new());
    let (works, attempts) = (Arc::new(AtomicBool::new(true)), Counter::default());
    let spare = narrow(1).clock(&spare_clock).build().unwrap();
    let pool = Pool::builder("starved")
        .core(1)
        .max(2)
        .capacity(1)
        .growth(Growth::QueueFirst)
        .queue_timeout(secs(5))
        .overflow_to(&spare)
        .clock(&clock)
        .thread_factory(flaky(&works, &attempts))
        .build()
        .unwrap();
    let gates = [&pool, &spare].map(|pool| occupy(pool, 1));
    works.store(false, SeqCst);
    let (queued, moved) = (pool.task().queue_timeout(secs(6)).submit(|| ()), pool.submit(|| ()));
    assert_eq!((attempts.get(), pool.stats().overflowed, spare.stats().queued), (2, 1, 1));

    // Deadlines are met in order, so the first pool is then past that of the moved task.
    clock.advance(secs(6));
    assert_fails!(queued.join(), Expired);
    spare_clock.advance(secs(6));
    assert_eq!(assert_fails!(moved.join(), Expired).failure().pool(), spare.name());
    gates.iter().for_each(Gate::open);
    let counts = [&pool, &spare].map(finish).map(|it| (it.submitted, it.overflowed, it.expired));
    assert_eq!(counts, [(3, 1, 1), (2, 0, 1)]);
}

#[test]
fn a_destructor_may_submit_wherever_its_task_ends() {
    let pool = narrow(1).rejection(Rejection::DiscardOldest).build().unwrap();
    let (sender, resubmitted) = mpsc::channel();
    let resubmitting = || {
        let (pool, sender) = (pool.clone(), sender.clone());
        let guard = OnDrop(Some(move || sender.send(pool.execute(|| ()).is_ok()).unwrap()));
        move || drop(guard)
    };
    let gate = occupy(&pool, 1);
    assert!(pool.submit(resubmitting()).cancel());
    let evicted = pool.submit(resubmitting());
    pool.execute(|| ()).unwrap();
    assert_fails!(evicted.join(), Discarded);
    pool.execute(resubmitting()).unwrap();
    drop(pool.shutdown_now());
    assert_fails!(pool.execute(resubmitting()), ShutDown);
    assert_eq!(resubmitted.try_iter().collect::<Vec<_>>(), [true, true, false, false]);
    gate.open();
    finish(&pool);
}

/// When dropped, submits to its pool and says whether that was accepted. All are equal as keys.
struct Resubmit(Pool, mpsc::Sender<bool>);

impl Resubmit {
    fn task(self) -> impl FnOnce() + Send {
        move || drop(self)
    }
}

impl Drop for Resubmit {
    fn drop(&mut self) {
        self.1.send(self.0.execute(|| ()).is_ok()).unwrap();
    }
}

impl PartialEq for Resubmit {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Resubmit {}

impl Hash for Resubmit {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Whether the destructor's submission was accepted. `end` has its own thread, in case it hangs.
fn resubmits(pool: &Pool, end: fn(&Pool, Resubmit)) -> bool {
    let ((sender, accepted), own) = (mpsc::channel(), pool.clone());
    let ender = std::thread::spawn(move || end(&own, Resubmit(own.clone(), sender)));
    let accepted = accepted.recv_timeout(PATIENCE).expect("the destructor returns");
    ender.join().unwrap();
    accepted
}

#[test]
fn the_destructor_of_a_refused_task_may_submit() {
    for (policy, accepted) in [(Rejection::Abort, false), (Rejection::Discard, true)] {
        let pool = narrow(1).rejection(policy).build().unwrap();
        let gate = occupy(&pool, 1);
        pool.execute(|| ()).unwrap();
        assert_eq!(resubmits(&pool, |pool, it| drop(pool.execute(it.task()))), accepted);
        assert_eq!(resubmits(&pool, |pool, it| drop(pool.submit(it.task()).join())), accepted);
        gate.open();
        assert_eq!(finish(&pool).completed, 2);
    }

    let factory = flaky(&Arc::default(), &Counter::default());
    let pool = narrow(1).thread_factory(factory).build().unwrap();
    assert!(!resubmits(&pool, |pool, it| drop(pool.execute(it.task()))));
    // One with a key is in the queue by the time that the start fails.
    assert!(!resubmits(&pool, |pool, it| drop(pool.task().key(1).submit(it.task()).join())));
    assert_eq!(finish(&pool).rejected, 4);
}

#[test]
fn the_destructor_of_a_task_that_waits_for_a_time_may_submit() {
    let pool = narrow(8).build().unwrap();
    let gate = occupy(&pool, 1);
    assert!(resubmits(&pool, |pool, it| {
        let task = pool.task().queue_timeout(Duration::from_millis(1)).submit(it.task());
        assert_fails!(task.join(), Expired);
    }));
    assert!(resubmits(&pool, |pool, it| assert!(pool.schedule(secs(3600), it.task()).cancel())));
    assert!(!resubmits(&pool, |pool, it| {
        let task = pool.schedule(secs(3600), it.task());
        pool.shutdown();
        assert_fails!(task.join(), ShutDown);
    }));
    gate.open();
    let stats = finish(&pool);
    assert_eq!((stats.completed, stats.expired, stats.cancelled, stats.shut_down), (3, 1, 1, 2));
}

#[test]
fn the_destructor_of_a_key_may_submit() {
    let (pool, (sender, accepted)) = (narrow(8).build().unwrap(), mpsc::channel());
    let gate = occupy(&pool, 1);
    // The first key outlives its task, as the name of the lane.
    for _ in 0..2 {
        pool.task().key(Resubmit(pool.clone(), sender.clone())).execute(|| ()).unwrap();
    }
    gate.open();
    assert_eq!([(); 2].map(|()| accepted.recv_timeout(PATIENCE)), [Ok(true); 2]);
    assert_eq!(finish(&pool).completed, 5);
}

#[test]
fn closures_of_any_size_and_alignment_arrive_whole() {
    #[derive(Clone, Copy)]
    #[repr(align(256))]
    struct Aligned(u8);
    let (pool, log) = (narrow(8).build().unwrap(), Log::default());
    let (large, aligned, large_log, aligned_log) =
        ([3_u8; 4096], Aligned(9), log.clone(), log.clone());
    pool.execute(move || large_log.push(large.iter().map(|&byte| usize::from(byte)).sum()))
        .unwrap();
    pool.execute(move || aligned_log.push(usize::from({ aligned }.0))).unwrap();
    assert_eq!(
        pool.submit(move || (large, aligned))
            .join()
            .map(|(large, aligned)| (large[4095], aligned.0)),
        Ok((3, 9))
    );
    assert_eq!(log.read(), [3 * 4096, 9]);
    finish(&pool);
}

#[test]
fn a_worker_that_drops_an_unread_result_is_not_counted_as_free() {
    let pool = Pool::builder("dropping").core(2).prestart(true).build().unwrap();
    let (start, in_destructor) = (Gate::default(), Gate::default());
    let (wait, slow_to_drop) = (start.task(), OnDrop(Some(in_destructor.task())));
    drop(pool.submit(|| (wait(), slow_to_drop)));
    start.open();
    in_destructor.await_arrivals(1);
    assert_eq!(pool.stats().active, 1);
    assert_eq!(result(pool.submit(|| 7)), Ok(7));
    in_destructor.open();
    finish(&pool);
}

#[test]
fn auto_grows_while_its_threads_hang() {
    let clock = ManualClock::new();
    let builder = Pool::builder("hung").core(1).max(8).growth(pool_runtime::Growth::Auto);
    let (pool, gate) = (builder.clock(&clock).build().unwrap(), Gate::default());
    (0..4).for_each(|_| pool.execute(gate.task()).unwrap());
    settles_to(4, || {
        clock.advance(secs(1));
        pool.stats().active
    });
    gate.open();
    finish(&pool);
}
