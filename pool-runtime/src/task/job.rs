//! The half of a task that a pool holds.

use super::{Block, CellRef, Extras, Handle, InlineFn, Once, Place, Report, Site, new_cell};
use crate::sync::{MODELLED, Moment};

const _: () = assert!(MODELLED || size_of::<Option<Job>>() <= 56, "a queue's slot is a cache line");

/// A task that has not started. Its holder must have it run or aborted.
///
/// Hot paths lend it rather than move it. A move reads, in wide pieces, what was just written in
/// narrow ones, and a processor stalls on that for longer than a lock takes.
pub(crate) struct Job {
    pub site: &'static Site,
    pub work: Work,
    pub extras: Option<Block<Extras>>,
}

pub(crate) enum Work {
    /// Nobody else can refer to the task, so it needs no cell.
    Inline(InlineFn),
    Shared(CellRef),
}

impl Work {
    /// Moves this out, and leaves it spent.
    #[inline(always)]
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Inline(InlineFn::SPENT))
    }

    #[inline(always)]
    pub fn take_cell(&mut self) -> Option<CellRef> {
        match matches!(self, Self::Shared(_)).then(|| self.take()) {
            Some(Self::Shared(cell)) => Some(cell),
            _ => None,
        }
    }
}

impl Job {
    #[inline(always)]
    pub fn detached(site: &'static Site, run: impl FnOnce(&mut Report) + Send + 'static) -> Self {
        Self { site, work: Work::Inline(InlineFn::new(run)), extras: None }
    }

    #[inline(always)]
    pub fn shared(site: &'static Site, cell: CellRef) -> Self {
        Self { site, work: Work::Shared(cell), extras: None }
    }

    /// Gives the job a cell if it has none, so that it can be waited for or found again. Returns
    /// the handle of a new cell.
    pub fn share(self) -> (Self, Option<Handle<()>>) {
        let Work::Inline(mut run) = self.work else { return (self, None) };
        let (cell, handle) = new_cell(Once(move |report: &mut Report| run.call(report)));
        (Self { work: Work::Shared(cell), ..self }, Some(handle))
    }

    #[inline]
    pub fn cell(&self) -> Option<&CellRef> {
        match &self.work {
            Work::Inline(_) => None,
            Work::Shared(cell) => Some(cell),
        }
    }

    #[inline]
    pub fn is(&self, cell: &CellRef) -> bool {
        self.cell() == Some(cell)
    }

    /// Whether someone else has claimed the task through its cell.
    pub fn is_inert(&self) -> bool {
        self.cell().is_some_and(CellRef::is_claimed)
    }

    #[inline]
    pub fn has_lane(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.has_lane())
    }

    #[inline]
    pub fn priority(&self) -> i32 {
        self.extras.as_ref().map_or(0, |extras| extras.priority)
    }

    #[inline]
    pub fn start_by(&self) -> Moment {
        self.extras.as_ref().map_or(Moment::NEVER, |extras| extras.start_by)
    }

    #[inline]
    pub fn prefetch(&self) {
        self.cell().inspect(|cell| cell.prefetch());
        self.extras.as_ref().inspect(|extras| extras.prefetch());
    }

    #[inline]
    pub fn set_place(&self, place: Place) {
        self.cell().inspect(|cell| cell.set_place(place));
    }
}
