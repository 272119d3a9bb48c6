//! What the kernel and the hardware have to say.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicU32, Ordering::*};
use std::time::{Duration, Instant};

pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[derive(Default)]
pub struct Threads {
    /// Nanoseconds on a CPU, by thread.
    pub cpu: BTreeMap<std::path::PathBuf, u64>,
    /// How often they have been put on a CPU.
    pub wake_ups: u64,
}

/// The threads of `process` whose names start with `prefix`, other than the main thread, which
/// is the one that reads these files. Linux only.
pub fn threads(process: &str, prefix: &str) -> Threads {
    let mut threads = Threads::default();
    let all = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    for thread in all.map(|entry| entry.path()).skip(1) {
        let read = |name| fs::read_to_string(thread.join(name)).unwrap_or_default();
        let fields: Vec<u64> = read("schedstat").split_whitespace().flat_map(str::parse).collect();
        if let ([cpu, _, wake_ups], true) = (&fields[..], read("comm").starts_with(prefix)) {
            threads.wake_ups += wake_ups;
            threads.cpu.insert(thread, *cpu);
        }
    }
    threads
}

pub fn cpu_since(process: &str, before: BTreeMap<std::path::PathBuf, u64>) -> Duration {
    let spent =
        |(thread, cpu): (_, u64)| cpu.saturating_sub(before.get(&thread).copied().unwrap_or(0));
    Duration::from_nanos(threads(process, "").cpu.into_iter().map(spent).sum())
}

/// The time for one word to go to another CPU and back: the floor under any round trip. On a
/// virtual machine it changes as the host moves the CPUs.
pub fn ping_pong() -> Option<f64> {
    const TRIPS: u32 = 200;
    let ball = AtomicU32::new(0);
    // The best of many games: at first the scheduler may have both players on one CPU.
    let play = |player: u32| {
        let game = |game: u32| {
            let started = Instant::now();
            for turn in (0..TRIPS).map(|trip| 2 * (game * TRIPS + trip) + player) {
                let mut polls = 0_u32;
                while ball.load(Acquire) != turn {
                    polls += 1;
                    if polls.is_multiple_of(1 << 16) {
                        std::thread::yield_now();
                    }
                }
                ball.store(turn + 1, Release);
            }
            started.elapsed().as_nanos() as f64 / f64::from(TRIPS)
        };
        (0..50).map(game).fold(f64::MAX, f64::min)
    };
    (cpus() > 1).then(|| std::thread::scope(|scope| (scope.spawn(|| play(1)), play(0)).1))
}

/// This thread's time on a CPU.
pub fn own_cpu() -> Duration {
    let text = fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    Duration::from_nanos(text.split(' ').next().and_then(|cpu| cpu.parse().ok()).unwrap_or(0))
}

/// Waits, for a while at most, until no other thread wants a CPU. Some pools keep spinning long
/// after their last task, which would be charged to whoever runs next. Returns whether it is quiet.
pub fn await_quiet() -> bool {
    let is_alone = || {
        let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        load.split(' ').nth(3).is_none_or(|runnable| runnable.starts_with("1/"))
    };
    let started = Instant::now();
    while !is_alone() {
        if started.elapsed() > Duration::from_millis(500) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}
