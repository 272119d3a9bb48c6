//! One worker's counts and timings of one function.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::histogram::Recorder;
use super::ledger::{Account, Share};
use super::sampling::{SLOW_TASK, Sampler, Stamp};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Moment, cpus};
use crate::task::{Outcome, Site};

/// How often a worker with slow tasks takes the pool's lock to have arrivals timed again.
const RESAMPLE_EVERY: Duration = Duration::from_millis(5);

/// Credits tasks that were not timed with the time of the last one that was.
#[derive(Default)]
struct Meter {
    last: Cell<Duration>,
    /// How many of the worker's tasks the histogram accounts for.
    recorded: Cell<u64>,
}

impl Meter {
    fn catch_up(&self, recorder: &Recorder, tasks: u64) {
        if tasks > self.recorded.get() {
            recorder.add(self.last.get(), tasks - self.recorded.replace(tasks));
        }
    }

    /// Records the time of the task that follows `earlier` others.
    fn record(&self, recorder: &Recorder, earlier: u64, time: Duration) {
        self.catch_up(recorder, earlier);
        self.last.set(time);
        self.catch_up(recorder, earlier + 1);
    }
}

pub(super) struct Tally {
    pub site: &'static Site,
    completed: Share,
    sampler: Cell<Sampler>,
    queue_wait: Meter,
    run_time: Meter,
    account: Arc<Account>,
    resample_at: Cell<Moment>,
    /// Workers awake for each CPU, when this one last looked.
    crowd: Cell<u32>,
}

impl Tally {
    /// Leaves the next run out of the run times, unless its turn has come. Returns whether it did.
    #[inline(always)]
    pub fn skip_one(&self) -> bool {
        self.sample(Sampler::skips)
    }

    #[inline(always)]
    fn sample<R>(&self, ask: impl FnOnce(&mut Sampler) -> R) -> R {
        let mut sampler = self.sampler.get();
        (ask(&mut sampler), self.sampler.set(sampler)).0
    }

    /// Records the task's wait, if that is known. Returns the time, if its run `is_timed`.
    pub fn begin(&self, engine: &Engine, stamp: Stamp, is_timed: bool) -> Option<Moment> {
        if !(is_timed || stamp.is_sampled()) || !self.flush_if_off(engine) {
            return None;
        }
        let now = if is_timed {
            self.sample(|sampler| sampler.take(&engine.clock, self.crowd.get()))
        } else {
            engine.clock.now()
        };
        if stamp == Stamp::NONE || stamp.is_sampled() {
            let waited = if stamp.is_sampled() { now - stamp.moment() } else { Duration::ZERO };
            self.queue_wait.record(&self.account.queue_wait, self.completed.get(), waited);
        }
        is_timed.then_some(now)
    }

    pub fn end(&self, engine: &Engine, began: Option<Moment>, outcome: &Outcome) {
        if let Some(began) = began {
            self.end_timed(engine, began);
        }
        self.account.note(outcome);
    }

    fn end_timed(&self, engine: &Engine, began: Moment) {
        let now = engine.clock.now();
        let time = now - began;
        self.run_time.record(&self.account.run_time, self.completed.get(), time);
        // Slow tasks may have come in a burst, after which arrivals would long go untimed.
        if time >= SLOW_TASK && now >= self.resample_at.get() {
            self.resample_at.set(now + RESAMPLE_EVERY);
            let mut state = engine.state.lock();
            state.sampler = engine.new_sampler();
            self.crowd.set((state.awake() / cpus()) as u32);
        }
    }

    /// Comes once the worker counts as free, so that whoever sees the count can rely on that.
    #[inline(always)]
    pub fn complete(&self) {
        self.completed.add(1);
    }

    /// Returns whether timings are on. While they are off, tasks are written off unrecorded.
    fn flush_if_off(&self, engine: &Engine) -> bool {
        let on = engine.signals.timings.load(Relaxed);
        if !on {
            self.sampler.set(Sampler::RARE);
            [&self.queue_wait, &self.run_time]
                .iter()
                .for_each(|meter| meter.recorded.set(self.completed.get()));
        }
        on
    }

    fn flush(&self, engine: &Engine) {
        if self.flush_if_off(engine) {
            self.queue_wait.catch_up(&self.account.queue_wait, self.completed.get());
            self.run_time.catch_up(&self.account.run_time, self.completed.get());
        }
        self.sampler.take();
        self.crowd.take();
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.account.close_share(&self.completed);
    }
}

/// One worker's tallies.
#[derive(Default)]
pub(super) struct Tallies {
    last: RefCell<Option<Rc<Tally>>>,
    by_site: RefCell<BTreeMap<*const Site, Rc<Tally>>>,
}

impl Tallies {
    #[inline]
    pub fn of(&self, engine: &Engine, site: &'static Site) -> Rc<Tally> {
        let last = self.last.borrow().clone().filter(|tally| std::ptr::eq(tally.site, site));
        last.unwrap_or_else(|| self.switch(engine, site))
    }

    #[cold]
    fn switch(&self, engine: &Engine, site: &'static Site) -> Rc<Tally> {
        let open = || {
            let (account, (sampler, queue_wait, run_time)) =
                (engine.ledger.account(site), Default::default());
            Rc::new(Tally {
                site,
                completed: account.open_share(),
                sampler,
                queue_wait,
                run_time,
                account,
                resample_at: Cell::default(),
                crowd: Cell::default(),
            })
        };
        let tally = self.by_site.borrow_mut().entry(site).or_insert_with(open).clone();
        self.last.borrow_mut().insert(tally).clone()
    }

    /// How long the last timed task of the last function took.
    pub fn last_run_time(&self) -> Option<Duration> {
        Some(self.last.borrow().as_ref()?.run_time.last.get())
    }

    /// Brings the histograms up to date before a sleep, and has the next task timed.
    pub fn flush(&self, engine: &Engine) {
        self.by_site.borrow().values().for_each(|tally| tally.flush(engine));
    }
}
