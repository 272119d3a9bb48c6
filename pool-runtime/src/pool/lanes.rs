//! Keeps tasks with equal keys in order.
//!
//! Each key in use has a *lane*. Only its head is in the pool's queue or running; the others wait
//! here, so a slow key occupies one worker and holds up no other key.

use std::any::Any;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

use super::Engine;
use super::engine::wake_all;
use crate::queue::Linked;
use crate::task::{CellRef, Job, Place};

/// A map that empties keeps room for no more keys than this.
const KEPT_WHEN_EMPTY: usize = 1024;

/// A key of any type, hashed once, outside the pool's lock.
#[derive(Clone)]
pub(super) struct Key {
    hash: u64,
    value: Arc<dyn Comparable>,
}

trait Comparable: Any + Send + Sync {
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<K: Eq + Send + Sync + 'static> Comparable for K {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

impl Key {
    pub fn new(value: impl Hash + Eq + Send + Sync + 'static) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self { hash: HASHER.hash_one(&value), value: Arc::new(value) }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        let equal =
            || crate::report::contain("a key's `eq`", || (*self.value).equals(&*other.value));
        // In doubt keys are equal: that costs parallelism, never order.
        self.hash == other.hash
            && (Arc::ptr_eq(&self.value, &other.value) || equal().unwrap_or(true))
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.hash);
    }
}

#[derive(Default)]
struct Prehashed(u64);

impl Hasher for Prehashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a key writes one `u64`");
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}

struct Lane {
    head: CellRef,
    /// Each with its priority.
    waiting: Linked<(i32, Job)>,
}

#[derive(Default)]
pub(super) struct Lanes {
    by_key: HashMap<Key, u32, BuildHasherDefault<Prehashed>>,
    lanes: Linked<Lane>,
    waiting: usize,
}

/// What is left to do when a lane's head has ended.
enum Advance {
    Release(i32, Job),
    /// The lane is gone. Its key is user code, to be dropped outside the lock.
    Close(#[allow(dead_code)] Key),
}

impl Lanes {
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn keys(&self) -> usize {
        self.lanes.len()
    }

    pub fn is_open(&self, key: &Key) -> bool {
        self.by_key.contains_key(key)
    }

    pub fn head(&self, lane: u32) -> Option<&CellRef> {
        Some(&self.lanes.get(lane)?.head)
    }

    /// Puts a task at the end of its lane. Returns it if that makes it the head.
    pub fn enter(&mut self, key: &Key, job: Job, priority: i32) -> Option<Job> {
        let new = self.lanes.next_slot();
        let lane = *self.by_key.entry(key.clone()).or_insert(new);
        if let Some(Lane { waiting, .. }) = self.lanes.get_mut(lane) {
            job.set_place(Place::InLane { lane, slot: waiting.next_slot() });
            waiting.push_back((priority, job));
            self.waiting += 1;
            return None;
        }
        self.lanes.push_back(Lane { head: cell_of(&job), waiting: Linked::default() });
        Some(job)
    }

    pub fn remove(&mut self, lane: u32, slot: u32, cell: &CellRef) -> Option<Job> {
        let (_, job) =
            self.lanes.get_mut(lane)?.waiting.remove_if(slot, |(_, job)| job.is(cell))?;
        self.waiting -= 1;
        Some(job)
    }

    /// The first waiting task of the oldest lane that has one.
    pub fn remove_oldest(&mut self) -> Option<Job> {
        let (lane, _) = self.lanes.iter().find(|(_, lane)| !lane.waiting.is_empty())?;
        self.waiting -= 1;
        Some(self.lanes.get_mut(lane)?.waiting.pop_front()?.1)
    }

    /// Takes every waiting task. The heads stay, and close their lanes when they end.
    pub fn drain(&mut self) -> Vec<Job> {
        let mut jobs = Vec::with_capacity(std::mem::take(&mut self.waiting));
        for slot in self.lanes.iter().map(|(slot, _)| slot).collect::<Vec<_>>() {
            let mut next = || self.lanes.get_mut(slot)?.waiting.pop_front();
            jobs.extend(std::iter::from_fn(&mut next).map(|(_, job)| job));
        }
        jobs
    }

    /// Moves a lane on, if the task at `address` is its head.
    fn advance(&mut self, key: &Key, address: usize) -> Option<Advance> {
        let slot = *self.by_key.get(key)?;
        let lane = self.lanes.get_mut(slot).filter(|lane| lane.head.address() == address)?;
        if let Some((priority, job)) = lane.waiting.pop_front() {
            lane.head = cell_of(&job);
            self.waiting -= 1;
            return Some(Advance::Release(priority, job));
        }
        self.lanes.remove(slot);
        let (key, _) = self.by_key.remove_entry(key)?;
        if self.by_key.is_empty() {
            self.by_key.shrink_to(KEPT_WHEN_EMPTY);
        }
        Some(Advance::Close(key))
    }
}

fn cell_of(job: &Job) -> CellRef {
    job.cell().expect("a keyed task has a cell, for its guard").clone()
}

/// Travels with a keyed task, and moves its lane on however the task ends.
pub(super) struct LaneGuard {
    engine: Arc<Engine>,
    key: Key,
    task: usize,
}

impl LaneGuard {
    pub fn new(engine: &Arc<Engine>, key: Key, task: &CellRef) -> Self {
        Self { engine: engine.clone(), key, task: task.address() }
    }
}

impl Drop for LaneGuard {
    fn drop(&mut self) {
        let mut state = self.engine.state.lock();
        match state.lanes.advance(&self.key, self.task) {
            Some(Advance::Release(priority, job)) => {
                let waiter = state.release(&mut Some(job), priority, &self.engine.clock);
                self.engine.settle(state);
                wake_all(waiter);
            }
            // A submitter that waits behind this key may now go straight to a worker.
            Some(Advance::Close(_key)) if !state.blocked.is_empty() => self.engine.settle(state),
            _closed => drop(state),
        }
    }
}
