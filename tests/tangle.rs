//! Seeded tasks that submit, join, await, hold locks and use keys, tenants and contexts across
//! several small full pools. `STRESS_ROUNDS` sets the length, and `STRESS_SEED` the first seed.

mod support;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use pool_runtime::{Pool, Preset, QueueKind, Rejection, Task, TaskContext, TaskError};
use support::*;

const POOLS: usize = 3;
const KEYS: usize = 4;
const DEPTH: usize = 4;
const REQUESTS: usize = 12;

struct World {
    pools: [Pool; POOLS],
    /// Whether every pool has the policy `block`. Otherwise a task may run on its submitter.
    only_blocks: bool,
    lock: Mutex<()>,
    busy_keys: [[AtomicBool; KEYS]; POOLS],
    made: Counter,
    dropped: Counter,
    ran: Counter,
    faults: Log<String>,
}

/// Submits a task that makes a few more, down to `depth`. Only a task that nobody joins has a key,
/// so no wait is circular.
fn submit(world: &Arc<World>, dice: &mut Dice, depth: usize, is_joined: bool) -> Task<()> {
    let (index, key) = (dice.below(POOLS), (!is_joined).then(|| dice.below(2 * KEYS)));
    let (own, mut own_dice) = (world.clone(), Dice(dice.below(usize::MAX) as u64));
    let (key, witness) = (key.filter(|&key| key < KEYS), world.dropped.on_drop());
    let mut task = world.pools[index].task();
    task = if let Some(key) = key { task.key(key) } else { task };
    task = match dice.below(12) {
        0 => task.timeout(dice.micros(2000)),
        1 => task.queue_timeout(dice.micros(500)),
        2 | 3 => task.tenant(dice.below(2)),
        _ => task,
    };
    world.made.add();
    task.submit(move || {
        let busy = key.map(|key| &own.busy_keys[index][key]);
        if busy.is_some_and(|busy| busy.swap(true, SeqCst)) {
            own.faults.push("two tasks with one key overlapped".into());
        }
        (0..depth.min(own_dice.below(4))).for_each(|_| follow_up(&own, &mut own_dice, depth - 1));
        busy.inspect(|busy| busy.store(false, SeqCst));
        own.ran.add();
        drop(witness);
    })
}

fn follow_up(world: &Arc<World>, dice: &mut Dice, depth: usize) {
    match dice.below(8) {
        0..3 => check(world, submit(world, dice, depth, true).join()),
        3 => _ = submit(world, dice, depth, true).cancel(),
        4 if world.only_blocks => {
            let _held = world.lock.lock().unwrap();
            drop(submit(world, dice, depth, false));
        }
        _ => drop(submit(world, dice, depth, false)),
    }
}

fn check(world: &World, result: Result<(), TaskError>) {
    use TaskError::{Cancelled, Deadlock, Expired, TimedOut};
    match result {
        // Each pool's workers may all come to wait for tasks that are queued on another.
        Ok(()) | Err(Cancelled(_) | Expired(_) | TimedOut(_) | Deadlock(_)) => {}
        Err(error) => world.faults.push(error.to_string()),
    }
}

fn pool(dice: &mut Dice, only_blocks: bool) -> Pool {
    let (builder, size) = (Pool::builder("tangle"), 1 + dice.below(3));
    let builder = match dice.below(4) {
        0 => builder.preset(Preset::WorkStealing).size(size),
        1 => builder.core(size).max(size).queue(QueueKind::Priority),
        2 => builder.core(0).max(size).running_per_tenant(1),
        _ => builder.core(size).max(size).queued_per_key(1),
    };
    let block = Rejection::Block { timeout: None };
    let policy = if only_blocks { block } else { dice.pick([block, Rejection::CallerRuns]) };
    builder.capacity(1 + dice.below(3)).rejection(policy).build().unwrap()
}

fn round(seed: u64) {
    let mut dice = Dice(seed);
    let only_blocks = seed.is_multiple_of(2);
    let (lock, busy_keys, made, dropped, ran, faults) = Default::default();
    let pools = [(); POOLS].map(|()| pool(&mut dice, only_blocks));
    let world = Arc::new(World { pools, only_blocks, lock, busy_keys, made, dropped, ran, faults });

    let (own, mut own_dice) = (world.clone(), Dice(!seed));
    let threads = thread::spawn(move || {
        for _ in 0..REQUESTS {
            let request = TaskContext::current();
            let task = request.run(|| submit(&own, &mut own_dice, DEPTH, true));
            if own_dice.below(4) == 0 {
                request.cancel();
            }
            check(&own, task.join());
        }
    });
    let own = world.clone();
    let futures = thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let request = |_| {
            let (world, mut dice) = (own.clone(), Dice(dice.below(usize::MAX) as u64));
            runtime
                .spawn(async move { check(&world, submit(&world, &mut dice, DEPTH, true).await) })
        };
        let requests: Vec<_> = (0..REQUESTS).map(request).collect();
        requests.into_iter().for_each(|request| runtime.block_on(request).unwrap());
    });

    // The watchdog: `settles_to` fails if this is never so, and these say what was waiting.
    let _report = OnDrop(Some(|| {
        for pool in world.pools.iter().filter(|_| thread::panicking()) {
            eprintln!("STRESS_SEED={seed}: {:?}\n{:#?}", pool.stats(), pool.tasks());
        }
    }));
    let is_over = || threads.is_finished() && futures.is_finished();
    settles_to(true, || is_over() && world.dropped.get() == world.made.get());
    [threads, futures].into_iter().for_each(|client| client.join().unwrap());
    let stats = world.pools.each_ref().map(finish);
    let total = |count: fn(&pool_runtime::Stats) -> u64| stats.iter().map(count).sum::<u64>();
    assert_eq!(total(|it| it.submitted), world.made.get() as u64);
    assert_eq!(total(|it| it.completed + it.ran_on_caller), world.ran.get() as u64);
    assert_eq!((total(|it| it.panicked), world.faults.read()), (0, vec![]));
}

#[test]
fn nothing_stalls_and_the_outcomes_add_up() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    (number("STRESS_SEED", 0)..).take(number("STRESS_ROUNDS", 60) as usize).for_each(round);
}
