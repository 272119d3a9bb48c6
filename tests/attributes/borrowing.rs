use std::sync::mpsc;
use std::thread;

use pool_runtime::{ManualClock, Pool, Registry, Settings, TaskError, Ticket, pooled};

use crate::support::*;
use crate::{assert_fails, enter};

/// Writes to what it borrows, both when it runs and when it is dropped.
struct Marker<'a>(&'a mut Vec<&'static str>);

impl Drop for Marker<'_> {
    fn drop(&mut self) {
        self.0.push("dropped");
    }
}

#[pooled(pool = "test", wait)]
fn mark(marker: Marker<'_>, fail: bool) -> Result<(), TaskError> {
    marker.0.push("ran");
    assert!(!fail, "asked to");
    Ok(())
}

/// The outcome, and what had happened to the closure by the time the call returned.
fn call(fail: bool) -> (Result<(), TaskError>, Vec<&'static str>) {
    let mut marks = Vec::new();
    (mark(Marker(&mut marks), fail), marks)
}

struct Text(String);

impl Text {
    #[pooled(pool = "test", wait)]
    fn append<'a>(&'a mut self, more: &str) -> std::io::Result<&'a str> {
        self.0.push_str(more);
        self.0.push_str(&thread_name());
        Ok(&self.0)
    }
}

#[test]
fn wait_keeps_the_signature_and_may_borrow() {
    let (_entered, _) = enter("max: 1");
    assert_eq!(Text("on".into()).append(&String::from(" ")).unwrap(), "on test-1");
    assert_eq!(call(false), (Ok(()), vec!["ran", "dropped"]));
    let (outcome, marks) = call(true);
    assert_fails!(outcome, Panicked);
    assert_eq!(marks, ["ran", "dropped"]);
}

#[test]
fn the_closure_is_gone_under_every_policy() {
    let policies = [
        ("abort", false),
        ("discard", false),
        ("caller_runs", true),
        ("{ policy: block, timeout: 1ms }", false),
        ("{ policy: overflow, to: cpu }", true),
    ];
    for (policy, runs) in policies {
        let (_entered, pool) = enter(&format!("max: 1, queue: synchronous, rejection: {policy}"));
        let gate = occupy(&pool, 1);
        let (outcome, marks) = call(false);
        assert_eq!(
            (outcome.is_ok(), &marks[..]),
            (runs, if runs { &["ran", "dropped"][..] } else { &["dropped"] }),
            "{policy}"
        );
        gate.open();
    }
}

/// Queues a `wait` call on another thread, ends it with `end`, and keeps what that returns alive.
fn end_while_queued<R>(keys: &str, end: impl FnOnce(&Pool, &ManualClock) -> R) -> (TaskError, R) {
    let (text, clock) = (format!("pools: {{ test: {{ {keys} }} }}"), ManualClock::new());
    let registry = Registry::builder().yaml(&text).clock(&clock).build().unwrap();
    let pool = registry.pool("test").unwrap();
    let gate = occupy(&pool, 1);
    let ((outcome, marks), kept) = thread::scope(|scope| {
        let caller = scope.spawn(|| (registry.enter(), call(false)).1);
        settles_to(2, || pool.stats().submitted);
        let kept = end(&pool, &clock);
        (caller.join().unwrap(), kept)
    });
    assert_eq!(marks, ["dropped"]);
    gate.open();
    (outcome.unwrap_err(), kept)
}

#[test]
fn the_closure_is_gone_after_eviction_expiry_and_shutdown_now() {
    let evict = |pool: &Pool, _: &ManualClock| pool.execute(|| ()).unwrap();
    assert!(matches!(
        end_while_queued("max: 1, queue: { capacity: 1 }, rejection: discard_oldest", evict).0,
        TaskError::Discarded(_)
    ));
    assert!(matches!(
        end_while_queued("max: 1, queue_timeout: 5s", |_, clock| clock.advance(secs(5))).0,
        TaskError::Expired(_)
    ));
    let (error, tickets) = end_while_queued("max: 1", |pool, _| pool.shutdown_now());
    assert!(matches!(error, TaskError::ShutDown(_)));
    // The borrow has ended, so this must do nothing.
    assert_eq!(tickets.into_iter().map(Ticket::run).count(), 1);
}

#[test]
fn a_call_waits_for_a_handler_that_keeps_its_ticket() {
    let ((_entered, pool), (keep, kept)) = (enter("max: 1, queue: synchronous"), mpsc::channel());
    pool.reconfigure(
        Settings::new().rejection_handler(move |job: Ticket, _: &Pool| keep.send(job).unwrap()),
    )
    .unwrap();
    let gate = occupy(&pool, 1);
    let keeper = thread::spawn(move || kept.recv().unwrap().run());
    assert_eq!(call(false), (Ok(()), vec!["ran", "dropped"]));
    keeper.join().unwrap();
    gate.open();
}

#[test]
fn cancelling_the_caller_does_not_end_the_borrow_and_a_deadlock_does_so_cleanly() {
    #[pooled(pool = "test", wait)]
    fn held(gate: &Gate, value: &mut u8) -> Result<(), TaskError> {
        gate.pass();
        *value = 7;
        Ok(())
    }
    let ((_entered, pool), gate) = (enter("preset: single"), Gate::default());
    let own = gate.clone();
    let caller = pool_runtime::pool("io").unwrap().submit(move || {
        let mut value = 0;
        held(&own, &mut value).map(|()| value)
    });
    gate.await_arrivals(1);
    assert!(!caller.cancel());
    gate.open();
    assert_eq!(caller.join(), Ok(Ok(7)));

    let (outcome, marks) = pool.submit(|| call(false)).join().unwrap();
    assert_fails!(outcome, Deadlock);
    assert_eq!(marks, ["dropped"]);
}
