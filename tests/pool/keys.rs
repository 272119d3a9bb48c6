use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use pool_runtime::{Pool, Rejection, Ticket};

use crate::support::*;
use crate::{assert_fails, narrow};

#[test]
fn no_policy_lets_a_key_overlap_or_reorder() {
    let spare = Pool::builder("spare").build().unwrap();
    let builder = || Pool::builder("keyed").core(4).capacity(6);
    let policies = [
        Rejection::Abort,
        Rejection::CallerRuns,
        Rejection::Discard,
        Rejection::DiscardOldest,
        Rejection::Block { timeout: None },
    ];
    let others = [
        builder().overflow_to(&spare),
        builder().rejection_handler(|job: Ticket, _: &Pool| job.run()),
    ];
    for builder in policies.map(|policy| builder().rejection(policy)).into_iter().chain(others) {
        let pool = builder.build().unwrap();
        let lanes = Arc::new([(); 3].map(|()| (AtomicBool::new(false), Mutex::new(Vec::new()))));
        let submit = |n: usize| {
            let lanes = lanes.clone();
            pool.task().key(n % 3).submit(move || {
                let (busy, seen) = &lanes[n % 3];
                assert!(!busy.swap(true, SeqCst));
                std::thread::yield_now();
                seen.lock().unwrap().push(n);
                busy.store(false, SeqCst);
            })
        };
        let ran = (0..900)
            .map(submit)
            .collect::<Vec<_>>()
            .into_iter()
            .filter_map(|task| result(task).ok())
            .count();
        assert_eq!(finish(&pool).panicked, 0);
        assert!(ran > 0 && lanes.iter().all(|(_, seen)| seen.lock().unwrap().is_sorted()));
    }
    assert_eq!(finish(&spare).submitted, 0);
}

#[test]
fn a_slow_key_takes_slots_but_holds_up_no_other() {
    let (pool, gate) =
        (Pool::builder("keyed").core(2).capacity(3).build().unwrap(), Gate::default());
    (0..4).for_each(|_| pool.task().key("slow").execute(gate.task()).unwrap());
    assert_fails!(pool.task().key("slow").execute(|| ()), Rejected);
    assert_eq!((pool.stats().queued, pool.stats().keys), (3, 1));
    assert_eq!(result(pool.task().key("quick").submit(|| 7)), Ok(7));
    gate.open();
    assert_eq!(finish(&pool).completed, 5);
}

#[test]
fn a_lane_moves_on_however_its_tasks_end() {
    let (pool, log) = (narrow(8).build().unwrap(), Log::default());
    let gate = occupy(&pool, 1);
    let [head, second, middle] = [1, 2, 3].map(|n| pool.task().key(()).submit(log.task(n)));
    let panics = pool.task().key(()).submit(|| panic!("in a lane"));
    pool.task().key(()).execute(log.task(5)).unwrap();
    assert!(middle.cancel() && head.cancel());
    assert_eq!(pool.stats().queued, 3);
    pool.shutdown();
    gate.open();
    second.join().unwrap();
    assert_fails!(panics.join(), Panicked);
    finish(&pool);
    assert_eq!(log.read(), [2, 5]);
}

#[test]
fn a_key_is_dropped_when_it_is_idle() {
    let (pool, key) = (narrow(8).build().unwrap(), Arc::<str>::from("user"));
    let tasks = [(); 3].map(|()| pool.task().key(key.clone()).submit(|| ()));
    tasks.into_iter().for_each(|task| task.join().unwrap());
    assert_eq!((Arc::strong_count(&key), pool.stats().keys), (1, 0));
    finish(&pool);
}

#[test]
fn shutdown_now_hands_back_a_lane_in_order() {
    let (pool, log) = (narrow(8).build().unwrap(), Log::default());
    let gate = occupy(&pool, 1);
    (0..4).for_each(|n| pool.task().key(()).execute(log.task(n)).unwrap());
    pool.shutdown_now().into_iter().for_each(Ticket::run);
    gate.open();
    finish(&pool);
    assert_eq!(log.read(), [0, 1, 2, 3]);
}
