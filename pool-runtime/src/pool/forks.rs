//! Work stealing: the tasks that a worker submits to its own pool stay in its own deque.
//!
//! Forks are not part of the load. Their worker counts as busy until its deque is empty, and a
//! thief adds itself to the load as it steals. A forker pushes and then reads `wants_thief`; a
//! worker about to sleep sets `wants_thief` and then looks at the deques. The deque's lock orders
//! the two, so one sees the other.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Wake;

use super::solo::Solo;
use super::state::State;
use super::{Engine, PoolState};
use crate::spec::Discipline;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Guard, Lock};
use crate::task::{CellRef, Job, MakeJob, Place, Site};

/// Further forks go to the pool's queue, and so meet its capacity and rejection policy.
const MAX_FORKS: usize = 1024;

pub(super) type Fork = (&'static Site, CellRef);

/// One worker's deque, newest last.
///
/// Its lock costs one atomic write, as the fence of a lock-free deque would, and lets a worker
/// take the fork that it waits for from anywhere.
pub(super) struct Forks {
    deque: Lock<VecDeque<Fork>>,
    pushed: Solo,
    len: Solo,
}

impl Forks {
    pub fn new() -> Self {
        Self { deque: Lock::new(VecDeque::new()), pushed: Solo::default(), len: Solo::default() }
    }

    /// How many it has ever been given.
    pub fn pushed(&self) -> u64 {
        self.pushed.get()
    }

    /// Read without the lock, so it may be out of date. The owner never sees too few.
    #[inline]
    pub fn len(&self) -> usize {
        self.len.get() as usize
    }

    /// Takes a task, or returns it if there is no room.
    #[inline(always)]
    pub fn push<J: MakeJob>(&self, engine: &Arc<Engine>, job: J) -> Option<J> {
        if self.len() >= MAX_FORKS || engine.signals.stopping.load(Relaxed) {
            return Some(job);
        }
        let (site, cell) = job.make().into_parts();
        cell.set_place(Place::Forked);
        let mut deque = self.deque.lock();
        deque.push_back((site, cell));
        self.pushed.add(1);
        self.len.set(deque.len() as u64);
        drop(deque);
        if engine.signals.wants_thief.load(Relaxed) {
            engine.call_thief_or_settle(engine.state.lock());
        }
        None
    }

    /// The newest fork.
    pub fn pop(&self) -> Option<Job> {
        self.remove(VecDeque::pop_back).map(Job::from_parts)
    }

    /// The oldest fork.
    pub fn steal(&self) -> Option<Job> {
        self.remove(VecDeque::pop_front).map(Job::from_parts)
    }

    /// The fork with this cell. Forks are mostly joined newest first, or else oldest first.
    #[inline(always)]
    pub fn take(&self, cell: &CellRef) -> Option<Fork> {
        #[inline(never)]
        fn search(deque: &mut VecDeque<Fork>, cell: &CellRef) -> Option<Fork> {
            deque.remove(deque.iter().position(|(_, other)| other == cell)?)
        }
        self.remove(|deque| deque.pop_back_if(|(_, it)| it == cell).or_else(|| search(deque, cell)))
    }

    #[inline(always)]
    fn remove(&self, choose: impl FnOnce(&mut VecDeque<Fork>) -> Option<Fork>) -> Option<Fork> {
        let mut deque = (self.len() > 0).then(|| self.deque.lock())?;
        choose(&mut deque).inspect(|_| self.len.set(deque.len() as u64))
    }
}

impl Engine {
    #[inline(always)]
    pub(super) fn steals(&self) -> bool {
        self.discipline == Discipline::Stealing
    }

    pub(super) fn steal(&self) -> Option<Job> {
        let mut state = self.state.lock();
        let job = state.seats.iter().find_map(|seat| seat.forks.steal())?;
        state.accepted += 1;
        // The next thief starts with someone else.
        state.seats.rotate_left(1);
        Some(job)
    }

    /// Settles the pool, having first found a thread for any forks that wait.
    #[cold]
    pub(super) fn call_thief_or_settle(self: &Arc<Self>, mut state: Guard<'_, State>) {
        if !self.steals() || state.scout.is_some() || !self.has_forks_after_asking(&state) {
            return self.settle(state);
        }
        let thief = state.summon();
        let start = thief.is_none() && self.can_start_thief(&state);
        let launch = start.then(|| state.reserve_thread(None));
        self.settle(state);
        thief.into_iter().for_each(Wake::wake);
        launch.into_iter().for_each(|launch| drop(self.launch(launch)));
    }

    /// Asks to be told of new forks, and then says whether there are any already.
    pub(super) fn has_forks_after_asking(&self, state: &State) -> bool {
        self.signals.wants_thief.store(true, Relaxed);
        let has_forks = |forks: &Forks| forks.len() > 0 || !forks.deque.lock().is_empty();
        state.seats.iter().any(|seat| has_forks(&seat.forks))
    }

    #[inline]
    pub(super) fn advertise_thieves(&self, state: &State) {
        if self.steals() {
            let available = !state.sleepers.is_empty() || state.threads < state.ceiling;
            let wanted = available && state.scout.is_none();
            if self.signals.wants_thief.load(Relaxed) != wanted {
                self.signals.wants_thief.store(wanted, Relaxed);
            }
        }
    }

    fn can_start_thief(&self, state: &State) -> bool {
        state.threads < state.ceiling && state.phase <= PoolState::Shutdown && self.may_start(state)
    }
}
