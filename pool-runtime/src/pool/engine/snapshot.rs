//! Reading a pool's counts and timings.

use super::Engine;
use crate::pool::backlog::Limit;
use crate::pool::metrics::{Gauges, Histogram, Stats, Status, Usage, WorkerStatus};
use crate::pool::sizing;
use crate::spec::UNBOUNDED;
use crate::task::LaneKind;

impl Engine {
    pub fn stats(&self) -> Stats {
        // Read first, so that no more can have ended than were submitted.
        let outcomes = self.ledger.totals();
        let mut state = self.lock();
        state.backlog.census();
        let (spec, (forked, forks)) = (state.spec(), self.stealing.counts());
        let delayed = &state.timers.delayed;
        let waiting = state.unserved() + state.backlog.held() + delayed.one_shots();
        let [keys, tenants] =
            LaneKind::ALL.map(|kind| state.backlog.head().sorted().lane_count(kind));
        let is_stuck = |time| spec.stuck_after.is_some_and(|limit| time >= limit);
        let watched = state.roster.workers().filter(|_| spec.stuck_after.is_some());
        let gauges = Gauges {
            state: state.phase,
            core: spec.core,
            max: spec.max,
            capacity: Some(spec.capacity).filter(|&capacity| capacity != UNBOUNDED),
            threads: state.roster.threads(),
            active: state.active(),
            largest: state.roster.largest(),
            queued: waiting.saturating_sub(state.line.len()) + forks,
            scheduled: delayed.len() - delayed.one_shots(),
            blocked: state.line.len(),
            keys,
            tenants,
            overdrawn: state.excess(Limit::Queue),
            throttled: state.backlog.held(),
            stuck: watched
                .filter_map(|it| it.running(&self.clock))
                .filter(|it| is_stuck(it.1))
                .count(),
            paused: state.is_paused,
            submitted: state.submitted + forked,
        };
        Stats::new(gauges, outcomes)
    }

    pub fn status(&self) -> Status {
        let mut state = self.lock();
        let workers: Vec<_> = state.roster.workers().cloned().collect();
        let (resizes, mut oldest) = (state.resizes.iter().cloned().collect(), None);
        state
            .backlog
            .head()
            .inspect(usize::from(state.spec().timings), |stamp, _, _| oldest = Some(stamp));
        // An untimed task looks as old as the last timed one, so that must not be long ago.
        self.resample(&mut state);
        drop(state);
        let functions = self.ledger.functions();
        let (mut queue_wait, mut run_time) = (Histogram::default(), Histogram::default());
        for function in &functions {
            queue_wait.merge(&function.queue_wait);
            run_time.merge(&function.run_time);
        }
        let wait_ratio =
            Usage::ratio(workers.iter().take(sizing::WORKERS_READ).filter_map(|it| it.usage()));
        let workers = workers
            .iter()
            .map(|it| WorkerStatus { name: it.name.clone(), running: it.running(&self.clock) });
        let stats = self.stats();
        // Beyond the threads that keep every CPU busy, more would only wait their turn.
        let useful =
            wait_ratio.map_or(usize::MAX, |it| sizing::estimate(self.setup().spec.cpus, it));
        let needed = self.demand.threads(self.clock.now(), stats.submitted, &run_time);
        Status {
            name: self.name.to_string(),
            stats,
            queue_wait,
            run_time,
            oldest_queued: oldest.map(|stamp| self.clock.now() - stamp.moment()),
            functions,
            workers: workers.collect(),
            wait_ratio,
            suggested_size: needed.map(|needed| needed.min(useful)),
            resizes,
        }
    }
}
