//! Work stealing: the tasks that a worker submits to its own pool stay in its own deque.
//!
//! Forks are not part of the load. Their worker counts as busy until its deque is empty, and a
//! thief adds itself to the load as it steals. A forker pushes, fences and reads `wants_thief`; a
//! worker about to sleep sets `wants_thief`, fences and reads the deques. One sees the other.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::Wake;

use crossbeam_deque::{Stealer, Worker as Deque};

use super::activity::Seat;
use super::state::State;
use super::{Engine, PoolState};
use crate::spec::Discipline;
use crate::sync::Guard;
use crate::sync::atomic::{Ordering::*, fence};
use crate::task::{CellRef, Job, Place, Site};

/// Further forks go to the pool's queue, and so meet its capacity and rejection policy.
const MAX_FORKS: usize = 1024;
/// In `Forks::pushed`: a fork that has been run out of turn.
const SPENT: usize = 0;

pub(super) type Fork = (&'static Site, CellRef);

pub(super) struct Forks {
    deque: Deque<Fork>,
    /// The cell addresses of what was pushed and not popped, since a deque cannot be peeked at.
    /// Thieves take from the bottom, so the tops agree unless the deque is empty.
    pushed: RefCell<Vec<usize>>,
}

impl Forks {
    pub fn new() -> Self {
        Self { deque: Deque::new_lifo(), pushed: RefCell::default() }
    }

    pub fn stealer(&self) -> Stealer<Fork> {
        self.deque.stealer()
    }

    #[inline]
    pub fn push(&self, engine: &Arc<Engine>, seat: &Seat, job: &mut Option<Job>) -> bool {
        let has_room = self.deque.len() < MAX_FORKS && !engine.signals.stopping.load(Relaxed);
        let Some((site, cell)) = has_room.then(|| Job::take_parts(job)).flatten() else {
            return false;
        };
        let mut pushed = self.pushed.borrow_mut();
        if pushed.len() == 2 * MAX_FORKS {
            pushed.drain(..MAX_FORKS);
        }
        pushed.push(cell.address());
        drop(pushed);
        seat.count_fork();
        cell.set_place(Place::Forked);
        self.deque.push((site, cell));
        fence(SeqCst);
        if engine.signals.wants_thief.load(Relaxed) {
            engine.call_thief_or_settle(engine.state.lock());
        }
        true
    }

    pub fn pop(&self) -> Option<Job> {
        self.pop_fork().map(Job::from_parts)
    }

    #[inline(always)]
    fn pop_fork(&self) -> Option<Fork> {
        let (job, mut pushed) = (self.deque.pop(), self.pushed.borrow_mut());
        let remaining = if job.is_some() { pushed.len() - 1 } else { 0 };
        pushed.truncate(remaining);
        job
    }

    /// The awaited fork, to run now. Unless it was the latest, it stays in the deque as spent.
    #[inline(always)]
    pub fn take(&self, site: &'static Site, cell: &CellRef) -> Fork {
        self.is_on_top(cell.address()).then(|| self.pop_fork()).flatten().unwrap_or_else(|| {
            let mut pushed = self.pushed.borrow_mut();
            if let Some(entry) = pushed.iter_mut().rfind(|entry| **entry == cell.address()) {
                *entry = SPENT;
            }
            (site, cell.clone())
        })
    }

    /// Clears away forks that have been run out of turn.
    #[inline]
    pub fn drop_spent(&self) {
        while self.is_on_top(SPENT) {
            self.pop();
        }
    }

    #[inline]
    fn is_on_top(&self, address: usize) -> bool {
        self.pushed.borrow().last() == Some(&address)
    }

    pub fn steal(&self, engine: &Engine) -> Option<Job> {
        let mut state = engine.state.lock();
        let job = state.seats.iter().find_map(|seat| seat.steal())?;
        state.accepted += 1;
        // The next thief starts with someone else.
        state.seats.rotate_left(1);
        Some(job)
    }
}

impl Engine {
    /// Settles the pool, having first found a thread for any forks that wait.
    #[cold]
    pub(super) fn call_thief_or_settle(self: &Arc<Self>, mut state: Guard<'_, State>) {
        let stealing = self.discipline == Discipline::Stealing;
        if !stealing || state.scout.is_some() || !self.has_forks_after_asking(&state) {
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
        fence(SeqCst);
        state.seats.iter().any(|seat| seat.forks() > 0)
    }

    #[inline]
    pub(super) fn advertise_thieves(&self, state: &State) {
        if self.discipline == Discipline::Stealing {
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
