//! Waiting until a set of pools is idle, and shutting it down.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{error, fmt};

use super::limit;
use crate::pool::{Engine, PoolState};
use crate::report;
use crate::spec::DEFAULT_SHUTDOWN_TIMEOUT;

/// How often a long wait says what it is waiting for.
const REMINDER: Duration = Duration::from_secs(20);
/// What hooks and destructors get at least, once all tasks have ended.
pub(super) const TIDYING: Duration = Duration::from_secs(1);
/// The running tasks of a pool that are named.
const NAMED: usize = 8;

/// Work that was unfinished when a [`drain`](crate::drain) ran out of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Abandoned(String);

impl fmt::Display for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gave up waiting for {}", self.0)
    }
}

impl error::Error for Abandoned {}

/// A drain under way. It goes in steps, so that its owner can look at other things in between.
pub(super) struct Drain<P> {
    /// Asked at each step, because a task may build a pool.
    pools: P,
    started: Instant,
    limit: Option<Duration>,
    /// A delayed task still runs if it falls due within this time.
    grace: Duration,
    reminders: u32,
    has_interrupted: bool,
    has_shut_down: bool,
}

impl<P: Fn() -> Vec<Arc<Engine>>> Drain<P> {
    pub fn new(pools: P, limit: Option<Duration>, shutdown_timeout: Option<Duration>) -> Self {
        let grace = shutdown_timeout.unwrap_or(DEFAULT_SHUTDOWN_TIMEOUT);
        Self {
            pools,
            started: Instant::now(),
            limit,
            grace: limit.map_or(grace, |limit| grace.min(limit)),
            reminders: 0,
            has_interrupted: false,
            has_shut_down: false,
        }
    }

    pub fn complete(mut self) -> Result<(), Abandoned> {
        while !self.step(Duration::MAX)? {}
        Ok(())
    }

    /// Gives a drain that had no limit one that runs from now.
    pub fn limit_to(&mut self, limit: Duration) {
        self.limit.get_or_insert(self.started.elapsed().saturating_add(limit));
    }

    /// Waits for at most `time`, and says whether the pools have terminated.
    pub fn step(&mut self, time: Duration) -> Result<bool, Abandoned> {
        let until = Instant::now() + time.min(self.time_to_next_duty());
        let left = || until.saturating_duration_since(Instant::now());
        if !self.has_shut_down {
            (self.pools)().iter().for_each(|engine| engine.stop_schedules(self.grace));
            // Unchanged counts on a second pass mean that at one moment all were idle.
            let first = self.counts_when_idle(left);
            if first.is_none() || first != self.counts_when_idle(|| Duration::ZERO) {
                return self.check_time().inspect_err(|_| self.shut_down()).map(|()| false);
            }
            self.shut_down();
            self.limit = self.limit.map(|limit| limit.max(self.started.elapsed() + TIDYING));
        }
        if self.awaited().iter().all(|engine| engine.await_termination(left())) {
            report::flush();
            return Ok(true);
        }
        self.check_time().map(|()| false)
    }

    fn awaited(&self) -> Vec<Arc<Engine>> {
        awaited((self.pools)())
    }

    fn counts_when_idle(&self, timeout: impl Fn() -> Duration) -> Option<Vec<u64>> {
        self.awaited().iter().map(|engine| engine.await_idle(timeout())).collect()
    }

    fn shut_down(&mut self) {
        (self.pools)().iter().for_each(Engine::shutdown);
        self.has_shut_down = true;
    }

    fn next_reminder(&self) -> Duration {
        REMINDER * (self.reminders + 1)
    }

    fn interruption(&self) -> Option<Duration> {
        self.limit.filter(|_| !self.has_interrupted && !self.has_shut_down).map(limit::last_call)
    }

    fn time_to_next_duty(&self) -> Duration {
        let duties = self.interruption().into_iter().chain(self.limit);
        duties.fold(self.next_reminder(), Duration::min).saturating_sub(self.started.elapsed())
    }

    fn check_time(&mut self) -> Result<(), Abandoned> {
        let waited = self.started.elapsed();
        if self.interruption().is_some_and(|time| waited >= time) {
            self.has_interrupted = true;
            self.awaited().iter().for_each(|engine| engine.interrupt());
        } else if self.limit.is_some_and(|limit| waited >= limit) {
            let left = unfinished(&self.awaited());
            return Err(Abandoned(
                left.unwrap_or_else(|| "pools that kept being given tasks".to_owned()),
            ));
        } else if waited >= self.next_reminder() {
            self.reminders += 1;
            report::at_exit(format_args!(
                "still waiting, after {} s, for {}; a task that loops should stop once \
                 `shutdown_requested().is_ready()`",
                waited.as_secs(),
                unfinished(&self.awaited())
                    .as_deref()
                    .unwrap_or("pools that keep being given tasks"),
            ));
        }
        Ok(())
    }
}

/// The pools that a drain waits for.
pub(super) fn awaited(mut engines: Vec<Arc<Engine>>) -> Vec<Arc<Engine>> {
    engines.retain(|engine| !engine.setup().spec.threads.daemon);
    engines
}

/// Names what these pools are running, and counts what they have queued.
pub(super) fn unfinished(engines: &[Arc<Engine>]) -> Option<String> {
    let describe = |engine: &Arc<Engine>| {
        let status = engine.status();
        let stats = &status.stats;
        let closing = stats.state != PoolState::Running && stats.state != PoolState::Terminated;
        let running = status.workers.iter().filter_map(|worker| worker.running).take(NAMED);
        let running: String =
            running.map(|(function, time)| format!(", `{function}` for {time:.1?}")).collect();
        (stats.active + stats.queued > 0 || closing).then(|| {
            format!(
                "pool `{}` ({} running, {} queued{running})",
                status.name, stats.active, stats.queued
            )
        })
    };
    engines.iter().filter_map(describe).reduce(|all, one| format!("{all}, {one}"))
}
