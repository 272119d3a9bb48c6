//! From running to terminated.

use std::sync::Arc;
use std::time::Duration;

use super::engine::wake_all;
use super::state::State;
use super::verdict::Verdict;
use super::{Engine, PoolState, Ticket, worker};
use crate::report;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Clock, Guard, Moment, thread};
use crate::task::Job;

impl Engine {
    pub fn shutdown(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.phase = state.phase.max(PoolState::Shutdown);
        let horizon = self.clock.now() + state.spec().shutdown_timeout;
        self.stop_timers(state, horizon);
    }

    /// For a pool that nobody can reach any more: its delayed tasks run, however late.
    pub(super) fn close_when_done(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.phase = state.phase.max(PoolState::Shutdown);
        self.stop_timers(state, Moment::NEVER);
    }

    /// Ends schedules, and delays that are not over within `grace`, but keeps accepting tasks.
    pub fn stop_schedules(self: &Arc<Self>, grace: Duration) {
        self.stop_timers(self.state.lock(), self.clock.now() + grace);
    }

    pub fn has_stopped_schedules(&self) -> bool {
        self.state.lock().timers.horizon.is_some()
    }

    fn stop_timers(self: &Arc<Self>, mut state: Guard<'_, State>, horizon: Moment) {
        let horizon = horizon.min(state.timers.horizon.unwrap_or(Moment::NEVER));
        state.timers.horizon = Some(horizon);
        let (periodic, late) = state.timers.delayed.remove_after(horizon + Duration::from_nanos(1));
        let blocked: Vec<_> = state.blocked.notify_all().collect();
        self.settle(state);
        wake_all(blocked);
        self.fail_all(periodic, &Verdict::SERIES_ENDED);
        self.fail_all(late, &Verdict::TOO_LATE);
    }

    /// Makes `cancelled()` true in every task, now and from now on, and ends their sleeps.
    pub fn interrupt(&self) {
        self.signals.stopping.store(true, Relaxed);
        let sleepers: Vec<_> = self.state.lock().nappers.notify_all().collect();
        wake_all(sleepers);
    }

    pub(super) fn shutdown_now(self: &Arc<Self>) -> Vec<Ticket> {
        let mut state = self.state.lock();
        state.phase = state.phase.max(PoolState::Stop);
        self.signals.stopping.store(true, Relaxed);
        state.timers.horizon = Some(Moment(0));
        state.refresh(&self.progress);
        let mut jobs = state.drain();
        jobs.extend(state.seats.iter().flat_map(|seat| std::iter::from_fn(|| seat.forks.steal())));
        let (periodic, delayed) = state.timers.delayed.remove_after(Moment(0));
        jobs.extend(delayed);
        let mut wakers: Vec<_> = state.nappers.notify_all().collect();
        wakers.extend(state.blocked.notify_all());
        self.settle(state);
        jobs.retain(|job| !job.is_inert());
        wakers.extend(jobs.iter().filter_map(Job::cell).filter_map(|cell| cell.hand_back()));
        wake_all(wakers);
        self.fail_all(periodic, &Verdict::SERIES_ENDED);
        jobs.into_iter().map(|job| Ticket::new(self, job, Verdict::SHUT_DOWN)).collect()
    }

    /// Called once, by whoever moved the pool to `Tidying`.
    pub(super) fn terminate(&self) {
        for hooks in &self.hooks {
            report::contain("a `terminated` hook", || hooks.terminated(&self.name));
        }
        self.handler_pool.get().inspect(|pool| pool.shutdown());
        let mut state = self.state.lock();
        state.phase = PoolState::Terminated;
        state.ready.trim();
        let watchers: Vec<_> = state.watchers.notify_all().collect();
        drop(state);
        wake_all(watchers);
    }

    pub fn await_termination(self: &Arc<Self>, timeout: Duration) -> bool {
        let ended = |state: &mut State| {
            (state.phase == PoolState::Terminated)
                .then(|| (std::mem::take(&mut state.join_handles), state.exiting))
        };
        let timeout = if worker::is_current(self) { Duration::ZERO } else { timeout };
        let deadline = Clock::System.after(Some(timeout));
        let Some((threads, exiting)) = self.watch(timeout, ended) else { return false };
        let endless = [Some(thread::current().id()), exiting];
        let others = threads.into_iter().filter(|it| !endless.contains(&Some(it.thread().id())));
        // A worker contains every panic; one from a factory's own code has been printed.
        others.for_each(|other| drop(other.join()));
        let handlers = self.handler_pool.get().filter(|pool| !worker::is_current(pool.engine()));
        handlers.is_none_or(|pool| pool.await_termination(deadline - Clock::System.now()))
    }

    /// Waits until the pool has nothing to do. Returns how many tasks it has ever been given,
    /// so that two calls can tell whether it stayed idle in between.
    pub fn await_idle(&self, timeout: Duration) -> Option<u64> {
        self.watch(timeout, |state| state.is_idle().then_some(state.submitted))
    }

    /// Whether the pool has no task, now or to come.
    pub fn is_at_rest(&self) -> bool {
        let mut state = self.state.lock();
        state.refresh(&self.progress);
        state.load() == 0 && !state.expects_work()
    }

    pub fn has_threads(&self) -> bool {
        self.state.lock().live > 0
    }

    /// These waits are on real time even under a manual clock, which nobody moves at exit.
    fn watch<T>(
        &self,
        timeout: Duration,
        mut check: impl FnMut(&mut State) -> Option<T>,
    ) -> Option<T> {
        let mut turn = None;
        let result = Clock::System.wait(Clock::System.after(Some(timeout)), |waker| {
            let mut state = self.state.lock();
            state.refresh(&self.progress);
            let _ours = state.watchers.wait(&mut turn, waker.clone());
            check(&mut state)
        });
        let _ours = turn.and_then(|turn| self.state.lock().watchers.leave(turn));
        result
    }
}
