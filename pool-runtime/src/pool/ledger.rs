//! Counts what becomes of each function's tasks, and times them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use crossbeam_utils::CachePadded;

use super::histogram::Recorder;
use super::solo::Solo;
use super::{FunctionStats, Outcomes};
use crate::task::{Outcome, Site, TaskError};
use crate::unwind::lock;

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
}

#[derive(Default)]
pub(super) struct Account {
    fates: [AtomicU64; Fate::ShutDown as usize + 1],
    completed: Mutex<Completed>,
    last_failure: Mutex<Option<String>>,
    pub queue_wait: Recorder,
    pub run_time: Recorder,
}

/// Each worker counts on a cache line of its own.
pub(super) type Share = Arc<CachePadded<Solo>>;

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

    pub fn close_share(&self, share: &Share) {
        let mut completed = lock(&self.completed);
        completed.by_retired += share.get();
        completed.by_worker.retain(|other| !Arc::ptr_eq(other, share));
    }

    pub fn count(&self, fate: Fate) {
        self.fates[fate as usize].fetch_add(1, Relaxed);
    }

    /// Counts a run that panicked or returned an `Err`.
    #[inline]
    pub fn note(&self, outcome: &Outcome) {
        match outcome {
            Outcome::Returned => {}
            Outcome::Failed(text) => self.note_failure(Fate::Failed, text),
            Outcome::Panicked(text) => self.note_failure(Fate::Panicked, text),
        }
    }

    #[cold]
    fn note_failure(&self, fate: Fate, text: &str) {
        const KEPT: usize = 500;
        *lock(&self.last_failure) = Some(text[..text.floor_char_boundary(KEPT)].to_owned());
        self.count(fate);
    }

    fn outcomes(&self) -> Outcomes {
        let fate = |fate| self.fates[fate as usize].load(Relaxed);
        let completed = lock(&self.completed);
        Outcomes {
            completed: completed.by_retired
                + completed.by_worker.iter().map(|it| it.get()).sum::<u64>(),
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
pub(super) struct Ledger {
    accounts: Mutex<BTreeMap<&'static str, Arc<Account>>>,
    /// The first few functions to be counted, found again without the lock.
    shortcuts: [OnceLock<(&'static Site, Arc<Account>)>; 4],
}

impl Ledger {
    pub fn count(&self, site: &'static Site, fate: Fate) {
        let mut known =
            self.shortcuts.iter().map(|it| it.get_or_init(|| (site, self.account(site))));
        match known.find(|(other, _)| std::ptr::eq(*other, site)) {
            Some((_, account)) => account.count(fate),
            None => self.account(site).count(fate),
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
            queue_wait: account.queue_wait.snapshot(),
            run_time: account.run_time.snapshot(),
        };
        accounts.into_iter().map(stats).collect()
    }
}
