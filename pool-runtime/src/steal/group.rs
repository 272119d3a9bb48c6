//! The deques of one pool, and the owners that sleep until a stolen half is finished.

use std::sync::Arc;
use std::task::Wake;

use super::Work;
use super::deque::Deque;
use super::theft::Theft;
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use crate::sync::{Lock, Parker};

pub(crate) struct Group<W: Work> {
    members: Lock<Members<W>>,
    member_count: AtomicUsize,
    sleepers: Lock<Vec<Sleeper<W>>>,
    sleeper_count: AtomicUsize,
}

struct Members<W: Work> {
    /// Only those in use, so that a pool that does not fork has none to search.
    deques: Arc<Vec<Arc<Deque<W>>>>,
    /// The jobs that have been pushed, less those that the deques have still to report.
    jobs_pushed: u64,
}

struct Sleeper<W: Work> {
    awaited: Arc<Theft<W>>,
    parker: Arc<Parker>,
}

impl<W: Work> Group<W> {
    pub fn new() -> Self {
        Self {
            members: Lock::new(Members { deques: Arc::default(), jobs_pushed: 0 }),
            member_count: AtomicUsize::new(0),
            sleepers: Lock::new(Vec::new()),
            sleeper_count: AtomicUsize::new(0),
        }
    }

    /// Whether a thief would find anything. This is the look of rule 5: it misses a push only if
    /// that push sees what the caller wrote before the call.
    pub fn has_work(&self) -> bool {
        self.members.lock().deques.iter().any(|deque| deque.has_work())
    }

    /// Read without the lock, so it may be out of date.
    #[inline]
    pub(super) fn seems_empty(&self) -> bool {
        self.member_count.load(Relaxed) == 0
    }

    /// The deques that may have work, to be searched without the group's lock.
    pub fn deques(&self) -> Arc<Vec<Arc<Deque<W>>>> {
        self.members.lock().deques.clone()
    }

    /// The jobs that there have ever been, and those that wait now.
    pub fn job_counts(&self) -> (u64, usize) {
        let members = &mut *self.members.lock();
        members.jobs_pushed += members.deques.iter().map(|it| it.take_jobs_pushed()).sum::<u64>();
        (members.jobs_pushed, members.deques.iter().map(|deque| deque.len()).sum())
    }

    pub(super) fn add(&self, deque: &Arc<Deque<W>>) {
        let mut members = self.members.lock();
        Arc::make_mut(&mut members.deques).push(deque.clone());
        self.member_count.store(members.deques.len(), Relaxed);
    }

    pub(super) fn remove(&self, deque: &Arc<Deque<W>>) {
        let mut members = self.members.lock();
        Arc::make_mut(&mut members.deques).retain(|other| !Arc::ptr_eq(other, deque));
        members.jobs_pushed += deque.take_jobs_pushed();
        self.member_count.store(members.deques.len(), Relaxed);
    }

    /// Has `parker` woken when `awaited` is finished, or has descendants to steal.
    pub(super) fn add_sleeper(&self, awaited: &Arc<Theft<W>>, parker: &Arc<Parker>) {
        let mut sleepers = self.sleepers.lock();
        sleepers.push(Sleeper { awaited: awaited.clone(), parker: parker.clone() });
        self.sleeper_count.store(sleepers.len(), Relaxed);
    }

    /// Wakes the owner of a stolen half, if it sleeps.
    pub(super) fn wake_owner_of(&self, theft: &Theft<W>) {
        self.wake(|awaited| std::ptr::eq(awaited, theft));
    }

    /// Wakes the owners that may help with what `deque` has just been given.
    #[inline]
    pub(super) fn wake_helpers_of(&self, deque: &Deque<W>) {
        if self.sleeper_count.load(Relaxed) > 0 {
            self.wake(|awaited| deque.is_within(awaited));
        }
    }

    fn wake(&self, is_concerned: impl Fn(&Theft<W>) -> bool) {
        let mut sleepers = self.sleepers.lock();
        let woken: Vec<_> = sleepers.extract_if(.., |it| is_concerned(&it.awaited)).collect();
        self.sleeper_count.store(sleepers.len(), Relaxed);
        drop(sleepers);
        woken.into_iter().for_each(|sleeper| sleeper.parker.wake());
    }
}
