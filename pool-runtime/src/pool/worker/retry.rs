//! Running a task again after it has failed, with waits that hold no thread.

use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::{cancelled, sleep};
use crate::pool::engine::Engine;
use crate::pool::metrics::Count;
use crate::spec::{Backoff, Discipline};
use crate::sync::Moment;
use crate::task::{
    Block, Body, Claim, Extras, Job, LaneKind, Reason, Report, RetryTerms, Site, Work,
};

/// A body with several attempts. Only generated code names this.
pub struct Retry<F> {
    attempt: F,
    retries: u32,
    failures: u32,
}

impl<F> Retry<F> {
    /// `attempt` continues with a value that is worth another try, and breaks with any other.
    pub fn new(retries: u32, attempt: F) -> Self {
        Self { attempt, retries, failures: 0 }
    }
}

impl<F: FnMut(&mut Report) -> ControlFlow<T, T> + Send, T: Send> Body for Retry<F> {
    type Output = T;

    fn run(mut self, report: &mut Report) -> Result<T, Self> {
        loop {
            let value = match (self.attempt)(report) {
                ControlFlow::Break(value) => return Ok(value),
                ControlFlow::Continue(value) => value,
            };
            let Some(terms) = report.retry.as_mut().filter(|_| self.failures < self.retries) else {
                return Ok(value);
            };
            let wait = wait_after(self.failures, terms.backoff);
            terms.due = terms.clock.now() + wait;
            self.failures += 1;
            // The caller is better served by this failure now than by a timeout later.
            if terms.due >= terms.horizon || cancelled() || (terms.in_place && sleep(wait).is_err())
            {
                return Ok(value);
            } else if !terms.in_place {
                return Err(self);
            }
            terms.made_in_place += 1;
            report.failure = None;
        }
    }
}

/// The wait doubles with each failure. It is then cut by up to half at random, so that tasks which
/// failed together do not all come back together.
fn wait_after(failures: u32, Backoff { first, max }: Backoff) -> Duration {
    let full = first.saturating_mul(2_u32.saturating_pow(failures)).min(max);
    let chance = RandomState::new().hash_one(failures) as u32;
    full.mul_f64(1.0 - f64::from(chance) / f64::from(u32::MAX) / 2.0)
}

#[cold]
pub(super) fn terms(engine: &Engine, extras: &Extras) -> Box<RetryTerms> {
    let state = engine.lock();
    let deadline = extras.inherited.context.deadline_moment();
    Box::new(RetryTerms {
        backoff: state.spec().backoff,
        clock: engine.clock.clone(),
        horizon: deadline.min(state.timers.horizon.unwrap_or(Moment::NEVER)),
        in_place: engine.discipline == Discipline::Strict,
        made_in_place: 0,
        due: Moment::NEVER,
    })
}

/// Puts a task among the delayed until its next attempt. It keeps its key's permit, so that no later
/// task overtakes it. If it cannot run again after all, returns what is left to end it with.
#[cold]
pub(super) fn requeue(
    engine: &Arc<Engine>,
    site: &'static Site,
    claim: Claim,
    mut extras: Option<Block<Extras>>,
    due: Moment,
) -> (Option<Claim>, Option<Block<Extras>>) {
    engine.ledger.count(site, Count::Retried);
    let cell = match claim.release() {
        Ok(cell) => cell,
        Err(claim) => {
            engine.fail_claimed(site, &claim, Count::Cancelled, None);
            return (Some(claim), extras);
        }
    };
    let mut state = engine.lock();
    // Whoever has claimed it meanwhile did not find it here.
    if cell.is_claimed() || state.timers.horizon.is_some_and(|horizon| due > horizon) {
        drop(state);
        let error = Reason::TOO_LATE.error(site, &engine.name);
        return (engine.fail(site, Work::Shared(cell), &error, true), extras);
    }
    state.backlog.head().release_lanes(extras.as_deref_mut(), &[LaneKind::Tenant]);
    extras.iter_mut().for_each(|it| it.start_by = it.inherited.context.deadline_moment());
    let job = Job { site, work: Work::Shared(cell), extras };
    state.timers.delayed.push(job, engine.clock.now(), due, false);
    engine.settle(state);
    (None, None)
}
