//! A worker's life: `idle` finds a task, sleeps and retires, and `run` runs a task and ends it. The
//! rules for waking and retiring are in `engine`.

mod help;
mod idle;
mod retry;
mod run;
mod running;

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;

pub(crate) use help::{Help, Helped, help};
use idle::Found;
pub use retry::Retry;
pub(crate) use run::{caller_depth, run_on_caller};
pub use running::{Cancelled, cancelled, sleep};

use super::engine::{Engine, EngineRef, Launch, Setup};
use super::metrics::{Activity, Stamp, Tallies, Tally, note_activity};
use crate::steal::Owner;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Moment, Parker, Scoped, Spinner, per_thread};
use crate::task::{Job, Place, Site, cache};
use crate::{report, unwind};

/// Further forks go to the pool's queue, and so meet its capacity and rejection policy.
const MOST_FORKS: usize = 1024;
/// After this many forks in a row a worker looks at the queue, so that it cannot starve that. It is
/// prime, so that it does not fall in step with a program's own rhythm.
const FORKS_A_TURN: u32 = 61;

per_thread! {
    static CURRENT: Scoped<Worker> = Scoped::new();
}

pub(crate) struct Worker {
    pub engine: Arc<Engine>,
    /// The same engine, for the handles of tasks that this worker submits.
    pub home: Arc<EngineRef>,
    pub activity: Arc<Activity>,
    pub owner: Owner<Arc<Engine>>,
    /// What the worker was started under.
    setup: Arc<Setup>,
    parker: Arc<Parker>,
    spinner: Spinner,
    tallies: Tallies,
    /// The lanes whose permits the tasks nested inside its outermost one hold.
    nested_permits: RefCell<Vec<u32>>,
    /// Tasks found waiting since the queue was last empty.
    streak: Cell<usize>,
    /// How many tasks the pool had finished when this worker last spun.
    finished_at_spin: Cell<u64>,
    /// When it last thought of standing by, and how many tasks the pool had finished then.
    last_look: Cell<(Moment, u64)>,
    forks_in_a_row: Cell<u32>,
    /// The id of the last task that came with no stamp.
    last_direct: Cell<u64>,
    /// The last value of `Signals::review` acted on.
    reviewed: Cell<u64>,
}

/// Calls `act` if this thread is one of `engine`'s workers.
#[inline(always)]
pub(crate) fn with<R>(engine: &Arc<Engine>, act: impl FnOnce(&Worker) -> R) -> Option<R> {
    Scoped::get(&CURRENT, |worker| worker.filter(|it| Arc::ptr_eq(&it.engine, engine)).map(act))
}

/// In a forked child, the thread that forked is no longer its pool's worker.
#[inline(always)]
pub(crate) fn with_any<R>(act: impl FnOnce(Option<&Worker>) -> R) -> R {
    Scoped::get(&CURRENT, |worker| act(worker.filter(|it| it.engine.is_ours())))
}

#[inline]
pub(crate) fn is_current(engine: &Arc<Engine>) -> bool {
    with(engine, |_| ()).is_some()
}

pub(crate) fn is_worker() -> bool {
    with_any(|worker| worker.is_some())
}

pub(crate) fn current_engine() -> Option<Arc<Engine>> {
    with_any(|worker| Some(worker?.engine.clone()))
}

/// Whether this thread is a worker of the pool, and may keep the task instead of the backlog.
#[inline(always)]
pub(crate) fn may_fork(engine: &Arc<Engine>, job: &Job, is_unlimited: bool) -> bool {
    with(engine, |worker| is_unlimited || worker.owner.deque.len() < MOST_FORKS) == Some(true)
        && engine.signals.may_fork.load(Relaxed)
        && !job.has_lane()
}

/// Keeps a task for this thread, which `may_fork`.
#[inline(always)]
pub(crate) fn fork(engine: &Arc<Engine>, job: Job) {
    let start_by = job.start_by();
    job.set_place(Place::Forked);
    Scoped::get(
        &CURRENT,
        #[inline(always)]
        |worker| worker.expect("only a worker forks").owner.push(job),
    );
    let expires_first =
        start_by != Moment::NEVER && start_by.0 < engine.signals.next_expiry.load(Relaxed);
    if engine.stealing.wants_thief() || expires_first {
        engine.call_thief(start_by);
    }
}

/// The whole life of a worker.
pub(crate) fn work(engine: &Arc<Engine>, name: String, launch: Launch) {
    engine.baseline.apply(&engine.name, Some(&launch.setup.spec.threads));
    let worker = Worker {
        engine: engine.clone(),
        home: EngineRef::new(engine),
        activity: Arc::new(Activity::new(name)),
        owner: Owner::new(engine.clone()),
        setup: launch.setup,
        parker: Parker::new(),
        spinner: Spinner::new(),
        tallies: Tallies::new(launch.number),
        nested_permits: RefCell::default(),
        streak: Cell::new(0),
        finished_at_spin: Cell::new(0),
        last_look: Cell::default(),
        forks_in_a_row: Cell::new(0),
        // Apart from every stamp, and from the ids of other workers.
        last_direct: Cell::new(1 << 63 | launch.number << 40),
        reviewed: Cell::new(u64::MAX),
    };
    engine.lock().roster.enrol(worker.activity.clone(), worker.owner.deque.clone());
    let set_up = || engine.hooks.iter().for_each(|hooks| hooks.thread_start(&engine.name));
    if let Err(panic) = unwind::catch(set_up) {
        engine.strike_off(&mut engine.lock(), &worker.activity);
        let error = io::Error::other(format!("its `thread_start` hook panicked: {panic}"));
        return engine.fail_start(launch.first, &error);
    }
    engine.lock().roster.failures = 0;
    note_activity();
    cache::share_surplus();
    Scoped::set(&CURRENT, Some(&worker), || worker.run_tasks(launch.first));
    if !engine.is_ours() {
        // A task has forked, and returned in the child. The rest are the parent's to run.
        return std::mem::forget(worker);
    }
    for hooks in &engine.hooks {
        report::contain("a `thread_stop` hook", || hooks.thread_stop(&engine.name));
    }
    drop(worker);
    cache::trim();
    let mut state = engine.lock();
    state.roster.live -= 1;
    engine.settle(state);
}

impl Worker {
    fn run_tasks(&self, mut next: Option<Job>) {
        let (mut stamp, mut shown) = (Stamp::NONE, None::<(&Site, std::rc::Rc<Tally>)>);
        loop {
            let Some(job) = &mut next else {
                match self.search(&mut next) {
                    Some(Found::Task(found)) => stamp = found,
                    Some(Found::Half(half)) => {
                        shown = None;
                        self.run_half(half);
                    }
                    None => return,
                }
                continue;
            };
            let site = job.site;
            shown.take_if(|(other, _)| !std::ptr::eq(*other, site));
            let (_, tally) = shown.get_or_insert_with(|| {
                self.activity.set_function(site.name());
                (site, self.tallies.of(&self.engine.ledger, site))
            });
            let ended = self.run_outermost(tally, job, stamp);
            next = None;
            if !self.engine.is_ours() {
                return std::mem::forget(ended);
            }
            stamp = self.finish(tally, ended, &mut next).unwrap_or(Stamp::NONE);
        }
    }

    /// Counts this worker as free, resolves its task, and takes the next if that is at hand. One
    /// hold of the queue's lock usually does it all.
    #[inline(always)]
    fn finish(
        &self,
        tally: &Tally,
        mut ended: run::Ended,
        next: &mut Option<Job>,
    ) -> Option<Stamp> {
        // A worker that has a fork to go on with is not free.
        if self.owner.deque.len() > 0
            && !ended.has_permits()
            && let Some(fork) = self.next_fork()
        {
            ended.count(tally);
            ended.resolve();
            *next = Some(fork);
            return None;
        }
        self.engine.source.prefetch();
        let mut head = self.engine.source.lock();
        head.finish(ended.extras());
        ended.count(tally);
        // No task is taken while user code has still to run, since that may take any time.
        let stamp = if ended.is_quiet() && self.is_reviewed() { head.take(next) } else { None };
        let needs_settling = head.needs_settling();
        drop(head);
        if needs_settling {
            self.settle();
        }
        ended.resolve();
        self.streak.set(self.streak.get() + usize::from(stamp.is_some()));
        stamp
    }

    fn next_fork(&self) -> Option<Job> {
        self.forks_in_a_row.set((self.forks_in_a_row.get() + 1) % FORKS_A_TURN);
        let yields = self.forks_in_a_row.get() == 0 && self.engine.source.lock().may_have_next();
        (!yields && self.is_reviewed()).then(|| self.owner.deque.pop())?
    }

    /// Settles the pool, and stands in for its timer thread if that could not be started.
    #[cold]
    fn settle(&self) {
        let state = self.engine.lock();
        if state.timers.thread_retry().is_none() {
            return self.engine.settle(state);
        }
        drop(state);
        self.engine.fire_timers();
    }

    /// Whether nothing has changed that could make this worker unwanted.
    #[inline(always)]
    fn is_reviewed(&self) -> bool {
        self.reviewed.get() == self.engine.signals.review.load(Relaxed)
    }

    fn is_asked_to_stop(&self) -> bool {
        self.engine.signals.stopping.load(Relaxed) || self.activity.is_asked_to_stop()
    }

    /// The lanes whose permits the tasks on this thread's stack hold.
    pub fn permits(&self) -> Vec<u32> {
        self.activity
            .lanes()
            .into_iter()
            .flatten()
            .chain(self.nested_permits.borrow().iter().copied())
            .collect()
    }
}

/// Whether this thread may be driving futures, and so is better not held up.
pub(crate) fn is_async_caller() -> bool {
    !is_worker() && crate::task::runtime::Runtime::current().is_some()
}
