//! The state that a pool's parts share, its lock and its life cycle.
//!
//! Whoever changes the state, other than by simply queueing a task, ends by calling
//! [`Engine::settle`]. That alone lets blocked submitters go, starts threads, summons the timer
//! thread and ends the pool, so no change can forget one of them.
//!
//! # Waking
//!
//! A worker is *asleep* while it is in the roster's list of sleepers, and otherwise *awake*.
//!
//! 1. A worker falls asleep only under the lock, having found no task that may start. Submitters
//!    push under the same lock, so no task slips in between the look and the sleep.
//! 2. An awake worker with no task looks for one before it sleeps. So a task can be left waiting
//!    only if more are runnable than workers are awake, and only then is a sleeper woken.
//! 3. Only a few wake-ups are under way at a time. A worker that has been woken takes its task and
//!    settles the pool, which applies rule 2 again. So a burst wakes as many as it needs, and a
//!    stream of tiny tasks does not pay for waking each.
//! 4. The most recent sleeper is woken first, so that the others reach their keep-alive.
//! 5. While the workers that are awake keep up with tiny tasks, another would only contend with
//!    them. So one sleeper *stands by*: nobody is woken while it does and a worker is awake, and it
//!    looks again by itself after a moment.
//!
//! # Retirement and shutdown
//!
//! A worker leaves the count of threads under the lock, having seen no task or a surplus, so
//! workers that time out together stop at `core`. A task queued after that sees the lower count.
//! The phase changes under the lock too, so each submission is either accepted before or refused.

mod abort;
mod handle;
mod launch;
mod lifecycle;
mod parts;
mod roster;
mod saturation;
mod settle;
mod snapshot;
mod state;
mod thread_settings;
mod ticket;
mod timekeeper;

use std::fmt::Display;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crossbeam_utils::CachePadded;
pub use handle::Pool;
pub(crate) use handle::{EngineRef, WeakPool, on_new_engine};
pub(crate) use launch::Launch;
pub use launch::WorkerThread;
pub use parts::{PoolHooks, RejectionHandler, TaskInfo, ThreadFactory};
pub(crate) use saturation::Saturation;
pub(crate) use state::State;
use thread_settings::Baseline;
pub use ticket::Ticket;

use super::backlog::{Source, Stealing, WorkQueue};
use super::metrics::{Demand, EventKind, Events, Ledger, Listener, Sampler};
use super::sizing::Sizer;
use crate::platform::fork;
use crate::spec::{Discipline, Spec};
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use crate::sync::{Clock, Guard, Lock, Moment};
use crate::task::Reason;
use crate::unwind::lock;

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
    pub fn has_same_threads(&self, other: &Self) -> bool {
        let factory = |setup: &Self| setup.factory.as_ref().map(|it| Arc::as_ptr(it).cast::<()>());
        self.spec.threads == other.spec.threads && factory(self) == factory(other)
    }
}

/// What a pool keeps for life.
#[derive(Default)]
pub(crate) struct Fixtures {
    pub queue: Option<Box<dyn WorkQueue>>,
    /// What made `queue`, for a forked child to make another.
    pub make_queue: Option<fn() -> Box<dyn WorkQueue>>,
    pub hooks: Vec<Arc<dyn PoolHooks>>,
    pub clock: Clock,
}

/// The whole life of a worker with this name. Workers are a layer above, so the engine is given it.
type Work = fn(&Arc<Engine>, String, Launch);

pub(crate) type Locked<'a> = Guard<'a, State>;

/// Copies of state that hot paths read without the lock. They are written under it.
pub(crate) struct Signals {
    /// Changes when workers must check whether they are still wanted.
    pub review: AtomicU64,
    /// Every running task should stop.
    pub stopping: AtomicBool,
    /// False while each task must pass through the backlog, as under a rate.
    pub may_fork: AtomicBool,
    pub timings: AtomicBool,
    pub queue_timeout: TimeLimit,
    pub timeout: TimeLimit,
    /// When the timer thread will next look for expired tasks.
    pub next_expiry: AtomicU64,
}

/// An `Option<Duration>` that can be read without a lock.
pub(crate) struct TimeLimit(AtomicU64);

impl TimeLimit {
    #[inline]
    pub fn get(&self) -> Option<Duration> {
        Some(self.0.load(Relaxed)).filter(|&nanos| nanos > 0).map(Duration::from_nanos)
    }

    fn set(&self, limit: Option<Duration>) {
        self.0.store((Moment(0) + limit.unwrap_or_default()).0, Relaxed);
    }
}

pub(crate) struct Engine {
    state: CachePadded<Lock<State>>,
    pub signals: Signals,
    /// That of the process that made it. See `platform::fork`.
    generation: u32,
    pub discipline: Discipline,
    pub honours_priority: bool,
    pub clock: Clock,
    pub name: Arc<str>,
    pub hooks: Box<[Arc<dyn PoolHooks>]>,
    pub source: Source,
    pub stealing: Stealing,
    pub ledger: CachePadded<Ledger>,
    demand: Demand,
    pub events: CachePadded<Events>,
    pub baseline: Baseline,
    /// Runs the rejection handler for async callers.
    pub handler_pool: OnceLock<Pool>,
    /// The same as in `state`, under a lock that a forked child can take.
    setup: Mutex<Arc<Setup>>,
    /// Why tasks are refused, once they are.
    refusal: OnceLock<Reason>,
    sizer: Mutex<Sizer>,
    make_queue: Option<fn() -> Box<dyn WorkQueue>>,
    pub work: Work,
}

impl Engine {
    fn new(name: &str, setup: Setup, fixtures: Fixtures, work: Work) -> Arc<Self> {
        let (name, setup): (Arc<str>, _) = (name.into(), Arc::new(setup));
        let state = State::new(setup.clone(), fixtures.queue, &fixtures.clock);
        let engine = Arc::new(Self {
            source: state.backlog.source(),
            state: CachePadded::new(Lock::new(state)),
            signals: Signals {
                review: AtomicU64::new(0),
                stopping: AtomicBool::new(false),
                may_fork: AtomicBool::new(true),
                timings: AtomicBool::new(true),
                queue_timeout: TimeLimit(AtomicU64::new(0)),
                timeout: TimeLimit(AtomicU64::new(0)),
                next_expiry: AtomicU64::new(Moment::NEVER.0),
            },
            generation: fork::generation(),
            discipline: setup.spec.discipline,
            honours_priority: setup.spec.honours_priority(),
            hooks: fixtures.hooks.into(),
            stealing: Stealing::new(),
            ledger: CachePadded::default(),
            demand: Demand::new(fixtures.clock.now()),
            events: CachePadded::new(Events::new(name.clone(), fixtures.clock.clone())),
            clock: fixtures.clock,
            name,
            baseline: Baseline::of_process(),
            handler_pool: OnceLock::new(),
            setup: Mutex::new(setup),
            refusal: OnceLock::new(),
            sizer: Mutex::default(),
            make_queue: fixtures.make_queue,
            work,
        });
        engine.adopt(&mut engine.lock());
        engine
    }

    #[inline(always)]
    pub fn lock(&self) -> Locked<'_> {
        self.state.lock()
    }

    /// False in a forked child, where the lock may be held for ever by a thread that is not there.
    #[inline(always)]
    pub fn is_ours(&self) -> bool {
        self.generation == fork::generation()
    }

    pub fn setup(&self) -> Arc<Setup> {
        let _no_fork = fork::postpone();
        lock(&self.setup).clone()
    }

    /// Changes every live setting in one step. What is fixed for life must be the same.
    pub fn apply(self: &Arc<Self>, setup: Setup) {
        let no_fork = fork::postpone();
        let mut state = self.lock();
        let old = std::mem::replace(&mut state.setup, Arc::new(setup));
        *lock(&self.setup) = state.setup.clone();
        drop(no_fork);
        state.roster.retry_at = Moment(0);
        let State { roster, setup, .. } = &mut *state;
        roster.adopt(&setup.spec);
        self.adopt(&mut state);
        let is_new_policy = old.spec.rejection != state.spec().rejection;
        let turned_away = if is_new_policy { self.reconsider_line(&mut state) } else { Vec::new() };
        self.review(state);
        self.end_all_expelled(turned_away);
    }

    /// Brings what derives from the settings, a pause or a stop in line with them.
    fn adopt(&self, state: &mut State) {
        let (signals, spec) = (&self.signals, &state.setup.spec);
        state.backlog.adopt(spec, state.is_paused);
        signals.queue_timeout.set(spec.queue_timeout);
        signals.timeout.set(spec.timeout);
        signals.timings.store(spec.timings, Relaxed);
        let may_fork = !state.backlog.is_throttled() && !signals.stopping.load(Relaxed);
        signals.may_fork.store(may_fork, Relaxed);
        if !may_fork {
            self.spill_forks(state);
        }
        self.resample(state);
    }

    /// Moves every fork to the backlog, where it can be found.
    pub fn spill_forks(&self, state: &mut State) {
        self.stealing
            .drain()
            .into_iter()
            .filter(|job| !job.is_inert())
            .for_each(|job| state.backlog.push(job));
    }

    /// Has the next arrival timed, if any are.
    pub fn resample(&self, state: &mut State) {
        let is_on = self.signals.timings.load(Relaxed);
        state.backlog.sampler = if is_on { Sampler::default() } else { Sampler::OFF };
    }

    pub fn listen(&self, listener: Listener) {
        self.events.listen(listener);
    }

    pub fn emit(&self, kind: EventKind, function: Option<&'static str>, message: impl Display) {
        self.events.emit(&[kind], || function, &message);
    }
}
