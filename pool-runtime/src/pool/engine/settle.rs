//! Acting on a change of a pool's state.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::{Engine, Locked, State};
use crate::pool::backlog::{Limit, Waiter};
use crate::pool::metrics::PoolState;
use crate::report;
use crate::spec::{DEFAULT_CAPACITY, Discipline};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Moment, Parker};
use crate::task::{CellRef, Job};

impl Engine {
    /// Queues a task that is sure to fit, and unlocks. This is `settle` for that one change.
    #[inline(always)]
    pub fn enqueue(self: &Arc<Self>, mut state: Locked<'_>, job: Job) {
        let expires_first = job.start_by() < state.backlog.next_expiry();
        state.backlog.push(job);
        if expires_first {
            self.settle(state);
        } else if state.roster.may_wake() {
            wake_if_short(state);
        }
    }

    /// Does whatever the state now calls for, and unlocks it.
    pub fn settle(self: &Arc<Self>, mut state: Locked<'_>) {
        // Before the counts are read, so that a task which finishes after that brings us back.
        let is_watched = !state.line.is_empty() || state.timers.thread_retry().is_some();
        state.backlog.set_watched(is_watched);
        state.backlog.refresh();
        if !state.line.is_empty() || state.threads_wanted() > 0 {
            state.backlog.census();
        }
        let admitted = if state.line.is_empty() { Vec::new() } else { state.admit_blocked() };

        let mut wanted = state.threads_wanted();
        let worker = self.worker_to_wake(&mut state, &mut wanted);
        let needs_stand_in = state.timers.thread_retry().is_some() && state.roster.threads() == 0;
        if needs_stand_in && self.clock.now() >= state.roster.retry_at {
            wanted = 1;
        }
        let may_start = wanted > 0 && self.may_start(&state);
        let launches: Vec<_> =
            (0..if may_start { wanted } else { 0 }).map(|_| state.reserve_thread(None)).collect();

        let timer_thread = self.summon_timekeeper(&mut state);
        let is_idle = !state.watchers.is_empty() && state.is_idle();
        let watchers: Vec<_> =
            if is_idle { state.watchers.notify_all().collect() } else { Vec::new() };
        let has_ended =
            state.phase < PoolState::Tidying && state.is_over() && state.roster.live == 0;
        if has_ended {
            state.phase = PoolState::Tidying;
        }
        state.update_bounds();
        drop(state);

        worker.into_iter().chain(admitted).for_each(Wake::wake);
        wake_all(watchers);
        launches.into_iter().for_each(|launch| drop(self.launch(launch)));
        timer_thread.into_iter().for_each(|summons| self.call_timekeeper(summons));
        if has_ended {
            self.terminate();
        }
    }

    /// Whether workers of a pool that has shut down must stay.
    pub fn expects_work(&self, state: &State) -> bool {
        state.expects_work(self.discipline == Discipline::Stealing || self.stealing.is_in_use())
    }

    /// Picks a sleeper, if one is needed: for a task, for a fork, or to leave a pool that has shut
    /// down. Each that leaves settles the pool, and so wakes the next.
    fn worker_to_wake(&self, state: &mut State, threads_wanted: &mut usize) -> Option<Arc<Parker>> {
        let is_short = state.roster.may_wake() && state.backlog.runnable() > state.roster.awake();
        let is_closing = state.phase != PoolState::Running && !self.expects_work(state);
        let mut worker = (is_short || is_closing).then(|| state.roster.summon()).flatten();
        if self.stealing.is_in_use() {
            let may_grow = state.roster.headroom() > 0 && state.phase <= PoolState::Shutdown;
            let has_spare = !state.roster.sleepers().is_empty() || may_grow;
            if has_spare && !state.roster.is_waking() && self.stealing.has_forks_after_asking() {
                worker = state.roster.summon();
                *threads_wanted = usize::from(worker.is_none()).max(*threads_wanted);
            }
            self.stealing.advertise(has_spare && !state.roster.is_waking());
        }
        worker
    }

    /// Finds a thread for forks that wait, and has the timer thread look at them by `expiry`.
    #[cold]
    pub fn call_thief(self: &Arc<Self>, expiry: Moment) {
        let mut state = self.lock();
        self.stealing.begin_use();
        state.backlog.expire_by(expiry);
        self.settle(state);
    }

    /// Settles the pool, and makes every worker check whether it is still wanted.
    pub fn review(self: &Arc<Self>, state: Locked<'_>) {
        self.signals.review.fetch_add(1, Relaxed);
        let sleepers = state.roster.sleepers().to_vec();
        self.settle(state);
        sleepers.into_iter().for_each(Wake::wake);
    }

    /// Lets the submitter of a task go, whether or not there is room.
    #[cold]
    pub fn admit(self: &Arc<Self>, mut state: Locked<'_>, cell: &CellRef) {
        cell.clear_blocked();
        let submitter = state.line.leave(cell).and_then(|waiter| waiter.parker);
        self.settle(state);
        submitter.into_iter().for_each(Wake::wake);
    }

    /// Leaves a task in line with nobody held back for it. Returns false if too many are.
    pub fn leave_waiting(&self, cell: &CellRef) -> bool {
        !self.is_ours() || self.lock().line.orphan(cell, DEFAULT_CAPACITY)
    }
}

impl State {
    /// Takes out of the line the tasks that there is now room for. Returns whom to wake.
    fn admit_blocked(&mut self) -> Vec<Arc<Parker>> {
        let mut head = self.backlog.head();
        let (eased, refused) = (head.sorted().take_eased(), head.sorted().refused());
        drop(head);
        let mut submitters = Vec::new();
        for limit in eased.into_iter().map(Limit::Lane).chain([Limit::Queue, Limit::Delays]) {
            for may_overdraw in [false, true] {
                let has_room = |state: &Self| match limit {
                    _ if may_overdraw => state.line.may_resume(state.excess(limit)),
                    Limit::Queue => state.has_room(limit) && refused < state.line.count(limit),
                    _ => state.has_room(limit),
                };
                while self.line.count(limit) > 0
                    && has_room(self)
                    && let Some(waiter) = self.line.pop(limit, may_overdraw)
                {
                    // It now counts against the queue, which may have no room for it either.
                    if matches!(limit, Limit::Lane(_))
                        && !may_overdraw
                        && self.excess(Limit::Queue) > 0
                    {
                        self.line.rejoin(waiter, Limit::Queue);
                        continue;
                    }
                    let Waiter { cell, parker, .. } = waiter;
                    cell.clear_blocked();
                    submitters.extend(parker);
                }
            }
        }
        submitters
    }
}

#[inline(never)]
fn wake_if_short(mut state: Locked<'_>) {
    let is_short = |state: &State| state.backlog.runnable() > state.roster.awake();
    if is_short(&state) {
        state.backlog.refresh();
    }
    let worker = is_short(&state).then(|| state.roster.summon());
    drop(state);
    worker.flatten().into_iter().for_each(Wake::wake);
}

/// Wakers are user code, so they are woken outside the lock and their panics are contained.
pub(super) fn wake_all(wakers: impl IntoIterator<Item = Waker>) {
    for waker in wakers {
        report::contain("a waker", || waker.wake());
    }
}
