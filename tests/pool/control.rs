//! Listing, cancelling and pausing from outside.

use pool_runtime::{EventKind, Pool, TaskState};

use crate::support::*;
use crate::{assert_fails, narrow};

#[test]
fn a_paused_pool_starts_nothing_until_it_resumes_or_shuts_down() {
    for end in [Pool::resume, Pool::shutdown] {
        let pool = narrow(8).prestart(true).build().unwrap();
        pool.pause();
        let task = pool.submit(|| 7);
        assert_eq!((pool.stats().paused, pool.stats().active), (true, 0));
        assert_eq!(pool.tasks()[0].state, TaskState::WaitingForResume);
        end(&pool);
        assert_eq!(result(task), Ok(7));
        assert!(pool.events().iter().any(|event| event.kind == EventKind::Action));
    }
}

#[test]
fn each_listed_task_says_what_it_waits_for_and_can_be_cancelled() {
    let (pool, started) = (narrow(8).build().unwrap(), Counter::default());
    let count = started.clone();
    let nap = move || (count.add(), pool_runtime::sleep(secs(3600))).1;
    let running = pool.task().name("nap").key("ada").submit(nap);
    settles_to(1, || started.get());
    let waiting = [
        pool.task().key("ada").submit(|| ()),
        pool.task().tenant(7).submit(|| ()),
        pool.schedule(secs(3600), || ()),
    ];
    let tasks = pool.tasks();
    let states: Vec<_> = tasks.iter().map(|task| task.state.to_string()).collect();
    let expected = [
        "running on narrow-1",
        "waiting for its key",
        "waiting for a worker",
        "waiting for its delay",
    ];
    assert_eq!(states, expected);
    assert_eq!((tasks[0].function, tasks[0].key.as_deref()), ("nap", Some("ada")));
    assert_eq!(tasks[2].tenant.as_deref(), Some("7"));
    assert!(tasks.iter().rev().all(|task| pool.cancel(task.id)));
    waiting.into_iter().for_each(|task| drop(assert_fails!(task.join(), Cancelled)));
    assert!(result(running).unwrap().is_err());
    assert!(!tasks.iter().any(|task| pool.cancel(task.id)));
    assert_eq!(finish(&pool).cancelled, 3);
}

#[test]
fn cancelling_a_function_leaves_the_others() {
    let pool = narrow(1000).build().unwrap();
    let gate = occupy(&pool, 1);
    for name in ["keep", "drop"].repeat(200) {
        pool.task().name(name).execute(|| ()).unwrap();
    }
    assert_eq!((pool.tasks().len(), pool.cancel_function("drop")), (101, 200));
    gate.open();
    assert_eq!(finish(&pool).completed, 201);
}

#[test]
fn a_listener_that_hangs_delays_no_submitter_and_no_timeout() {
    let (clock, listening) = (pool_runtime::ManualClock::new(), Gate::default());
    let (pool, own) =
        (narrow(1).clock(&clock).stuck_after(secs(1)).build().unwrap(), listening.clone());
    pool.on_event(move |_| own.pass());
    let (gate, queued) = (occupy(&pool, 1), pool.task().queue_timeout(secs(60)).submit(|| ()));
    assert_fails!(pool.execute(|| ()), Rejected);
    listening.await_arrivals(1);
    clock.advance(secs(30));
    settles_to(true, || pool.events().iter().any(|event| event.kind == EventKind::Stuck));
    clock.advance(secs(30));
    settles_to(1, || pool.stats().expired);
    assert_fails!(queued.join(), Expired);
    [gate, listening].iter().for_each(Gate::open);
}
