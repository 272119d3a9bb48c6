//! `growth: auto` beside fixed sizes, and `queue_timeout` under overload.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use pool_runtime::{Growth, Pool, Settings, pooled};

use crate::work::Work;
use crate::{ours, probes};

const MAX: usize = 256;
const LOADS: [(&str, fn()); 4] = [
    ("computing, 200 us", || _ = Work::Compute(200).run(0)),
    ("sleeping, 1 ms", || _ = Work::Sleep(1000).run(0)),
    ("mixed: 200 us and 1 ms", || _ = Work::Compute(200).run(Work::Sleep(1000).run(0))),
    ("1 ms behind 8 permits", downstream),
];

static LOAD: AtomicUsize = AtomicUsize::new(0);

fn downstream() {
    type Permits = (crossbeam_channel::Sender<()>, crossbeam_channel::Receiver<()>);
    static TAKEN: LazyLock<Permits> = LazyLock::new(|| crossbeam_channel::bounded(8));
    TAKEN.0.send(()).unwrap();
    Work::Sleep(1000).run(0);
    TAKEN.1.recv().unwrap();
}

#[pooled(pool = "elastic", detach)]
fn serve() {
    LOADS[LOAD.load(Relaxed)].1();
}

/// Keeps the pool's queue from running dry while `observe` runs.
fn under_load<R>(pool: &Pool, observe: impl FnOnce() -> R) -> R {
    let stop = AtomicBool::new(false);
    let result = thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(Relaxed) {
                let wanted = 256 + 16 * pool.stats().threads;
                (pool.stats().queued..wanted).for_each(|_| serve().unwrap());
                sleep(Duration::from_millis(4));
            }
        });
        let result = observe();
        stop.store(true, Relaxed);
        result
    });
    while pool.stats().active > 0 {
        sleep(Duration::from_millis(10));
    }
    result
}

/// Tasks a second over `time`, and the most threads seen in it.
fn watch(pool: &Pool, time: Duration) -> (f64, usize) {
    let (started, before, mut threads) = (Instant::now(), pool.stats().completed, 0);
    while started.elapsed() < time {
        sleep(Duration::from_millis(25));
        threads = threads.max(pool.stats().threads);
    }
    ((pool.stats().completed - before) as f64 / started.elapsed().as_secs_f64(), threads)
}

pub fn auto() {
    let (cpus, second) = (probes::cpus(), Duration::from_secs(1));
    println!(
        "| load | best fixed size | most tasks/s | `cpus * 2` tasks/s | `auto` tasks/s, from 3 to 5 s | of the best | most threads then | threads 4 s after a change to computing |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for (index, (label, _)) in LOADS.iter().enumerate() {
        LOAD.store(index, Relaxed);
        let fixed = |size| {
            let pool = ours::retune(
                "elastic",
                Settings::new().core(size).max(size).growth(Growth::ThreadsFirst),
            );
            (size, under_load(&pool, || (sleep(second / 5), watch(&pool, second)).1.0))
        };
        let mut sizes = vec![cpus, 2 * cpus, 8, 12, 16, 32, 64, 128, MAX];
        sizes.sort_unstable();
        sizes.dedup();
        let rates: Vec<_> = sizes.into_iter().map(fixed).collect();
        let top = rates.iter().map(|(_, rate)| *rate).fold(0.0, f64::max);
        // Of sizes that are level within noise, the smallest.
        let best = rates.iter().find(|(_, rate)| *rate >= 0.97 * top).unwrap().0;
        let usual = rates.iter().find(|(size, _)| *size == 2 * cpus).unwrap().1;

        let pool = ours::retune("elastic", Settings::new().core(1).max(1));
        sleep(second / 5);
        ours::retune("elastic", Settings::new().core(cpus).max(MAX).growth(Growth::Auto));
        let ((rate, threads), after) = under_load(&pool, || {
            sleep(3 * second);
            let measured = watch(&pool, 2 * second);
            LOAD.store(0, Relaxed);
            sleep(4 * second);
            (measured, pool.stats().threads)
        });
        println!(
            "| {label} | {best} | {top:.0} | {usual:.0} | {rate:.0} | {:.0}% | {threads} | {after} |",
            100.0 * rate / top
        );
    }
}

pub fn overload() {
    const WORKERS: usize = 8;
    const PATIENCE: Duration = Duration::from_millis(100);
    let task = || _ = Work::Sleep(2000).run(0);
    let build = |timeout: Option<Duration>| {
        Pool::builder("overload").core(WORKERS).queue_timeout(timeout).build().unwrap()
    };
    let started = Instant::now();
    assert!(build(None).invoke_all([task; 4000]).iter().all(Result::is_ok));
    let capacity = 4000.0 / started.elapsed().as_secs_f64();

    println!(
        "Capacity is {capacity:.0} tasks/s. Twice that is offered for 5 s, and a result is in time within {PATIENCE:?}.\n"
    );
    println!("| `queue_timeout` | results in time, of capacity |\n|---|--:|");
    for timeout in [Some(PATIENCE * 4 / 5), None] {
        let (pool, in_time, started) =
            (build(timeout), Arc::new(AtomicU64::new(0)), Instant::now());
        let mut tasks = Vec::new();
        while started.elapsed() < Duration::from_secs(5) {
            while (tasks.len() as f64) < 2.0 * capacity * started.elapsed().as_secs_f64() {
                let (in_time, asked) = (in_time.clone(), Instant::now());
                tasks.push(pool.submit(move || {
                    task();
                    in_time.fetch_add((asked.elapsed() <= PATIENCE).into(), Relaxed);
                }));
            }
            sleep(Duration::from_millis(1));
        }
        let share = in_time.load(Relaxed) as f64 / (capacity * started.elapsed().as_secs_f64());
        pool.shutdown_now();
        tasks.into_iter().for_each(|task| drop(task.join()));
        println!(
            "| {} | {:.0}% |",
            timeout.map_or("none".to_owned(), |time| format!("{time:?}")),
            100.0 * share
        );
    }
}
