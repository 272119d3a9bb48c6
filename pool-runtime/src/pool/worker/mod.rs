//! A worker's life: `idle` finds a task, sleeps and retires, `busy` runs it, and `observe` times
//! it. The rules that they follow are in `state`.

mod busy;
mod idle;
mod observe;

use std::cell::Cell;
use std::sync::Arc;

use super::activity::Seat;
use super::home::{Home, Homes};
use super::launch::Launch;
use super::ready::Source;
use super::sampling::Stamp;
use super::state::Mark;
use super::tally::Tallies;
use super::{Engine, Setup};
use crate::report;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Parker, Scoped, Spinner, per_thread};
use crate::task::{CellRef, Job, MakeJob, Site, Sole};

/// A worker checks whether it is needed after each this many tasks in a row.
const CROWD_CHECK: usize = 1024;

per_thread! {
    static CURRENT: Scoped<Worker> = Scoped::new();
}

pub(super) struct Worker {
    pub engine: Arc<Engine>,
    pub homes: Homes,
    pub seat: Arc<Seat>,
    /// What the worker was started under.
    setup: Arc<Setup>,
    source: Source,
    parker: Arc<Parker>,
    spinner: Spinner,
    tallies: Tallies,
    has_hooks: bool,
    is_scout: Cell<bool>,
    /// Tasks found waiting since the queue was last empty.
    streak: Cell<usize>,
    /// How many tasks the pool had finished when this worker last spun.
    finished_at_spin: Cell<u64>,
    /// The pool's progress when the streak last reached a multiple of `CROWD_CHECK`.
    mark: Cell<Option<Mark>>,
    /// The start of a stretch in which it was only getting in another worker's way.
    crowding_since: Cell<Option<Mark>>,
    /// The last value of `Signals::review` acted on, or 0 to ask for a review.
    reviewed: Cell<u64>,
}

/// Calls `act` if this thread is one of `engine`'s workers.
#[inline(always)]
pub(super) fn with<R>(engine: &Arc<Engine>, act: impl FnOnce(&Worker) -> R) -> Option<R> {
    with_any(
        #[inline(always)]
        |worker| match worker {
            Some(worker) if worker.serves(engine) => Some(act(worker)),
            _ => None,
        },
    )
}

#[inline(always)]
pub(super) fn with_any<R>(act: impl FnOnce(Option<&Worker>) -> R) -> R {
    Scoped::get(&CURRENT, act)
}

pub(super) fn is_current(engine: &Arc<Engine>) -> bool {
    with(engine, |_| ()).is_some()
}

pub(super) fn current_engine() -> Option<Arc<Engine>> {
    with_any(|worker| Some(worker?.engine.clone()))
}

/// Takes a task for this thread, if it is a worker of this work-stealing pool and has room.
/// Otherwise returns it.
#[inline(always)]
pub(super) fn fork<J: MakeJob>(engine: &Arc<Engine>, job: J) -> Option<J> {
    with_any(
        #[inline(always)]
        |worker| match worker.filter(|worker| worker.serves(engine)) {
            Some(worker) => worker.seat.forks.push(engine, job),
            None => Some(job),
        },
    )
}

/// Runs an awaited task on this thread, if it is a worker of the task's pool and no promised
/// order forbids it. Returns whether it tried.
#[inline]
pub(super) fn help(engine: &Arc<Engine>, site: &'static Site, cell: &CellRef) -> bool {
    with(engine, |worker| worker.help(site, cell)) == Some(true)
}

/// As `help`, for the usual join of a fork: by its own worker, with nothing else attached to it.
/// Returns whether it was that, and has run.
#[inline(never)]
pub(super) fn join_fork(handle: Sole<'_>) -> bool {
    with_any(|worker| worker.is_some_and(|worker| worker.join_fork(handle)))
}

/// Keeps the home of a fork that this worker has joined, for its next one.
#[inline(never)]
pub(super) fn take_back(home: Home) {
    with_any(|worker| worker.map(|worker| worker.homes.take_back(home)));
}

/// The whole life of a worker.
pub(super) fn run(engine: &Arc<Engine>, name: String, launch: Launch) {
    engine.baseline.apply(&engine.name, Some(&launch.setup.spec.threads));
    let seat = Arc::new(Seat::new(name));
    let mut state = engine.state.lock();
    state.seats.push(seat.clone());
    let source = state.ready.source();
    drop(state);
    let worker = Worker {
        engine: engine.clone(),
        homes: Homes::new(engine),
        seat,
        setup: launch.setup,
        source,
        parker: Parker::new(),
        spinner: Spinner::new(),
        tallies: Tallies::default(),
        has_hooks: !engine.hooks.is_empty(),
        is_scout: Cell::new(false),
        streak: Cell::new(0),
        finished_at_spin: Cell::new(0),
        mark: Cell::new(None),
        crowding_since: Cell::new(None),
        reviewed: Cell::new(0),
    };
    for hooks in &engine.hooks {
        report::contain("a `thread_start` hook", || hooks.thread_start(&engine.name));
    }
    CURRENT.with(|current| current.set(&worker, || worker.work(launch.first)));
    for hooks in &engine.hooks {
        report::contain("a `thread_stop` hook", || hooks.thread_stop(&engine.name));
    }
    drop(worker);
    let mut state = engine.state.lock();
    state.live -= 1;
    engine.settle(state);
}

/// The task that a worker has taken. It is run where it lies: moving it costs more than that.
struct Taken {
    job: Option<Job>,
    stamp: Stamp,
}

impl Worker {
    fn work(&self, first: Option<Job>) {
        let mut taken = Taken { job: first, stamp: Stamp::NONE };
        let mut shown = None;
        while taken.job.is_some() || self.search(&mut taken) {
            let Some(site) = taken.job.as_ref().map(Job::site) else { continue };
            if shown.replace(std::ptr::from_ref(site)) != Some(site) {
                self.seat.set_function(site.name());
            }
            self.run_series(&self.tallies.of(&self.engine, site), &mut taken);
        }
    }

    #[inline(always)]
    fn serves(&self, engine: &Arc<Engine>) -> bool {
        Arc::ptr_eq(&self.engine, engine)
    }

    /// Whether nothing has changed that could make this worker unwanted.
    #[inline(always)]
    fn is_reviewed(&self) -> bool {
        self.reviewed.get() == self.engine.signals.review.load(Relaxed)
    }
}
