//! Counts what becomes of each function's tasks, and times them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use crossbeam_utils::CachePadded;

use super::counter::Counter;
use super::histogram::Recorder;
use super::{FunctionStats, Histogram, Outcomes};
use crate::sync::cpus;
use crate::task::{Site, TaskError};
use crate::unwind::lock;

/// What is counted off the workers' path.
#[derive(Clone, Copy)]
pub(crate) enum Count {
    Failed,
    Panicked,
    RanOnCaller,
    Overflowed,
    Rejected,
    Discarded,
    Cancelled,
    Expired,
    ShutDown,
    TimedOut,
    Retried,
}

impl Count {
    pub fn of(error: &TaskError) -> Self {
        match error {
            TaskError::Panicked(_) => Self::Panicked,
            TaskError::Rejected(_) => Self::Rejected,
            TaskError::Discarded(_) => Self::Discarded,
            TaskError::Cancelled(_) | TaskError::Deadlock(_) => Self::Cancelled,
            TaskError::Expired(_) | TaskError::TimedOut(_) => Self::Expired,
            TaskError::ShutDown(_) => Self::ShutDown,
        }
    }
}

#[derive(Default)]
pub(crate) struct Account {
    counts: [AtomicU64; Count::Retried as usize + 1],
    completed: Mutex<Completed>,
    last_failure: Mutex<Option<String>>,
    /// Made as they are needed. Workers on different CPUs mostly write to different ones.
    timings: OnceLock<Box<[OnceLock<Arc<Timings>>]>>,
}

#[derive(Default)]
pub(super) struct Timings {
    pub queue_wait: Recorder,
    pub run_time: Recorder,
}

/// Each worker counts on a cache line of its own.
pub(crate) type Share = Arc<CachePadded<Counter>>;

#[derive(Default)]
struct Completed {
    by_worker: Vec<Share>,
    by_retired: u64,
}

impl Account {
    /// A counter of completed tasks for one worker, until it calls `close_share`.
    pub fn open_share(&self) -> Share {
        let share = Share::default();
        lock(&self.completed).by_worker.push(share.clone());
        share
    }

    /// Where the worker with this number records its times.
    pub(super) fn timings(&self, worker: u64) -> Arc<Timings> {
        let shards = self.timings.get_or_init(|| (0..cpus()).map(|_| OnceLock::new()).collect());
        shards[worker as usize % shards.len()].get_or_init(Arc::default).clone()
    }

    fn histogram(&self, pick: fn(&Timings) -> &Recorder) -> Histogram {
        let mut all = Histogram::default();
        let shards = self.timings.get().into_iter().flatten().filter_map(OnceLock::get);
        shards.for_each(|shard| all.merge(&pick(shard).snapshot()));
        all
    }

    pub fn close_share(&self, share: &Share) {
        let mut completed = lock(&self.completed);
        completed.by_retired += share.get();
        completed.by_worker.retain(|other| !Arc::ptr_eq(other, share));
    }

    pub fn count(&self, count: Count) {
        self.counts[count as usize].fetch_add(1, Relaxed);
    }

    /// Counts a run that panicked or returned an `Err`, and keeps the start of what it said.
    pub fn note_failure(&self, count: Count, text: &str) {
        const KEPT: usize = 500;
        *lock(&self.last_failure) = Some(text[..text.floor_char_boundary(KEPT)].to_owned());
        self.count(count);
    }

    fn outcomes(&self) -> Outcomes {
        let count = |count| self.counts[count as usize].load(Relaxed);
        let completed = lock(&self.completed);
        Outcomes {
            completed: completed.by_retired
                + completed.by_worker.iter().map(|it| it.get()).sum::<u64>(),
            ran_on_caller: count(Count::RanOnCaller),
            overflowed: count(Count::Overflowed),
            rejected: count(Count::Rejected),
            discarded: count(Count::Discarded),
            cancelled: count(Count::Cancelled),
            expired: count(Count::Expired),
            shut_down: count(Count::ShutDown),
            failed: count(Count::Failed),
            panicked: count(Count::Panicked),
            timed_out: count(Count::TimedOut),
            retried: count(Count::Retried),
        }
    }
}

/// One pool's accounts, by function. There are only as many as the program has functions.
#[derive(Default)]
pub(crate) struct Ledger {
    accounts: Mutex<BTreeMap<&'static str, Arc<Account>>>,
    /// The first few functions to be counted, found again without the lock.
    shortcuts: [OnceLock<(&'static Site, Arc<Account>)>; 4],
}

impl Ledger {
    pub fn count(&self, site: &'static Site, count: Count) {
        let mut known =
            self.shortcuts.iter().map(|it| it.get_or_init(|| (site, self.account(site))));
        match known.find(|(other, _)| std::ptr::eq(*other, site)) {
            Some((_, account)) => account.count(count),
            None => self.account(site).count(count),
        }
    }

    pub fn account(&self, site: &Site) -> Arc<Account> {
        lock(&self.accounts).entry(site.name()).or_default().clone()
    }

    pub fn totals(&self) -> Outcomes {
        lock(&self.accounts)
            .values()
            .map(|account| account.outcomes())
            .fold(Outcomes::default(), Outcomes::plus)
    }

    pub fn functions(&self) -> Vec<FunctionStats> {
        let accounts = lock(&self.accounts).clone();
        let stats = |(name, account): (_, Arc<Account>)| FunctionStats {
            name,
            outcomes: account.outcomes(),
            last_failure: lock(&account.last_failure).clone(),
            queue_wait: account.histogram(|it| &it.queue_wait),
            run_time: account.histogram(|it| &it.run_time),
        };
        accounts.into_iter().map(stats).collect()
    }
}
