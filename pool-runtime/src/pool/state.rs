//! What the pool's lock guards, and the rules that follow from it.
//!
//! # Load
//!
//! The *load* is the number of tasks that are queued or running: `accepted`, kept here, less the
//! count in [`Progress`], which workers raise without the lock. A worker raises it *before* the
//! task's handle resolves, so whoever has seen a result also sees that worker as free. A stale
//! count only overstates the load, so every "no" is checked against a fresh one.
//!
//! # Waking
//!
//! 1. A worker goes to sleep only under the lock, having seen the queue empty. Submitters push
//!    under the same lock, so a task never slips in between the look and the sleep.
//! 2. An awake worker with no task looks at the queue before it sleeps. So a task can be left
//!    waiting only if the load exceeds the workers awake, and only then is a sleeper woken.
//! 3. One woken worker at a time is the *scout*; while there is one, nobody need wake another. A
//!    scout that takes a task or retires gives up the role under the lock and applies rule 2.
//!    Others are woken beside it only for tasks long enough to repay the waking.
//!    A worker that crowds another on tiny tasks may stop with tasks still queued, but only as the
//!    scout or while there is one.
//! 4. The most recent sleeper is woken first, so that the others reach their keep-alive.
//! 5. A submitter that waits for room sets a flag in `Progress`, and then reads the count. A
//!    worker's increment is ordered against that, by the word they share or by the lock under which
//!    workers take tasks: it comes first and is seen, or comes second and sees the flag.
//!
//! # Retirement
//!
//! A worker leaves `threads` under the lock, having seen either the queue empty or a surplus, so
//! workers that time out together stop at `core`. A task queued after that sees the lower count.
//!
//! # Shutdown
//!
//! `phase` changes under the lock, so each submission is either accepted before it or refused.
//! Every change off the fast path ends in `Engine::settle`, which alone starts threads, wakes
//! waiters and moves to `Tidying`, so the terminated hook runs once.

use std::sync::Arc;
use std::task::Waker;

use super::activity::Seat;
use super::lanes::Lanes;
use super::progress::Progress;
use super::ready::Ready;
use super::sampling::{Sampler, Stamp};
use super::timers::Timers;
use super::{PoolState, Resize, Setup};
use crate::spec::{DEFAULT_CAPACITY, Discipline, Growth, Spec};
use crate::sync::{Clock, Moment, Parker, WaitList, thread};
use crate::task::{CellRef, Job, MakeJob, Place};

/// Where a new task can go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    NewThread,
    Queue,
    Full,
}

/// How many tasks had finished at some moment of real time.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub at: Moment,
    pub finished: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Scout {
    /// The address of its parker.
    pub parker: usize,
    /// When it was woken, or last looked.
    pub since: Mark,
}

impl Scout {
    pub fn new(parker: &Arc<Parker>, since: Mark) -> Self {
        Self { parker: Arc::as_ptr(parker).addr(), since }
    }
}

#[repr(C)] // What the fast path uses comes first.
pub(super) struct State {
    pub accepted: u64,
    /// While `accepted` is below this, a plain task may be queued with no other check.
    pub limit: u64,
    /// The last count read from `Progress`.
    pub finished: u64,
    pub submitted: u64,
    pub stamp: Stamp,
    pub sampler: Sampler,
    pub scout: Option<Scout>,
    /// Submitters wake up to this many workers without waiting for the scout.
    pub fan_out: usize,
    pub sleepers: Vec<Arc<Parker>>,
    /// Workers, counted from the decision to start them until they retire.
    pub threads: usize,
    pub ready: Ready,

    pub phase: PoolState,
    pub setup: Arc<Setup>,
    /// The most threads allowed now: `max`, or less under `growth: auto`.
    pub ceiling: usize,
    pub largest: usize,
    /// Threads that must end before the pool does: workers, retiring ones and the timekeeper.
    pub live: usize,
    /// Workers started, for their names.
    pub started: u64,
    /// After a failed start, no optional thread is tried before this.
    pub retry_at: Moment,
    pub seats: Vec<Arc<Seat>>,
    pub join_handles: Vec<thread::JoinHandle<()>>,
    /// A worker that is ending the process, and so must not be joined. Its handle may come later.
    pub exiting: Option<thread::ThreadId>,
    pub lanes: Lanes,
    pub timers: Timers,
    /// Submitters that wait for room.
    pub blocked: WaitList,
    /// Threads that wait for the pool to be idle or to end.
    pub watchers: WaitList,
    /// Tasks in `sleep`.
    pub nappers: WaitList,
    pub resizes: Vec<Resize>,
}

impl State {
    pub fn new(setup: Setup, ready: Ready) -> Self {
        let mut state = Self {
            accepted: 0,
            limit: 0,
            finished: 0,
            submitted: 0,
            stamp: Stamp::NONE,
            sampler: Sampler::default(),
            scout: None,
            fan_out: 0,
            sleepers: Vec::new(),
            threads: 0,
            ready,
            phase: PoolState::Running,
            setup: Arc::new(setup),
            ceiling: 0,
            largest: 0,
            live: 0,
            started: 0,
            retry_at: Moment(0),
            seats: Vec::new(),
            join_handles: Vec::new(),
            exiting: None,
            lanes: Lanes::default(),
            timers: Timers::default(),
            blocked: WaitList::default(),
            watchers: WaitList::default(),
            nappers: WaitList::default(),
            resizes: Vec::new(),
        };
        state.adopt_spec();
        state
    }

    pub fn spec(&self) -> &Spec {
        &self.setup.spec
    }

    /// Brings what derives from the spec in line with it.
    pub fn adopt_spec(&mut self) {
        let spec = &self.setup.spec;
        self.ceiling = match spec.growth {
            Growth::Auto => self.threads.clamp(spec.core.max(1), spec.max),
            _ => spec.max,
        };
        self.ready.fit(spec);
    }

    /// The load as of the last `refresh`.
    #[inline]
    pub fn load(&self) -> usize {
        (self.accepted - self.finished) as usize
    }

    pub fn refresh(&mut self, progress: &Progress) {
        self.finished = progress.finished();
    }

    /// Waking rule 5: refreshes, having made sure that the next task to finish settles the pool.
    pub fn watch(&mut self, progress: &Progress) {
        progress.watch();
        self.ready.meet_readers();
        self.refresh(progress);
    }

    /// Runnable tasks that no worker is free for.
    pub fn backlog(&self) -> usize {
        self.load().saturating_sub(self.threads)
    }

    /// Tasks that take a slot without being runnable yet.
    fn held(&self) -> usize {
        self.lanes.waiting()
            + if self.spec().honours_delay() { self.timers.delayed.one_shots() } else { 0 }
    }

    /// Accepted tasks that no worker has, or is free for. The next run of a schedule is not one.
    pub fn queued(&self) -> usize {
        self.backlog() + self.lanes.waiting() + self.timers.delayed.one_shots()
    }

    pub fn slots_taken(&self) -> usize {
        self.backlog() + self.held()
    }

    pub fn has_slot(&self) -> bool {
        self.slots_taken() < self.spec().capacity
    }

    /// On a pool that is not for delays they have an allowance apart from the queue.
    pub fn has_slot_for_delay(&self) -> bool {
        if self.spec().honours_delay() {
            self.has_slot()
        } else {
            self.timers.delayed.one_shots() < self.spec().capacity.max(DEFAULT_CAPACITY)
        }
    }

    /// The threads to have before any task is left waiting.
    pub fn eager_threads(&self) -> usize {
        match self.spec().growth {
            Growth::QueueFirst => self.spec().core.max(1),
            Growth::ThreadsFirst | Growth::Auto => self.ceiling,
        }
    }

    /// The threads to start for tasks that are already queued. Those released by a timer or a key
    /// did not come by `route`, and may have overfilled the queue.
    pub fn threads_wanted(&self) -> usize {
        let up_to = |threads: usize, tasks: usize| tasks.min(threads.saturating_sub(self.threads));
        let excess = self.backlog().saturating_sub(self.spec().capacity);
        up_to(self.eager_threads(), self.backlog()).max(up_to(self.ceiling, excess))
    }

    /// Java's order, except that a free worker counts as room.
    pub fn route(&self, may_start: bool) -> Route {
        let can_grow = may_start && self.threads < self.ceiling;
        if can_grow && self.threads < self.spec().core {
            Route::NewThread
        } else if self.load() < self.threads {
            Route::Queue
        } else if can_grow && self.threads < self.eager_threads() {
            Route::NewThread
        } else if self.threads > 0 && self.has_slot() {
            Route::Queue
        } else if can_grow {
            Route::NewThread
        } else {
            Route::Full
        }
    }

    /// The bound below which `route` is sure to say `Queue`, whatever finishes meanwhile.
    pub fn fast_limit(&self) -> u64 {
        let spec = self.spec();
        if self.phase != PoolState::Running
            || self.threads < spec.core.max(1)
            || (spec.fair && !self.blocked.is_empty())
            || (self.wants_monitor() && !self.timers.is_monitoring())
            || self.ready.can_refuse()
        {
            return 0;
        }
        let growing = self.threads < self.eager_threads();
        let slots = if growing { 0 } else { spec.capacity.saturating_sub(self.held()) };
        (self.finished + self.threads as u64).saturating_add(slots as u64)
    }

    pub fn wants_monitor(&self) -> bool {
        self.spec().growth == Growth::Auto || self.spec().stuck_after.is_some()
    }

    #[inline]
    pub fn next_stamp(&mut self, clock: &Clock) -> Stamp {
        self.stamp = self.stamp.next(self.sampler.sample(clock));
        self.stamp
    }

    /// Makes a task runnable, whether or not there is room.
    #[inline(always)]
    pub fn enqueue(&mut self, job: impl MakeJob, priority: i32, clock: &Clock) {
        let stamp = self.next_stamp(clock);
        self.ready.push(stamp, job, priority);
        self.accepted += 1;
    }

    /// Makes a task that was held back runnable. A worker that waits for it can now run it, so
    /// the waker to be woken is returned.
    #[must_use]
    #[inline]
    pub fn release(
        &mut self,
        job: &mut Option<Job>,
        priority: i32,
        clock: &Clock,
    ) -> Option<Waker> {
        let waiter = job.as_ref().and_then(Job::cell).and_then(CellRef::take_waker);
        self.enqueue(job, priority, clock);
        waiter
    }

    /// Releases up to `most` delayed tasks that are due by `now`, and returns how many.
    #[inline(always)]
    pub fn release_due(
        &mut self,
        now: Moment,
        most: usize,
        clock: &Clock,
        wakers: &mut Vec<Waker>,
    ) -> usize {
        let (mut job, mut released) = (None, 0);
        while released < most
            && self.timers.delayed.may_have_due(now)
            && let Some(priority) = self.timers.delayed.pop_due(now, &mut job)
        {
            wakers.extend(self.release(&mut job, priority, clock));
            released += 1;
        }
        released
    }

    /// Takes a task out of wherever it waits, freeing its slot. Returns the pool's reference to it.
    pub fn withdraw(&mut self, cell: &CellRef) -> Option<CellRef> {
        let reference = |mut job| Some(Job::take_parts(&mut job)?.1);
        match cell.place() {
            Place::Queued(key) => {
                reference(self.ready.remove(key, cell)).inspect(|_| self.accepted -= 1)
            }
            Place::Delayed(slot) => self.timers.delayed.remove(slot, cell),
            Place::InLane { lane, slot } => reference(self.lanes.remove(lane, slot, cell)),
            Place::InTransit | Place::Forked | Place::Running(_) => None,
        }
    }

    /// Takes out the earliest arrival.
    pub fn evict(&mut self) -> Option<Job> {
        let queued = (self.backlog() > 0).then(|| self.ready.remove_oldest()).flatten();
        let queued = queued.inspect(|_| self.accepted -= 1);
        queued
            .or_else(|| self.lanes.remove_oldest())
            .or_else(|| self.spec().honours_delay().then(|| self.timers.delayed.remove_oldest())?)
    }

    /// Takes out every runnable task that no worker is free for, in the order they would have
    /// run, and every task behind a key.
    pub fn drain(&mut self) -> Vec<Job> {
        let mut jobs: Vec<_> = std::iter::from_fn(|| self.ready.pop()).collect();
        self.accepted -= jobs.len() as u64;
        let promised = self.threads.saturating_sub(self.load()).min(jobs.len());
        for job in jobs.drain(..promised) {
            self.stamp = self.stamp.next(None);
            self.ready.push(self.stamp, job, 0);
            self.accepted += 1;
        }
        jobs.into_iter().chain(self.lanes.drain()).collect()
    }

    /// Whether a task may yet become runnable, even after shutdown.
    pub fn expects_work(&self) -> bool {
        let may_fork = self.spec().discipline == Discipline::Stealing && self.load() > 0;
        self.timers.delayed.len() > 0 || self.lanes.waiting() > 0 || may_fork
    }

    pub fn is_idle(&self) -> bool {
        self.load() == 0 && self.awake() == 0 && !self.expects_work() && self.blocked.is_empty()
    }

    #[inline]
    pub fn awake(&self) -> usize {
        self.threads - self.sleepers.len()
    }

    #[inline]
    pub fn may_recruit(&self) -> bool {
        !self.sleepers.is_empty() && (self.scout.is_none() || self.awake() < self.fan_out)
    }

    /// Waking rules 2 and 3: picks a sleeper to wake, if one is needed.
    pub fn recruit(&mut self, progress: &Progress) -> Option<Arc<Parker>> {
        self.may_recruit().then(|| self.summon_if_short(progress))?
    }

    pub fn summon_if_short(&mut self, progress: &Progress) -> Option<Arc<Parker>> {
        let awake = self.awake();
        if self.load() > awake {
            self.refresh(progress);
        }
        (self.load() > awake).then(|| self.summon())?
    }

    pub fn summon(&mut self) -> Option<Arc<Parker>> {
        let sleeper = self.sleepers.pop()?;
        let now = || Mark { at: Clock::System.now(), finished: self.finished };
        self.scout.get_or_insert_with(|| Scout::new(&sleeper, now()));
        Some(sleeper)
    }
}
