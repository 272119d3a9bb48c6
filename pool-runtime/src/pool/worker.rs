//! A worker's life: find a task, run it, sleep, retire. The rules it follows are in `state`.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::activity::Seat;
use super::engine::Verdict;
use super::forks::Forks;
use super::handle::Home;
use super::launch::Launch;
use super::ledger::{Arrival, Tallies};
use super::ready::Source;
use super::sampling::Stamp;
use super::state::{State, Summons};
use super::{Engine, PoolState, Setup, TaskInfo};
use crate::report;
use crate::spec::Discipline;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Clock, Guard, MODELLED, Moment, Pace, Parker, Scoped, Spinner, cpus, per_thread};
use crate::task::{CellRef, Job, Place, Site};

/// Tasks this short are finished soonest by the workers already awake: another would only fight
/// them for the queue.
const TINY_TASK: Duration = Duration::from_nanos(150);
/// How long a scout stands by before it checks on such workers again.
const STAND_BY: Duration = Duration::from_micros(100);

per_thread! {
    static CURRENT: Scoped<Worker> = Scoped::new();
}

pub(super) struct Worker {
    pub engine: Arc<Engine>,
    pub home: Home,
    pub seat: Arc<Seat>,
    pub forks: Option<Forks>,
    /// What the worker was started under.
    setup: Arc<Setup>,
    source: Source,
    parker: Arc<Parker>,
    spinner: Spinner,
    tallies: Tallies,
    is_scout: Cell<bool>,
    /// Tasks taken since the queue was last empty.
    streak: Cell<u32>,
    /// The last value of `Signals::review` acted on.
    reviewed: Cell<Option<u64>>,
}

/// Calls `act` if this thread is one of `engine`'s workers.
#[inline]
pub(super) fn with<R>(engine: &Arc<Engine>, act: impl FnOnce(&Worker) -> R) -> Option<R> {
    with_any(|worker| worker.filter(|worker| Arc::ptr_eq(&worker.engine, engine)).map(act))
}

#[inline]
pub(super) fn with_any<R>(act: impl FnOnce(Option<&Worker>) -> R) -> R {
    CURRENT.with(|current| current.get(act))
}

pub(super) fn is_current(engine: &Arc<Engine>) -> bool {
    with(engine, |_| ()).is_some()
}

pub(super) fn current_engine() -> Option<Arc<Engine>> {
    with_any(|worker| Some(worker?.engine.clone()))
}

/// Keeps a task for this thread, if it is one of `engine`'s work-stealing workers and has room.
#[inline]
pub(super) fn fork(engine: &Arc<Engine>, job: Job) -> Result<(), Job> {
    with_any(|worker| match worker {
        Some(Worker { engine: own, forks: Some(forks), seat, .. }) if Arc::ptr_eq(own, engine) => {
            forks.push(engine, seat, job)
        }
        _ => Err(job),
    })
}

/// Runs an awaited task on this thread, if it is a worker of the task's pool and no promised
/// order forbids it. Returns whether it tried.
#[inline]
pub(super) fn help(engine: &Arc<Engine>, site: &'static Site, cell: &CellRef) -> bool {
    let help = |worker: &Worker| {
        if let (Place::Forked, Some(forks)) = (cell.place(), &worker.forks) {
            let unclaimed = !cell.is_claimed();
            if unclaimed {
                forks.take(site, cell, |job| worker.run_task(job, Arrival::Nested, || ()));
            }
            return unclaimed;
        }
        let mut state = engine.state.lock();
        let may_run = matches!(cell.place(), Place::Queued(_)) && engine.discipline != Discipline::Strict;
        let Some(job) = may_run.then(|| state.withdraw(cell)).flatten() else { return false };
        engine.settle(state);
        worker.run_task(job, Arrival::Nested, || ());
        true
    };
    with(engine, help).unwrap_or(false)
}

/// The whole life of a worker.
pub(super) fn run(engine: &Arc<Engine>, name: String, launch: Launch) {
    engine.baseline.apply(&engine.name, Some(&launch.setup.spec.threads));
    let forks = (engine.discipline == Discipline::Stealing).then(Forks::new);
    let seat = Arc::new(Seat::new(name, forks.as_ref().map(Forks::stealer)));
    let mut state = engine.state.lock();
    state.seats.push(seat.clone());
    let source = state.ready.source();
    drop(state);
    let worker = Worker {
        engine: engine.clone(),
        home: Home::new(engine),
        seat,
        forks,
        setup: launch.setup,
        source,
        parker: Parker::new(),
        spinner: Spinner::new(),
        tallies: Tallies::default(),
        is_scout: Cell::new(false),
        streak: Cell::new(0),
        reviewed: Cell::new(None),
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

impl Worker {
    fn work(&self, first: Option<Job>) {
        if let Some(job) = first {
            self.run_root(job, Arrival::Direct);
        }
        while let Some((job, arrival)) = self.next_task() {
            self.run_root(job, arrival);
        }
    }

    /// Runs a task that counts in the load. The worker is busy until its forks are gone too.
    #[inline(always)]
    fn run_root(&self, job: Job, arrival: Arrival) {
        let Some(forks) = &self.forks else {
            return self.run_task(job, arrival, || self.engine.finish());
        };
        self.run_with_forks(forks, job, arrival);
    }

    #[inline(never)]
    fn run_with_forks(&self, forks: &Forks, job: Job, arrival: Arrival) {
        let mut next = Some((job, arrival));
        while let Some((job, arrival)) = next {
            let mut finished = false;
            self.run_task(job, arrival, || {
                finished = forks.is_empty();
                if finished {
                    self.engine.finish();
                }
            });
            next = forks.pop().map(|fork| (fork, Arrival::Direct));
            match (finished, next.is_some()) {
                (false, false) => self.engine.finish(),
                // The destructor of an unread result has forked.
                (true, true) => self.engine.state.lock().accepted += 1,
                _ => {}
            }
        }
    }

    /// Runs a task, calling `when_free` before its handle resolves.
    #[inline(always)]
    fn run_task(&self, job: Job, arrival: Arrival, when_free: impl FnOnce()) {
        let engine = &*self.engine;
        let Some(claim) = job.claim() else { return when_free() };
        if claim.deadline().is_some_and(|deadline| engine.clock.has_reached(deadline)) {
            when_free();
            return engine.fail(claim, &Verdict::EXPIRED);
        }
        let site = claim.site();
        let run = self.tallies.begin(engine, &self.seat, site, arrival);
        let info = TaskInfo::new(&engine.name, site);
        for hooks in &engine.hooks {
            report::contain("a `before_task` hook", || hooks.before_task(&info));
        }
        claim.run(&engine.name, |outcome| {
            for hooks in &engine.hooks {
                report::contain("an `after_task` hook", || hooks.after_task(&info, outcome));
            }
            run.end(&engine.clock, &self.seat, outcome);
            when_free();
        });
    }

    /// The next task, after sleeping if need be. `None` when the worker has retired.
    #[inline(always)]
    fn next_task(&self) -> Option<(Job, Arrival)> {
        if self.reviewed.get() == Some(self.engine.signals.review.load(Relaxed))
            && let Some(task) = self.poll()
        {
            self.streak.set(self.streak.get().saturating_add(1));
            return Some(task);
        }
        self.search()
    }

    #[inline(always)]
    fn poll(&self) -> Option<(Job, Arrival)> {
        let (stamp, job) = match &self.source {
            Source::Fifo(reader) => {
                let (stamp, job) = reader.pop(self.streak.get() > 1, Job::prefetch)?;
                (Stamp(stamp), job)
            }
            Source::Sorted(occupied) if occupied.load(Relaxed) => self.engine.state.lock().ready.pop()?,
            Source::Sorted(_) => return None,
        };
        Some((job, Arrival::Queued(stamp)))
    }

    fn poll_or_steal(&self) -> Option<(Job, Arrival)> {
        self.poll().or_else(|| Some((self.forks.as_ref()?.steal(&self.engine)?, Arrival::Direct)))
    }

    #[inline(never)]
    fn search(&self) -> Option<(Job, Arrival)> {
        let reviewed = self.reviewed.get() == Some(self.engine.signals.review.load(Relaxed));
        let pace = if self.streak.replace(1) > 1 || self.forks.is_some() { Pace::Trailing } else { Pace::Eager };
        if reviewed && let Some(task) = self.forks.as_ref().and_then(|_| self.poll_or_steal()).or_else(|| self.spin(pace)) {
            return Some(task);
        }
        let mut idle_since = None;
        loop {
            if !self.rest(&mut idle_since) {
                return None;
            }
            if let Some(task) = self.poll_or_steal() {
                self.spinner.woke();
                if self.is_scout.replace(false) {
                    let mut state = self.engine.state.lock();
                    state.scout = None;
                    self.engine.call_thief_or_settle(state);
                }
                return Some(task);
            }
        }
    }

    fn spin(&self, pace: Pace) -> Option<(Job, Arrival)> {
        if MODELLED {
            return None;
        }
        let others = self.engine.spinners.fetch_add(1, Relaxed);
        let task = (others < cpus().div_ceil(2)).then(|| self.spinner.spin(pace, || self.poll_or_steal()));
        self.engine.spinners.fetch_sub(1, Relaxed);
        task.flatten()
    }

    /// Sleeps until there may be a task. Returns false if the worker has retired instead.
    fn rest(&self, idle_since: &mut Option<Moment>) -> bool {
        let engine = &self.engine;
        self.tallies.flush(engine);
        let mut state = engine.state.lock();
        loop {
            self.reviewed.set(Some(engine.signals.review.load(Relaxed)));
            let outdated = !Arc::ptr_eq(&self.setup, &state.setup) && !self.setup.has_same_threads(&state.setup);
            if outdated || state.threads > state.ceiling {
                return self.retire(state, outdated);
            }
            if state.ready.len() > 0 {
                return true;
            }
            state.refresh(&engine.progress);
            let spec = state.spec();
            let mortal = state.threads > spec.core || spec.core_timeout;
            let mut since = || *idle_since.get_or_insert_with(|| engine.clock.now());
            let deadline = if mortal { since() + spec.keep_alive } else { Moment::NEVER };
            if self.forks.is_some() && engine.has_forks_after_asking(&state) {
                return true;
            }
            if engine.clock.has_reached(deadline) || (state.phase != PoolState::Running && !state.expects_work()) {
                return self.retire(state, false);
            }
            if self.is_scout.replace(false) {
                state.scout = None;
            }
            state.sleepers.push(self.parker.clone());
            if state.sleepers.len() == state.threads {
                state.ready.trim();
                state.sampler = engine.new_sampler();
            }
            if state.watchers.is_empty() { drop(state) } else { engine.settle(state) }
            self.seat.while_idle(|| engine.clock.park_until(&self.parker, deadline));
            state = engine.state.lock();
            match state.sleepers.iter().rposition(|sleeper| Arc::ptr_eq(sleeper, &self.parker)) {
                Some(index) => drop(state.sleepers.remove(index)),
                None => state = self.become_scout(state),
            }
        }
    }

    /// Takes up the role, and stands by while the others keep up with a stream of tiny tasks.
    /// As long as it does, nobody pays for waking anyone.
    fn become_scout<'a>(&'a self, mut state: Guard<'a, State>) -> Guard<'a, State> {
        self.is_scout.set(true);
        while let Some(summons) = state.scout.filter(|_| !MODELLED) {
            let others = (state.threads - state.sleepers.len() - 1) as u32;
            let now = Summons { at: Clock::System.now(), finished: self.engine.progress.finished() };
            let finished = u32::try_from(now.finished - summons.finished).unwrap_or(u32::MAX);
            if others == 0 || (now.at - summons.at) * others >= TINY_TASK * finished {
                break;
            }
            state.scout = Some(now);
            drop(state);
            self.seat.while_idle(|| std::thread::sleep(STAND_BY));
            state = self.engine.state.lock();
        }
        state
    }

    fn retire(&self, mut state: Guard<'_, State>, replace: bool) -> bool {
        if self.is_scout.get() {
            state.scout = None;
        }
        state.vacate(&self.seat);
        let replace = replace && state.spec().prestart;
        self.engine.call_thief_or_settle(state);
        if replace {
            self.engine.prestart();
        }
        false
    }
}

impl State {
    /// Stops counting a worker as one of the pool's threads.
    pub fn vacate(&mut self, seat: &Arc<Seat>) {
        self.threads -= 1;
        self.submitted += seat.forked();
        self.seats.retain(|other| !Arc::ptr_eq(other, seat));
        self.ready.trim();
    }
}
