//! Pausing, and the way from running to terminated.

use std::mem::DropGuard;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::abort::{Expelled, Why};
use super::settle::wake_all;
use super::{Engine, Locked, State, Ticket};
use crate::platform::OsThread;
use crate::pool::metrics::{Activity, PoolState};
use crate::report;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Clock, Moment};
use crate::task::{Extras, Job, Reason, Standing, ThreadToken};

impl Engine {
    /// Returns whether that changed anything. A pool that is ending cannot be paused.
    pub fn set_paused(self: &Arc<Self>, is_paused: bool) -> bool {
        let mut state = self.lock();
        if state.is_paused == is_paused || (is_paused && state.timers.horizon.is_some()) {
            return false;
        }
        state.is_paused = is_paused;
        self.adopt(&mut state);
        self.review(state);
        true
    }

    pub fn shutdown(self: &Arc<Self>) {
        let state = self.lock();
        let horizon = self.clock.now() + state.spec().shutdown_timeout;
        self.close(state, PoolState::Shutdown, horizon);
    }

    /// For a pool that nobody can reach any more: all of its tasks run, however late.
    pub(super) fn close_when_done(self: &Arc<Self>) {
        let mut state = self.lock();
        let let_through: Vec<_> = std::iter::from_fn(|| self.expel(&mut state, None)).collect();
        self.close(state, PoolState::Shutdown, Moment::NEVER);
        self.end_all_expelled(let_through);
    }

    /// Shuts down a pool that has had no task.
    pub(super) fn refuse_all(self: &Arc<Self>, reason: Reason) {
        self.refusal.get_or_init(|| reason);
        self.shutdown();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.refusal.get().is_some()
    }

    /// Why a pool that has shut down refuses tasks.
    pub fn refusal(&self) -> &Reason {
        self.refusal.get_or_init(|| Reason::SHUT_DOWN)
    }

    /// Ends schedules, a pause, and delays that are not over within `grace`, but keeps accepting
    /// tasks.
    pub fn stop_schedules(self: &Arc<Self>, grace: Duration) {
        self.close(self.lock(), PoolState::Running, self.clock.now() + grace);
    }

    pub fn has_stopped_schedules(&self) -> bool {
        self.lock().timers.horizon.is_some()
    }

    /// Moves on to `phase`, and ends what would fall due after `horizon`.
    fn close(self: &Arc<Self>, mut state: Locked<'_>, phase: PoolState, horizon: Moment) {
        let blocked = self.enter_phase(&mut state, phase);
        let horizon = horizon.min(state.timers.horizon.unwrap_or(Moment::NEVER));
        state.timers.horizon = Some(horizon);
        let (periodic, late) = state.timers.delayed.remove_after(horizon + Duration::from_nanos(1));
        let late: Vec<_> = late.into_iter().map(|job| state.released(job)).collect();
        self.settle(state);
        self.end_all_expelled(blocked);
        self.abort_all(periodic, &Reason::SERIES_ENDED);
        self.abort_all(late, &Reason::TOO_LATE);
    }

    /// Returns the tasks that were waiting for room, if they are now refused.
    fn enter_phase(&self, state: &mut State, phase: PoolState) -> Vec<Expelled> {
        state.phase = state.phase.max(phase);
        state.is_paused = false;
        self.adopt(state);
        if state.phase == PoolState::Running {
            return Vec::new();
        }
        self.refusal();
        std::iter::from_fn(|| self.expel(state, Some(Why::Closed))).collect()
    }

    pub fn shutdown_now(self: &Arc<Self>) -> Vec<Ticket> {
        let mut state = self.lock();
        self.signals.stopping.store(true, Relaxed);
        state.backlog.census();
        let blocked = self.enter_phase(&mut state, PoolState::Stop);
        state.timers.horizon = Some(Moment(0));
        let mut jobs = state.backlog.drain();
        // As in Java, a task that a free worker was about to take is as good as running.
        state.backlog.refresh();
        let free = state.roster.threads().saturating_sub(state.backlog.load());
        let promised = if state.backlog.is_throttled() { 0 } else { free.min(jobs.len()) };
        let (kept, behind_key): (Vec<_>, Vec<_>) =
            jobs.drain(..promised).partition(|job| !job.has_lane());
        kept.into_iter().for_each(|job| state.backlog.push(job));
        jobs.splice(..0, behind_key);
        let (periodic, delayed) = state.timers.delayed.remove_after(Moment(0));
        jobs.extend(delayed.into_iter().map(|job| state.released(job)));
        self.settle(state);
        self.end_all_expelled(blocked);
        jobs.retain(|job| !job.is_inert());
        jobs.iter().filter_map(Job::cell).for_each(|cell| cell.hand_back());
        self.wake_sleeping_tasks(None);
        self.abort_all(periodic, &Reason::SERIES_ENDED);
        let ticket = |job: Job| {
            let error = Reason::SHUT_DOWN.error(job.site, &self.name);
            Ticket::new(self, job, error)
        };
        jobs.into_iter().map(ticket).collect()
    }

    /// Makes `cancelled()` true in every task, now and from now on, and ends their sleeps.
    pub fn interrupt(&self) {
        self.signals.stopping.store(true, Relaxed);
        self.wake_sleeping_tasks(None);
    }

    /// Wakes the task that sleeps on `thread`, or all that sleep.
    pub fn wake_sleeping_tasks(&self, thread: Option<ThreadToken>) {
        let state = self.lock();
        let sleepers =
            state.sleeping_tasks.iter().filter(|(_, it)| thread.is_none_or(|one| one == it.0));
        let wakers: Vec<_> = sleepers.map(|(_, (_, waker))| waker.clone()).collect();
        drop(state);
        wake_all(wakers);
    }

    /// Has `waker` woken with the task that sleeps on `thread`, while the guard lives.
    pub fn wake_on_interrupt(&self, thread: ThreadToken, waker: Waker) -> impl Drop {
        let slot = self.lock().sleeping_tasks.push_back((thread, waker));
        DropGuard::new(slot, |slot| _ = self.lock().sleeping_tasks.remove(slot))
    }

    /// Stops counting on a worker, and queues the forks that it leaves.
    pub fn strike_off(&self, state: &mut State, worker: &Arc<Activity>) {
        let forks = state.roster.strike_off(worker).map(|deque| deque.drain());
        forks.into_iter().flatten().for_each(|job| state.backlog.push(job));
    }

    /// Carries on without a worker that is ending the process from inside a task, and so will never
    /// come back. Returns its token, or `None` if `thread` is not one of the pool's workers.
    pub fn write_off(self: &Arc<Self>, thread: OsThread) -> Option<ThreadToken> {
        let mut state = self.lock();
        let worker = state.roster.workers().find(|it| it.thread == thread)?.clone();
        self.strike_off(&mut state, &worker);
        state.roster.write_off(worker.thread_id);
        let standing =
            worker.lanes().map(|lane| lane.map_or(Standing::Outside, Standing::Permitted));
        let mut permits = Extras { standing, ..Extras::default() };
        if worker.task().is_some() {
            state.backlog.head().finish(Some(&mut permits));
        }
        self.settle(state);
        Some(worker.token)
    }

    /// Called once, by whoever moved the pool to `Tidying`.
    pub(super) fn terminate(&self) {
        for hooks in &self.hooks {
            report::contain("a `terminated` hook", || hooks.terminated(&self.name));
        }
        self.handler_pool.get().inspect(|pool| pool.engine().shutdown());
        let mut state = self.lock();
        state.phase = PoolState::Terminated;
        state.backlog.trim();
        let watchers: Vec<_> = state.watchers.notify_all().collect();
        drop(state);
        wake_all(watchers);
    }

    pub fn await_termination(self: &Arc<Self>, timeout: Duration) -> bool {
        let ended = |state: &mut State| {
            (state.phase == PoolState::Terminated).then(|| state.roster.take_handles())
        };
        let deadline = Clock::System.after(Some(timeout));
        let Some(threads) = self.watch(timeout, ended) else { return false };
        // A worker contains every panic; one from a factory's own code has been printed.
        threads.into_iter().for_each(|other| drop(other.join()));
        let is_other = |engine: &&Arc<Self>| {
            !engine.lock().roster.workers().any(|worker| worker.token == ThreadToken::current())
        };
        let handlers = self.handler_pool.get().map(super::Pool::engine).filter(is_other);
        handlers.is_none_or(|engine| engine.await_termination(deadline - Clock::System.now()))
    }

    /// Waits until the pool has nothing to do. Returns how many tasks it has ever been given,
    /// so that two calls can tell whether it stayed idle in between.
    pub fn await_idle(&self, timeout: Duration) -> Option<u64> {
        self.watch(timeout, |state| state.is_idle().then_some(state.submitted))
    }

    /// Whether the pool has no task, now or to come.
    pub fn is_at_rest(&self) -> bool {
        let mut state = self.lock();
        state.backlog.refresh();
        state.backlog.load() == 0 && state.timers.delayed.len() == 0
    }

    pub fn has_threads(&self) -> bool {
        self.lock().roster.live > 0
    }

    /// These waits are on real time even under a manual clock, which nobody moves at exit.
    fn watch<T>(
        &self,
        timeout: Duration,
        mut check: impl FnMut(&mut State) -> Option<T>,
    ) -> Option<T> {
        let mut turn = None;
        let result = Clock::System.wait(Clock::System.after(Some(timeout)), |waker| {
            let mut state = self.lock();
            state.backlog.refresh();
            let _ours = state.watchers.wait(&mut turn, waker.clone());
            check(&mut state)
        });
        let _ours = turn.and_then(|turn| self.lock().watchers.leave(turn));
        result
    }
}
