//! What a scope knows of its tasks: which may not have ended, and which have panicked.

use std::any::Any;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::pool::{Placement, Pool, Spawned};
use crate::sync::Lock;
use crate::task::{self, CellRef};
use crate::unwind;

/// How far back a worker looks for a task that it can run, before it waits for one that is running.
const LOOK_BACK: usize = 64;

pub(super) type Panic = Box<dyn Any + Send>;
pub(super) type Entry = (Placement, CellRef);

pub(super) struct Tasks<'pool> {
    pub pool: &'pool Pool,
    pub spawned: Arc<Spawned>,
    is_cancelled: AtomicBool,
    /// Those that no `join` has read, in the order in which they happened.
    panics: Lock<Vec<(CellRef, Panic)>>,
    has_panicked: AtomicBool,
}

impl<'pool> Tasks<'pool> {
    pub fn new(pool: &'pool Pool, spawned: Arc<Spawned>) -> Self {
        let (is_cancelled, has_panicked) = Default::default();
        Self { pool, spawned, is_cancelled, panics: Lock::new(Vec::new()), has_panicked }
    }

    /// Records a task that has been submitted.
    #[inline]
    pub fn add(&self, entry: Entry) {
        let mut entries = self.spawned.entries.lock();
        // Those that have ended go when the list would grow, at a constant cost for each.
        if entries.len() == entries.capacity() {
            entries.retain(|(_, cell)| !cell.is_done());
            let live = entries.len();
            entries.reserve(live);
        }
        let missed = self.is_cancelled().then(|| entry.clone());
        entries.push(entry);
        drop(entries);
        missed.inspect(|(placement, cell)| _ = placement.cancel(self.pool, cell));
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// Cancels every task, and those that are yet to be spawned.
    pub fn cancel(&self) {
        if !self.is_cancelled.swap(true, Relaxed) {
            let entries = self.spawned.entries.lock().clone();
            // Those that wait go first, so that a worker that is freed finds none of them to start.
            let (running, waiting): (Vec<_>, _) = entries.iter().partition(|it| it.1.is_claimed());
            for (placement, cell) in waiting.into_iter().chain(running) {
                placement.cancel(self.pool, cell);
            }
        }
    }

    /// Returns when every task is done. Only a task can spawn another by now, and it records that
    /// one before it is done itself.
    pub fn wait(&self) {
        let is_worker = self.pool.is_current();
        while let Some((placement, cell)) = self.next_to_await(is_worker) {
            placement.wait(self.pool, &cell);
        }
    }

    /// The newest comes first: it is on top of a worker's deque, and last out of a queue.
    fn next_to_await(&self, is_worker: bool) -> Option<Entry> {
        let mut entries = self.spawned.entries.lock();
        while entries.pop_if(|(_, cell)| cell.is_done()).is_some() {}
        let mut recent = entries.iter().rev().take(if is_worker { LOOK_BACK } else { 0 });
        recent.find(|(_, cell)| !cell.is_claimed()).or(entries.last()).cloned()
    }

    /// Keeps the panic of the running task for the scope, and gives the pool its message.
    #[cold]
    pub fn keep_panic(&self, panic: Panic) -> ! {
        let message = unwind::text_of(&*panic).to_owned();
        let cell = task::running(|cell| cell.cloned()).expect("a scoped task has a cell");
        self.panics.lock().push((cell.clone(), panic));
        self.has_panicked.store(true, Relaxed);
        if !cell.announce_to_handle() {
            self.cancel();
        }
        resume_unwind(Box::new(message))
    }

    /// The task with this cell has had its handle dropped. If it panics later, it sees that itself.
    #[inline]
    pub fn note_unread(&self, cell: usize) {
        if self.has_panicked.load(Relaxed)
            && self.panics.lock().iter().any(|(other, _)| other.address() == cell)
        {
            self.cancel();
        }
    }

    /// The task with this cell has been joined.
    #[inline]
    pub fn note_read(&self, cell: &CellRef) {
        if self.has_panicked.load(Relaxed) {
            let _read = self.panics.lock().extract_if(.., |(other, _)| other == cell).next();
        }
    }

    /// The first panic that nobody has read.
    pub fn take_panic(&self) -> Option<Panic> {
        let panics = std::mem::take(&mut *self.panics.lock());
        panics.into_iter().next().map(|(_, panic)| panic)
    }
}
