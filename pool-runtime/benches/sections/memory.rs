//! Allocations and bytes for each task, as the allocator sees them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use pool_runtime::Settings;

use crate::ours::{self, Linked};
use crate::work::{self, Work};
use crate::workloads::Executor;

/// Counts only while asked to, so that it slows no other section.
struct Counting;

static COUNTING: AtomicBool = AtomicBool::new(false);
static ALLOCATIONS: AtomicI64 = AtomicI64::new(0);
static BYTES: AtomicI64 = AtomicI64::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(allocations: i64, bytes: i64) {
    if COUNTING.load(Relaxed) {
        ALLOCATIONS.fetch_add(allocations, Relaxed);
        BYTES.fetch_add(bytes, Relaxed);
    }
}

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size() as i64);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        count(0, -(layout.size() as i64));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(1, size as i64 - layout.size() as i64);
        // SAFETY: the caller's promise.
        unsafe { System.realloc(memory, layout, size) }
    }
}

/// Allocations made and bytes kept by `action`.
fn measure(action: impl FnOnce()) -> (f64, f64) {
    let before = (ALLOCATIONS.load(Relaxed), BYTES.load(Relaxed));
    COUNTING.store(true, Relaxed);
    action();
    COUNTING.store(false, Relaxed);
    ((ALLOCATIONS.load(Relaxed) - before.0) as f64, (BYTES.load(Relaxed) - before.1) as f64)
}

pub fn memory() {
    const TASKS: u64 = 1_000_000;
    println!(
        "| workers | allocations a detached task | with a handle | bytes a queued task | KiB kept after 1,000,000 queued |"
    );
    println!("|--:|--:|--:|--:|--:|");
    for workers in [2, 16, 64] {
        let pool = ours::resize("linked", workers);
        let detach = || (1..=TASKS).for_each(|index| Linked.detach(Work::Nothing, index));
        let (detached, _) = measure(|| _ = work::time_detached(TASKS, detach));
        let batch =
            |_| (0..1000).map(|index| Linked.submit(Work::Nothing, index)).collect::<Vec<_>>();
        let (handles, _) =
            measure(|| (0..TASKS / 1000).flat_map(batch).for_each(|task| drop(task.join())));

        ours::retune("linked", Settings::new().capacity(TASKS as usize));
        let gate = Arc::new(Barrier::new(workers + 1));
        for gate in std::iter::repeat_n(gate.clone(), workers) {
            pool.execute(move || (0..2).for_each(|_| _ = gate.wait())).unwrap();
        }
        gate.wait();
        let mut queued = 0.0;
        let (_, kept) = measure(|| {
            let before = BYTES.load(Relaxed);
            work::time_detached(TASKS, || {
                detach();
                queued = (BYTES.load(Relaxed) - before) as f64;
                gate.wait();
            });
            // A pool gives memory back when it has been idle for a tenth of this.
            std::thread::sleep(Duration::from_secs(1));
        });
        ours::retune("linked", Settings::new().capacity(65_536));
        let [detached, handles, queued] =
            [detached, handles, queued].map(|total| total / TASKS as f64);
        println!(
            "| {workers} | {detached:.4} | {handles:.3} | {queued:.1} | {:.0} |",
            kept / 1024.0
        );
    }
}
