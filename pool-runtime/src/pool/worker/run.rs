//! Running a task and ending it: the same steps on a worker, inside another task, and on a caller.

use std::cell::Cell;
use std::mem::DropGuard;
use std::sync::Arc;

use super::{Worker, retry, with_any};
use crate::pool::backlog::Forks;
use crate::pool::engine::{Engine, TaskInfo};
use crate::pool::metrics::{Count, EventKind, Stamp, Tally};
use crate::steal::Stolen;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{MODELLED, Moment, per_thread};
use crate::task::{
    Abandoned, Block, CellRef, Claim, Extras, Failure, Inherited, Job, LaneKind, Outcome, Report,
    Site, TaskError, Work, with_running,
};
use crate::{report, unwind};

/// The stack that std gives a thread, unless it is told otherwise.
const DEFAULT_STACK: usize = 2 << 20;

per_thread! {
    static CALLER_DEPTH: Cell<u32> = Cell::new(0);
}

/// A task that a thread is done with, but whose handle has yet to hear of it.
pub(super) struct Ended {
    claim: Option<Claim>,
    extras: Option<Block<Extras>>,
    /// 0 if it was aborted, had been claimed by someone else, or is to run again; otherwise 1. It is
    /// a whole word for the reason given at `Job`.
    completed: usize,
}

impl Ended {
    #[inline(always)]
    pub fn extras(&mut self) -> Option<&mut Extras> {
        self.extras.as_deref_mut()
    }

    #[inline(always)]
    pub fn has_permits(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.permits() != [None; 2])
    }

    /// Whether `resolve` is sure to run no user code.
    #[inline(always)]
    pub fn is_quiet(&self) -> bool {
        self.claim.is_none() && self.extras.as_ref().is_none_or(|extras| !extras.has_destructor())
    }

    /// Comes once the worker counts as free, so that whoever sees the count can rely on that.
    #[inline(always)]
    pub fn count(&self, tally: &Tally) {
        if self.completed > 0 {
            tally.complete();
        }
    }

    #[inline(always)]
    pub fn resolve(self) {
        if let Some(extras) = self.extras {
            report::contain("the destructor of a task's key or context", || drop(extras));
        }
        drop(self.claim);
    }
}

/// Runs a task, unless it may no longer start, and leaves `job` spent. `observe` is given the call
/// of its body.
#[inline(always)]
fn run(engine: &Arc<Engine>, job: &mut Job, observe: impl FnOnce(&mut Call<'_>)) -> Ended {
    let (site, mut extras) = (job.site, job.extras.take());
    if let Some(late) = extras.as_ref().filter(|extras| extras.is_too_late(&engine.clock)) {
        return Ended { claim: abort(engine, job, late), extras, completed: 0 };
    }
    let mut claim = match job.work.take_cell().map(CellRef::start) {
        Some(None) => return Ended { claim: None, extras, completed: 0 },
        claim => claim.flatten(),
    };
    if let Some(claim) = claim.as_ref().filter(|claim| claim.cell().is_blocked()) {
        engine.admit(engine.lock(), claim.cell());
    }
    let retry = extras.as_ref().filter(|extras| extras.retries).map(|it| retry::terms(engine, it));
    let report = &mut Report { retry, ..Report::default() };
    let inherited = extras.as_ref().map(|extras| &extras.inherited);
    observe(&mut Call { work: &mut job.work, claim: claim.as_mut(), inherited, report });

    if let Some(terms) = &report.retry {
        (0..terms.made_in_place).for_each(|_| engine.ledger.count(site, Count::Retried));
        if let Some(claim) = claim.take_if(|claim| claim.has_closure() && !report.has_panicked) {
            let (claim, extras) = retry::requeue(engine, site, claim, extras, terms.due);
            return Ended { claim, extras, completed: 0 };
        }
    }
    if let Some(extras) = extras.as_mut().filter(|extras| !extras.inherited.is_empty()) {
        leave_context(engine, site, claim.as_ref(), extras);
    }
    if report.failure.is_some() {
        // A panic may have come before the closure was called.
        report::contain("the destructor of a task", || drop(job.work.take()));
        note_failure(engine, site, claim.as_ref(), report.outcome());
    }
    // A destructor may take any time, so it runs while the worker still counts as busy.
    claim.iter().for_each(Claim::drop_unread_result);
    Ended { claim, extras, completed: 1 }
}

#[cold]
fn abort(engine: &Arc<Engine>, job: &mut Job, extras: &Extras) -> Option<Claim> {
    let error = extras.expiry().error(job.site, &engine.name);
    engine.fail(job.site, job.work.take(), &error, true)
}

/// The call of a task's body, which is in the claim's cell if there is one.
struct Call<'a> {
    work: &'a mut Work,
    claim: Option<&'a mut Claim>,
    inherited: Option<&'a Inherited>,
    report: &'a mut Report,
}

impl Call<'_> {
    #[inline(always)]
    fn make(&mut self) {
        let called = unwind::catch(
            #[inline(always)]
            || match self.inherited {
                None => self.body(),
                Some(inherited) => inherited.run(|| self.body()),
            },
        );
        if let Err(message) = called {
            (self.report.failure, self.report.has_panicked) = (Some(message), true);
        }
    }

    #[inline(always)]
    fn body(&mut self) {
        match (&mut self.claim, &mut *self.work) {
            (Some(claim), _) => claim.run(self.report),
            (None, Work::Inline(closure)) => closure.call(self.report),
            (None, Work::Shared(_)) => unreachable!("a cell is claimed before it is called"),
        }
    }

    /// As `make`, inside another task or on a caller. The task inherits nothing from what it runs
    /// in, and gets at least half of a worker's stack, however deep that is.
    #[inline(always)]
    fn make_nested(&mut self, stack: usize) {
        let mut call = || Inherited::none(|| with_running(None, || self.make()));
        if MODELLED || stacker::remaining_stack().is_some_and(|left| left >= stack / 2) {
            call();
        } else {
            stacker::grow(2 * stack.max(DEFAULT_STACK), call);
        }
    }
}

/// A result that comes too late is not given, so that it does not matter who looked first.
fn leave_context(engine: &Engine, site: &'static Site, claim: Option<&Claim>, extras: &mut Extras) {
    let context = &extras.inherited.context;
    match claim.map(Claim::cell) {
        Some(cell) if context.was_cancelled() => cell.abandon_then(Abandoned::Cancelled, || ()),
        _ if !engine.clock.has_reached(context.deadline_moment()) => {}
        Some(cell) => engine.time_out(site, cell),
        None => engine.ledger.count(site, Count::TimedOut),
    }
    report::contain("the destructor of a task's context", || extras.inherited.clear());
}

#[cold]
fn note_failure(engine: &Engine, site: &'static Site, claim: Option<&Claim>, outcome: Outcome) {
    let (count, what, text) = match outcome {
        Outcome::Returned => return,
        Outcome::Failed(text) => (Count::Failed, "returned an error", text),
        Outcome::Panicked(text) => (Count::Panicked, "panicked", text),
    };
    let function = site.name();
    engine.ledger.account(site).note_failure(count, &text);
    engine.emit(EventKind::Failed, Some(function), format_args!("`{function}` {what}"));
    if matches!(count, Count::Panicked) {
        let error = TaskError::Panicked(Failure::new(site, &engine.name, text));
        match claim {
            Some(claim) => claim.fail(Some(error)),
            None => error.report_unread(),
        }
    } else {
        let message = format!("`{function}` on pool `{}` failed: {text}", engine.name);
        match claim {
            Some(claim) => claim.report_if_unread(message),
            None => report::error(message),
        }
    }
}

impl Worker {
    #[inline(always)]
    pub(super) fn run_outermost(&self, tally: &Tally, job: &mut Job, stamp: Stamp) -> Ended {
        let id = if stamp == Stamp::NONE { self.next_direct_id() } else { stamp.0 };
        self.activity.begin_task(id, job.extras.as_ref().map_or([None; 2], |it| it.permits()));
        let ended = run(
            &self.engine,
            job,
            #[inline(always)]
            |call| self.observe(tally, Some(stamp), call, Call::make),
        );
        self.activity.end_task();
        ended
    }

    /// Runs a stolen half of a `join`. It is no task, but keeps this worker as busy as one.
    pub(super) fn run_half(&self, half: Stolen<Forks>) {
        self.activity.set_function("pool_runtime::join");
        self.activity.begin_task(self.next_direct_id(), [None; 2]);
        self.owner.run(half);
        self.activity.end_task();
        let mut head = self.engine.source.lock();
        head.finish(None);
        self.unlock_with(head, ());
    }

    fn next_direct_id(&self) -> u64 {
        self.last_direct.update(|id| id + 1);
        self.last_direct.get()
    }

    /// Runs a task within the current one. Status goes on showing that one.
    pub(super) fn run_nested(&self, job: &mut Job) {
        let (engine, tally) = (&self.engine, self.tallies.of(&self.engine.ledger, job.site));
        let stack = self.setup.spec.threads.stack_size.unwrap_or(DEFAULT_STACK);
        let permits = job.extras.as_ref().map_or([None; 2], |it| it.permits());
        let outer = self.nested_permits.borrow().len();
        self.nested_permits.borrow_mut().extend(permits.into_iter().flatten());
        let mut ended = run(engine, job, |call| {
            self.observe(&tally, None, call, |call| call.make_nested(stack))
        });
        if permits != [None; 2] && engine.is_ours() {
            self.nested_permits.borrow_mut().truncate(outer);
            let state = engine.lock();
            state.backlog.head().release_lanes(ended.extras(), &LaneKind::ALL);
            engine.settle(state);
        }
        ended.count(&tally);
        ended.resolve();
    }

    /// Times a task and calls its hooks. It has a stamp unless it is nested. Most short tasks need
    /// neither, so all of that is behind one test.
    #[inline(always)]
    fn observe<'a>(
        &self,
        tally: &Tally,
        stamp: Option<Stamp>,
        call: &mut Call<'a>,
        make: impl FnOnce(&mut Call<'a>),
    ) {
        let is_timed = !tally.skip_one();
        let is_watched =
            is_timed || stamp.is_some_and(Stamp::is_sampled) || !self.engine.hooks.is_empty();
        let began = is_watched.then(|| self.before(tally, stamp, is_timed));
        make(call);
        if let Some(began) = began {
            self.after(tally, stamp.is_some(), began, call.report);
        }
    }

    /// Returns the time, if the task is timed.
    #[cold]
    fn before(&self, tally: &Tally, stamp: Option<Stamp>, is_timed: bool) -> Option<Moment> {
        let engine = &self.engine;
        let is_on = engine.signals.timings.load(Relaxed);
        let began = tally.begin(&engine.clock, is_on, stamp.unwrap_or(Stamp::NONE), is_timed);
        if stamp.is_some() {
            self.activity.set_since(began);
        }
        for hooks in &engine.hooks {
            let task = TaskInfo::new(&engine.name, tally.site);
            report::contain("a `before_task` hook", || hooks.before_task(&task));
        }
        began
    }

    #[cold]
    fn after(&self, tally: &Tally, is_outermost: bool, began: Option<Moment>, report: &Report) {
        let engine = &self.engine;
        for hooks in &engine.hooks {
            let task = TaskInfo::new(&engine.name, tally.site);
            report::contain("an `after_task` hook", || hooks.after_task(&task, &report.outcome()));
        }
        if is_outermost {
            self.activity.set_since(None);
        }
        if began.is_some_and(|began| tally.end(began, engine.clock.now())) && engine.is_ours() {
            engine.resample(&mut engine.lock());
        }
    }
}

/// How many tasks this thread is running on their pools' behalf, one inside the other.
pub(crate) fn caller_depth() -> u32 {
    CALLER_DEPTH.with(Cell::get)
}

/// Runs a task on this thread, which need not be a worker.
pub(crate) fn run_on_caller(engine: &Arc<Engine>, mut job: Job) {
    let depth = CALLER_DEPTH.with(|depth| depth.replace(depth.get() + 1));
    let _restore = DropGuard::new(depth, |depth| CALLER_DEPTH.with(|it| it.set(depth)));
    let own_stack = with_any(|worker| worker?.setup.spec.threads.stack_size);
    let site = job.site;
    let ended = run(engine, &mut job, |call| call.make_nested(own_stack.unwrap_or(DEFAULT_STACK)));
    if ended.completed > 0 {
        engine.ledger.count(site, Count::RanOnCaller);
    }
    ended.resolve();
}
