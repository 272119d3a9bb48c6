use std::sync::mpsc;

use pool_runtime::{Pool, Preset, Task};

use crate::assert_fails;
use crate::support::*;

const CANCELLED: usize = 2;
const PANICS: usize = 4;
/// Oldest first, newest first, from the middle, and from the one after that which is cancelled.
const ORDERS: [[usize; 7]; 4] =
    [[0, 1, 2, 3, 4, 5, 6], [6, 5, 4, 3, 2, 1, 0], [3, 4, 1, 5, 2, 0, 6], [2, 3, 6, 0, 4, 5, 1]];

type Fork = Task<(usize, Box<dyn Send>)>;

/// Seven forks, of which one is cancelled and one panics.
#[derive(Clone, Default)]
struct Family {
    runs: Log<(usize, String)>,
    closures: Counter,
    results: Counter,
}

impl Family {
    fn fork(&self, pool: &Pool) -> [Option<Fork>; 7] {
        let forks: [Fork; 7] = std::array::from_fn(|n| {
            let (own, guard) = (self.clone(), self.closures.on_drop());
            pool.submit(move || {
                let _guard = guard;
                own.runs.push((n, thread_name()));
                assert_ne!(n, PANICS, "asked to");
                (n, Box::new(own.results.on_drop()) as _)
            })
        });
        assert!(forks[CANCELLED].cancel());
        assert_eq!(self.closures.get(), 1);
        forks.map(Some)
    }

    /// Joins them on a worker that no other can relieve, so each runs here as it is joined.
    fn join(&self, mut forks: [Option<Fork>; 7], order: [usize; 7]) {
        let mut runs = Vec::new();
        for n in order {
            match (n, forks[n].take().unwrap().join().map(|(value, _)| value)) {
                (CANCELLED, outcome) => drop(assert_fails!(outcome, Cancelled)),
                (PANICS, outcome) => {
                    assert_mentions(assert_fails!(outcome, Panicked), &["asked to"])
                }
                (_, outcome) => assert_eq!(outcome, Ok(n)),
            }
            runs.extend((n != CANCELLED).then(|| (n, thread_name())));
            assert_eq!((&self.runs.read(), self.closures.get()), (&runs, 1 + runs.len()));
        }
    }

    fn finish(&self, pool: &Pool, parents: u64) {
        let stats = finish(pool);
        assert_eq!((stats.completed, stats.cancelled, stats.panicked), (parents + 6, 1, 1));
        assert_eq!((self.runs.read().len(), self.closures.get(), self.results.get()), (6, 7, 5));
    }
}

fn stealing(size: usize) -> Pool {
    Pool::builder("forks").preset(Preset::WorkStealing).size(size).build().unwrap()
}

#[test]
fn a_worker_joins_its_forks_in_any_order() {
    for order in ORDERS {
        let (pool, family) = (stealing(1), Family::default());
        let (own_pool, own) = (pool.clone(), family.clone());
        result(pool.submit(move || own.join(own.fork(&own_pool), order))).unwrap();
        family.finish(&pool, 1);
    }
}

#[test]
fn a_worker_joins_the_forks_of_another_in_any_order() {
    for order in ORDERS {
        let (pool, family, gate) = (stealing(2), Family::default(), Gate::default());
        let ((sender, forks), own, wait) = (mpsc::channel(), family.clone(), gate.task());
        let joiner = pool.submit(move || own.join(forks.recv().unwrap(), order));
        settles_to(1, || pool.status().workers.iter().filter(|it| it.running.is_some()).count());
        let (own_pool, own) = (pool.clone(), family.clone());
        pool.execute(move || (sender.send(own.fork(&own_pool)).unwrap(), wait()).1).unwrap();
        result(joiner).unwrap();
        gate.open();
        family.finish(&pool, 2);
    }
}
