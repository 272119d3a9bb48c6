//! Deadlines, cancellation and values, through `Pool`.

use pool_runtime::{ManualClock, Pool, TaskContext, cancelled};

use crate::support::*;
use crate::{BLOCK, assert_fails, narrow};

fn user() -> Option<u32> {
    TaskContext::current().value::<u32>().copied()
}

#[test]
fn values_and_the_deadline_reach_a_grandchild_on_another_pool() {
    let clock = ManualClock::new();
    let [near, far] = [(); 2].map(|()| narrow(8).clock(&clock).build().unwrap());
    let request = TaskContext::current().with_clock(&clock).with_timeout(secs(9)).with_value(7_u32);
    let (other, read) = (far.clone(), || (user(), TaskContext::current().remaining()));
    let task = request.run(|| near.submit(move || other.submit(read).join()));
    assert_eq!(result(task), Ok(Ok((Some(7), Some(secs(9))))));
    assert_eq!(result(far.submit(read)), Ok((None, None)));
}

#[test]
fn at_the_deadline_a_queued_task_expires_and_a_running_one_times_out() {
    let (clock, gate) = (ManualClock::new(), Gate::default());
    let (pool, log) = (narrow(8).clock(&clock).timeout(secs(5)).build().unwrap(), Log::default());
    let (wait, own_log) = (gate.task(), log.clone());
    let running = pool.submit(move || (wait(), own_log.push(cancelled())));
    gate.await_arrivals(1);
    let queued = pool.submit(log.task(false));
    clock.advance(secs(5));
    assert_fails!(running.join(), TimedOut);
    assert_fails!(queued.join(), Expired);
    gate.open();
    let stats = finish(&pool);
    assert_eq!((log.read(), stats.timed_out, stats.expired), (vec![true], 1, 1));
}

#[test]
fn a_result_that_comes_late_is_not_given() {
    let clock = ManualClock::new();
    let (pool, own) = (narrow(8).clock(&clock).build().unwrap(), clock.clone());
    let task = pool.task().timeout(secs(1)).submit(move || own.advance(secs(1)));
    assert!(pool.await_idle(PATIENCE));
    assert_fails!(task.join(), TimedOut);
}

#[test]
fn a_childs_timeout_cannot_outlast_its_parents() {
    let clock = ManualClock::new();
    let pool = narrow(8).clock(&clock).build().unwrap();
    let (own, remaining) = (pool.clone(), || TaskContext::current().remaining());
    let child = move |limit| own.task().timeout(secs(limit)).submit(remaining).join();
    let parent = pool.task().timeout(secs(5)).submit(move || child(60));
    assert_eq!(result(parent), Ok(Ok(Some(secs(5)))));
}

#[test]
fn cancelling_reaches_down_and_not_up_or_sideways() {
    let pool = narrow(8).build().unwrap();
    let (gate, root) = (occupy(&pool, 1), TaskContext::current());
    let (request, sibling) = (root.child(), root.child());
    let below = request.child().with_value(1_u32);
    let [in_root, in_sibling, in_request, in_below] =
        [&root, &sibling, &request, &below].map(|context| context.run(|| pool.submit(|| ())));
    request.cancel();
    assert_eq!(pool.stats().queued, 2, "their slots are free at once");
    assert_fails!(in_request.join(), Cancelled);
    assert_fails!(in_below.join(), Cancelled);
    assert_fails!(below.run(|| pool.submit(|| ())).join(), Cancelled);
    gate.open();
    assert_eq!([in_root, in_sibling].map(result), [Ok(()), Ok(())]);
    assert_eq!(finish(&pool).cancelled, 3);
}

#[test]
fn cancelling_answers_the_waiter_and_ends_a_sleep() {
    let (pool, request) = (narrow(8).build().unwrap(), TaskContext::current());
    let (started, log) = (Counter::default(), Log::default());
    let (count, own_log) = (started.clone(), log.clone());
    let nap = move || (count.add(), own_log.push(pool_runtime::sleep(secs(3600)).is_err()));
    let task = request.run(|| pool.submit(nap));
    settles_to(1, || started.get());
    request.cancel();
    assert_fails!(result(task), Cancelled);
    finish(&pool);
    assert_eq!(log.read(), [true]);
}

#[test]
fn cancelling_ends_a_wait_for_room() {
    let (pool, request) = (narrow(1).rejection(BLOCK).build().unwrap(), TaskContext::current());
    let gate = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    std::thread::scope(|scope| {
        let blocked = scope.spawn(|| request.run(|| pool.submit(|| ())).join());
        settles_to(1, || pool.stats().blocked);
        request.cancel();
        assert_fails!(blocked.join().unwrap(), Cancelled);
    });
    gate.open();
    assert_eq!(finish(&pool).completed, 2);
}

#[test]
fn a_detached_task_and_a_clean_up_keep_only_the_values() {
    let (pool, log) = (narrow(8).build().unwrap(), Log::default());
    let (request, own_log) = (TaskContext::current().with_value(7_u32), log.clone());
    request.cancel();
    request.run(|| pool.execute(move || own_log.push((user(), cancelled())))).unwrap();
    let clean_up = request.without_cancel().run(|| pool.submit(|| (user(), cancelled())));
    assert_eq!(result(clean_up), Ok((Some(7), false)));
    assert_eq!(log.read(), [(Some(7), false)]);
}

#[test]
fn cancelling_a_running_task_cancels_the_children_that_it_waits_for() {
    let [near, far] = [(); 2].map(|()| narrow(8).build().unwrap());
    let (gate, other) = (occupy(&far, 1), far.clone());
    let parent = near.submit(move || other.submit(|| ()).join());
    settles_to(true, || near.tasks().iter().any(is_waiting));
    assert!(!parent.cancel());
    assert_fails!(result(parent).unwrap(), Cancelled);
    gate.open();
}

#[test]
fn a_task_that_is_run_inside_another_has_its_own_context() {
    let pool: Pool = narrow(8).build().unwrap();
    let own = pool.clone();
    let parent = move || (TaskContext::default().run(|| own.submit(user)).join(), user());
    let task = TaskContext::current().with_value(7_u32).run(|| pool.submit(parent));
    assert_eq!(result(task), Ok((Ok(None), Some(7))));
}

#[test]
fn a_long_chain_of_contexts_is_cancelled_and_dropped_on_a_small_stack() {
    let small = std::thread::Builder::new().stack_size(128 << 10);
    let check = || {
        let chain: Vec<_> =
            std::iter::successors(Some(TaskContext::current()), |it| Some(it.child()))
                .take(100_000)
                .collect();
        chain[1].cancel();
        (chain[0].is_cancelled(), chain[99_999].is_cancelled())
    };
    assert_eq!(small.spawn(check).unwrap().join().unwrap(), (false, true));
}
