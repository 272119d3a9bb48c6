//! Setting and cancelling timers, and how late they fire.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use pool_runtime::{Settings, pooled};
use scheduled_thread_pool::ScheduledThreadPool;

use crate::race::{Contender, OURS, Table, quantile};
use crate::workloads::{Workload, per_task};
use crate::{jdk, ours, work};

#[pooled(pool = "delay", delay = delay)]
fn fire(delay: Duration) -> u64 {
    work::now()
}

/// `lateness` waits for a timer with this delay, and returns when it ran.
fn entry<T>(
    column: &'static str,
    set: impl Fn(Duration) -> T + 'static,
    cancel: impl Fn(T) + 'static,
    lateness: impl Fn(Duration) -> u64 + 'static,
) -> Contender {
    Contender::new(column, move |workload, tasks| {
        if workload == Workload::Lateness {
            let late = |_| {
                let due = work::now() + 1_000_000;
                lateness(Duration::from_millis(1)).checked_sub(due).expect("no timer is early")
                    as f64
            };
            return quantile((0..tasks).map(late).collect(), 0.5);
        }
        let started = Instant::now();
        let timers: Vec<_> = (0..tasks)
            .map(|index| set(Duration::from_millis(3_600_000 + index * 7919 % 3_600_000)))
            .collect();
        timers.into_iter().for_each(&cancel);
        per_task(started.elapsed(), tasks)
    })
}

pub fn timers() {
    ours::retune("delay", Settings::new().core(2).max(2).unbounded());
    let ours =
        || entry(OURS, fire, |task| assert!(task.cancel()), |delay| fire(delay).join().unwrap());
    let mut contenders: Vec<_> = [ours()].into_iter().chain(jdk::pools(&["DELAY"], 2)).collect();
    let mut table = Table::default();
    table.row("set and cancel 1,000,000", Workload::Timers(1_000_000), &mut contenders);
    table.row("set and cancel 30,000", Workload::Timers(30_000), &mut contenders);

    println!();
    // It frees nothing until a cancelled timer falls due, so it is no peer in the table above.
    let pool = ScheduledThreadPool::new(2);
    let lateness = move |delay| {
        let (sender, receiver) = mpsc::channel();
        pool.execute_after(delay, move || sender.send(work::now()).unwrap());
        receiver.recv().unwrap()
    };
    contenders.push(entry("scheduled-thread-pool", drop, drop, lateness));
    Table::default().row("lateness", Workload::Lateness, &mut contenders);
    ours::retune("delay", Settings::new().capacity(65_536));
}
