//! Startup, reload, and reading the statistics.

use std::time::Instant;

use pool_runtime::Registry;
use pool_runtime::observe::prometheus_text;

use crate::race::quantile;

/// Pools that have run a task, and so have threads and histograms to report.
const MOST_USED: usize = 1000;

/// The median and the 99th percentile of `action`, which is given the number of the round.
pub fn time(rounds: usize, mut action: impl FnMut(usize)) -> String {
    let time = |round| {
        let started = Instant::now();
        action(round);
        started.elapsed().as_secs_f64() * 1e3
    };
    let times: Vec<_> = (0..rounds).map(time).collect();
    format!("{:.2}, {:.2}", quantile(times.clone(), 0.5), quantile(times, 0.99))
}

/// A `pools.yaml` that ends in this many pools.
pub fn file_with(pools: usize) -> String {
    let keys = "{ core: cpus, max: 64, queue: { kind: array, capacity: 512 }, rejection: block }";
    (0..pools).fold("pools:\n".to_owned(), |text, index| text + &format!("  pool{index}: {keys}\n"))
}

pub fn operations() {
    println!(
        "| pools; ms: median, p99 | load | reload one change | status of all | scrape | KiB scraped |"
    );
    println!("|--:|--:|--:|--:|--:|--:|");
    for (pools, rounds) in [(3, 200), (100, 200), (1000, 50), (10_000, 7)] {
        let text = file_with(pools);
        let load = time(rounds, |_| drop(Registry::from_yaml(&text).unwrap()));
        let registry = Registry::from_yaml(&text).unwrap();
        for index in 0..pools.min(MOST_USED) {
            registry.pool(&format!("pool{index}")).unwrap().submit(|| ()).join().unwrap();
        }
        let reload = time(rounds, |round| {
            let changed = text.replacen("max: 64", &format!("max: {}", 70 + round), 1);
            assert_eq!(registry.reload_yaml(&changed).unwrap().len(), 1);
        });
        let status = time(rounds, |_| assert_eq!(registry.status().len(), pools + 3));
        let mut bytes = 0;
        let scrape = time(rounds, |_| bytes = prometheus_text(&registry).len());
        println!("| {pools} | {load} | {reload} | {status} | {scrape} | {} |", bytes / 1024);
    }
}
