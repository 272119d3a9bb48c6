//! What each feature costs, through each interface.

use std::hint::black_box;
use std::time::Instant;

use pool_runtime::{Pool, Rejection, TaskError, pooled};

use super::throughput::CORE;
use crate::ours::{self, Linked};
use crate::race::{Contender, OURS, Table, is_wanted, measure};
use crate::work::{self, Work::Nothing, tally};
use crate::workloads::Workload::{Batches, SlowestTrips};
use crate::workloads::{Executor, entry, per_task};

/// The attribute beside a direct call, and beside a pool with no histograms.
pub fn overhead() {
    ours::resize("untimed", 2);
    let direct = entry("`Pool` directly", ours::resize("linked", 2));
    for other in [direct, entry("`timings: false`", ours::Untimed)] {
        let (mut table, mut contenders) = (Table::default(), [entry(OURS, Linked), other]);
        CORE.iter().for_each(|(label, workload)| table.row(label, *workload, &mut contenders));
        println!();
    }
}

#[pooled(pool = "linked", wait)]
fn borrowing(index: &u64) -> Result<u64, TaskError> {
    Ok(*index)
}

#[pooled(pool = "linked", detach, key = index % keys)]
fn keyed(index: u64, keys: u64) {
    tally(index);
}

#[pooled(pool = "linked")]
fn echo<const BYTES: usize>(payload: [u8; BYTES]) -> [u8; BYTES] {
    payload
}

/// A contender that makes one call for each task, and is done when the calls are.
fn calls(mut call: impl FnMut(u64) + 'static) -> Contender {
    Contender::new(OURS, move |_, tasks| {
        let started = Instant::now();
        (1..=tasks).for_each(&mut call);
        per_task(started.elapsed(), tasks)
    })
}

fn payload<const BYTES: usize>() -> Contender {
    let mut tasks = Vec::new();
    calls(move |index| {
        tasks.push(echo([7; BYTES]));
        if index % 100 == 0 {
            tasks.drain(..).for_each(|task| assert_eq!(task.join().unwrap()[BYTES - 1], 7));
        }
    })
}

/// A pool whose one worker is held up, so that every task meets the policy.
fn saturated(policy: Rejection) -> Contender {
    let pool = Pool::builder("saturated").core(1).capacity(24).rejection(policy).build().unwrap();
    let (release, held) = std::sync::mpsc::channel::<()>();
    pool.execute(move || held.into_iter().for_each(drop)).unwrap();
    calls(move |_| _ = black_box((&release, pool.execute(|| ()).is_ok())))
}

pub fn features() {
    let alone = |workload, contender| measure(workload, &mut [contender]).0.remove(0).to_string();
    println!(
        "| ns a task, 3 workers | {} | submit one, join it: p99 |\n|---|--:|--:|--:|--:|--:|",
        CORE.map(|row| row.0).join(" | ")
    );
    type Make = fn() -> Contender;
    let pools: [(&str, Make); 14] = [
        ("`linked`", || Linked::sized(3)),
        ("`array`", || ours::Array::sized(3)),
        ("`array` of 24, `block`", || ours::Small::sized(3)),
        ("the same, fair", || ours::Fair::sized(3)),
        ("24 slots, `caller_runs`", || ours::CallerRuns::sized(3)),
        ("24 slots, `overflow`", || ours::Overflow::sized(3)),
        ("`priority`", || ours::Priority::sized(3)),
        ("`delay`", || ours::Delay::sized(3)),
        ("`synchronous`", || ours::Synchronous::sized(3)),
        ("`deque`, `lifo`", || ours::Lifo::sized(3)),
        ("`queue_timeout`", || ours::Expiring::sized(3)),
        ("`work_stealing`", || ours::Stealing::sized(3)),
        ("`single`", || entry(OURS, ours::Single)),
        ("`cached`", || entry(OURS, ours::Cached)),
    ];
    for (label, contender) in pools.into_iter().filter(|row| is_wanted(row.0)) {
        let workloads = CORE.map(|row| row.1).into_iter().chain([SlowestTrips]);
        println!(
            "| {label} | {} |",
            workloads.map(|workload| alone(workload, contender())).collect::<Vec<_>>().join(" | ")
        );
    }

    println!("\n| 3 workers | ns a task |\n|---|--:|");

    let with_keys = |keys| {
        Contender::new(OURS, move |_, tasks| {
            per_task(
                work::time_detached(tasks, || {
                    (1..=tasks).for_each(|index| keyed(index, keys).unwrap())
                }),
                tasks,
            )
        })
    };
    let pool = ours::resize("linked", 3);
    let forms = [
        ("`wait`, one call at a time", calls(|index| assert_eq!(borrowing(&index), Ok(index)))),
        ("`key`, 1 key", with_keys(1)),
        ("`key`, 1,000 keys", with_keys(1000)),
        ("`key`, 1,000,000 keys", with_keys(1_000_000)),
        ("8 bytes in and out, 100 at a time", payload::<8>()),
        ("200 bytes", payload::<200>()),
        ("4 KiB", payload::<4096>()),
        ("turned away by `discard`", saturated(Rejection::Discard)),
        ("turned away by `discard_oldest`", saturated(Rejection::DiscardOldest)),
        (
            "submit and cancel",
            calls(move |index| _ = Executor::submit(&pool, Nothing, index).cancel()),
        ),
    ];
    for (label, contender) in forms.into_iter().filter(|row| is_wanted(row.0)) {
        println!("| {label} | {} |", alone(Batches(Nothing, 100), contender));
    }
}
