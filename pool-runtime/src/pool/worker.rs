//! A worker's life: find a task, run it, sleep, retire. The rules it follows are in `state`.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::activity::Seat;
use super::engine::Verdict;
use super::forks::{Fork, Forks};

use super::launch::Launch;

use super::ready::Source;
use super::sampling::Stamp;
use super::state::{State, Summons};
use super::tally::{Tallies, Tally};
use super::{Engine, PoolState, Setup, TaskInfo};
use crate::report;
use crate::spec::Discipline;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{
    Clock, Guard, MODELLED, Moment, Pace, Parker, Scoped, Spinner, cpus, per_thread,
};
use crate::task::{CellRef, Claim, Ending, Job, Place, Site};

/// Tasks this short are finished soonest by the workers already awake: another would only fight
/// them for the queue.
const TINY_TASK: Duration = Duration::from_nanos(150);
/// How long a scout stands by before it checks on such workers again: at first, and at most.
const STAND_BY: [Duration; 2] = [Duration::from_micros(100), Duration::from_micros(400)];

/// Tasks this long are worth a wake-up each, at once rather than one after another.
const SLOW_TASK: Duration = Duration::from_micros(100);

per_thread! {
    static CURRENT: Scoped<Worker> = Scoped::new();
}

pub(super) struct Worker {
    pub engine: Arc<Engine>,

    pub seat: Arc<Seat>,
    pub forks: Option<Forks>,
    /// What the worker was started under.
    setup: Arc<Setup>,
    source: Source,
    parker: Arc<Parker>,
    spinner: Spinner,
    tallies: Tallies,
    is_scout: Cell<bool>,
    /// Tasks found waiting since the queue was last empty.
    streak: Cell<usize>,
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

/// Takes a task for this thread, if it is one of `engine`'s work-stealing workers and has room.
#[inline(never)]
pub(super) fn fork(engine: &Arc<Engine>, job: &mut Option<Job>) -> bool {
    with(engine, |worker| {
        worker.forks.as_ref().is_some_and(|forks| forks.push(engine, &worker.seat, job))
    }) == Some(true)
}

/// Runs an awaited task on this thread, if it is a worker of the task's pool and no promised
/// order forbids it. Returns whether it tried.
#[inline]
pub(super) fn help(engine: &Arc<Engine>, site: &'static Site, cell: &CellRef) -> bool {
    with(engine, |worker| worker.help(site, cell)) == Some(true)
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

/// The task that a worker has taken. It is run where it lies: moving it costs more than that.
#[derive(Default)]
struct Taken {
    job: Option<Job>,
    /// `None` if the task did not come through the queue.
    stamp: Option<Stamp>,
}

/// What a worker did with a task, before its handle is told.
enum Ran {
    Detached,
    Shared(Claim),
    /// It expired in the queue.
    TooLate(Claim),
    /// Someone else had claimed it.
    Nothing,
}

impl Ran {
    /// Counts the task and resolves it, unless that would run user code. Returns what is left.
    #[inline(always)]
    fn conclude_quietly(self, tally: &Tally) -> Option<Self> {
        if matches!(self, Self::Detached | Self::Shared(_)) {
            tally.complete();
        }
        match self {
            Self::Detached | Self::Nothing => None,
            Self::Shared(claim) => claim.resolve_quietly().err().map(Self::Shared),
            late @ Self::TooLate(_) => Some(late),
        }
    }

    #[inline(never)]
    fn conclude(self, engine: &Engine) {
        if let Self::TooLate(claim) = self {
            engine.fail(claim, &Verdict::EXPIRED);
        }
    }
}

impl Worker {
    fn work(&self, first: Option<Job>) {
        let mut taken = Taken { job: first, stamp: None };
        let mut shown = None;
        while taken.job.is_some() || self.search(&mut taken) {
            let Some(site) = taken.job.as_ref().map(Job::site) else { continue };
            if shown.replace(std::ptr::from_ref(site)) != Some(site) {
                self.seat.set_function(site.name());
            }
            self.run_series(&self.tallies.of(&self.engine, site), &mut taken);
        }
    }

    /// Runs tasks for as long as the queue has more of the same function.
    #[inline(never)]
    fn run_series(&self, tally: &Tally, taken: &mut Taken) {
        loop {
            let Taken { job, stamp } = taken;
            if job.as_ref().is_some_and(|job| job.cell().is_none()) {
                let began = self.before(tally, *stamp, true);
                let ending = Job::run_inline(job, tally.site, &self.engine.name);
                self.after(tally, began, &ending, true);
                self.finish_and_poll(taken, tally, Ran::Detached);
            } else {
                let ran = self.run_shared(tally, Job::take_parts(job), *stamp, true);
                self.finish_and_poll(taken, tally, ran);
            }
            let Some(next) = &taken.job else { return };
            self.streak.set(self.streak.get().wrapping_add(1));
            if !std::ptr::eq(next.site(), tally.site) {
                return;
            }
        }
    }

    /// Counts this worker as free, resolves its task, and takes the next if there is one.
    #[inline(always)]
    fn finish_and_poll(&self, next: &mut Taken, tally: &Tally, ran: Ran) {
        let engine = &self.engine;
        let (Source::Fifo(reader), None) = (&self.source, &self.forks) else {
            return self.finish_then_poll(next, tally, ran);
        };
        // One hold of the queue's lock usually does it all.
        let mut reading = reader.lock();
        let awaited = engine.progress.finish_chained();
        // A waker or a destructor may take any time, so no task is taken before one has run.
        let left = ran.conclude_quietly(tally);
        if left.is_none() && self.is_reviewed() {
            next.stamp =
                reading.pop_into(&mut next.job, self.streak.get() > 0, Job::prefetch).map(Stamp);
        }
        drop(reading);
        if awaited {
            engine.make_room();
        }
        if let Some(left) = left {
            left.conclude(engine);
        }
    }

    /// The same in steps. A worker that has a fork to go on with is not free.
    #[inline(never)]
    fn finish_then_poll(&self, next: &mut Taken, tally: &Tally, ran: Ran) {
        *next = Taken { job: self.forks.as_ref().and_then(Forks::pop), stamp: None };
        if next.job.is_none() {
            self.engine.finish();
        }
        ran.conclude_quietly(tally).into_iter().for_each(|left| left.conclude(&self.engine));
        if next.job.is_none() && self.is_reviewed() {
            self.poll(next);
        }
    }

    /// Claims a task that has a cell and, unless it has expired, runs it.
    #[inline(always)]
    fn run_shared(
        &self,
        tally: &Tally,
        task: Option<Fork>,
        stamp: Option<Stamp>,
        shown: bool,
    ) -> Ran {
        let Some(mut claim) = task.map(Job::from_parts).and_then(Job::claim) else {
            return Ran::Nothing;
        };
        if claim.deadline().is_some_and(|deadline| self.engine.clock.has_reached(deadline)) {
            return Ran::TooLate(claim);
        }
        let began = self.before(tally, stamp, shown);
        let ending = claim.run(&self.engine.name);
        self.after(tally, began, &ending, shown);
        Ran::Shared(claim)
    }

    /// Returns the time, if the task is timed. One inside another task is not `shown` in status.
    #[inline(always)]
    fn before(&self, tally: &Tally, stamp: Option<Stamp>, shown: bool) -> Option<Moment> {
        let began = tally.begin(&self.engine, stamp);
        if shown {
            self.seat.begin_task(began);
        }
        if !self.engine.hooks.is_empty() {
            self.engine.call_task_hooks(tally.site, None);
        }
        began
    }

    #[inline(always)]
    fn after(&self, tally: &Tally, began: Option<Moment>, ending: &Ending, shown: bool) {
        if !self.engine.hooks.is_empty() {
            self.engine.call_task_hooks(tally.site, Some(ending));
        }
        if shown {
            self.seat.end_task();
        }
        tally.end(&self.engine, began, ending);
    }

    fn help(&self, site: &'static Site, cell: &CellRef) -> bool {
        let forks = self.forks.as_ref().filter(|_| cell.place() == Place::Forked);
        let task = match forks {
            Some(forks) if !cell.is_claimed() => Some(forks.take(site, cell)),
            _ if self.engine.discipline == Discipline::Strict => None,
            _ => Job::take_parts(&mut self.engine.withdraw_runnable(cell)),
        };
        if task.is_none() {
            return false;
        }
        let tally = self.tallies.of(&self.engine, site);
        if let Some(left) = self.run_shared(&tally, task, None, false).conclude_quietly(&tally) {
            left.conclude(&self.engine);
        }
        forks.inspect(|forks| forks.drop_spent());
        true
    }

    /// Whether nothing has changed that could make this worker unwanted.
    #[inline(always)]
    fn is_reviewed(&self) -> bool {
        self.reviewed.get() == Some(self.engine.signals.review.load(Relaxed))
    }

    /// Takes a task from the queue, if there is one.
    fn poll(&self, taken: &mut Taken) -> bool {
        match &self.source {
            Source::Fifo(reader) => {
                taken.stamp = reader.lock().pop_into(&mut taken.job, false, |_| ()).map(Stamp)
            }
            Source::Sorted(occupied) if occupied.load(Relaxed) => {
                (taken.stamp, taken.job) = self.engine.state.lock().ready.pop().unzip();
            }
            Source::Sorted(_) => {}
        }
        taken.job.is_some()
    }

    fn poll_or_steal(&self, taken: &mut Taken) -> bool {
        if let (false, Some(forks)) = (self.poll(taken), &self.forks) {
            *taken = Taken { job: forks.steal(&self.engine), stamp: None };
        }
        taken.job.is_some()
    }

    /// Finds the next task, sleeping if need be. Returns false if the worker has retired instead.
    fn search(&self, taken: &mut Taken) -> bool {
        // The destructor of an unread result may have forked after the worker counted as free.
        if let Some(fork) = self.forks.as_ref().and_then(Forks::pop) {
            self.engine.state.lock().accepted += 1;
            *taken = Taken { job: Some(fork), stamp: None };
            return true;
        }
        let pace = Pace::trailing(2 * self.streak.take());
        if self.is_reviewed() && (self.poll_or_steal(taken) || self.spin(pace, taken)) {
            return true;
        }
        let mut idle_since = None;
        while self.rest(&mut idle_since) {
            if self.poll_or_steal(taken) {
                self.spinner.woke();
                if self.is_scout.replace(false) {
                    let mut state = self.engine.state.lock();
                    state.scout = None;
                    self.engine.call_thief_or_settle(state);
                }
                return true;
            }
        }
        false
    }

    fn spin(&self, pace: Pace, taken: &mut Taken) -> bool {
        if MODELLED {
            return false;
        }
        if self.engine.spinners.fetch_add(1, Relaxed) < cpus().div_ceil(2) {
            self.spinner.spin(pace, || self.poll_or_steal(taken).then_some(()));
        }
        self.engine.spinners.fetch_sub(1, Relaxed);
        taken.job.is_some()
    }

    /// Sleeps until there may be a task. Returns false if the worker has retired instead.
    fn rest(&self, idle_since: &mut Option<Moment>) -> bool {
        let engine = &self.engine;
        self.tallies.flush(engine);
        let mut state = engine.state.lock();
        loop {
            self.reviewed.set(Some(engine.signals.review.load(Relaxed)));
            let outdated = !Arc::ptr_eq(&self.setup, &state.setup)
                && !self.setup.has_same_threads(&state.setup);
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
            if engine.clock.has_reached(deadline)
                || (state.phase != PoolState::Running && !state.expects_work())
            {
                return self.retire(state, false);
            }
            if self.is_scout.replace(false) {
                state.scout = None;
            }
            if let Some(time) = self.tallies.last_run_time() {
                state.tasks_are_slow = time >= SLOW_TASK;
            }
            state.sleepers.push(self.parker.clone());
            if state.sleepers.len() == state.threads {
                state.ready.trim();
                state.sampler = engine.new_sampler();
            }
            if state.watchers.is_empty() {
                drop(state)
            } else {
                engine.settle(state)
            }
            self.seat.while_idle(|| engine.clock.park_until(&self.parker, deadline));
            state = engine.state.lock();
            match state.sleepers.iter().rposition(|sleeper| Arc::ptr_eq(sleeper, &self.parker)) {
                Some(index) => drop(state.sleepers.remove(index)),
                None => state = self.become_scout(state),
            }
        }
    }

    /// If it is the scout, takes up the role, and stands by while the others keep up with a stream of tiny tasks.
    /// As long as it does, nobody pays for waking anyone.
    fn become_scout<'a>(&'a self, mut state: Guard<'a, State>) -> Guard<'a, State> {
        self.is_scout
            .set(state.scout.is_some_and(|it| it.parker == Arc::as_ptr(&self.parker).addr()));
        let mut nap = STAND_BY[0];
        while let Some(summons) = state.scout.filter(|_| self.is_scout.get() && !MODELLED) {
            let others = (state.threads - state.sleepers.len() - 1) as u32;
            let now = Summons {
                at: Clock::System.now(),
                finished: self.engine.progress.finished(),
                ..summons
            };
            let finished = u32::try_from(now.finished - summons.finished).unwrap_or(u32::MAX);
            if others == 0 || (now.at - summons.at) * others >= TINY_TASK * finished {
                break;
            }
            state.scout = Some(now);
            drop(state);
            self.seat.while_idle(|| std::thread::sleep(nap));
            nap = STAND_BY[1].min(2 * nap);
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

impl Engine {
    #[cold]
    fn call_task_hooks(&self, site: &'static Site, ending: Option<&Ending>) {
        let task = TaskInfo::new(&self.name, site);
        for hooks in &self.hooks {
            match ending {
                None => report::contain("a `before_task` hook", || hooks.before_task(&task)),
                Some(ending) => report::contain("an `after_task` hook", || {
                    hooks.after_task(&task, ending.outcome())
                }),
            };
        }
    }

    /// Takes a task out of the queue, unless it is held back by a key or a delay.
    fn withdraw_runnable(self: &Arc<Self>, cell: &CellRef) -> Option<Job> {
        let mut state = self.state.lock();
        let job = matches!(cell.place(), Place::Queued(_)).then(|| state.withdraw(cell))??;
        self.settle(state);
        Some(job)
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
