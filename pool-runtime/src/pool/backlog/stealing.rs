//! Work stealing: a task that a worker forks stays in that worker's own deque.
//!
//! Forks are not part of the load. Their worker counts as busy until its deque is empty, and a
//! thief adds itself to the load as it steals. A forker pushes and then reads `wants_thief`; the
//! pool sets `wants_thief` and then looks at the deques. The deque's lock orders the two, so one
//! sees the other.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::pool::metrics::Counter;
use crate::sync::Lock;
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::task::{CellRef, Job, Place};

/// One worker's forks, newest last.
///
/// Its lock costs one atomic write, as the fence of a lock-free deque would, and lets a worker
/// take the fork that it waits for from anywhere.
#[repr(align(128))]
pub(crate) struct Deque {
    jobs: Lock<VecDeque<Job>>,
    pushed: Counter,
    len: Counter,
}

impl Deque {
    /// Read without the lock, so it may be out of date. The owner never sees too few.
    #[inline]
    pub fn len(&self) -> usize {
        self.len.get() as usize
    }

    #[inline]
    pub fn push(&self, job: Job) {
        job.set_place(Place::Forked);
        let mut jobs = self.jobs.lock();
        jobs.push_back(job);
        self.pushed.add(1);
        self.len.set(jobs.len() as u64);
    }

    /// The newest fork.
    #[inline]
    pub fn pop(&self) -> Option<Job> {
        self.remove(VecDeque::pop_back)
    }

    /// The oldest fork.
    pub fn steal(&self) -> Option<Job> {
        self.remove(VecDeque::pop_front)
    }

    /// The fork with this cell. Forks are mostly joined newest first, or else oldest first.
    #[inline]
    pub fn take(&self, cell: &CellRef) -> Option<Job> {
        #[inline(never)]
        fn search(jobs: &mut VecDeque<Job>, cell: &CellRef) -> Option<Job> {
            jobs.remove(jobs.iter().position(|job| job.is(cell))?)
        }
        self.remove(|jobs| jobs.pop_back_if(|job| job.is(cell)).or_else(|| search(jobs, cell)))
    }

    #[inline(always)]
    fn remove(&self, choose: impl FnOnce(&mut VecDeque<Job>) -> Option<Job>) -> Option<Job> {
        let mut jobs = (self.len() > 0).then(|| self.jobs.lock())?;
        choose(&mut jobs).inspect(|_| self.len.set(jobs.len() as u64))
    }
}

/// The deques of a pool's workers. They have a lock apart from the pool's, so that thieves do not
/// hold up submitters.
pub(crate) struct Stealing {
    /// Whether any task of this pool has ever been forked. Until then nobody looks.
    in_use: AtomicBool,
    /// Whether a fork could get a thread that is not on its way already.
    wants_thief: AtomicBool,
    deques: Lock<Deques>,
}

#[derive(Default)]
struct Deques {
    all: Arc<[Arc<Deque>]>,
    /// What was pushed to the deques of workers that have retired.
    pushed_before: u64,
}

impl Stealing {
    pub fn new() -> Self {
        Self {
            in_use: AtomicBool::new(false),
            wants_thief: AtomicBool::new(true),
            deques: Lock::new(Deques::default()),
        }
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.in_use.load(Relaxed)
    }

    /// Whether whoever has just forked must settle the pool. The first fork always does.
    #[inline]
    pub fn wants_thief(&self) -> bool {
        self.wants_thief.load(Relaxed)
    }

    /// Under the pool's lock, as is `advertise`.
    pub fn begin_use(&self) {
        self.in_use.store(true, Relaxed);
    }

    pub fn advertise(&self, wants_thief: bool) {
        if self.wants_thief() != wants_thief {
            self.wants_thief.store(wants_thief, Relaxed);
        }
    }

    /// Asks to be told of new forks, and then says whether there are any already.
    pub fn has_forks_after_asking(&self) -> bool {
        self.advertise(true);
        self.all().iter().any(|deque| deque.len() > 0 || !deque.jobs.lock().is_empty())
    }

    /// Gives a new worker its deque.
    pub fn enrol(&self) -> Arc<Deque> {
        let (pushed, len) = Default::default();
        let deque = Arc::new(Deque { jobs: Lock::new(VecDeque::new()), pushed, len });
        let mut deques = self.deques.lock();
        deques.all = deques.all.iter().chain([&deque]).cloned().collect();
        deque
    }

    /// Forgets the deque of a worker that leaves, and returns the forks that were left in it.
    pub fn resign(&self, deque: &Arc<Deque>) -> VecDeque<Job> {
        let mut deques = self.deques.lock();
        deques.pushed_before += deque.pushed.get();
        deques.all =
            deques.all.iter().filter(|other| !Arc::ptr_eq(other, deque)).cloned().collect();
        std::iter::from_fn(|| deque.steal()).collect()
    }

    /// The deques as they are now, for a thief to search without any shared lock.
    pub fn all(&self) -> Arc<[Arc<Deque>]> {
        self.deques.lock().all.clone()
    }

    /// Takes every fork, each worker's oldest first.
    pub fn drain(&self) -> Vec<Job> {
        let mut forks = Vec::new();
        for deque in self.is_in_use().then(|| self.all()).iter().flat_map(|all| all.iter()) {
            let mut jobs = deque.jobs.lock();
            forks.extend(jobs.drain(..));
            deque.len.set(0);
        }
        forks
    }

    /// The forks that there have ever been, and those that wait now.
    pub fn counts(&self) -> (u64, usize) {
        let deques = self.deques.lock();
        let add =
            |(pushed, len), deque: &Arc<Deque>| (pushed + deque.pushed.get(), len + deque.len());
        deques.all.iter().fold((deques.pushed_before, 0), add)
    }
}
