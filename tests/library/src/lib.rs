//! Pooled functions in a dependency.
#![forbid(unsafe_code, unused, non_snake_case, clippy::all, clippy::pedantic)]
#![deny(warnings)]

pub mod lints;

use std::sync::mpsc::{SendError, Sender};
use std::sync::Mutex;
use std::thread::JoinHandle;

use pools::{pooled, Pool, PoolHooks, QueuedTask, TaskError, Ticket, WorkQueue, WorkerThread};

fn thread_name() -> String {
    std::thread::current().name().unwrap_or_default().to_owned()
}

pub struct Shelf<T>(pub T);

impl<T: Send + 'static> Shelf<T> {
    /// Registered, and so checked at startup, even if it is never instantiated.
    #[pooled(pool = "library", crate = pools)]
    pub fn fetch(self) -> (T, String) {
        (self.0, thread_name())
    }
}

/// In this edition the guard outlives the body's locals, though not its arguments.
#[pooled(pool = "library", crate = "::pools")]
pub fn locked(value: Mutex<u8>) -> u8 {
    *value.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// # Errors
///
/// If the pool does not take it.
#[pooled(pool = "library", detach, crate = pools)]
pub fn detached(name: Sender<String>) -> Result<(), SendError<String>> {
    name.send(thread_name())
}

/// # Errors
///
/// If the pool does not run it.
#[pooled(pool = "library", wait, crate = pools)]
pub fn borrowing(prefix: &str) -> Result<String, TaskError> {
    Ok(format!("{prefix}{}", thread_name()))
}

/// # Errors
///
/// If the pool does not run it.
#[pooled(pool = "library", crate = pools)]
pub async fn awaited() -> String {
    std::future::ready(thread_name()).await
}

/// On a built-in pool, and rare, since it runs in every program that links this.
#[pools::scheduled(pool = "cpu", every = "24h", crate = pools)]
fn stocktake() {}

#[pools::rejection_handler(crate = pools)]
fn shelf_handler(job: Ticket, _: &Pool) {
    job.run();
}

#[pools::thread_factory(crate = pools)]
fn shelf_factory(worker: WorkerThread) -> std::io::Result<JoinHandle<()>> {
    worker.builder().name("shelver".to_owned()).spawn(|| worker.run())
}

impl WorkQueue for Shelf<Option<QueuedTask>> {
    fn offer(&mut self, task: QueuedTask) -> bool {
        *self.0.get_or_insert(task) == task
    }

    fn poll(&mut self) -> Option<QueuedTask> {
        self.0.take()
    }

    fn remove(&mut self, task: QueuedTask) {
        self.0.take_if(|held| *held == task);
    }
}

/// It has room for one task.
#[pools::work_queue(crate = pools)]
fn shelf_queue() -> impl WorkQueue {
    Shelf(None)
}

impl PoolHooks for Shelf<()> {}

#[pools::pool_hooks(crate = pools)]
fn shelf_hooks() -> impl PoolHooks {
    Shelf(())
}
