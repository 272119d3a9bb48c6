//! `join`, with no cut-off and on coarse work. `ForkJoin.java` has the same workloads.

use std::hint::black_box;
use std::num::NonZero;

use crate::table::{Contender, Table};
use crate::{compute, jdk, next_random, our_pool, rayon_pool};

enum Workload {
    Fibonacci(u64),
    Tree(Option<Box<Node>>),
    Quicksort(usize),
    Queens(u32),
    Halves(u64),
}

struct Node {
    value: u64,
    left: Option<Box<Node>>,
    right: Option<Box<Node>>,
}

/// Each node is allocated before its children, and so lies in the order of the walk.
fn tree(depth: u64) -> Option<Box<Node>> {
    let mut node = (depth > 0).then(|| Box::new(Node { value: depth, left: None, right: None }))?;
    (node.left, node.right) = (tree(depth - 1), tree(depth - 1));
    Some(node)
}

/// Moves the last value to its place in the order, and returns that.
fn partition(values: &mut [u32]) -> usize {
    let (pivot, mut low) = (values[values.len() - 1], 0);
    for index in 0..values.len() {
        values.swap(index, low);
        low += usize::from(values[low] <= pivot);
    }
    low - 1
}

/// The workloads for one library, whose `join` may hand a context to each half.
macro_rules! workloads {
    ($name:ident, $context:ty, |$cx:ident, $a:ident, $b:ident| $join:expr) => {
        mod $name {
            use super::*;

            #[inline(always)]
            fn join<A: Send, B: Send>(
                $cx: $context,
                $a: impl FnOnce($context) -> A + Send,
                $b: impl FnOnce($context) -> B + Send,
            ) -> (A, B) {
                $join
            }

            fn fibonacci(cx: $context, n: u64) -> u64 {
                if n < 2 {
                    return black_box(n);
                }
                let (a, b) =
                    join(cx, move |cx| fibonacci(cx, n - 1), move |cx| fibonacci(cx, n - 2));
                a + b
            }

            fn sum(cx: $context, node: &Option<Box<Node>>) -> u64 {
                let Some(node) = node.as_deref() else { return 0 };
                let (a, b) = join(cx, |cx| sum(cx, &node.left), |cx| sum(cx, &node.right));
                node.value + a + b
            }

            fn sort(cx: $context, values: &mut [u32]) {
                if values.len() <= 1024 {
                    return values.sort_unstable();
                }
                let pivot = partition(values);
                let (low, high) = values.split_at_mut(pivot);
                join(cx, |cx| sort(cx, low), |cx| sort(cx, &mut high[1..]));
            }

            /// Counts the solutions with a queen on one of this row's `open` squares.
            fn queens(cx: $context, open: u32, free: u32, left: u32, right: u32) -> u64 {
                if open == 0 {
                    return u64::from(free == 0);
                }
                let queen = open & open.wrapping_neg();
                let (rest, l, r) = (free ^ queen, (left | queen) << 1, (right | queen) >> 1);
                let (with, without) = join(
                    cx,
                    move |cx| queens(cx, rest & !(l | r), rest, l, r),
                    move |cx| queens(cx, open ^ queen, free, left, right),
                );
                with + without
            }

            pub fn run(cx: $context, workload: &Workload) -> u64 {
                match *black_box(workload) {
                    Workload::Fibonacci(n) => fibonacci(cx, n),
                    Workload::Tree(ref root) => sum(cx, root),
                    Workload::Quicksort(length) => {
                        let states = std::iter::successors(Some(1), |&it| Some(next_random(it)));
                        let mut values: Vec<_> =
                            states.skip(1).take(length).map(|it| (it >> 33) as u32).collect();
                        sort(cx, &mut values);
                        values[length / 3].into()
                    }
                    Workload::Queens(n) => queens(cx, (1 << n) - 1, (1 << n) - 1, 0, 0),
                    Workload::Halves(steps) => {
                        let (a, b) = join(cx, |_| compute(3, steps), |_| compute(5, steps));
                        (a >> 1) + (b >> 1)
                    }
                }
            }
        }
    };
}

workloads!(plain, (), |cx, a, b| (a(cx), b(cx)));
workloads!(ours, (), |cx, a, b| pool_runtime::join(move || a(cx), move || b(cx)));
workloads!(on_rayon, (), |cx, a, b| rayon::join(move || a(cx), move || b(cx)));
workloads!(on_chili, &mut chili::Scope<'_>, |cx, a, b| cx.join(a, b));
workloads!(on_forte, &forte::Worker, |cx, a, b| cx.join(a, b));

static FORTE: forte::ThreadPool = forte::ThreadPool::new();

pub fn run(table: &mut Table, workers: usize) {
    // A label, the name and size for Java, and the forks, values or steps that times are divided by.
    let rows = [
        ("join: Fibonacci of 32, a fork", "fibonacci", 32, 3_524_577, Workload::Fibonacci(32)),
        ("join: tree sum, a node", "tree", 19, (1 << 19) - 1, Workload::Tree(tree(19))),
        ("join: quicksort, a value", "quicksort", 1 << 21, 1 << 21, Workload::Quicksort(1 << 21)),
        ("join: 12 queens, a fork", "queens", 12, 856_188, Workload::Queens(12)),
        (
            "join: two long halves, 100 steps",
            "halves",
            10_000_000,
            200_000,
            Workload::Halves(10_000_000),
        ),
    ];
    for (label, name, size, units, workload) in &rows {
        table.row((label, workers), *units, || {
            let (pool, rayon) = (our_pool(workers), rayon_pool(workers));
            let config =
                chili::Config { thread_count: NonZero::new(workers), ..Default::default() };
            let chili = chili::ThreadPool::with_config(config);
            // As with chili, the calling thread is one of the workers.
            FORTE.resize_to(workers - 1);
            let on_pool = move || pool.scope(|it| it.spawn(|| ours::run((), workload)).join());
            let mut contenders = vec![
                Contender::new("plain", || plain::run((), workload)),
                Contender::new("ours", move || on_pool().unwrap()),
                Contender::new("rayon", move || rayon.install(|| on_rayon::run((), workload))),
                Contender::new("chili", move || on_chili::run(&mut chili.scope(), workload)),
                Contender::new("forte", || FORTE.with_worker(|it| on_forte::run(it, workload))),
            ];
            contenders.extend(jdk::fork_join_pool(name, *size, workers));
            contenders
        });
    }
    FORTE.depopulate();
}
