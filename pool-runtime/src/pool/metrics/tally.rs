//! One worker's counts and timings of one function.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::histogram::Recorder;
use super::ledger::{Account, Ledger, Share, Timings};
use super::sampling::{SLOW_TASK, Sampler, Stamp};
use crate::sync::{Clock, Moment};
use crate::task::Site;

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

pub(crate) struct Tally {
    pub site: &'static Site,
    completed: Share,
    sampler: Cell<Sampler>,
    queue_wait: Meter,
    run_time: Meter,
    account: Arc<Account>,
    timings: Arc<Timings>,
    resample_at: Cell<Moment>,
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
    pub fn begin(
        &self,
        clock: &Clock,
        is_on: bool,
        stamp: Stamp,
        is_timed: bool,
    ) -> Option<Moment> {
        if !(is_timed || stamp.is_sampled()) || !self.flush_if_off(is_on) {
            return None;
        }
        let now = if is_timed { self.sample(|sampler| sampler.take(clock)) } else { clock.now() };
        if stamp == Stamp::NONE || stamp.is_sampled() {
            let waited = if stamp.is_sampled() { now - stamp.moment() } else { Duration::ZERO };
            self.queue_wait.record(&self.timings.queue_wait, self.completed.get(), waited);
        }
        is_timed.then_some(now)
    }

    /// Records a run. Returns true if arrivals should be timed again: slow tasks may have come in
    /// a burst, after which they would long go untimed.
    pub fn end(&self, began: Moment, now: Moment) -> bool {
        self.run_time.record(&self.timings.run_time, self.completed.get(), now - began);
        let resample = now - began >= SLOW_TASK && now >= self.resample_at.get();
        if resample {
            self.resample_at.set(now + RESAMPLE_EVERY);
        }
        resample
    }

    /// Comes once the worker counts as free, so that whoever sees the count can rely on that.
    #[inline(always)]
    pub fn complete(&self) {
        self.completed.add(1);
    }

    /// Returns whether timings are on. While they are off, tasks are written off unrecorded.
    fn flush_if_off(&self, on: bool) -> bool {
        if !on {
            self.sampler.set(Sampler::RARE);
            [&self.queue_wait, &self.run_time]
                .iter()
                .for_each(|meter| meter.recorded.set(self.completed.get()));
        }
        on
    }

    fn flush(&self, is_on: bool) {
        if self.flush_if_off(is_on) {
            self.queue_wait.catch_up(&self.timings.queue_wait, self.completed.get());
            self.run_time.catch_up(&self.timings.run_time, self.completed.get());
        }
        self.sampler.take();
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.account.close_share(&self.completed);
    }
}

/// One worker's tallies.
pub(crate) struct Tallies {
    worker: u64,
    last: RefCell<Option<Rc<Tally>>>,
    by_site: RefCell<BTreeMap<*const Site, Rc<Tally>>>,
}

impl Tallies {
    pub fn new(worker: u64) -> Self {
        Self { worker, last: RefCell::default(), by_site: RefCell::default() }
    }

    #[inline]
    pub fn of(&self, ledger: &Ledger, site: &'static Site) -> Rc<Tally> {
        let last = self.last.borrow().clone().filter(|tally| std::ptr::eq(tally.site, site));
        last.unwrap_or_else(|| self.switch(ledger, site))
    }

    #[cold]
    fn switch(&self, ledger: &Ledger, site: &'static Site) -> Rc<Tally> {
        let open = || {
            let (account, (sampler, queue_wait, run_time)) =
                (ledger.account(site), Default::default());
            Rc::new(Tally {
                site,
                completed: account.open_share(),
                sampler,
                queue_wait,
                run_time,
                timings: account.timings(self.worker),
                account,
                resample_at: Cell::default(),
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
    pub fn flush(&self, is_on: bool) {
        self.by_site.borrow().values().for_each(|tally| tally.flush(is_on));
    }
}
