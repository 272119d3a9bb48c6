use std::time::Duration;

use pool_runtime::{EventKind, ManualClock, Pool, Rejection, Settings};

use crate::narrow;
use crate::support::*;

#[test]
fn status_shows_waits_runs_the_oldest_task_and_each_worker() {
    let clock = ManualClock::new();
    let pool = narrow(8).clock(&clock).build().unwrap();
    clock.advance(secs(1));
    let gate = occupy(&pool, 1);
    clock.advance(secs(2));
    let task = pool.submit(|| ());
    clock.advance(secs(4));
    let status = pool.status();
    assert_eq!(status.oldest_queued.map(|age| age.as_secs_f64().round()), Some(4.0));
    let (function, time) = status.workers[0].running.unwrap();
    assert_eq!(
        (function.contains("Gate::task"), time, status.workers[0].name.as_str()),
        (true, secs(6), "narrow-1")
    );

    gate.open();
    task.join().unwrap();
    let status = pool.status();
    assert_eq!((status.run_time.count(), status.run_time.sum()), (2, secs(6)));
    assert_eq!(status.queue_wait.quantile(1.0).map(|wait| wait.as_secs_f64().round()), Some(4.0));
    assert_eq!(status.run_time.quantile(1.0), Some(secs(6)));
    assert_eq!(status.functions.iter().map(|it| it.outcomes.completed).collect::<Vec<_>>(), [1, 1]);
    assert_eq!((status.oldest_queued, status.workers[0].running), (None, None));
    finish(&pool);
}

#[test]
fn counts_are_exact_when_timings_are_sampled_or_off() {
    let pool = Pool::builder("busy")
        .core(3)
        .rejection(Rejection::Block { timeout: None })
        .build()
        .unwrap();
    let flood = || {
        std::thread::scope(|scope| {
            (0..4).for_each(|_| {
                drop(scope.spawn(|| (0..25_000).for_each(|_| pool.execute(|| ()).unwrap())))
            })
        })
    };
    flood();
    settles_to((100_000, 100_000, 100_000), || {
        let status = pool.status();
        (status.stats.completed, status.run_time.count(), status.queue_wait.count())
    });
    pool.reconfigure(Settings::new().timings(false)).unwrap();
    flood();
    assert_eq!(finish(&pool).completed, 200_000);
    assert_eq!(pool.status().run_time.count(), 100_000);
}

#[test]
fn saturation_and_rejection_events_are_limited_and_count_what_they_hold_back() {
    let (clock, log) = (ManualClock::new(), Log::default());
    let pool = narrow(1).clock(&clock).build().unwrap();
    let own = log.clone();
    pool.on_event(move |event| own.push((event.kind, event.suppressed)));
    let gate = occupy(&pool, 1);
    assert_eq!((0..101).filter(|_| pool.execute(|| ()).is_err()).count(), 100);
    clock.advance(secs(1));
    pool.execute(|| ()).unwrap_err();
    let [saturated, rejected] = [EventKind::Saturated, EventKind::Rejected];
    settles_to(vec![(saturated, 0), (rejected, 0), (saturated, 99), (rejected, 99)], || log.read());
    gate.open();
    finish(&pool);
}

#[test]
fn a_stuck_task_is_reported_once_while_it_still_runs() {
    let (clock, log) = (ManualClock::new(), Log::default());
    let pool = narrow(1).stuck_after(secs(40)).clock(&clock).build().unwrap();
    let (own, own_clock) = (log.clone(), clock.clone());
    pool.on_event(move |event| own.push((event.to_string(), own_clock.elapsed())));
    let gate = occupy(&pool, 1);
    settles_to(1, || (clock.advance(secs(10)), log.read().len()).1);
    for _ in 0..10 {
        let tick = pool.task().queue_timeout(secs(10)).submit(|| ());
        clock.advance(secs(10));
        tick.join().unwrap_err();
    }
    gate.open();
    finish(&pool);
    let [(message, when)] = &log.read()[..] else { panic!("{:?}", log.read()) };
    assert_mentions(message, &["Gate::task", "narrow-1"]);
    assert!(*when >= secs(40));
}

#[test]
#[cfg(target_os = "linux")]
fn a_pool_that_mostly_sleeps_is_sized_by_its_load() {
    let clock = ManualClock::new();
    let pool = narrow(100).clock(&clock).build().unwrap();
    let nap = |clock: ManualClock| {
        move || {
            std::thread::sleep(Duration::from_millis(5));
            clock.advance(Duration::from_millis(100));
        }
    };
    assert_eq!(pool.status().suggested_size, None);
    pool.invoke_all(vec![nap(clock.clone()); 20]);
    let status = pool.status();
    assert!(status.wait_ratio.unwrap() > 2.0, "{:?}", status.wait_ratio);
    // One thread was busy all the time, and then for a tenth of it.
    assert!(matches!(status.suggested_size, Some(2..=3)), "{:?}", status.suggested_size);
    clock.advance(secs(18));
    assert_eq!(pool.status().suggested_size, Some(1));
    finish(&pool);
}
