//! One *lane* for each key and each tenant that has a task queued or running.
//!
//! A lane has a number of *permits*: one for a key, and `per_tenant.running` for a tenant. A task
//! needs one to go on, and keeps it until it ends. A lane also lets only one of its tasks be on its
//! way to a worker at a time, and the next follows when that has started. So lanes take turns,
//! however long one of them is.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::ring::Ring;
use crate::queue::Linked;
use crate::task::{Key, LaneKind};

/// A table that empties keeps room for no more lanes than this.
const KEPT_WHEN_EMPTY: usize = 256;

pub(super) struct Lane {
    pub kind: LaneKind,
    pub key: Key,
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
    by_key: [HashMap<Key, u32, RandomState>; 2],
    lanes: Linked<Lane>,
    /// The permits of a lane.
    widths: [usize; 2],
    /// Waiting tasks, over all lanes, for which there is no permit.
    held: usize,
    has_held_changed: bool,
}

impl Lanes {
    pub fn new() -> Self {
        let (by_key, lanes) = Default::default();
        Self { by_key, lanes, widths: [1, usize::MAX], held: 0, has_held_changed: false }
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
        self.by_key[kind as usize].get(key).copied()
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
        let new = || {
            let waiting = Ring::default();
            self.lanes.push_back(Lane {
                kind,
                key: key.clone(),
                waiting,
                offered: None,
                permits: 0,
                queued: 0,
            })
        };
        *self.by_key[kind as usize].entry(key.clone()).or_insert_with(new)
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

    /// Closes the lane if it has no task left, and returns its key.
    #[inline]
    pub fn close_if_unused(&mut self, id: u32) -> Option<Key> {
        let Lane { kind, key, .. } =
            self.lanes.remove_if(id, |lane| lane.permits + lane.queued == 0)?;
        let table = &mut self.by_key[kind as usize];
        table.remove(&key);
        if table.is_empty() && table.capacity() > 2 * KEPT_WHEN_EMPTY {
            table.shrink_to(KEPT_WHEN_EMPTY);
        }
        Some(key)
    }

    /// Returns the lanes that may now be clear.
    pub fn set_tenant_width(&mut self, width: usize) -> Vec<u32> {
        self.widths[LaneKind::Tenant as usize] = width;
        self.held = self.lanes.iter().map(|(_, lane)| self.held_in(lane)).sum();
        self.has_held_changed = true;
        self.lanes.iter().map(|(id, _)| id).collect()
    }
}
