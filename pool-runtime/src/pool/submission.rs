//! One task's way into a pool: the offer, the rejection policy, and any wait for room.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::admission::{Offer, Terms};
use super::deadlock::{self, Awaited};
use super::lanes::LaneGuard;
use super::ledger::Fate;
use super::saturation::Saturation;
use super::state::State;
use super::verdict::Verdict;
use super::{Engine, EventKind, Options, Pool, Setup, Ticket, worker};
use crate::spec::{Discipline, Rejection};
use crate::sync::{Guard, Moment, Pace, Parker, Turn, spin_then};
use crate::task::{Claim, Job, TaskError};

/// A task that was turned away, counted but not yet dropped. Only the submitter knows whether
/// the error belongs in a handle or a return value.
pub(super) struct Refused(pub Claim, pub TaskError);

/// On success, the pool that has the task, if that is not the one it was given to.
pub(super) type Submitted = Result<Option<Pool>, Box<Refused>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    Thread,
    /// Must not be blocked, or made to run anything.
    Future,
}

pub(super) struct Submission<'a> {
    pool: Cow<'a, Pool>,
    /// `None` once the task has gone somewhere.
    job: Option<Job>,
    terms: Terms,
    caller: Caller,
    counted: bool,
    has_waited: bool,
    /// When the wait for room first had a timeout.
    blocked_since: Option<Moment>,
    /// When it will end in failure.
    gives_up_at: Moment,
    turn: Option<Turn>,
    /// How often to look for room: about as often as half the pool could empty.
    pace: Pace,
    /// Taken instead of that, behind a long queue.
    nap: Option<Duration>,
}

/// A sleep that ends well before this many tasks can have run, if that is long enough to be worth
/// it. Woken for each free slot instead, a submitter would keep taking a worker's CPU.
fn nap_behind(backlog: usize) -> Option<Duration> {
    const NANOS_EACH: usize = 4;
    const FEWEST: usize = 12_000;
    const MOST: usize = 60_000;
    (backlog >= FEWEST).then(|| Duration::from_nanos((NANOS_EACH * backlog.min(MOST)) as u64))
}

impl<'a> Submission<'a> {
    /// Takes a task that no fast path took. That attempt gave it its context.
    pub fn new(pool: &'a Pool, mut job: Option<Job>, options: Options, caller: Caller) -> Self {
        let engine = pool.engine();
        let mut terms = Terms {
            priority: options.priority.unwrap_or(0),
            key: options.key,
            due: options.due.or_else(|| Some(engine.clock.now() + options.delay?)),
            deadline: job.as_ref().and_then(Job::deadline),
            periodic: options.periodic,
        };
        if let Some(timeout) = options.queue_timeout.or(engine.signals.queue_timeout())
            && terms.deadline.is_none()
            && !terms.periodic
        {
            let from = terms.due.unwrap_or_else(|| engine.clock.now());
            Job::set_deadline(&mut job, *terms.deadline.insert(from + timeout));
        }
        if let Some(key) = &terms.key
            && let Some(cell) = Job::share(&mut job)
        {
            let guard = Box::new(LaneGuard::new(engine, key.clone(), cell));
            cell.edit_extras(|extras| extras.guard = Some(guard));
        }
        Self {
            pool: Cow::Borrowed(pool),
            job,
            terms,
            caller,
            counted: false,
            has_waited: false,
            blocked_since: None,
            gives_up_at: Moment::NEVER,
            turn: None,
            pace: Pace::EAGER,
            nap: None,
        }
    }

    /// Tries until the task has gone somewhere, holding up this thread if need be.
    pub fn complete(&mut self) -> Submitted {
        let step = |this: &mut Self| match this.step(None) {
            Poll::Ready(result) => Some(result),
            Poll::Pending => None,
        };
        step(self).unwrap_or_else(|| match self.nap {
            Some(nap) => {
                std::thread::sleep(nap);
                step(self).unwrap_or_else(|| self.block())
            }
            None => spin_then(self.pace, self, step, Self::block),
        })
    }

    /// Tries once. If it must wait and has a waker, it joins the line for room.
    pub fn step(&mut self, waker: Option<&Waker>) -> Poll<Submitted> {
        loop {
            let step = self.offer(waker);
            // An overflow leaves the task pending, and not yet counted by its next pool.
            if self.counted {
                return step;
            }
        }
    }

    fn offer(&mut self, waker: Option<&Waker>) -> Poll<Submitted> {
        let (pool, waker) = (self.pool.clone(), waker.cloned());
        let engine = pool.engine();
        let job = self.job.take().expect("a finished submission is not polled");
        let mut state = engine.state.lock();
        state.submitted += u64::from(!std::mem::replace(&mut self.counted, true));
        let result = if let Some(verdict) = self.unsupported() {
            drop(state);
            self.refuse(job, &verdict)
        } else {
            match engine.offer(state, job, &self.terms, self.turn) {
                Offer::Accepted => self.accepted(),
                Offer::Refused(job, verdict) => self.refuse(job, &verdict),
                Offer::Full(job, state, error) => {
                    std::task::ready!(self.reject(engine, state, job, error, waker))
                }
            }
        };
        self.leave_line();
        Poll::Ready(result)
    }

    fn unsupported(&self) -> Option<Verdict> {
        let first_pool = matches!(self.pool, Cow::Borrowed(_));
        let message =
            if self.terms.priority != 0 && first_pool && !self.pool.engine().honours_priority {
                "it has a priority, which needs a pool with `queue: priority`"
            } else if self.terms.key.is_some() && self.terms.due.is_some() {
                "it has both a key and a delay, which ask for different orders"
            } else {
                return None;
            };
        Some(Verdict::fixed(TaskError::Rejected, message))
    }

    /// Applies the rejection policy.
    fn reject(
        &mut self,
        engine: &Arc<Engine>,
        mut state: Guard<'_, State>,
        job: Job,
        start_error: Option<io::Error>,
        waker: Option<Waker>,
    ) -> Poll<Submitted> {
        let setup = state.setup.clone();
        let full = Saturation::of(&state, start_error);
        let stays_here = self.terms.key.is_some() || self.terms.due.is_some();
        // A future on one of the pool's own workers is there already.
        let is_own_worker = worker::is_current(engine);
        let may_run_here = (self.caller == Caller::Thread || is_own_worker)
            && !stays_here
            && engine.discipline != Discipline::Strict;
        let (waits, timeout) = match setup.spec.rejection {
            // A worker that waited for its own pool to make room could wait for ever.
            Rejection::Block { timeout } => (!may_run_here || !is_own_worker, timeout),
            Rejection::CallerRuns => (!may_run_here, None),
            _ => (false, None),
        };

        if waits {
            self.pace =
                Pace::trailing(state.threads.saturating_add(setup.spec.capacity).min(160) / 2 + 2);
            self.nap = nap_behind(state.backlog());
            let first_time = !std::mem::replace(&mut self.has_waited, true);
            let mut since = || *self.blocked_since.get_or_insert_with(|| engine.clock.now());
            let timeout = timeout.map_or(Moment::NEVER, |timeout| since() + timeout);
            if self.wait(engine, state, timeout, waker) {
                if first_time {
                    engine.emit(EventKind::Saturated, None, &full);
                }
                self.job = Some(job);
                return Poll::Pending;
            }
            let expired = self.gives_up_at < timeout;
            let verdict =
                if expired { Verdict::EXPIRED } else { full.verdict(TaskError::Rejected) };
            return Poll::Ready(self.refuse(job, &verdict));
        }
        if setup.spec.rejection == Rejection::DiscardOldest
            && let Some(victim) = state.evict()
        {
            engine.place(&mut state, job, &self.terms);
            engine.settle(state);
            engine.emit(EventKind::Saturated, None, &full);
            engine.emit(EventKind::Rejected, Some(victim.site().name()), &full);
            engine.fail_all([victim], &full.verdict(TaskError::Discarded));
            return Poll::Ready(self.accepted());
        }
        drop(state);
        engine.emit(EventKind::Saturated, None, &full);
        self.leave_line();
        match (&*setup, &setup.spec.rejection) {
            (_, Rejection::Block { .. } | Rejection::CallerRuns) => {
                engine.run_on_caller(job);
                Poll::Ready(self.accepted())
            }
            (_, Rejection::Discard | Rejection::DiscardOldest) => {
                Poll::Ready(self.refuse(job, &full.verdict(TaskError::Discarded)))
            }
            (Setup { overflow: Some(next), .. }, Rejection::Overflow { .. }) if !stays_here => {
                engine.ledger.count(job.site(), Fate::Overflowed);
                self.move_to(next, job);
                Poll::Pending
            }
            (Setup { handler: Some(handler), .. }, Rejection::Custom(_)) if !stays_here => {
                let verdict = full.verdict(TaskError::Rejected);
                let dropped = Ticket::offer(&self.pool, handler, job, verdict.clone(), self.caller);
                Poll::Ready(
                    dropped.map_or_else(|| self.accepted(), |job| self.refuse(job, &verdict)),
                )
            }
            _ => Poll::Ready(self.refuse(job, &full.verdict(TaskError::Rejected))),
        }
    }

    /// Arranges to be woken when there is room. Returns false if the time to wait is up.
    fn wait(
        &mut self,
        engine: &Arc<Engine>,
        mut state: Guard<'_, State>,
        timeout: Moment,
        waker: Option<Waker>,
    ) -> bool {
        let gives_up_at = timeout.min(self.terms.deadline.unwrap_or(Moment::NEVER));
        let previous = std::mem::replace(&mut self.gives_up_at, gives_up_at);
        if let Some(turn) = self.turn {
            state.timers.alarms.remove(&(previous, turn));
        }
        if engine.clock.has_reached(gives_up_at) {
            return false;
        }
        // A fair queue gives a place even to a submitter that is still spinning.
        let Some(waker) = waker.or_else(|| state.spec().fair.then(|| Waker::noop().clone())) else {
            return true;
        };
        let _replaced = state.blocked.wait(&mut self.turn, waker);
        state.limit = state.fast_limit();
        // Waking rule 5. If a task has finished since the offer, the first in line looks again.
        let finished = state.finished;
        state.watch(&engine.progress);
        let mut must_settle = state.finished != finished;
        if let (Caller::Future, Some(turn), true) =
            (self.caller, self.turn, gives_up_at != Moment::NEVER)
        {
            must_settle |= state.timers.alarms.insert((gives_up_at, turn))
                && state.timers.is_timekeeper_late();
        }
        if must_settle {
            engine.settle(state)
        } else {
            drop(state)
        }
        true
    }

    fn block(&mut self) -> Submitted {
        let parker = Parker::new();
        let waker = parker.waker();
        loop {
            if let Poll::Ready(result) = self.step(Some(&waker)) {
                return result;
            }
            let engine = self.pool.engine().clone();
            let awaited = (self.gives_up_at == Moment::NEVER)
                .then(|| Awaited::Room { turn: self.turn, key: self.terms.key.clone() });
            match awaited.map(|awaited| deadlock::enter(&engine, awaited, &waker, true)).transpose()
            {
                Ok(Some(waiting)) => waiting.park(&parker),
                Ok(None) => engine.clock.park_until(&parker, self.gives_up_at),
                Err(verdict) => {
                    let job = self.job.take().expect("a pending submission has its job");
                    return self.refuse(job, &verdict);
                }
            }
        }
    }

    fn move_to(&mut self, pool: &Pool, job: Job) {
        let engine = pool.engine();
        (self.pool, self.job) = (Cow::Owned(pool.clone()), Some(job));
        if let (None, Some(timeout)) = (self.terms.deadline, engine.signals.queue_timeout()) {
            Job::set_deadline(
                &mut self.job,
                *self.terms.deadline.insert(engine.clock.now() + timeout),
            );
        }
        (self.counted, self.has_waited, self.blocked_since) = (false, false, None);
    }

    fn accepted(&self) -> Submitted {
        Ok(match &self.pool {
            Cow::Borrowed(_) => None,
            Cow::Owned(pool) => Some(pool.clone()),
        })
    }

    fn refuse(&self, job: Job, verdict: &Verdict) -> Submitted {
        let engine = self.pool.engine();
        let Some(claim) = job.claim() else { return self.accepted() };
        let error = engine.condemn(claim.site(), verdict);
        if matches!(error, TaskError::Rejected(_) | TaskError::Discarded(_)) {
            engine.emit(EventKind::Rejected, Some(claim.site().name()), &verdict.message);
        }
        Err(Box::new(Refused(claim, error)))
    }

    fn leave_line(&mut self) {
        let Some(turn) = self.turn.take() else { return };
        let engine = self.pool.engine();
        let mut state = engine.state.lock();
        let _waker = state.blocked.leave(turn);
        state.timers.alarms.remove(&(self.gives_up_at, turn));
        engine.settle(state);
    }
}

/// A future that is dropped while it waits for room cancels its task.
impl Drop for Submission<'_> {
    fn drop(&mut self) {
        self.leave_line();
        self.pool.engine().fail_all(self.job.take(), &Verdict::CANCELLED);
    }
}
