//! Ten slow tasks through core 3, max 6 and capacity 3: `cargo run --example walkthrough`.
//!
//! As in Java, they go to the core threads, then the queue, then further threads, and then the
//! rejection policy.

use std::collections::VecDeque;
use std::sync::RwLock;

use pool_runtime::{QueuedTask, Registry, WorkQueue, pooled, work_queue};

const CAPACITY: usize = 3;

const POOLS: &str = "
pools:
  demo: { core: 3, max: 6, growth: queue_first, queue: logging, rejection: abort }
";

/// Sets its own bound, so that it also sees the offers that it turns down.
struct Logging(VecDeque<QueuedTask>);

impl WorkQueue for Logging {
    fn offer(&mut self, task: QueuedTask) -> bool {
        let has_room = self.0.len() < CAPACITY;
        println!(
            "  offer to a queue of {}: {}",
            self.0.len(),
            if has_room { "taken" } else { "full" }
        );
        self.0.extend(has_room.then_some(task));
        has_room
    }

    fn poll(&mut self) -> Option<QueuedTask> {
        self.0.pop_front()
    }

    fn remove(&mut self, task: QueuedTask) {
        self.0.retain(|other| *other != task);
    }
}

#[work_queue(name = "logging")]
fn logging() -> Logging {
    Logging(VecDeque::new())
}

/// Keeps every task from finishing until all ten have been submitted.
static SUBMITTING: RwLock<()> = RwLock::new(());

#[pooled(pool = "demo")]
fn slow() -> String {
    drop(SUBMITTING.read());
    std::thread::current().name().unwrap_or_default().to_owned()
}

fn main() -> Result<(), pool_runtime::ConfigError> {
    let _entered = Registry::from_yaml(POOLS)?.enter();
    let pool = pool_runtime::pool("demo")?;
    let submit = |number| {
        let (before, task, after) = (pool.stats(), slow(), pool.stats());
        let place = match after.threads {
            _ if after.rejected > before.rejected => "is rejected".to_owned(),
            threads if threads == before.threads => format!("waits in slot {}", after.queued),
            threads if threads <= after.core => format!("starts core thread {threads}"),
            threads => format!("starts extra thread {threads}"),
        };
        println!("task {number} {place}");
        (number, task)
    };
    let submitting = SUBMITTING.write();
    let tasks: Vec<_> = (1..=10).map(submit).collect();
    drop(submitting);
    println!();
    for (number, task) in tasks {
        match task.join() {
            Ok(thread) => println!("task {number} ran on {thread}"),
            Err(error) => println!("task {number}: {error}"),
        }
    }
    Ok(())
}
