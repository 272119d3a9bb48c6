//! What the pool's lock guards, and how full that says the pool is.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use super::Setup;
use super::roster::Roster;
use crate::pool::backlog::{Backlog, Limit, Line, WorkQueue};
use crate::pool::metrics::{PoolState, Resize};
use crate::pool::timer::Timers;
use crate::queue::Linked;
use crate::spec::{DEFAULT_CAPACITY, Growth, Rejection, Spec};
use crate::sync::{Clock, Moment, WaitList};
use crate::task::{CellRef, Job, LaneKind, Place, ThreadToken};

#[repr(C)] // What every submission uses comes first.
pub(crate) struct State {
    /// While fewer tasks than this have been accepted, there is surely room in the queue for one
    /// that has no key or tenant, and for one that has. See `update_bounds`.
    bounds: [u64; 2],
    pub submitted: u64,
    pub roster: Roster,
    pub backlog: Backlog,
    pub phase: PoolState,
    pub is_paused: bool,
    pub setup: Arc<Setup>,
    pub timers: Timers,
    pub line: Line,
    /// Threads that wait for the pool to be idle or to end.
    pub watchers: WaitList,
    /// Tasks in `sleep`.
    pub sleeping_tasks: Linked<(ThreadToken, Waker)>,
    pub resizes: VecDeque<Resize>,
}

impl State {
    pub fn new(setup: Arc<Setup>, queue: Option<Box<dyn WorkQueue>>, clock: &Clock) -> Self {
        let mut roster = Roster::default();
        roster.adopt(&setup.spec);
        Self {
            bounds: [0; 2],
            submitted: 0,
            roster,
            backlog: Backlog::new(&setup.spec, queue, clock),
            phase: PoolState::Running,
            is_paused: false,
            setup,
            timers: Timers::default(),
            line: Line::new(),
            watchers: WaitList::default(),
            sleeping_tasks: Linked::default(),
            resizes: VecDeque::new(),
        }
    }

    #[inline]
    pub fn spec(&self) -> &Spec {
        &self.setup.spec
    }

    /// Runnable tasks that no worker is free for.
    #[inline]
    pub fn unserved(&self) -> usize {
        self.backlog.runnable().saturating_sub(self.roster.threads())
    }

    #[inline]
    pub fn has_free_worker(&self) -> bool {
        self.backlog.runnable() < self.roster.threads()
    }

    /// Workers that have a task, or are about to take one.
    pub fn active(&self) -> usize {
        self.backlog.runnable().min(self.roster.threads())
    }

    /// On a `delay` queue, delayed tasks take slots. Elsewhere they have an allowance apart.
    #[inline]
    pub fn limit_for_delays(&self) -> Limit {
        if self.spec().honours_delay() { Limit::Queue } else { Limit::Delays }
    }

    #[inline]
    fn slots_of_delays(&self) -> usize {
        if self.spec().honours_delay() { self.timers.delayed.one_shots() } else { 0 }
    }

    /// How many tasks count against `limit`, and how many may. Those in line do not count yet.
    pub fn usage(&self, limit: Limit) -> (usize, usize) {
        let spec = self.spec();
        let (waiting, in_line, most) = match limit {
            Limit::Queue => {
                let waiting = self.unserved() + self.backlog.held() + self.slots_of_delays();
                (waiting, self.line.len() - self.line.count(Limit::Delays), spec.capacity)
            }
            Limit::Delays => {
                let most = spec.capacity.max(DEFAULT_CAPACITY);
                (self.timers.delayed.one_shots(), self.line.count(limit), most)
            }
            Limit::Lane(id) => {
                let mut head = self.backlog.head();
                let kind = head.sorted().lane_key(id).map(|(kind, _)| kind);
                let most = kind.and_then(|kind| self.lane_capacity(kind)).unwrap_or(usize::MAX);
                (head.sorted().queued_in(id, self.unserved() == 0), self.line.count(limit), most)
            }
        };
        (waiting.saturating_sub(in_line), most)
    }

    pub fn has_room(&self, limit: Limit) -> bool {
        let (taken, most) = self.usage(limit);
        taken < most
    }

    pub fn excess(&self, limit: Limit) -> usize {
        let (taken, most) = self.usage(limit);
        taken.saturating_sub(most)
    }

    #[inline]
    pub fn lane_capacity(&self, kind: LaneKind) -> Option<usize> {
        let sharing = &self.spec().sharing;
        if kind == LaneKind::Key { sharing.queued_per_key } else { sharing.queued_per_tenant }
    }

    /// The threads to have before any task is left waiting.
    #[inline]
    pub fn eager_threads(&self) -> usize {
        match self.spec().growth {
            Growth::QueueFirst => self.spec().core.max(1),
            Growth::ThreadsFirst | Growth::Auto => self.roster.ceiling,
        }
    }

    /// The threads to start for tasks that are already queued. Those that a timer or a key has
    /// released did not come by admission, and may have overfilled the queue.
    pub fn threads_wanted(&self) -> usize {
        let unserved = self.unserved();
        let for_queue = unserved.min(self.eager_threads().saturating_sub(self.roster.threads()));
        let for_excess = unserved.saturating_sub(self.spec().capacity).min(self.roster.headroom());
        for_queue.max(for_excess)
    }

    /// Whether admission would surely queue this task, whatever has finished meanwhile.
    #[inline(always)]
    pub fn is_sure_to_fit(&self, job: &Job) -> bool {
        self.backlog.accepted() < self.bounds[usize::from(job.has_lane())]
    }

    /// Works out how many more tasks may be queued with no other check. Any doubt makes that none.
    pub fn update_bounds(&mut self) {
        let (spec, threads) = (self.spec(), self.roster.threads());
        if self.phase != PoolState::Running
            || threads < spec.core.max(1)
            || !self.line.is_empty()
            || self.backlog.is_throttled()
            || self.backlog.is_custom()
            || (self.wants_monitor() && self.timers.monitor.is_none())
        {
            self.bounds = [0; 2];
            return;
        }
        let slots = spec.capacity.saturating_sub(self.slots_of_delays());
        let plain = threads.saturating_add(if threads < self.eager_threads() { 0 } else { slots });
        // Behind its key, a task takes a slot even if workers are free.
        let lanes = LaneKind::ALL.into_iter().filter_map(|kind| self.lane_capacity(kind));
        let in_lane = lanes.fold(plain.min(slots), usize::min);
        self.bounds =
            [plain, in_lane].map(|room| self.backlog.finished().saturating_add(room as u64));
    }

    /// As `update_bounds`, after a delayed task has been added.
    #[inline]
    pub fn lower_bounds(&mut self) {
        self.bounds = self.bounds.map(|bound| bound.saturating_sub(1));
    }

    #[inline]
    pub fn wants_monitor(&self) -> bool {
        self.spec().growth == Growth::Auto || self.spec().stuck_after.is_some()
    }

    /// When the first in line gives up.
    pub fn line_timeout(&self) -> Moment {
        match (&self.spec().rejection, self.line.oldest()) {
            (Rejection::Block { timeout: Some(timeout) }, Some(since)) => since + *timeout,
            _ => Moment::NEVER,
        }
    }

    /// Takes a task out of wherever it waits, freeing its slot.
    pub fn withdraw(&mut self, cell: &CellRef) -> Option<Job> {
        let job = match cell.place() {
            Place::Inbox(_) | Place::Sorted(_) => self.backlog.remove(cell),
            Place::Delayed(slot) => {
                self.timers.delayed.due(slot, cell)?;
                self.remove_delayed(slot)
            }
            Place::InTransit | Place::Forked | Place::Running(_) => None,
        };
        self.line.forget(&job);
        job
    }

    #[inline]
    pub fn remove_delayed(&mut self, slot: u32) -> Option<Job> {
        let job = self.timers.delayed.remove(slot)?;
        Some(self.released(job))
    }

    pub fn remove_oldest_delayed(&mut self) -> Option<Job> {
        let (slot, ..) = self.timers.delayed.iter().next()?;
        self.remove_delayed(slot)
    }

    /// A delayed task that is between two attempts has its key's permit.
    #[inline]
    pub fn released(&mut self, mut job: Job) -> Job {
        if job.has_lane() {
            self.backlog.head().release(&mut job);
        }
        job
    }

    /// Queues up to `most` delayed tasks that are due by `now`.
    pub fn release_due(&mut self, now: Moment, most: usize) {
        for job in std::iter::from_fn(|| self.timers.delayed.pop_due(now)).take(most) {
            self.backlog.push(job);
        }
    }

    /// Whether a task may yet become runnable, even after shutdown.
    pub fn expects_work(&self, may_fork: bool) -> bool {
        self.timers.delayed.len() > 0
            || self.backlog.held() > 0
            || (may_fork && self.backlog.load() > 0)
    }

    /// Whether slots are taken by tasks that wait for a time, or behind one that does.
    pub fn is_waiting_for_timers(&self) -> bool {
        self.slots_of_delays() + self.timers.delayed.retrying() > 0
    }

    /// Whether it has no task but the next runs of schedules.
    pub fn is_idle(&self) -> bool {
        self.backlog.load() == 0 && self.roster.awake() == 0 && self.timers.delayed.one_shots() == 0
    }

    /// Whether it has shut down and run everything.
    pub fn is_over(&self) -> bool {
        self.phase != PoolState::Running
            && self.backlog.load() == 0
            && self.timers.delayed.len() == 0
    }
}
