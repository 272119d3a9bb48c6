//! A pool's shared core, and the one routine that acts on every change of its state.

use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::events::Events;
use super::ledger::{Fate, Ledger};
use super::progress::Progress;
use super::ready::Ready;
use super::sampling::Sampler;
use super::state::State;
use super::thread_settings::Baseline;
use super::verdict::Verdict;
use super::{Pool, PoolHooks, PoolState, RejectionHandler, ThreadFactory, WorkQueue};
use crate::report;
use crate::spec::{Discipline, Spec};
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use crate::sync::{Clock, Guard, Lock, Moment};
use crate::task::{CellRef, Claim, Job, Place, Site, TaskError};

/// What can change while a pool runs.
#[derive(Clone)]
pub(crate) struct Setup {
    pub spec: Spec,
    pub handler: Option<Arc<dyn RejectionHandler>>,
    pub overflow: Option<Pool>,
    pub factory: Option<Arc<dyn ThreadFactory>>,
}

impl Setup {
    /// Whether a worker started under `self` is what `other` would start.
    pub(super) fn has_same_threads(&self, other: &Self) -> bool {
        let factory = |setup: &Self| setup.factory.as_ref().map(|it| Arc::as_ptr(it).cast::<()>());
        self.spec.threads == other.spec.threads && factory(self) == factory(other)
    }
}

/// What a pool keeps for life.
#[derive(Default)]
pub(crate) struct Fixtures {
    pub queue: Option<Box<dyn WorkQueue>>,
    pub hooks: Vec<Arc<dyn PoolHooks>>,
    pub clock: Clock,
}

/// Copies of state that hot paths read without the lock. They are written under it.
pub(super) struct Signals {
    /// Changes when workers must check whether they are still wanted. Never 0.
    pub review: AtomicU64,
    pub stopping: AtomicBool,
    /// A forked task could get a thread: one sleeps with no scout out, or one may be started.
    pub wants_thief: AtomicBool,
    pub timings: AtomicBool,
    /// In nanoseconds; zero for none.
    queue_timeout: AtomicU64,
}

impl Signals {
    #[inline]
    pub fn queue_timeout(&self) -> Option<Duration> {
        Some(self.queue_timeout.load(Relaxed)).filter(|&nanos| nanos > 0).map(Duration::from_nanos)
    }
}

pub(crate) struct Engine {
    pub(super) state: CachePadded<Lock<State>>,
    pub(super) progress: CachePadded<Progress>,
    /// Idle workers that are polling.
    pub(super) spinners: CachePadded<AtomicUsize>,
    pub(super) signals: Signals,
    pub name: Arc<str>,
    pub clock: Clock,
    pub(super) discipline: Discipline,
    pub(super) honours_priority: bool,
    pub(super) hooks: Box<[Arc<dyn PoolHooks>]>,
    pub(super) baseline: Baseline,
    pub(super) ledger: Ledger,
    pub(super) events: Events,
    /// Runs the rejection handler for async callers.
    pub(super) handler_pool: OnceLock<Pool>,
}

impl Engine {
    pub(super) fn new(name: &str, setup: Setup, fixtures: Fixtures) -> Arc<Self> {
        let ready = Ready::new(&setup.spec, fixtures.queue);
        let engine = Arc::new(Self {
            discipline: setup.spec.discipline,
            honours_priority: setup.spec.honours_priority(),
            state: CachePadded::new(Lock::new(State::new(setup, ready))),
            progress: CachePadded::new(Progress::new()),
            spinners: CachePadded::new(AtomicUsize::new(0)),
            signals: Signals {
                review: AtomicU64::new(1),
                stopping: AtomicBool::new(false),
                wants_thief: AtomicBool::new(true),
                timings: AtomicBool::new(true),
                queue_timeout: AtomicU64::new(0),
            },
            name: name.into(),
            clock: fixtures.clock,
            hooks: fixtures.hooks.into(),
            baseline: Baseline::of_process(),
            ledger: Ledger::default(),
            events: Events::default(),
            handler_pool: OnceLock::new(),
        });
        engine.publish_spec(&mut engine.state.lock());
        engine
    }

    pub fn setup(&self) -> Arc<Setup> {
        self.state.lock().setup.clone()
    }

    /// Changes every live setting in one step. What is fixed for life must be the same.
    pub fn apply(self: &Arc<Self>, setup: Setup) {
        let mut state = self.state.lock();
        let _old = std::mem::replace(&mut state.setup, Arc::new(setup));
        state.retry_at = Moment(0);
        state.adopt_spec();
        self.publish_spec(&mut state);
        // Whoever waits under the old policy or timeout must look again.
        let blocked: Vec<_> = state.blocked.notify_all().collect();
        self.review(state);
        wake_all(blocked);
    }

    fn publish_spec(&self, state: &mut State) {
        let timeout = Moment(0) + state.spec().queue_timeout.unwrap_or_default();
        self.signals.queue_timeout.store(timeout.0, Relaxed);
        self.signals.timings.store(state.spec().timings, Relaxed);
        state.sampler = self.new_sampler();
    }

    pub(super) fn new_sampler(&self) -> Sampler {
        if self.signals.timings.load(Relaxed) { Sampler::default() } else { Sampler::OFF }
    }

    /// Makes every worker, busy or asleep, check whether it is still wanted.
    pub(super) fn review(self: &Arc<Self>, state: Guard<'_, State>) {
        self.signals.review.fetch_add(1, Relaxed);
        let sleepers = state.sleepers.clone();
        self.settle(state);
        sleepers.into_iter().for_each(Wake::wake);
    }

    /// Does whatever the state now calls for, and unlocks it.
    pub(super) fn settle(self: &Arc<Self>, mut state: Guard<'_, State>) {
        state.refresh(&self.progress);
        let closing = state.phase != PoolState::Running;
        let scout = state.recruit(&self.progress);
        // Each worker that leaves a closing pool comes back here and so wakes the next.
        let leaver = (closing && !state.expects_work()).then(|| state.sleepers.last().cloned());
        let submitter = self.next_submitter(&mut state);
        let mut watchers = Vec::new();
        if !state.watchers.is_empty() && state.is_idle() {
            watchers.extend(state.watchers.notify_all());
        }
        let wanted = state.threads_wanted();
        let wanted = if wanted > 0 && self.may_start(&state) { wanted } else { 0 };
        let launches: Vec<_> = (0..wanted).map(|_| state.reserve_thread(None)).collect();
        let timekeeper = self.timekeeper_orders(&mut state);
        let ended = matches!(state.phase, PoolState::Shutdown | PoolState::Stop)
            && (state.live == 0 && state.load() == 0 && !state.expects_work());
        if ended {
            state.phase = PoolState::Tidying;
        }
        state.limit = state.fast_limit();
        self.advertise_thieves(&state);
        drop(state);

        scout.into_iter().chain(leaver.flatten()).for_each(Wake::wake);
        wake_all(submitter.into_iter().chain(watchers));
        launches.into_iter().for_each(|launch| drop(self.launch(launch)));
        self.direct_timekeeper(timekeeper);
        if ended {
            self.terminate();
        }
    }

    /// The waker of a blocked submitter that should try again. While others wait, the next worker
    /// to finish will come back here.
    fn next_submitter(&self, state: &mut State) -> Option<Waker> {
        // One that has been woken may be a future that nobody polls, so unless the queue is fair
        // those behind it do not wait for it.
        let reach = if state.spec().fair { 1 } else { 8 };
        if !state.blocked.has_sleeper_among_first(reach) {
            return None;
        }
        state.watch(&self.progress);
        let room =
            state.load() < state.threads || state.threads < state.ceiling || state.has_slot();
        let delay_room = state.timers.delayed.len() > 0 && state.has_slot_for_delay();
        let waker = (room || delay_room || state.phase != PoolState::Running)
            .then(|| state.blocked.notify_all().next())?;
        if !state.blocked.has_sleeper_among_first(reach) {
            self.progress.unwatch();
        }
        waker
    }

    /// Settles the pool as a worker runs out of tasks. Every blocked submitter looks again, since
    /// those that were woken first could not or did not use the room.
    pub(super) fn settle_with_spare_worker(self: &Arc<Self>, mut state: Guard<'_, State>) {
        let blocked: Vec<_> =
            if state.spec().fair { Vec::new() } else { state.blocked.notify_all().collect() };
        self.call_thief_or_settle(state);
        wake_all(blocked);
    }

    /// Counts a task as finished.
    #[inline]
    pub(super) fn finish(self: &Arc<Self>) {
        if self.progress.finish() {
            self.make_room();
        }
    }

    #[cold]
    pub(super) fn make_room(self: &Arc<Self>) {
        let state = self.state.lock();
        self.progress.unwatch();
        self.settle(state);
    }

    /// Takes a task out of the pool, if it is waiting there.
    pub(super) fn withdraw(self: &Arc<Self>, cell: &CellRef) -> Option<CellRef> {
        let mut state = self.state.lock();
        let was_delayed = matches!(cell.place(), Place::Delayed(_));
        let withdrawn = state.withdraw(cell)?;
        // One timer fewer of many matters only to those who wait for room.
        if !(was_delayed && state.timers.delayed.len() > 0 && state.blocked.is_empty()) {
            self.settle(state);
        }
        Some(withdrawn)
    }

    /// Counts a task that will never run, and makes its error.
    pub(super) fn condemn(&self, site: &'static Site, verdict: &Verdict) -> TaskError {
        let error = verdict.error(site, &self.name);
        self.ledger.count(site, Fate::of(&error));
        error
    }

    pub(super) fn fail(&self, claim: Claim, verdict: &Verdict) {
        let error = self.condemn(claim.site(), verdict);
        claim.fail(error);
    }

    /// Ends tasks that have been taken out of the pool.
    pub(super) fn fail_all(&self, jobs: impl IntoIterator<Item = Job>, verdict: &Verdict) {
        jobs.into_iter().filter_map(Job::claim).for_each(|claim| self.fail(claim, verdict));
    }

    /// Ends a task that has not started, wherever it waits. Returns false if it is too late.
    pub(super) fn revoke(
        self: &Arc<Self>,
        site: &'static Site,
        cell: &CellRef,
        verdict: &Verdict,
    ) -> bool {
        let claim = self.claim_back(site, cell);
        claim.map(|claim| self.fail(claim, verdict)).is_some()
    }

    /// Takes a task that has not started out of the pool, and claims it.
    pub(super) fn claim_back(
        self: &Arc<Self>,
        site: &'static Site,
        cell: &CellRef,
    ) -> Option<Claim> {
        if cell.is_claimed() {
            return None;
        }
        self.withdraw(cell).and_then(|cell| Job::from_parts((site, cell)).claim()).or_else(|| {
            // It is on its way to or from the queue, so it is looked for again once it is ours.
            Job::second(site, cell).claim().inspect(|_| drop(self.withdraw(cell)))
        })
    }
}

/// Wakers are user code, so they are woken outside the lock and their panics are contained.
pub(super) fn wake_all(wakers: impl IntoIterator<Item = Waker>) {
    for waker in wakers {
        report::contain("a waker", || waker.wake());
    }
}
