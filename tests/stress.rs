//! Seeded chaos over every queue and policy. `STRESS_TASKS` sets the length, and `STRESS_SEED` the
//! first round's seed; a failure names its own.

mod support;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{io, thread};

use pool_runtime::{
    Growth, Order, Pool, PoolHooks, Preset, QueueKind, Rejection, Settings, Task, TaskError,
    Ticket, WorkerThread,
};
use support::*;

const CLIENTS: usize = 3;
const TASKS_A_CLIENT: usize = 700;
const MOST_THREADS: usize = 5;
const MOST_SLOTS: usize = 600;
/// Each task has a place, and one for its child.
const PLACES: usize = 2 * CLIENTS * TASKS_A_CLIENT;

const MADE: u8 = 1;
const RAN: u8 = 4;
const DROPPED: u8 = 16;

/// What has happened to each task of a round, and to its threads.
struct Record {
    tasks: [AtomicU8; PLACES],
    busy_keys: [AtomicBool; 3],
    overlaps: Counter,
    false_alarms: Counter,
    /// Made and dropped.
    results: [Counter; 2],
    threads: [Counter; 2],
    terminated: Counter,
}

struct Hooks(Arc<Record>);

impl PoolHooks for Hooks {
    fn thread_start(&self, _: &str) {
        self.0.threads[0].add();
    }

    fn thread_stop(&self, _: &str) {
        self.0.threads[1].add();
    }

    fn terminated(&self, _: &str) {
        self.0.terminated.add();
    }
}

/// Goes with a task's closure.
struct Witness(Arc<Record>, usize);

impl Witness {
    fn new(record: &Arc<Record>, place: usize) -> Self {
        record.tasks[place].fetch_add(MADE, SeqCst);
        Self(record.clone(), place)
    }

    fn run(&self) -> Output {
        self.0.tasks[self.1].fetch_add(RAN, SeqCst);
        self.0.results[0].add();
        Output(self.0.clone(), self.1)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.tasks[self.1].fetch_add(DROPPED, SeqCst);
    }
}

/// A task's result.
struct Output(Arc<Record>, usize);

impl Drop for Output {
    fn drop(&mut self) {
        self.0.results[1].add();
    }
}

/// A change of every live setting that this pool allows.
fn retune<For>(
    settings: Settings<For>,
    dice: &mut Dice,
    shape: Shape,
    spare: &Pool,
) -> Settings<For> {
    let (max, slots) = (1 + dice.below(MOST_THREADS), 1 + dice.pick([0, 3, MOST_SLOTS - 1]));
    let mut settings =
        settings.keep_alive(dice.pick([Duration::ZERO, Duration::from_micros(50), secs(60)]));
    if shape.preset != Some(Preset::Single) {
        settings = settings.core(dice.below(max + 1)).max(max).growth(dice.pick([
            Growth::QueueFirst,
            Growth::ThreadsFirst,
            Growth::Auto,
        ]));
    }
    if *shape.queue != QueueKind::Synchronous {
        settings = settings.capacity(slots);
    }
    match dice.below(9) {
        0 if shape.preset != Some(Preset::Single) => settings.overflow_to(spare),
        1 if *shape.queue != QueueKind::Synchronous => settings.rejection(Rejection::DiscardOldest),
        2 => settings.rejection_handler(|job: Ticket, _: &Pool| job.run()),
        3 => settings.rejection(Rejection::Abort),
        4 => settings.rejection(Rejection::Discard),
        5 => settings.rejection(Rejection::CallerRuns),
        6 => settings.rejection(Rejection::Block { timeout: Some(dice.micros(300)) }),
        _ => settings.rejection(Rejection::Block { timeout: None }),
    }
}

#[derive(Clone, Copy)]
struct Shape {
    preset: Option<Preset>,
    queue: &'static QueueKind,
}

fn client(pool: &Pool, shape: Shape, record: &Arc<Record>, first: usize, mut dice: Dice) {
    let mut handles = VecDeque::new();
    let check = |(place, task): (usize, Task<Output>)| {
        let outcome = result(task);
        let ran = record.tasks[place].load(SeqCst) & RAN != 0;
        match outcome {
            Ok(value) => assert!(ran && value.1 == place),
            Err(error) => assert_eq!(ran, matches!(error, TaskError::Panicked(_)), "{error}"),
        }
    };
    for place in (first..).step_by(2).take(TASKS_A_CLIENT) {
        let witness = Witness::new(record, place);
        let task = pool.task().priority(if *shape.queue == QueueKind::Priority {
            dice.below(3) as i32
        } else {
            0
        });
        let handle = match dice.below(40) {
            0 => task.submit(move || std::panic::resume_unwind(Box::new(witness.run()))),
            1 => task.delay(dice.micros(200)).submit(move || witness.run()),
            2 | 3 => task.queue_timeout(dice.micros(100)).submit(move || witness.run()),
            4..8 => {
                let key = dice.below(3);
                task.key(key).submit(move || {
                    if witness.0.busy_keys[key].swap(true, SeqCst) {
                        witness.0.overlaps.add();
                    }
                    thread::yield_now();
                    witness.0.busy_keys[key].store(false, SeqCst);
                    witness.run()
                })
            }
            8..11 => {
                let own = pool.clone();
                task.submit(move || {
                    let child = Witness::new(&witness.0, place + 1);
                    if let Err(cycle @ TaskError::Deadlock(_)) =
                        own.submit(move || child.run()).join()
                    {
                        // With overflow, each pool's workers can wait for tasks queued on the other.
                        let crosses_pools = cycle.to_string().contains("`spare`");
                        if !crosses_pools && shape.preset != Some(Preset::Single) {
                            witness.0.false_alarms.add();
                        }
                    }
                    witness.run()
                })
            }
            11..20 => task.submit(move || witness.run()),
            _ => {
                drop(task.execute(move || _ = witness.run()));
                continue;
            }
        };
        match dice.below(10) {
            0 => drop(handle),
            1 if handle.cancel() => assert!(matches!(handle.join(), Err(TaskError::Cancelled(_)))),
            _ => handles.push_back((place, handle)),
        }
        let keep = dice.pick([0, 5, 500, 500, 500, 500]);
        (keep..handles.len()).filter_map(|_| handles.pop_front()).for_each(check);
    }
    handles.into_iter().for_each(check);
}

/// Returns the number of tasks submitted.
fn round(seed: u64, spare: &Pool) -> u64 {
    static KINDS: [QueueKind; 7] = [
        QueueKind::Array,
        QueueKind::Linked,
        QueueKind::Priority,
        QueueKind::Delay,
        QueueKind::Synchronous,
        QueueKind::Transfer,
        QueueKind::Deque,
    ];
    let _name_the_seed = OnDrop(Some(|| {
        if thread::panicking() {
            eprintln!("STRESS_SEED={seed}");
        }
    }));
    let mut dice = Dice(seed);
    let shape = match KINDS.get(seed as usize % 9) {
        Some(queue) => Shape { preset: None, queue },
        None => Shape {
            preset: Some(if seed % 9 == 7 { Preset::WorkStealing } else { Preset::Single }),
            queue: &KINDS[1],
        },
    };
    let (busy_keys, overlaps, false_alarms, results, threads, terminated) = Default::default();
    let record = Arc::new(Record {
        tasks: [const { AtomicU8::new(0) }; PLACES],
        busy_keys,
        overlaps,
        false_alarms,
        results,
        threads,
        terminated,
    });
    let (starts, fails_every) = (AtomicU64::new(0), dice.pick([3, u64::MAX, u64::MAX]));
    let factory = move |worker: WorkerThread| match starts.fetch_add(1, SeqCst) % fails_every {
        1 => Err(io::Error::other("no thread this time")),
        _ => worker.builder().spawn(|| worker.run()),
    };
    let mut builder = Pool::builder("stress")
        .queue(shape.queue.clone())
        .thread_factory(factory)
        .hooks(Hooks(record.clone()));
    builder = match (shape.preset, shape.queue) {
        (Some(preset), _) => builder.preset(preset),
        (_, QueueKind::Deque) => builder.order(dice.pick([Order::Fifo, Order::Lifo])),
        (_, QueueKind::Array | QueueKind::Synchronous) => builder.fair(dice.pick([false, true])),
        _ => builder,
    };
    let pool = retune(builder, &mut dice, shape, spare).build().unwrap();
    // One round in three shuts down while its clients are still at work.
    let closes_at = dice.below(3 * CLIENTS * TASKS_A_CLIENT) as u64;

    thread::scope(|scope| {
        let start = |index| {
            let (pool, record, dice) = (&pool, &record, Dice(seed * 8 + index as u64));
            scope.spawn(move || client(pool, shape, record, 2 * index * TASKS_A_CLIENT, dice))
        };
        let clients: Vec<_> = (0..CLIENTS).map(start).collect();
        let mut last_change = 0;
        settles_to(true, || {
            let stats = pool.stats();
            // Delays have an allowance apart from the queue, and forks a share of their own.
            assert!(
                stats.threads <= MOST_THREADS
                    && stats.queued <= MOST_SLOTS + CLIENTS * TASKS_A_CLIENT / 10,
                "{stats:?}"
            );
            if stats.submitted > closes_at && dice.pick([false, true]) {
                pool.shutdown();
            } else if stats.submitted > closes_at {
                drop(pool.shutdown_now());
            } else if stats.submitted > std::mem::replace(&mut last_change, stats.submitted) {
                pool.reconfigure(retune(Settings::new(), &mut dice, shape, spare)).unwrap();
            }
            clients.iter().all(|client| client.is_finished())
        });
    });

    // Tasks that overflowed go on submitting, so the counts balance only once they are gone.
    pool.shutdown();
    let outstanding =
        || record.tasks.iter().filter(|task| task.load(SeqCst) & (MADE | DROPPED) == MADE).count();
    settles_to(0, outstanding);
    let stats = finish(&pool);
    settles_to(record.results[0].get(), || record.results[1].get());
    assert_eq!(record.false_alarms.get(), 0);
    let fates: Vec<_> =
        record.tasks.iter().map(|task| task.load(SeqCst)).filter(|fate| *fate != 0).collect();
    assert!(
        fates.iter().all(|fate| fate & !RAN == MADE + DROPPED),
        "a task was run or dropped twice"
    );
    let ran = fates.iter().filter(|fate| *fate & RAN != 0).count() as u64;
    assert_eq!(stats.submitted, fates.len() as u64);
    assert!(
        (ran.saturating_sub(stats.overflowed)..=ran)
            .contains(&(stats.completed + stats.ran_on_caller)),
        "{ran} ran: {stats:?}"
    );
    assert_eq!(
        (record.overlaps.get(), record.terminated.get(), record.threads[0].get()),
        (0, 1, record.threads[1].get())
    );
    stats.submitted
}

fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

#[test]
fn nothing_is_lost_run_twice_or_left_behind() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (wanted, spare) =
        (number("STRESS_TASKS", 150_000), Pool::builder("spare").build().unwrap());
    let (mut tasks, mut memory) = (0, Vec::new());
    for seed in number("STRESS_SEED", 0).. {
        tasks += round(seed, &spare);
        if tasks * 10 / wanted > memory.len() as u64 {
            memory.push(resident_kib());
        }
        if tasks >= wanted {
            break;
        }
    }
    finish(&spare);
    let memory: Vec<_> = memory.into_iter().flatten().collect();
    println!("{tasks} tasks; resident KiB after each tenth: {memory:?}");
    // Room for stacks and the allocator's caches. In a long run, a byte a task is more.
    let growth = memory.last().zip(memory.first()).map(|(last, first)| last.saturating_sub(*first));
    assert!(cfg!(pool_sanitize) || growth.is_none_or(|kib| kib < 32 << 10), "memory is not flat");
}
