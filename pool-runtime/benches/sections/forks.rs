//! Recursive fork and join, with a task for every call.

use std::time::Instant;

use pool_runtime::{Pool, Task, pooled};

use crate::race::{Contender, OURS, Peers, Table};
use crate::workloads::{Workload, fibonacci, per_task};
use crate::{jdk, ours, peers};

#[pooled(pool = "stealing")]
fn pooled_fibonacci(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = (pooled_fibonacci(n - 1), pooled_fibonacci(n - 2));
    b.join().unwrap() + a.join().unwrap()
}

fn direct_fibonacci(pool: &'static Pool, n: u64) -> Task<u64> {
    pool.submit(move || {
        if n < 2 {
            return n;
        }
        let (a, b) = (direct_fibonacci(pool, n - 1), direct_fibonacci(pool, n - 2));
        b.join().unwrap() + a.join().unwrap()
    })
}

fn scoped_fibonacci(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (mut a, mut b) = (0, 0);
    rayon::scope(|scope| {
        scope.spawn(|_| a = scoped_fibonacci(n - 1));
        scope.spawn(|_| b = scoped_fibonacci(n - 2));
    });
    a + b
}

fn joined_fibonacci(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = rayon::join(|| joined_fibonacci(n - 1), || joined_fibonacci(n - 2));
    a + b
}

fn entry(column: &'static str, compute: impl Fn(u64) -> u64 + 'static) -> Contender {
    Contender::new(column, move |workload, tasks| {
        let Workload::Fork(n) = workload else { unreachable!() };
        let started = Instant::now();
        assert_eq!(compute(n), fibonacci(n));
        per_task(started.elapsed(), tasks)
    })
}

pub fn forks() {
    let mut table = Table::default();
    for workers in [1, 2, 16, 64] {
        let pool = &*Box::leak(Box::new(ours::resize("stealing", workers)));
        let rayon = peers::rayon_pool(workers);
        let mut contenders = vec![entry(OURS, |n| pooled_fibonacci(n).join().unwrap())];
        if Peers::wanted() != Peers::None {
            contenders.push(entry("rayon::scope", move |n| rayon.install(|| scoped_fibonacci(n))));
        }
        contenders.extend(jdk::pools(&["FORK_JOIN"], workers));
        table.row(&format!("fib(29), {workers} workers"), Workload::Fork(29), &mut contenders);
        contenders[0] = entry(OURS, move |n| direct_fibonacci(pool, n).join().unwrap());
        table.row(
            &format!("through `Pool`, {workers} workers"),
            Workload::Fork(29),
            &mut contenders,
        );
    }

    println!();
    // It keeps its tasks on the stack and gives no handles, so it is no peer in the table above.
    ours::resize("stealing", 2);
    let rayon = peers::rayon_pool(2);
    let mut contenders = [
        entry(OURS, |n| pooled_fibonacci(n).join().unwrap()),
        entry("rayon::join", move |n| rayon.install(|| joined_fibonacci(n))),
    ];
    Table::default().row("fib(29), 2 workers", Workload::Fork(29), &mut contenders);
}
