//! Parallel work on borrowed data, beside its peers: `cargo bench --bench parallel -- [WORD]...`.
//!
//! Each word must be in a row's label for the row to run. Every run's answer is checked against
//! that of a plain loop, so no contender can skip its work.

mod jdk;
mod joins;
mod maps;
mod scopes;
mod table;

use pool_runtime::{Pool, Rejection};

fn main() {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    let sizes = std::collections::BTreeSet::from([1, cpus]);
    for section in [joins::run, scopes::run, maps::run] {
        let mut table = table::Table::default();
        sizes.iter().for_each(|&workers| section(&mut table, workers));
    }
}

/// As the built-in `cpu` is set up: a bounded queue, with counters and timings on.
fn our_pool(workers: usize) -> Pool {
    let pool = Pool::builder("bench").core(workers).max(workers);
    pool.capacity(10_000).rejection(Rejection::Block { timeout: None }).build().unwrap()
}

fn rayon_pool(workers: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(workers).build().unwrap()
}

/// A chain of dependent steps that no compiler shortens, the same in Rust and Java.
#[inline(never)]
fn compute(seed: u64, steps: u64) -> u64 {
    (0..steps).fold(seed | 1, |state, _| next_random(state))
}

fn next_random(mut state: u64) -> u64 {
    state ^= state << 13;
    state ^= state >> 7;
    state ^ state << 17
}
