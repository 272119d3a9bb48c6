//! A request's `TaskContext`, through each form of the attribute and across pools.

use std::time::Duration;

use pool_runtime::{Task, TaskContext, TaskError, Timing, pooled};

use crate::support::*;
use crate::{assert_fails, enter, enter_with_clock};

struct User(u32);

type Seen = (Option<u32>, Option<Duration>);

fn seen() -> Seen {
    let context = TaskContext::current();
    (context.value::<User>().map(|user| user.0), context.remaining())
}

#[pooled(pool = "test")]
async fn top(log: Log<Seen>) -> Seen {
    middle(log).await.unwrap()
}

#[pooled(pool = "io", timeout = "1h")]
fn middle(log: Log<Seen>) -> Seen {
    audit(log, Gate::default(), false).unwrap();
    bottom().unwrap()
}

#[pooled(pool = "cpu", wait)]
fn bottom() -> Result<Seen, TaskError> {
    Ok(seen())
}

#[pooled(pool = "io", detach)]
fn audit(log: Log<Seen>, gate: Gate, waits: bool) {
    if waits {
        gate.pass();
    }
    if !pool_runtime::cancelled() {
        log.push(seen());
    }
}

#[test]
fn values_and_the_earliest_deadline_reach_any_depth_but_a_detached_task_keeps_only_values() {
    let ((_entered, _, clock), log) = (enter_with_clock(""), Log::default());
    let user = TaskContext::current().with_clock(&clock).with_value(User(7));
    for (timeout, remaining) in [(2, 2), (7200, 3600)] {
        let request = user.with_timeout(secs(timeout));
        let found = smol::block_on(request.wrap(top(log.clone())));
        assert_eq!(found, Ok((Some(7), Some(secs(remaining)))));
    }
    settles_to(vec![(Some(7), None); 2], || log.read());
    assert_eq!(bottom(), Ok((None, None)));
}

#[pooled(pool = "io")]
fn sleeper(gate: Gate, drops: impl Send + 'static) {
    gate.pass();
    pool_runtime::sleep(secs(3600)).unwrap_err();
    drop(drops);
}

#[pooled(pool = "test")]
fn parent(gate: Gate, ended: Counter, stuck: Gate) {
    let _child = sleeper(gate, ended.on_drop());
    stuck.pass();
}

#[test]
fn cancelling_answers_at_once_and_reaches_all_below_but_a_detached_task() {
    let ((_entered, pool), log) = (enter("max: 1"), Log::default());
    let (gate, stuck, ended) = (Gate::default(), Gate::default(), Counter::default());
    let (server, audited) = (TaskContext::current(), Gate::default());
    let request = server.with_value(User(7));
    let call = || parent(gate.clone(), ended.clone(), stuck.clone());
    let [running, queued]: [Task<()>; 2] = request.run(|| [call(), call()]);
    request.run(|| audit(log.clone(), audited.clone(), true)).unwrap();
    gate.open();
    gate.await_arrivals(1);

    request.cancel();
    assert_fails!(result(running), Cancelled);
    assert_fails!(result(queued), Cancelled);
    assert_fails!(request.run(bottom), Cancelled);
    settles_to(1, || ended.get());
    assert_eq!((pool.stats().queued, server.is_cancelled()), (0, false));
    assert_eq!(request.without_cancel().run(bottom), Ok((Some(7), None)));
    audited.open();
    settles_to(vec![(Some(7), None)], || log.read());
    stuck.open();
    finish(&pool);
}

#[test]
fn a_schedules_runs_start_from_an_empty_context() {
    let ((_entered, pool, _clock), log) = (enter_with_clock(""), Log::default());
    let (request, own) = (TaskContext::current().with_value(User(7)), log.clone());
    let schedule = || pool.schedule_with(Timing::every(secs(1)), move || own.push(seen()));
    let schedule = request.run(schedule).unwrap();
    request.cancel();
    request.run(|| schedule.run_now()).unwrap();
    settles_to(vec![(None, None)], || log.read());
}
