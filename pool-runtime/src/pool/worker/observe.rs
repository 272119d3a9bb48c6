//! What surrounds a task's run: status, timings and hooks.

use super::Worker;
use crate::pool::TaskInfo;
use crate::pool::sampling::Stamp;
use crate::pool::tally::Tally;
use crate::report;
use crate::sync::Moment;
use crate::task::Ending;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Outermost,
    /// Within a task that waits for it. Status goes on showing that one.
    Nested,
}

impl Worker {
    /// Most short tasks are only counted, so all else is behind one test on each side.
    #[inline(always)]
    pub(super) fn observe(
        &self,
        tally: &Tally,
        stamp: Stamp,
        depth: Depth,
        run: impl FnOnce() -> Ending,
    ) {
        let seat = (depth == Depth::Outermost).then_some(&*self.seat);
        seat.inspect(|seat| seat.begin_task());
        let is_timed = !tally.skip_one();
        let is_watched = is_timed || stamp.is_sampled() || self.has_hooks;
        let began = is_watched.then(|| self.before(tally, stamp, depth, is_timed));
        let ending = run();
        if is_watched || ending.is_failure() {
            self.after(tally, depth, began.flatten(), ending);
        } else if let Some(seat) = seat {
            seat.end_task();
        }
    }

    /// Returns the time, if the task is timed.
    #[cold]
    fn before(&self, tally: &Tally, stamp: Stamp, depth: Depth, is_timed: bool) -> Option<Moment> {
        let began = tally.begin(&self.engine, stamp, is_timed);
        if depth == Depth::Outermost {
            self.seat.set_since(began);
        }
        for hooks in &self.engine.hooks {
            let task = TaskInfo::new(&self.engine.name, tally.site);
            report::contain("a `before_task` hook", || hooks.before_task(&task));
        }
        began
    }

    #[cold]
    fn after(&self, tally: &Tally, depth: Depth, began: Option<Moment>, ending: Ending) {
        for hooks in &self.engine.hooks {
            let task = TaskInfo::new(&self.engine.name, tally.site);
            report::contain("an `after_task` hook", || hooks.after_task(&task, ending.outcome()));
        }
        if depth == Depth::Outermost {
            self.seat.end_task();
            self.seat.set_since(None);
        }
        tally.end(&self.engine, began, ending.outcome());
    }
}
