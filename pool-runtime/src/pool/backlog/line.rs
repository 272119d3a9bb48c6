//! The line for room: tasks whose submitters are held back.
//!
//! Such a task is already in the backlog, so its place among its key's tasks is fixed, and a worker
//! may take it. Only its submitter waits, until the task is within the limit that it overran, or
//! has started. So nobody has to be woken in order to try again, and a future that is no longer
//! polled holds up no other.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use crate::sync::{Clock, Moment, Parker};
use crate::task::{CellRef, Job, Site};

/// How far a pool's own workers may overrun a limit before they too are held back. If they could
/// not at all, a worker might wait for room that only its own progress can make.
const OVERDRAFT: usize = 1024;
/// If no task finishes for this long, the overdraft is doubled, and so is this time. The workers
/// may all want a lock that a held-back submitter has, which no graph of ours can see. Tasks of
/// other pools may then overdraw too: by 1, 3, 7 and so on.
const PATIENCE: Duration = Duration::from_millis(100);

/// A limit on tasks that wait.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Limit {
    /// `queue.capacity`.
    Queue,
    /// The allowance for delayed tasks, where they take no slots.
    Delays,
    /// `per_key.queued` or `per_tenant.queued`, for this lane.
    Lane(u32),
}

pub(crate) struct Waiter {
    pub site: &'static Site,
    pub cell: CellRef,
    pub limit: Limit,
    /// Whether it comes from one of the pool's own workers.
    pub may_overdraw: bool,
    turn: u64,
    since: Moment,
    /// Of the thread that waits, if one does.
    pub parker: Option<Arc<Parker>>,
    /// Its future was dropped, so it holds nobody back.
    is_orphan: bool,
}

#[derive(Default)]
pub(crate) struct Line {
    /// By turn.
    waiters: BTreeMap<u64, Waiter>,
    /// The turns of those who wait under each limit, and may or may not overdraw it.
    by_limit: BTreeMap<(Limit, bool), BTreeSet<u64>>,
    by_cell: HashMap<usize, u64, foldhash::fast::RandomState>,
    turns: u64,
    orphans: usize,
    overdraft: usize,
    /// The overdraft for tasks of other pools.
    allowance: usize,
    patience: Duration,
    /// How many tasks had finished, and since when in real time that has been so.
    progress: (u64, Moment),
}

impl Line {
    pub fn new() -> Self {
        Self { overdraft: OVERDRAFT, patience: PATIENCE, ..Self::default() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.waiters.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    /// Those that wait under `limit`.
    #[inline]
    pub fn count(&self, limit: Limit) -> usize {
        let count =
            |may_overdraw| self.by_limit.get(&(limit, may_overdraw)).map_or(0, BTreeSet::len);
        if self.is_empty() { 0 } else { count(false) + count(true) }
    }

    pub fn join(
        &mut self,
        site: &'static Site,
        cell: CellRef,
        limit: Limit,
        may_overdraw: bool,
        now: Moment,
    ) {
        self.turns += 1;
        let turn = self.turns;
        let waiter = Waiter {
            site,
            cell,
            limit,
            may_overdraw,
            turn,
            since: now,
            parker: None,
            is_orphan: false,
        };
        self.rejoin(waiter, limit);
    }

    /// Puts one that was taken out back in its turn, to wait under `limit`.
    pub fn rejoin(&mut self, waiter: Waiter, limit: Limit) {
        self.orphans += usize::from(waiter.is_orphan);
        self.by_cell.insert(waiter.cell.address(), waiter.turn);
        self.by_limit.entry((limit, waiter.may_overdraw)).or_default().insert(waiter.turn);
        self.waiters.insert(waiter.turn, Waiter { limit, ..waiter });
    }

    pub fn find(&mut self, cell: &CellRef) -> Option<&mut Waiter> {
        self.waiters.get_mut(self.by_cell.get(&cell.address())?)
    }

    pub fn leave(&mut self, cell: &CellRef) -> Option<Waiter> {
        self.remove(*self.by_cell.get(&cell.address())?)
    }

    /// These tasks have left the backlog, so they must no longer count as being in line.
    pub fn forget<'a>(&mut self, jobs: impl IntoIterator<Item = &'a Job>) {
        let blocked = jobs.into_iter().filter_map(Job::cell).filter(|cell| cell.is_blocked());
        blocked.for_each(|cell| drop(self.leave(cell)));
    }

    /// Takes out the first that waits under `limit` and may, or may not, overdraw it.
    pub fn pop(&mut self, limit: Limit, may_overdraw: bool) -> Option<Waiter> {
        self.remove(*self.by_limit.get(&(limit, may_overdraw))?.first()?)
    }

    /// When the first in line began to wait.
    pub fn oldest(&self) -> Option<Moment> {
        Some(self.waiters.first_key_value()?.1.since)
    }

    pub fn pop_oldest(&mut self) -> Option<Waiter> {
        self.remove(*self.waiters.first_key_value()?.0)
    }

    /// Has a task go on waiting with no submitter, unless `most` do already.
    pub fn orphan(&mut self, cell: &CellRef, most: usize) -> bool {
        let has_room = self.orphans < most;
        let waiter = self.find(cell).filter(|_| has_room);
        self.orphans += waiter.map(|waiter| waiter.is_orphan = true).iter().count();
        has_room
    }

    fn remove(&mut self, turn: u64) -> Option<Waiter> {
        let waiter = self.waiters.remove(&turn)?;
        let class = (waiter.limit, waiter.may_overdraw);
        if self
            .by_limit
            .get_mut(&class)
            .is_some_and(|turns| turns.remove(&turn) && turns.is_empty())
        {
            self.by_limit.remove(&class);
        }
        self.by_cell.remove(&waiter.cell.address());
        if self.is_empty() {
            self.by_cell.shrink_to(OVERDRAFT);
        }
        self.orphans -= usize::from(waiter.is_orphan);
        Some(waiter)
    }

    /// Whether one of the pool's own workers may add to a limit that is overrun by `excess`.
    pub fn may_overdraw(&mut self, excess: usize) -> bool {
        excess < self.overdraft
    }

    /// Whether a task of another pool may.
    pub fn may_borrow(&self, excess: usize) -> bool {
        excess < self.allowance
    }

    /// Forgets past stalls, if the pool has made up for them.
    pub fn note_excess(&mut self, excess: usize) {
        if excess == 0 && self.is_empty() {
            (self.overdraft, self.allowance, self.patience) = (OVERDRAFT, 0, PATIENCE);
            self.progress = Default::default();
        }
    }

    /// Whether such a worker that is held back may go on. It is not woken for each slot.
    pub fn may_resume(&self, excess: usize) -> bool {
        excess + OVERDRAFT / 2 <= self.overdraft
    }

    /// Nothing can move until workers that have overrun a limit by `excess` may go further.
    pub fn extend_overdraft(&mut self, excess: usize) {
        self.overdraft = self.overdraft.max(excess + OVERDRAFT);
    }

    /// Notes how many tasks have `finished`, and doubles the overdraft if that has long been so.
    pub fn note_progress(&mut self, finished: u64, excess: usize) {
        let now = Clock::System.now();
        if self.progress.0 != finished || self.progress.1 == Moment(0) {
            (self.progress, self.allowance) = ((finished, now), 0);
        } else if now - self.progress.1 >= self.patience {
            self.overdraft = 2 * self.overdraft.max(excess);
            self.allowance = 2 * self.allowance.max(excess) + 1;
            (self.patience, self.progress.1) = (2 * self.patience, now);
        }
    }
}
