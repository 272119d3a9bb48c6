//! The ways in which a pool is driven. `Jdk.java` has the same ones.

use std::time::{Duration, Instant};

use crate::probes;
use crate::race::{Contender, quantile};
use crate::work::{self, Work};

pub trait Executor: Send + Sync + 'static {
    type Handle;
    fn detach(&self, work: Work, index: u64);
    fn submit(&self, work: Work, index: u64) -> Self::Handle;
    fn join(&self, handle: Self::Handle) -> u64;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    /// Tasks with no handle, from this many threads.
    Detached(Work, u64),
    /// Submits this many, then joins them, and again.
    Batches(Work, u64),
    /// The 99th percentile of submitting one task and joining it.
    SlowestTrips,
    /// One task a millisecond: this percentile of the time until it starts.
    WakeUp(u32),
    /// One task a millisecond: the median time until its result is back.
    SparseTrips,
    /// One task a millisecond: CPU time for each.
    LightCpu,
    /// The Fibonacci number of this, with a task for each call.
    Fork(u64),
    /// Sets this many timers, and then cancels them.
    Timers(u64),
    /// The median lateness of a timer.
    Lateness,
}

impl Workload {
    /// The number of tasks to run, if that is not to be calibrated.
    pub fn fixed_size(self) -> Option<u64> {
        match self {
            Self::WakeUp(99..) => Some(300),
            Self::WakeUp(_) | Self::SparseTrips | Self::LightCpu | Self::Lateness => Some(100),
            Self::SlowestTrips => Some(2000),
            Self::Fork(n) => Some(2 * fibonacci(n + 1) - 1),
            Self::Timers(count) => Some(count),
            Self::Detached(..) | Self::Batches(..) => None,
        }
    }

    /// Task counts are a multiple of this.
    pub fn unit(self) -> u64 {
        match self {
            Self::Detached(_, unit) | Self::Batches(_, unit) => unit,
            _ => 1,
        }
    }
}

pub fn fibonacci(n: u64) -> u64 {
    (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0
}

pub fn per_task(time: Duration, tasks: u64) -> f64 {
    time.as_nanos() as f64 / tasks as f64
}

pub fn entry(column: &'static str, executor: impl Executor) -> Contender {
    Contender::new(column, move |workload, tasks| drive(&executor, workload, tasks))
}

/// As `entry`, for a pool that must not be left standing while others are timed.
pub fn entry_for_each_turn<E: Executor>(
    column: &'static str,
    build: impl Fn() -> E + 'static,
) -> Contender {
    Contender::new(column, move |workload, tasks| {
        let executor = build();
        // Its threads are still starting.
        std::thread::sleep(Duration::from_millis(20));
        drive(&executor, workload, tasks)
    })
}

/// Returns nanoseconds.
fn drive(executor: &impl Executor, workload: Workload, tasks: u64) -> f64 {
    let round_trips = |pause| {
        let trip = |_| {
            std::thread::sleep(pause);
            let submitted = work::now();
            let started = executor.join(executor.submit(Work::Clock, 0));
            (if matches!(workload, Workload::WakeUp(_)) { started } else { work::now() }
                - submitted) as f64
        };
        (0..tasks).map(trip).collect()
    };
    match workload {
        Workload::Detached(work, producers) => {
            let produce = |first| {
                (first..=tasks)
                    .step_by(producers as usize)
                    .for_each(|index| executor.detach(work, index))
            };
            let submit = || {
                std::thread::scope(|scope| {
                    (1..=producers).for_each(|first| drop(scope.spawn(move || produce(first))))
                })
            };
            per_task(work::time_detached(tasks, submit), tasks)
        }
        Workload::Batches(work, batch) => {
            let (started, mut handles) = (Instant::now(), Vec::new());
            for _ in 0..tasks / batch {
                handles.extend((0..batch).map(|index| executor.submit(work, index)));
                (0..)
                    .zip(handles.drain(..))
                    .for_each(|(index, handle)| assert_eq!(executor.join(handle), index));
            }
            per_task(started.elapsed(), tasks)
        }
        Workload::SlowestTrips => quantile(round_trips(Duration::ZERO), 0.99),
        Workload::SparseTrips => quantile(round_trips(Duration::from_millis(1)), 0.5),
        Workload::WakeUp(percentile) => {
            quantile(round_trips(Duration::from_millis(1)), f64::from(percentile) / 100.0)
        }
        Workload::LightCpu => {
            let before = probes::threads("self", "").cpu;
            // On a thread of its own, since the main one is not counted.
            let produce = || {
                work::time_detached(tasks, || {
                    for index in 1..=tasks {
                        executor.detach(Work::Nothing, index);
                        std::thread::sleep(Duration::from_millis(1));
                    }
                });
                probes::own_cpu()
            };
            let own = std::thread::scope(|scope| scope.spawn(produce).join().unwrap());
            per_task(own + probes::cpu_since("self", before), tasks)
        }
        Workload::Fork(_) | Workload::Timers(_) | Workload::Lateness => {
            unreachable!("these have contenders of their own")
        }
    }
}
