//! Our pools, as users get them: configured, bounded, counting, and called through the attribute.

use pool_runtime::figment::Figment;
use pool_runtime::{Pool, Settings, Task, pooled};

use crate::race::{Contender, OURS};
use crate::work::{Work, tally};
use crate::workloads::{Executor, entry};

/// Declares pools with their keys, and for each an executor that calls annotated functions.
macro_rules! pools {
    ($($type:ident = $name:literal $([$option:ident = $of_index:path])? { $($key:literal: $value:expr),* })+) => {
        $(
            pub struct $type;

            impl $type {
                #[pooled(pool = $name, detach $(, $option = $of_index(index))?)]
                fn detached(work: Work, index: u64) {
                    tally(work.run(index));
                }

                #[pooled(pool = $name $(, $option = $of_index(index))?)]
                fn with_handle(work: Work, index: u64) -> u64 {
                    work.run(index)
                }

                #[allow(dead_code)]
                pub fn sized(workers: usize) -> Contender {
                    resize($name, workers);
                    entry(OURS, Self)
                }
            }

            impl Executor for $type {
                type Handle = Task<u64>;

                fn detach(&self, work: Work, index: u64) {
                    Self::detached(work, index).unwrap();
                }

                fn submit(&self, work: Work, index: u64) -> Task<u64> {
                    Self::with_handle(work, index)
                }

                fn join(&self, handle: Task<u64>) -> u64 {
                    handle.join().unwrap()
                }
            }
        )+

        pub fn configure() {
            let figment = Figment::new().merge(("defaults.rejection", "block"));
            $(let figment = figment.merge((concat!("pools.", $name, ".prestart"), false))
                $(.merge((concat!("pools.", $name, ".", $key), $value)))*;)+
            pool_runtime::init_with(figment).unwrap();
        }
    };
}

pools! {
    Linked = "linked" {}
    Untimed = "untimed" { "timings": false }
    Array = "array" { "queue.kind": "array" }
    Small = "small" { "queue.kind": "array", "queue.capacity": 24 }
    Fair = "fair" { "queue.kind": "array", "queue.capacity": 24, "queue.fair": true }
    CallerRuns = "caller_runs" { "queue.capacity": 24, "rejection": "caller_runs" }
    Overflow = "overflow" { "queue.capacity": 24, "rejection.policy": "overflow", "rejection.to": "linked" }
    Priority = "priority" [priority = one_of_eight] { "queue.kind": "priority" }
    Delay = "delay" [delay = a_nanosecond] { "queue.kind": "delay" }
    Synchronous = "synchronous" { "queue.kind": "synchronous" }
    Transfer = "transfer" { "queue.kind": "transfer" }
    Deque = "deque" { "queue.kind": "deque" }
    Lifo = "lifo" { "queue.kind": "deque", "queue.order": "lifo" }
    Stealing = "stealing" { "preset": "work_stealing" }
    Single = "single" { "preset": "single" }
    Cached = "cached" { "preset": "cached" }
    Expiring = "expiring" { "queue_timeout": "1m" }
    Limited = "limited" { "timeout": "30s" }
    Full = "full" { "queue.capacity": 24 }
    Elastic = "elastic" {}
}

/// The same pool as `Linked`, called directly.
impl Executor for Pool {
    type Handle = Task<u64>;

    fn detach(&self, work: Work, index: u64) {
        self.execute(move || tally(work.run(index))).unwrap();
    }

    fn submit(&self, work: Work, index: u64) -> Task<u64> {
        Self::submit(self, move || work.run(index))
    }

    fn join(&self, handle: Task<u64>) -> u64 {
        handle.join().unwrap()
    }
}

pub fn resize(name: &str, workers: usize) -> Pool {
    retune(name, Settings::new().core(workers).max(workers).prestart(true))
}

pub fn retune(name: &str, settings: Settings) -> Pool {
    let pool = pool_runtime::pool(name).unwrap();
    pool.reconfigure(settings).unwrap();
    pool
}

fn one_of_eight(index: u64) -> i32 {
    (index % 8) as i32
}

fn a_nanosecond(_: u64) -> std::time::Duration {
    std::time::Duration::from_nanos(1)
}
