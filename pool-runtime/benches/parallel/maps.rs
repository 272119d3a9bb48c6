//! An ordered map over a stream. `par_bridge` keeps no order, and `par_iter` needs a slice.

use std::time::Instant;

use pariter::IteratorExt;
use rayon::prelude::*;

use crate::table::{Contender, Table};
use crate::{compute, next_random, our_pool, rayon_pool};

/// A label, the number of items, and an item's nanoseconds from a random number.
type Row = (&'static str, u64, fn(u64) -> u64);

const ROWS: [Row; 5] = [
    ("map: 100 ns", 300_000, |_| 100),
    ("map: 10 us", 8000, |_| 10_000),
    ("map: 1 ms", 80, |_| 1_000_000),
    ("map: 10 ms", 10, |_| 10_000_000),
    ("map: uneven, 10 us to 10 ms", 1500, |random| match random % 256 {
        0 => 10_000_000,
        1..=8 => 1_000_000,
        _ => 10_000,
    }),
];

fn steps_per_nano() -> f64 {
    let time = |_| {
        let started = Instant::now();
        std::hint::black_box(compute(1, std::hint::black_box(100_000)));
        started.elapsed()
    };
    100_000.0 / (0..20).map(time).min().unwrap().as_nanos() as f64
}

pub fn run(table: &mut Table, workers: usize) {
    let (pool, rayon, speed) = (&our_pool(workers), &rayon_pool(workers), steps_per_nano());
    for (label, count, nanos) in ROWS {
        let randoms = std::iter::successors(Some(7), |&it| Some(next_random(it)));
        let item = |random: u64| (random, (nanos(random >> 20) as f64 * speed) as u64);
        let items: &Vec<_> = &randoms.take(count as usize).map(item).collect();
        let work = |&(seed, steps): &(u64, u64)| compute(seed, steps) >> 32;
        let pariter = |buffer: usize| {
            Contender::new("pariter", move || {
                std::thread::scope(|scope| {
                    let settings = |it: pariter::ParallelMapBuilder<_>| {
                        it.threads(workers).buffer_size(buffer)
                    };
                    items.iter().parallel_map_scoped_custom(scope, settings, work).sum()
                })
            })
        };
        table.row((label, workers), count, || {
            vec![
                Contender::new("plain", || items.iter().map(work).sum()),
                Contender::new("ours", || pool.scope(|it| it.map(items, work).flatten().sum())),
                pariter(16 * workers),
                pariter(4096 * workers),
                Contender::new("par_bridge", || {
                    rayon.install(|| items.iter().par_bridge().map(work).sum())
                }),
                Contender::new("par_iter", || rayon.install(|| items.par_iter().map(work).sum())),
            ]
        });
    }
}
