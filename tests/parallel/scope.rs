use std::assert_matches;
use std::sync::Mutex;

use pool_runtime::{Pool, Rejection, Scope, TaskContext, TaskError, Ticket};

use crate::support::*;
use crate::*;

#[test]
fn tasks_borrow_and_have_ended_when_the_scope_returns() {
    everywhere(|pool| {
        let (text, mut lengths) = (String::from("one three"), [0; 200]);
        let first_word = pool.scope(|scope| {
            let word = scope.spawn(|| text.split(' ').next());
            lengths.iter_mut().for_each(|length| drop(scope.spawn(|| *length = text.len())));
            word.join()
        });
        assert_eq!((first_word, lengths), (Ok(Some("one")), [9; 200]));
    });
}

#[test]
fn tasks_spawn_tasks_and_nest_with_scopes_maps_and_joins() {
    fn spread<'scope>(scope: &'scope Scope<'scope, '_>, depth: u32, leaves: &'scope Counter) {
        match depth {
            0 => _ = leaves.add(),
            _ => (0..3).for_each(|_| drop(scope.spawn(move || spread(scope, depth - 1, leaves)))),
        }
    }
    fn nest(pool: &Pool, depth: u32) -> u64 {
        let deeper = || if depth == 0 { 1 } else { nest(pool, depth - 1) };
        pool.scope(|scope| {
            let spawned = scope.spawn(move || pool_runtime::join(deeper, deeper));
            let mapped: u64 = scope.map(0..2, move |_| deeper()).map(Result::unwrap).sum();
            spawned.join().map(|(a, b)| a + b + mapped).unwrap()
        })
    }
    everywhere(|pool| {
        let leaves = Counter::default();
        pool.scope(|scope| spread(scope, 7, &leaves));
        assert_eq!((leaves.get(), nest(pool, 3)), (2187, 256));
    });
}

#[test]
fn nested_scopes_overflow_no_stack() {
    fn chain(pool: &Pool, depth: u32) -> u32 {
        let deeper = || if depth == 0 { 0 } else { chain(pool, depth - 1) + 1 };
        pool.scope(|scope| scope.spawn(deeper).join().unwrap())
    }
    assert_eq!(chain(&fixed(1), 10_000), 10_000);
}

#[test]
fn a_workers_tasks_are_stolen_and_counted() {
    let pool = fixed(3);
    inside(&pool, |pool| {
        let gate = Gate::default();
        pool.scope(|scope| (0..3).for_each(|_| drop(scope.spawn(|| meet(&gate, 3)))));
    });
    assert_eq!(finish(&pool).completed, 4);
}

#[test]
fn tasks_that_keep_spawning_do_not_starve_an_ordinary_one() {
    fn again<'scope>(
        scope: &'scope Scope<'scope, '_>,
        rounds: &'scope Counter,
        stop: &'scope Counter,
    ) {
        if stop.get() == 0 {
            rounds.add();
            scope.spawn(move || again(scope, rounds, stop));
        }
    }
    let (pool, rounds, stop) = (fixed(1), Counter::default(), Counter::default());
    pool.scope(|scope| {
        let _stop = OnDrop(Some(|| _ = stop.add()));
        again(scope, &rounds, &stop);
        settles_to(true, || rounds.get() > 100);
        result(pool.submit(|| ())).unwrap();
    });
}

#[test]
fn a_forgotten_handle_is_still_waited_for() {
    everywhere(|pool| {
        let mut has_run = false;
        pool.scope(|scope| forget(scope.spawn(|| has_run = true)));
        assert!(has_run);
    });
}

#[test]
fn unread_results_are_dropped_inside_the_scope_and_do_not_pile_up() {
    let (pool, drops) = (fixed(2), Counter::default());
    pool.scope(|scope| {
        let held = scope.spawn(|| drops.on_drop());
        for _ in 0..20_000 {
            let task = scope.spawn(|| drops.on_drop());
            while !task.is_finished() {
                std::thread::yield_now();
            }
        }
        assert!(drops.get() > 19_000, "{}", drops.get());
        drop(held);
    });
    assert_eq!(drops.get(), 20_001);
}

#[test]
fn a_panic_that_is_read_is_only_an_error() {
    everywhere(|pool| {
        let error = pool.scope(|scope| scope.spawn(|| fail("bad digit")).join()).unwrap_err();
        assert_matches!(&error, TaskError::Panicked(failure) if failure.message() == "bad digit");
    });
}

#[test]
fn an_unread_panic_cancels_the_rest_and_is_passed_on() {
    for is_dropped_first in [true, false] {
        let (pool, gate, ran) = (fixed(2), Gate::default(), Counter::default());
        let mut late = None;
        let panic = panic_of(|| {
            pool.scope(|scope| {
                let running = scope.spawn(|| (meet(&gate, 3), until_cancelled(), ran.add()));
                let failing = scope.spawn(|| {
                    meet(&gate, 3);
                    fail("unread")
                });
                let held = (!is_dropped_first).then_some(failing);
                meet(&gate, 3);
                settles_to(true, || held.as_ref().is_none_or(|task| task.is_finished()));
                drop(held);
                drop(running.join());
                late = Some(scope.spawn(|| ran.add()).join());
            })
        });
        assert_eq!((panic, ran.get()), ("unread", 1));
        assert_fails!(late.unwrap(), Cancelled);
    }
}

#[test]
fn a_panic_of_the_scopes_own_closure_cancels_and_waits() {
    let (pool, gate, ended) = (fixed(1), Gate::default(), Counter::default());
    let panic = panic_of(|| {
        pool.scope(|scope| {
            scope.spawn(|| (meet(&gate, 2), until_cancelled(), ended.add()));
            scope.spawn(|| ended.add());
            meet(&gate, 2);
            fail("own")
        })
    });
    assert_eq!((panic, ended.get(), finish(&pool).cancelled), ("own", 1, 1));
}

#[test]
fn a_result_whose_destructor_panics_does_not_end_the_scope_early() {
    let (pool, drops) = (fixed(2), Counter::default());
    pool.scope(|scope| {
        let task = || (OnDrop(Some(|| fail("destructor"))), drops.on_drop());
        (0..4).for_each(|_| drop(scope.spawn(task)));
    });
    assert_eq!(drops.get(), 4);
}

#[test]
fn cancel_stops_one_task() {
    let pool = fixed(1);
    let busy = occupy(&pool, 1);
    pool.scope(|scope| {
        let (first, second) = (scope.spawn(|| 1), scope.spawn(|| 2));
        assert!(first.cancel());
        busy.open();
        assert_fails!(first.join(), Cancelled);
        assert_eq!(second.join(), Ok(2));
    });
}

#[test]
fn cancelling_a_task_reaches_the_tasks_of_its_scopes_though_they_have_no_handles() {
    let (pool, gate, ran) = (fixed(1), Gate::default(), Counter::default());
    let (inner, shared, count) = (pool.clone(), gate.clone(), ran.clone());
    let opener = fixed(1).submit(move || {
        inner.scope(|scope| {
            scope.spawn(|| {
                inner.scope(|it| drop(it.spawn(|| (meet(&shared, 2), until_cancelled()))))
            });
            scope.spawn(|| count.add());
            meet(&shared, 2);
        });
    });
    gate.await_arrivals(2);
    opener.cancel();
    assert_eq!((result(opener), ran.get(), finish(&pool).cancelled), (Ok(()), 0, 1));
}

#[test]
fn cancelling_a_task_ends_its_wait_for_room_in_a_scope() {
    let pool = Pool::builder("test").core(1).max(1).capacity(1);
    let pool = pool.rejection(Rejection::Block { timeout: None }).build().unwrap();
    let (busy, inner) = (occupy(&pool, 1), pool.clone());
    pool.execute(|| ()).unwrap();
    let outer = fixed(1);
    let opener = outer.submit(move || inner.scope(|scope| scope.spawn(|| ()).join()));
    settles_to(true, || outer.tasks().iter().any(is_waiting));
    opener.cancel();
    assert_fails!(result(opener).unwrap(), Cancelled);
    busy.open();
}

#[test]
fn a_cancelled_context_reaches_the_tasks_and_the_scope_still_waits() {
    let (pool, gate, mut has_ended) = (fixed(1), Gate::default(), false);
    let context = TaskContext::current().child();
    context.run(|| {
        pool.scope(|scope| {
            scope.spawn(|| (meet(&gate, 2), until_cancelled(), has_ended = true));
            let queued = scope.spawn(|| ());
            meet(&gate, 2);
            context.cancel();
            assert_fails!(queued.join(), Cancelled);
        })
    });
    assert!(has_ended);
}

#[test]
fn the_rejection_policy_applies_to_a_spawn_from_outside() {
    let pool = Pool::builder("test").core(1).max(1).capacity(1).rejection(Rejection::Abort);
    let pool = pool.build().unwrap();
    let busy = occupy(&pool, 1);
    pool.scope(|scope| {
        scope.spawn(|| ());
        assert_fails!(scope.spawn(|| ()).join(), Rejected);
        busy.open();
    });
}

#[test]
fn a_task_that_overflows_to_another_pool_is_waited_for() {
    let spare = Pool::builder("spare").build().unwrap();
    let pool = Pool::builder("test").core(1).max(1).capacity(1).overflow_to(&spare);
    let (pool, mut name) = (pool.build().unwrap(), String::new());
    let busy = occupy(&pool, 1);
    pool.scope(|scope| {
        scope.spawn(|| ());
        scope.spawn(|| name = thread_name());
        busy.open();
    });
    assert_mentions(name, &["spare"]);
}

#[test]
fn a_ticket_from_shutdown_now_cannot_run_after_its_scope() {
    let (pool, ran) = (fixed(1), Counter::default());
    let busy = occupy(&pool, 1);
    let tickets = pool.scope(|scope| {
        forget(scope.spawn(|| ran.add()));
        scope.spawn(|| ran.add());
        pool.shutdown_now()
    });
    assert_eq!(tickets.len(), 2);
    tickets.into_iter().for_each(Ticket::run);
    assert_eq!(ran.get(), 0);
    busy.open();
}

#[test]
fn a_ticket_that_a_handler_keeps_is_waited_for() {
    static KEPT: Mutex<Vec<Ticket>> = Mutex::new(Vec::new());
    let keep = |ticket, _: &Pool| KEPT.lock().unwrap().push(ticket);
    let pool = Pool::builder("test").core(1).max(1).capacity(1).rejection_handler(keep);
    let (pool, leaving, ran) = (pool.build().unwrap(), Gate::default(), Counter::default());
    let busy = occupy(&pool, 1);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            meet(&leaving, 2);
            settles_to(1, || ran.get());
            KEPT.lock().unwrap().pop().unwrap().run();
        });
        pool.scope(|scope| {
            (0..2).for_each(|_| forget(scope.spawn(|| ran.add())));
            busy.open();
            meet(&leaving, 2);
        });
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn a_scope_and_a_handle_can_wait_for_the_same_task() {
    let pool = Pool::builder("pair").core(2).max(2).build().unwrap();
    let (running, joining) = (Gate::default(), Gate::default());
    let open_scope = || {
        pool.scope(|scope| {
            scope.spawn(|| {
                let inner = scope.spawn(running.task());
                joining.pass();
                inner.join()
            });
            running.await_arrivals(1);
            joining.await_arrivals(1);
        });
    };
    std::thread::scope(|threads| {
        let owner = spawn_blocked(threads, open_scope);
        running.await_arrivals(1);
        joining.open();
        settles_to(true, || pool.tasks().iter().any(is_waiting));
        running.open();
        settles_to(true, || owner.is_finished());
    });
}
