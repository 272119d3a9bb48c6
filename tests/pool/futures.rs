//! Many waiters at once. Each wake-up is counted, so the cost is seen without a clock.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use pool_runtime::Pool;

use crate::narrow;
use crate::support::*;

struct Wakes(Counter);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.add();
    }
}

#[test]
fn cancelling_one_task_wakes_only_its_own_waiter() {
    let (pool, wakes) = (narrow(1000).build().unwrap(), Counter::default());
    let (gate, waker) = (occupy(&pool, 1), Waker::from(Arc::new(Wakes(wakes.clone()))));
    let mut tasks: Vec<_> = (0..1000).map(|_| pool.submit(|| ())).collect();
    let mut context = Context::from_waker(&waker);
    assert!(tasks.iter_mut().all(|task| Pin::new(task).poll(&mut context).is_pending()));
    assert!(tasks[500].cancel());
    assert_eq!(wakes.get(), 1);
    gate.open();
}

#[test]
fn cancelling_one_sleeping_task_leaves_the_others_asleep() {
    let (pool, started) =
        (Pool::builder("naps").core(8).max(8).build().unwrap(), Counter::default());
    let nap = |_| {
        let started = started.clone();
        pool.submit(move || (started.add(), pool_runtime::sleep(secs(3600))).1)
    };
    let naps: Vec<_> = (0..8).map(nap).collect();
    settles_to(8, || started.get());
    for (ended, nap) in naps.into_iter().enumerate() {
        assert_eq!(pool.stats().active, 8 - ended);
        nap.cancel();
        assert!(result(nap).unwrap().is_err());
    }
}
