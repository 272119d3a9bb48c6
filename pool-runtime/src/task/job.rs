//! The half of a task that a queue holds.

use std::fmt::Display;
use std::sync::Arc;

use super::cell::{self, Claimant};
use super::inline::{self, Complaint, InlineFn};
use super::{CellRef, Context, Failure, Handle, Place, Site, Sole, TaskError};
use crate::sync::Moment;
use crate::{report, unwind};

/// What a task with no handle may return: `()`, or `Result<(), E>` whose `Err` is reported.
///
/// ```
/// let pool = pool_runtime::Pool::builder("cleanup").build()?;
/// pool.execute(|| println!("nothing can go wrong"))?;
/// pool.execute(|| std::fs::metadata(".").map(drop))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "nobody would receive the `{Self}` that this task returns",
    label = "a task with no handle returns `()` or `Result<(), E>` with `E: Display`",
    note = "to get the value, use a handle: remove `detach`, or call `submit`"
)]
pub trait Detached {
    /// The text to report, if the task failed.
    fn complaint(self) -> Option<String>;
}

impl Detached for () {
    #[inline]
    fn complaint(self) -> Option<String> {
        None
    }
}

impl<E: Display> Detached for Result<(), E> {
    #[inline]
    fn complaint(self) -> Option<String> {
        self.err().map(|error| format!("{error:#}"))
    }
}

/// For `!`, the return type of a closure that only panics or loops.
impl Detached for <fn() -> ! as never::Returns>::Output {
    fn complaint(self) -> Option<String> {
        self
    }
}

mod never {
    pub trait Returns {
        type Output;
    }

    impl<T> Returns for fn() -> T {
        type Output = T;
    }
}

/// How a task that ran ended, as [`PoolHooks::after_task`](crate::PoolHooks::after_task) is told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned.
    Returned,
    /// It has no handle and returned an `Err` with this text.
    Failed(String),
    /// It panicked with this message.
    Panicked(String),
}

/// A task that has not started. Its holder must `claim` it, and then run or fail the claim.
pub(crate) struct Job {
    site: &'static Site,
    body: Body,
}

enum Body {
    /// Nobody else can refer to the task, so it needs no cell.
    Inline(InlineFn),
    Shared(CellRef),
}

impl Job {
    #[inline]
    pub fn detached<R: Detached>(
        site: &'static Site,
        run: impl FnOnce() -> R + Send + 'static,
    ) -> Self {
        let run = InlineFn::new(move |complaint: &mut Complaint| *complaint = run().complaint());
        Self { site, body: Body::Inline(run) }
    }

    /// Whether `detached` needs no allocation for this closure.
    #[inline(always)]
    pub const fn is_inline_for<F>(_: &F) -> bool {
        inline::fits::<F>()
    }

    /// The job's site and cell, which it is given if need be. Two words travel in registers, where
    /// a whole job does not.
    #[inline(always)]
    pub fn into_parts(self) -> (&'static Site, CellRef) {
        match self.body {
            Body::Shared(cell) => (self.site, cell),
            Body::Inline(run) => (self.site, make_cell(run)),
        }
    }

    #[inline(always)]
    pub fn take_parts(slot: &mut Option<Self>) -> Option<(&'static Site, CellRef)> {
        Some(slot.take()?.into_parts())
    }

    #[inline(always)]
    pub fn from_parts((site, cell): (&'static Site, CellRef)) -> Self {
        Self { site, body: Body::Shared(cell) }
    }

    /// A second job for a task. Whichever is claimed first wins, and the other goes inert.
    #[inline]
    pub fn second(site: &'static Site, cell: &CellRef) -> Self {
        Self::from_parts((site, cell.clone()))
    }

    /// The job's cell, which it is given if need be.
    #[inline]
    pub fn share(slot: &mut Option<Self>) -> Option<&CellRef> {
        *slot = Self::take_parts(slot).map(Self::from_parts);
        slot.as_ref()?.cell()
    }

    /// Has the job in `slot` expire unless it starts by `deadline`.
    #[inline]
    pub fn set_deadline(slot: &mut Option<Self>, deadline: Moment) {
        Self::share(slot).inspect(|cell| cell.set_deadline(deadline));
    }

    #[inline]
    pub fn deadline(&self) -> Option<Moment> {
        self.cell()?.deadline()
    }

    /// Has the job run in this thread's context, if that is not empty.
    #[inline(always)]
    pub fn capture_context(job: &mut Option<Self>) {
        if Context::is_possible() {
            Self::attach_context(job);
        }
    }

    #[inline(never)]
    fn attach_context(job: &mut Option<Self>) {
        if let Some(context) = Context::capture()
            && let Some(cell) = Self::share(job)
        {
            cell.edit_extras(|extras| extras.context = Some(context));
        }
    }

    #[inline]
    pub fn site(&self) -> &'static Site {
        self.site
    }

    #[inline]
    pub fn cell(&self) -> Option<&CellRef> {
        match &self.body {
            Body::Inline(_) => None,
            Body::Shared(cell) => Some(cell),
        }
    }

    #[inline]
    pub fn is(&self, cell: &CellRef) -> bool {
        self.cell() == Some(cell)
    }

    /// Whether someone else has claimed the task.
    pub fn is_inert(&self) -> bool {
        self.cell().is_some_and(CellRef::is_claimed)
    }

    #[inline]
    pub fn prefetch(&self) {
        self.cell().inspect(|cell| cell.prefetch());
    }

    #[inline]
    pub fn set_place(&self, place: Place) {
        if let Some(cell) = self.cell() {
            cell.set_place(place);
        }
    }

    /// Takes the sole right to run or fail the task. `None` if someone else has it.
    #[inline(always)]
    pub fn claim(self) -> Option<Claim> {
        let (site, cell) = self.into_parts();
        Some(Claim { site, claimant: cell.claim().ok()? })
    }

    /// Runs the job in `slot`, which has no cell, where it lies.
    #[inline(always)]
    pub fn run_inline(slot: &mut Option<Self>, site: &'static Site, pool: &Arc<str>) -> Ending {
        fn closure(job: &mut Job) -> Option<&mut InlineFn> {
            if let Body::Inline(run) = &mut job.body { Some(run) } else { None }
        }
        let mut complaint = None;
        let ran = unwind::catch(|| InlineFn::call_in_place(slot, closure, &mut complaint));
        Ending::new(ran, complaint, site, pool, None)
    }
}

/// A job, or what one is made from. Made only where it will lie, a job is never copied, and a
/// copy would stall on the stores before it.
pub(crate) trait MakeJob: Sized {
    fn make(self) -> Job;

    #[inline(always)]
    fn make_at(self, place: Place) -> Job {
        let job = self.make();
        job.set_place(place);
        job
    }
}

impl MakeJob for Job {
    #[inline(always)]
    fn make(self) -> Job {
        self
    }
}

impl MakeJob for &mut Option<Job> {
    #[inline(always)]
    fn make(self) -> Job {
        self.take().expect("there is a task")
    }

    /// Looks at the job before it moves, so that it moves in one piece.
    #[inline(always)]
    fn make_at(self, place: Place) -> Job {
        self.iter().for_each(|job| job.set_place(place));
        self.make()
    }
}

impl<F: FnOnce() -> Job> MakeJob for F {
    #[inline(always)]
    fn make(self) -> Job {
        self()
    }
}

#[inline(never)]
fn make_cell(run: InlineFn) -> CellRef {
    cell::new(move |complaint: &mut Complaint| run.call(complaint)).0
}

/// A task's cell, and the handle that reads it.
#[inline(always)]
pub(crate) fn with_handle<T: Send + 'static>(
    run: impl FnOnce() -> T + Send + 'static,
) -> (CellRef, Handle<T>) {
    cell::new(move |_: &mut Complaint| run())
}

/// Lends `body` a job that borrows, and its cell. Returns only once the closure is gone.
pub(crate) fn scoped<T: Send>(
    site: &'static Site,
    pool: &Arc<str>,
    run: impl FnOnce() -> T + Send,
    body: impl FnOnce(Job, &CellRef),
) -> Result<T, TaskError> {
    let unclaimed = || TaskError::Cancelled(Failure::new(site, pool, "its caller stopped waiting"));
    let lend = |cell, shared: &CellRef| body(Job { site, body: Body::Shared(cell) }, shared);
    cell::scoped(move |_: &mut Complaint| run(), &unclaimed, lend)
}

/// An [`Outcome`] in one word: `None` if the task returned.
pub(crate) struct Ending(Option<Box<Outcome>>);

impl Ending {
    #[inline(always)]
    fn new(
        ran: Result<(), String>,
        complaint: Complaint,
        site: &Site,
        pool: &Arc<str>,
        claimant: Option<&Claimant>,
    ) -> Self {
        match (ran, complaint) {
            (Ok(()), None) => Self(None),
            (Ok(()), Some(text)) => Self::failed(text, site, pool),
            (Err(message), _) => Self::panicked(message, site, pool, claimant),
        }
    }

    #[cold]
    fn failed(text: String, site: &Site, pool: &str) -> Self {
        report::error(format_args!("`{}` on pool `{pool}` failed: {text}", site.name()));
        Self(Some(Box::new(Outcome::Failed(text))))
    }

    #[cold]
    fn panicked(
        message: String,
        site: &Site,
        pool: &Arc<str>,
        claimant: Option<&Claimant>,
    ) -> Self {
        let error = TaskError::Panicked(Failure::new(site, pool, message.clone()));
        match claimant {
            Some(claimant) => claimant.fail(Some(error)),
            None => error.report_unread(),
        }
        Self(Some(Box::new(Outcome::Panicked(message))))
    }

    #[inline]
    pub fn outcome(&self) -> &Outcome {
        self.0.as_deref().unwrap_or(&Outcome::Returned)
    }

    #[inline]
    pub fn is_failure(&self) -> bool {
        self.0.is_some()
    }
}

/// The sole right to run or fail a task. Its handle resolves when this is dropped.
#[must_use]
pub(crate) struct Claim {
    site: &'static Site,
    claimant: Claimant,
}

impl Claim {
    /// As `Job::claim`, with no atomic write, if the task is plain and only `handle` shares it.
    #[inline(always)]
    pub fn alone(
        site: &'static Site,
        cell: CellRef,
        handle: &mut Sole<'_>,
    ) -> Result<Self, CellRef> {
        handle.claim(cell).map(|claimant| Self { site, claimant })
    }

    /// Resolves a task that has run, with no atomic write if only `handle` shares it.
    #[inline(always)]
    pub fn resolve_alone(self, handle: &mut Sole<'_>) {
        handle.resolve(self.claimant);
    }

    #[inline]
    pub fn site(&self) -> &'static Site {
        self.site
    }

    #[inline]
    pub fn deadline(&self) -> Option<Moment> {
        self.claimant.deadline()
    }

    #[inline(always)]
    pub fn run(&mut self, pool: &Arc<str>) -> Ending {
        let mut complaint = None;
        let ran = unwind::catch(|| self.claimant.run(&mut complaint));
        Ending::new(ran, complaint, self.site, pool, Some(&self.claimant))
    }

    /// Resolves a task that has run, if that calls no waker or destructor.
    #[inline(always)]
    pub fn resolve_quietly(self) -> Result<(), Self> {
        self.claimant.resolve_quietly().map_err(|claimant| Self { site: self.site, claimant })
    }

    /// Drops the closure. The error goes to the task's handle or, if there is none, is reported.
    pub fn fail(self, error: TaskError) {
        self.set_error(error);
    }

    /// As `fail`, but the handle does not resolve yet.
    pub fn set_error(&self, error: TaskError) {
        self.claimant.fail(Some(error));
    }

    #[inline(always)]
    pub fn drop_unread_result(&self) {
        self.claimant.drop_unread_result();
    }

    /// Drops the closure, and leaves no result.
    pub fn discard(self) {
        self.claimant.fail(None);
    }
}
