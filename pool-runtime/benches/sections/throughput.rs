//! Tasks through a pool, beside every peer.

use std::time::Duration;

use crate::race::{Contender, Neighbours, Peers, Table, is_wanted};
use crate::work::Work::{self, Compute, Nothing, Sleep};
use crate::workloads::Workload::{
    self, Batches, Detached, LightCpu, SlowestTrips, SparseTrips, WakeUp,
};
use crate::{jdk, ours, peers, probes};

const SIZES: [usize; 3] = [2, 16, 64];

fn field(workers: usize) -> Vec<Contender> {
    let rust = if Peers::wanted() == Peers::None { Vec::new() } else { peers::all(workers) };
    [ours::Linked::sized(workers)].into_iter().chain(rust).chain(jdk::all(workers)).collect()
}

fn table(sizes: &[usize], rows: &[(&str, Workload)]) {
    table_of(field, sizes, rows);
}

fn table_of(field: impl Fn(usize) -> Vec<Contender>, sizes: &[usize], rows: &[(&str, Workload)]) {
    let mut table = Table::default();
    for &workers in sizes {
        let mut contenders = None;
        for (label, workload) in rows {
            let label = format!("{label}, {workers} workers");
            if is_wanted(&label) {
                table.row(&label, *workload, contenders.get_or_insert_with(|| field(workers)));
            }
        }
    }
}

pub const CORE: [(&str, Workload); 4] = [
    ("detached, 1 producer", Detached(Nothing, 1)),
    ("detached, 4 producers", Detached(Nothing, 4)),
    ("submit 1,000, join them", Batches(Nothing, 1000)),
    ("submit one, join it", Batches(Nothing, 1)),
];

pub fn core() {
    table(&SIZES, &CORE);
}

/// The same on a machine that has other work for every CPU.
pub fn busy() {
    for (name, kind) in [("compute", Neighbours::Computing), ("yield", Neighbours::Yielding)] {
        println!("Beside threads that {name}:\n");
        table_of(|size| field(size).into_iter().map(|it| it.beside(kind)).collect(), &[5], &CORE);
        println!();
    }
}

pub fn light() {
    table(
        &SIZES,
        &[
            ("1 task a ms: wake-up", WakeUp(50)),
            ("1 task a ms: result", SparseTrips),
            ("1 task a ms: CPU", LightCpu),
        ],
    );
    println!();
    for workers in SIZES {
        let pool = ours::resize("linked", workers);
        pool.invoke_all((0..10_000).map(|index| move || index));
        std::thread::sleep(Duration::from_millis(100));
        let before = probes::threads("self", "linked").wake_ups;
        std::thread::sleep(Duration::from_secs(2));
        println!(
            "Idle for 2 s, {workers} workers: {} wake-ups",
            probes::threads("self", "linked").wake_ups - before
        );
    }
}

pub fn queues() {
    type Ours = fn(usize) -> Contender;
    let kinds: [(&str, Ours, &str); 8] = [
        ("array", ours::Array::sized, "ARRAY"),
        ("array of 24", ours::Small::sized, "SMALL"),
        ("fair array of 24", ours::Fair::sized, "FAIR"),
        ("priority", ours::Priority::sized, "PRIORITY"),
        ("delay", ours::Delay::sized, "DELAY"),
        ("synchronous", ours::Synchronous::sized, "SYNCHRONOUS"),
        ("transfer", ours::Transfer::sized, "TRANSFER"),
        ("deque", ours::Deque::sized, "DEQUE"),
    ];
    let mut table = Table::default();
    for (name, ours, java) in kinds {
        for workers in [2, 16] {
            let mut contenders: Vec<_> =
                [ours(workers)].into_iter().chain(jdk::pools(&[java], workers)).collect();
            for producers in [1, 4] {
                let label = format!("{name}, {producers} producers, {workers} workers");
                table.row(&label, Detached(Nothing, producers), &mut contenders);
            }
        }
    }
}

pub fn sized() {
    let works: [(&str, Work); 5] = [
        ("compute 10 us", Compute(10)),
        ("compute 100 us", Compute(100)),
        ("compute 1 ms", Compute(1000)),
        ("sleep 10 us", Sleep(10)),
        ("sleep 1 ms", Sleep(1000)),
    ];
    table(&SIZES, &works.map(|(label, work)| (label, Detached(work, 1))));
}

/// Sizes that nothing was tuned to.
pub fn wide() {
    let rows = [
        ("detached, 3 producers", Detached(Nothing, 3)),
        ("detached, 16 producers", Detached(Nothing, 16)),
        ("detached 1 us tasks", Detached(Compute(1), 1)),
        ("submit 30, join them", Batches(Nothing, 30)),
        ("submit 20,000, join them", Batches(Nothing, 20_000)),
        ("submit 30 of 10 us, join them", Batches(Compute(10), 30)),
        ("submit 12 of 70 us, join them", Batches(Compute(70), 12)),
        ("submit one, join it: p99", SlowestTrips),
        ("1 task a ms: wake-up p99", WakeUp(99)),
    ];
    table(&[1, 7, 512], &rows);
}
