use std::thread;
use std::time::Duration;

use pool_runtime::{Pool, PoolHooks, PoolState};

use crate::support::*;
use crate::{assert_fails, narrow};

#[test]
fn a_submission_that_races_with_shutdown_is_run_or_refused() {
    for _ in 0..100 {
        let (pool, ran) =
            (Pool::builder("racing").core(2).unbounded().build().unwrap(), Counter::default());
        let accepted = thread::scope(|scope| {
            let submit = || {
                pool.execute({
                    let ran = ran.clone();
                    move || _ = ran.add()
                })
                .is_ok()
            };
            let submitter = scope.spawn(move || (0..2000).take_while(|_| submit()).count());
            settles_to(true, || pool.stats().submitted > 0);
            pool.shutdown();
            submitter.join().unwrap()
        });
        finish(&pool);
        assert_eq!(ran.get(), accepted);
    }
}

#[test]
fn shutdown_now_signals_the_running_and_hands_back_the_queued() {
    let pool = narrow(8).build().unwrap();
    let gate = Gate::default();
    let arrive = gate.task();
    gate.open();
    let running = pool.submit(|| {
        (arrive(), pool_runtime::sleep(Duration::MAX).is_err(), pool_runtime::cancelled())
    });
    gate.await_arrivals(1);
    let [run, dropped, awaited, cancelled] = [1, 2, 3, 4].map(|n| pool.submit(move || n));
    let mut tickets = pool.shutdown_now().into_iter();
    assert_eq!(tickets.len(), 4);
    assert_eq!(result(running), Ok(((), true, true)));

    tickets.next().unwrap().run();
    drop(tickets.next());
    assert_eq!(run.join(), Ok(1));
    assert_fails!(dropped.join(), ShutDown);
    // Neither hangs on a ticket that is still held, and the tickets then do nothing.
    assert_fails!(awaited.join(), ShutDown);
    assert!(cancelled.cancel());
    tickets.for_each(|ticket| ticket.run());
    assert_eq!(finish(&pool).ran_on_caller, 1);
}

#[test]
fn a_worker_can_shut_down_its_own_pool() {
    let pool = narrow(1).build().unwrap();
    let own = pool.clone();
    assert_eq!(
        result(pool.submit(move || (own.shutdown(), own.await_termination(Duration::MAX)))),
        Ok(((), false))
    );
    finish(&pool);
}

struct HeldAtEnd(Gate, Log<&'static str>);

impl PoolHooks for HeldAtEnd {
    fn thread_stop(&self, _: &str) {
        self.1.push("stop");
    }

    fn terminated(&self, _: &str) {
        self.0.pass();
        self.1.push("terminated");
    }
}

#[test]
fn the_terminated_hook_runs_once_in_tidying_before_the_wait_ends() {
    let (end, log) = (Gate::default(), Log::default());
    let pool =
        Pool::builder("ending").core(3).hooks(HeldAtEnd(end.clone(), log.clone())).build().unwrap();
    let gate = occupy(&pool, 3);
    pool.shutdown();
    assert_eq!(pool.stats().state, PoolState::Shutdown);
    pool.shutdown_now();
    pool.shutdown();
    assert_eq!(pool.stats().state, PoolState::Stop);
    gate.open();
    end.await_arrivals(1);
    assert_eq!(pool.stats().state, PoolState::Tidying);
    assert!(!pool.await_termination(Duration::from_millis(1)));
    end.open();
    assert_eq!(finish(&pool).state, PoolState::Terminated);
    pool.shutdown_now();
    assert_eq!(log.read(), ["stop", "stop", "stop", "terminated"]);
}

#[test]
fn dropping_the_last_handle_finishes_the_work_and_ends_the_threads() {
    let (end, log) = (Gate::default(), Log::default());
    end.open();
    let pool = narrow(8).hooks(HeldAtEnd(end, log.clone())).build().unwrap();
    let (gate, queued) = (occupy(&pool, 1), pool.submit(|| 7));
    pool.schedule_at_fixed_rate(secs(1000), secs(1000), || ()).unwrap();
    drop(pool);
    gate.open();
    assert_eq!(result(queued), Ok(7));
    settles_to(vec!["stop", "terminated"], || log.read());
}

thread_local!(static KEPT: std::cell::RefCell<Option<Box<dyn Send>>> = const { std::cell::RefCell::new(None) });

#[test]
fn no_thread_outlives_await_termination() {
    let (pool, ended, gate) =
        (Pool::builder("joined").core(4).build().unwrap(), Counter::default(), Gate::default());
    for _ in 0..4 {
        let (guard, wait) = (ended.on_drop(), gate.task());
        pool.execute(move || (KEPT.set(Some(Box::new(guard))), wait()).1).unwrap();
    }
    gate.open();
    finish(&pool);
    assert_eq!(ended.get(), 4);
}

#[test]
#[cfg_attr(windows, ignore = "no thread can start while another drops its thread-locals")]
fn await_termination_waits_for_a_thread_local_destructor() {
    let (pool, in_destructor) = (narrow(1).build().unwrap(), Gate::default());
    let slow_to_drop = OnDrop(Some(in_destructor.task()));
    pool.execute(|| KEPT.set(Some(Box::new(slow_to_drop)))).unwrap();
    pool.shutdown();
    in_destructor.await_arrivals(1);
    thread::scope(|scope| {
        let waiter = spawn_blocked(scope, || pool.await_termination(PATIENCE));
        in_destructor.open();
        assert!(waiter.join().unwrap());
    });
}
