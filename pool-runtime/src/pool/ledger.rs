//! Counts what becomes of each function's tasks, and times them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::activity::{Seat, Solo};
use super::histogram::Recorder;
use super::sampling::{Sampler, Stamp};
use super::{Engine, FunctionStats, Outcomes};
use crate::report::lock;
use crate::sync::{Clock, Moment};
use crate::task::{Outcome, Site, TaskError};

/// What is counted off the workers' path.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    Failed,
    Panicked,
    RanOnCaller,
    Overflowed,
    Rejected,
    Discarded,
    Cancelled,
    Expired,
    ShutDown,
}

impl Fate {
    pub fn of(error: &TaskError) -> Self {
        match error {
            TaskError::Panicked(_) => Self::Panicked,
            TaskError::Rejected(_) => Self::Rejected,
            TaskError::Discarded(_) => Self::Discarded,
            TaskError::Cancelled(_) | TaskError::Deadlock(_) => Self::Cancelled,
            TaskError::Expired(_) => Self::Expired,
            TaskError::ShutDown(_) => Self::ShutDown,
        }
    }

    pub fn of_run(outcome: &Outcome) -> Option<Self> {
        match outcome {
            Outcome::Returned => None,
            Outcome::Failed(_) => Some(Self::Failed),
            Outcome::Panicked(_) => Some(Self::Panicked),
        }
    }
}

#[derive(Default)]
struct Account {
    fates: [AtomicU64; Fate::ShutDown as usize + 1],
    completed: Mutex<Completed>,
    queue_wait: Recorder,
    run_time: Recorder,
}

/// Each worker counts on a cache line of its own.
#[derive(Default)]
struct Completed {
    by_worker: Vec<Arc<CachePadded<Solo>>>,
    by_retired: u64,
}

impl Account {
    fn count(&self, fate: Fate) {
        self.fates[fate as usize].fetch_add(1, Relaxed);
    }

    fn outcomes(&self) -> Outcomes {
        let fate = |fate| self.fates[fate as usize].load(Relaxed);
        let completed = lock(&self.completed);
        Outcomes {
            completed: completed.by_retired + completed.by_worker.iter().map(|it| it.get()).sum::<u64>(),
            ran_on_caller: fate(Fate::RanOnCaller),
            overflowed: fate(Fate::Overflowed),
            rejected: fate(Fate::Rejected),
            discarded: fate(Fate::Discarded),
            cancelled: fate(Fate::Cancelled),
            expired: fate(Fate::Expired),
            shut_down: fate(Fate::ShutDown),
            failed: fate(Fate::Failed),
            panicked: fate(Fate::Panicked),
        }
    }
}

/// One pool's accounts, by function. There are only as many as the program has functions.
#[derive(Default)]
pub(super) struct Ledger(Mutex<BTreeMap<&'static str, Arc<Account>>>);

impl Ledger {
    pub fn count(&self, site: &Site, fate: Fate) {
        lock(&self.0).entry(site.name()).or_default().count(fate);
    }

    pub fn totals(&self) -> Outcomes {
        lock(&self.0).values().map(|account| account.outcomes()).fold(Outcomes::default(), Outcomes::plus)
    }

    pub fn functions(&self) -> Vec<FunctionStats> {
        let accounts = lock(&self.0).clone();
        let stats = |(name, account): (_, Arc<Account>)| FunctionStats {
            name,
            outcomes: account.outcomes(),
            queue_wait: account.queue_wait.snapshot(),
            run_time: account.run_time.snapshot(),
        };
        accounts.into_iter().map(stats).collect()
    }
}

/// How a task reached the worker that runs it.
#[derive(Clone, Copy)]
pub(super) enum Arrival {
    Queued(Stamp),
    /// As a new thread's first task, or as a fork.
    Direct,
    /// Inside another task, which waits for it.
    Nested,
}

/// Credits tasks that were not timed with the time of the last one that was.
#[derive(Default)]
struct Meter {
    last: Cell<Duration>,
    untimed: Cell<u32>,
}

impl Meter {
    #[inline]
    fn note(&self, recorder: &Recorder, time: Option<Duration>) {
        match time {
            None => self.untimed.set(self.untimed.get().wrapping_add(1)),
            Some(time) => {
                self.flush(recorder);
                self.last.set(time);
                recorder.add(time, 1);
            }
        }
    }

    fn flush(&self, recorder: &Recorder) {
        if self.untimed.get() > 0 {
            recorder.add(self.last.get(), self.untimed.take());
        }
    }
}

/// One worker's share of one function's account.
struct Tally {
    site: &'static Site,
    completed: Arc<CachePadded<Solo>>,
    sampler: Cell<Sampler>,
    queue_wait: Meter,
    run_time: Meter,
    account: Arc<Account>,
}

impl Drop for Tally {
    fn drop(&mut self) {
        let mut completed = lock(&self.account.completed);
        completed.by_retired += self.completed.get();
        completed.by_worker.retain(|other| !Arc::ptr_eq(other, &self.completed));
    }
}

/// One worker's tallies.
#[derive(Default)]
pub(super) struct Tallies {
    /// The functions last run, directly and inside another task.
    last: Cell<Option<Rc<Tally>>>,
    last_nested: Cell<Option<Rc<Tally>>>,
    by_site: RefCell<BTreeMap<*const Site, Rc<Tally>>>,
}

impl Tallies {
    #[inline(always)]
    pub fn begin(&self, engine: &Engine, seat: &Seat, site: &'static Site, arrival: Arrival) -> Run {
        let nested = matches!(arrival, Arrival::Nested);
        let last = if nested { &self.last_nested } else { &self.last };
        let tally = match last.take() {
            Some(tally) if std::ptr::eq(tally.site, site) => tally,
            _ => self.switch(engine, site, (!nested).then_some(seat)),
        };
        last.set(Some(tally.clone()));
        if !engine.signals.timings.load(Relaxed) {
            if !nested {
                seat.begin_task(None);
            }
            return Run { tally, nested, timing: Timing::Off };
        }
        let mut sampler = tally.sampler.get();
        let began = sampler.sample(&engine.clock);
        tally.sampler.set(sampler);
        let waited = match arrival {
            Arrival::Queued(stamp) if stamp.is_sampled() => {
                Some(began.unwrap_or_else(|| engine.clock.now()) - stamp.moment())
            }
            Arrival::Queued(_) => None,
            Arrival::Direct | Arrival::Nested => began.map(|_| Duration::ZERO),
        };
        tally.queue_wait.note(&tally.account.queue_wait, waited);
        if !nested {
            seat.begin_task(began);
        }
        Run { tally, nested, timing: began.map_or(Timing::Skipped, Timing::Since) }
    }

    #[cold]
    fn switch(&self, engine: &Engine, site: &'static Site, seat: Option<&Seat>) -> Rc<Tally> {
        seat.inspect(|seat| seat.set_function(site.name()));
        let open = || {
            let account = lock(&engine.ledger.0).entry(site.name()).or_default().clone();
            let completed = Arc::<CachePadded<Solo>>::default();
            lock(&account.completed).by_worker.push(completed.clone());
            let (sampler, queue_wait, run_time) = Default::default();
            Rc::new(Tally { site, completed, sampler, queue_wait, run_time, account })
        };
        self.by_site.borrow_mut().entry(site).or_insert_with(open).clone()
    }

    /// Brings the histograms up to date before a sleep, and has the next task timed.
    pub fn flush(&self, engine: &Engine) {
        let timings = engine.signals.timings.load(Relaxed);
        for tally in self.by_site.borrow().values().filter(|_| timings) {
            tally.queue_wait.flush(&tally.account.queue_wait);
            tally.run_time.flush(&tally.account.run_time);
            tally.sampler.take();
        }
    }
}

enum Timing {
    Off,
    Skipped,
    Since(Moment),
}

/// A task in progress.
pub(super) struct Run {
    tally: Rc<Tally>,
    nested: bool,
    timing: Timing,
}

impl Run {
    #[inline(always)]
    pub fn end(self, clock: &Clock, seat: &Seat, outcome: &Outcome) {
        let Tally { account, completed, run_time, .. } = &*self.tally;
        match self.timing {
            Timing::Off => {}
            Timing::Skipped => run_time.note(&account.run_time, None),
            Timing::Since(began) => run_time.note(&account.run_time, Some(clock.now() - began)),
        }
        if let Some(fate) = Fate::of_run(outcome) {
            account.count(fate);
        }
        if !self.nested {
            seat.end_task();
        }
        completed.add(1);
    }
}
