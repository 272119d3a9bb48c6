//! One *lane* for each key and each tenant that has a task queued or running.
//!
//! A lane has a number of *permits*: one for a key, and `per_tenant.running` for a tenant. A task
//! needs one to go on, and keeps it until it ends. A lane also lets only one of its tasks be on its
//! way to a worker at a time, and the next follows when that has started. So lanes take turns,
//! however long one of them is.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::ring::Ring;
use crate::queue::Linked;
use crate::task::{Key, LaneKind};

/// A table that empties keeps room for no more lanes than this.
const KEPT_WHEN_EMPTY: usize = 512;

pub(super) struct Lane {
    pub kind: LaneKind,
    pub key: Key,
    hash: u64,
    /// The tasks that wait for a permit, or for their turn.
    pub waiting: Ring,
    /// The slot of the task that has a permit and has not started.
    pub offered: Option<u32>,
    /// Permits that are in use.
    pub permits: usize,
    /// Its tasks that have not started, wherever they wait.
    pub queued: usize,
}

pub(super) struct Lanes {
    /// By `LaneKind`, as is `widths`.
    by_key: [HashTable<u32>; 2],
    hasher: RandomState,
    lanes: Linked<Lane>,
    /// The permits of a lane.
    widths: [usize; 2],
    /// Waiting tasks, over all lanes, for which there is no permit.
    held: usize,
    has_held_changed: bool,
}

impl Lanes {
    pub fn new() -> Self {
        let (by_key, hasher, lanes) = Default::default();
        Self { by_key, hasher, lanes, widths: [1, usize::MAX], held: 0, has_held_changed: false }
    }

    #[inline]
    pub fn count(&self, kind: LaneKind) -> usize {
        self.by_key[kind as usize].len()
    }

    pub fn held(&self) -> usize {
        self.held
    }

    #[inline(always)]
    pub fn take_held_change(&mut self) -> Option<usize> {
        self.has_held_changed.then(|| (self.has_held_changed = false, self.held).1)
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&Lane> {
        self.lanes.get(id)
    }

    pub fn find(&self, kind: LaneKind, key: &Key) -> Option<u32> {
        let is_it = |&id: &u32| self.lanes[id].key == *key;
        self.by_key[kind as usize].find(self.hasher.hash_one(key), is_it).copied()
    }

    #[inline]
    pub fn free_permits(&self, lane: &Lane) -> usize {
        self.widths[lane.kind as usize].saturating_sub(lane.permits)
    }

    #[inline]
    pub fn held_in(&self, lane: &Lane) -> usize {
        lane.waiting.len().saturating_sub(self.free_permits(lane))
    }

    /// Whether the lane would let another task go on.
    #[inline]
    pub fn is_clear(&self, id: u32) -> bool {
        let lane = &self.lanes[id];
        lane.offered.is_none() && self.free_permits(lane) > 0
    }

    /// The lane of `key`, which is opened if need be.
    #[inline]
    pub fn open(&mut self, kind: LaneKind, key: &Key) -> u32 {
        let (hash, lanes) = (self.hasher.hash_one(key), &self.lanes);
        let (is_it, rehash) = (|&id: &u32| lanes[id].key == *key, |&id: &u32| lanes[id].hash);
        let vacant = match self.by_key[kind as usize].entry(hash, is_it, rehash) {
            Entry::Occupied(entry) => return *entry.get(),
            Entry::Vacant(entry) => entry,
        };
        let id = self.lanes.push_back_with(|| {
            let (key, waiting) = (key.clone(), Ring::default());
            Lane { kind, key, hash, waiting, offered: None, permits: 0, queued: 0 }
        });
        *vacant.insert(id).get()
    }

    /// The only way to change a lane, so that `held` follows.
    #[inline]
    pub fn edit<R>(&mut self, id: u32, edit: impl FnOnce(&mut Lane) -> R) -> R {
        let (widths, lane) = (self.widths, &mut self.lanes[id]);
        let width = widths[lane.kind as usize];
        let held =
            |lane: &Lane| lane.waiting.len().saturating_sub(width.saturating_sub(lane.permits));
        let (before, result) = (held(lane), edit(lane));
        if held(lane) != before {
            (self.held, self.has_held_changed) = (self.held + held(lane) - before, true);
        }
        result
    }

    /// Closes the lane if it has no task left. Returns its key, if dropping that may run user code.
    #[inline]
    pub fn close_if_unused(&mut self, id: u32) -> Option<Key> {
        let lane = self.lanes.get(id).filter(|lane| lane.permits + lane.queued == 0)?;
        let (table, has_destructor) =
            (&mut self.by_key[lane.kind as usize], lane.key.has_destructor());
        table.find_entry(lane.hash, |&other| other == id).ok()?.remove();
        if table.is_empty() && table.capacity() > KEPT_WHEN_EMPTY {
            *table = HashTable::new();
        }
        self.lanes.remove(id).filter(|_| has_destructor).map(|lane| lane.key)
    }

    /// Returns the lanes that may now be clear.
    pub fn set_tenant_width(&mut self, width: usize) -> Vec<u32> {
        self.widths[LaneKind::Tenant as usize] = width;
        self.held = self.lanes.iter().map(|(_, lane)| self.held_in(lane)).sum();
        self.has_held_changed = true;
        self.lanes.iter().map(|(id, _)| id).collect()
    }
}
