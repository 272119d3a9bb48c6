use std::rc::Rc;
use std::sync::LazyLock;

use pool_runtime::{Settings, WorkerLocal, WorkerLocalGuard, pooled};

use crate::support::*;
use crate::{assert_fails, enter};

#[test]
fn each_worker_has_one_value_until_it_retires() {
    static LOG: LazyLock<Log<String>> = LazyLock::new(Log::default);
    struct Connection(Rc<str>);
    impl Drop for Connection {
        fn drop(&mut self) {
            LOG.push(format!("{} closed on {}", self.0, thread_name()));
        }
    }
    static CONNECTION: WorkerLocal<Connection> =
        WorkerLocal::new(|| Ok(Connection(thread_name().into())));

    #[pooled(pool = "test")]
    fn is_own(gate: Gate) -> bool {
        gate.pass();
        CONNECTION.with(|connection| *connection.0 == thread_name()).unwrap()
    }

    let ((_entered, pool), gate) = (enter("core: 2, max: 2"), Gate::default());
    let tasks = [(); 2].map(|()| is_own(gate.clone()));
    gate.await_arrivals(2);
    let more = [(); 20].map(|()| is_own(gate.clone()));
    gate.open();
    settles_to(22, || pool.stats().completed);
    assert!(tasks.into_iter().chain(more).all(|task| task.join().unwrap()));
    assert_eq!(LOG.read().len(), 0);
    pool.reconfigure(Settings::new().core(1).max(1)).unwrap();
    settles_to(1, || LOG.read().len());
    finish(&pool);
    let mut closed = LOG.read();
    closed.sort();
    assert_eq!(closed, ["test-1 closed on test-1", "test-2 closed on test-2"]);
}

#[test]
fn a_failed_start_a_panic_or_a_discard_costs_only_that_value() {
    static MADE: LazyLock<Counter> = LazyLock::new(Counter::default);
    static NUMBER: WorkerLocal<usize, &str> =
        WorkerLocal::new(|| Some(MADE.add()).filter(|&it| it > 0).ok_or("refused"));

    let (_entered, pool) = enter("max: 1");
    let number = || result(pool.submit(|| NUMBER.with(|it| *it))).unwrap();
    assert_eq!([number(), number(), number()], [Err("refused"), Ok(1), Ok(1)]);
    assert_fails!(result(pool.submit(|| NUMBER.with(|_| panic!("midway")))), Panicked);
    assert_eq!(number(), Ok(2));
    result(pool.submit(|| WorkerLocalGuard::discard(NUMBER.get().unwrap()))).unwrap();
    assert_eq!(number(), Ok(3));
}

#[test]
fn nested_use_gets_a_second_value_and_two_statics_share_none() {
    static FIRST: WorkerLocal<Vec<u8>> = WorkerLocal::new(|| Ok(Vec::new()));
    static SECOND: WorkerLocal<Vec<u8>> = WorkerLocal::new(|| Ok(Vec::new()));
    for round in 1..3 {
        let (mut outer, mut inner) = (FIRST.get().unwrap(), FIRST.get().unwrap());
        outer.push(1);
        inner.push(2);
        assert_eq!((&*outer, &*inner), (&vec![1; round], &vec![2; round]));
    }
    assert_eq!(SECOND.get().unwrap().len(), 0);
}

#[test]
fn a_destructor_may_panic_or_use_another_value_as_its_worker_ends() {
    static DROPS: LazyLock<Counter> = LazyLock::new(Counter::default);
    static BUFFER: WorkerLocal<String> = WorkerLocal::new(|| Ok(String::new()));
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            BUFFER.with(|_| DROPS.add()).unwrap();
            panic!("in a destructor");
        }
    }
    static BOMB: WorkerLocal<Bomb> = WorkerLocal::new(|| Ok(Bomb));

    let (_entered, pool) = enter("max: 1");
    pool.execute(|| drop((BOMB.get(), BOMB.get()))).unwrap();
    finish(&pool);
    assert_eq!(DROPS.get(), 2);
}
