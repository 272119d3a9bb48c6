//! What a full pool says about itself.

use std::cell::RefCell;
use std::fmt;

use super::{Engine, State};
use crate::pool::backlog::Limit;
use crate::pool::metrics::EventKind;
use crate::spec::UNBOUNDED;
use crate::task::{Cause, Failure, Key, LaneKind, Site, TaskError};

/// A full pool's counts, for a message that says what to raise.
pub(crate) struct Saturation {
    counts: Counts,
    /// The key or tenant that is at its limit, or that has most of the queue.
    culprit: Option<Key>,
    pub start_error: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
struct Counts {
    threads: usize,
    max: usize,
    queued: usize,
    capacity: usize,
    /// Those that have an allowance apart from the queue.
    delayed: usize,
    /// The kind and the digest of the culprit.
    culprit: Option<(LaneKind, u64)>,
    /// Whether it is the culprit's own limit that has been reached.
    is_own_limit: bool,
}

impl Saturation {
    #[inline]
    pub fn of(state: &State, limit: Limit) -> Self {
        let is_own_limit = matches!(limit, Limit::Lane(_));
        let (queued, capacity) = state.usage(if is_own_limit { limit } else { Limit::Queue });
        let culprit = state.backlog.has_lanes().then(|| {
            let mut head = state.backlog.head();
            let lane = if let Limit::Lane(id) = limit {
                id
            } else {
                head.sorted().dominant_lane(queued)?
            };
            head.sorted().lane_key(lane).map(|(kind, key)| (kind, key.clone()))
        });
        let has_allowance = state.limit_for_delays() == Limit::Delays;
        let culprit = culprit.flatten();
        let counts = Counts {
            threads: state.roster.threads(),
            max: state.spec().max,
            queued,
            capacity,
            delayed: if has_allowance { state.timers.delayed.one_shots() } else { 0 },
            culprit: culprit.as_ref().map(|(kind, key)| (*kind, key.digest())),
            is_own_limit,
        };
        Self { counts, culprit: culprit.map(|(_, key)| key), start_error: None }
    }

    /// Keys and tenants are users' data, so an event, which anyone may read, does not name them.
    fn describe(&self, f: &mut fmt::Formatter<'_>, names: bool) -> fmt::Result {
        let Counts { threads, max, queued, capacity, delayed, culprit, is_own_limit } = self.counts;
        let kind = culprit.map(|(kind, _)| if kind == LaneKind::Key { "key" } else { "tenant" });
        let who = kind.map(|kind| match &self.culprit {
            Some(key) if names => format!("the {kind} `{key}`"),
            _ => format!("one {kind}"),
        });
        if let (true, Some(kind), Some(who)) = (is_own_limit, kind, &who) {
            return write!(
                f,
                "{who} has {queued} queued of {capacity}; raise `per_{kind}.queued`, or change `rejection`"
            );
        }
        let has_bound = !matches!(capacity, 0 | UNBOUNDED);
        write!(f, "the pool is full ({threads} of at most {max} threads, {queued} queued")?;
        if has_bound {
            write!(f, " of {capacity}")?;
        }
        if delayed > 0 {
            write!(f, ", and {delayed} delayed")?;
        }
        f.write_str(if has_bound {
            "); raise `max` or `queue.capacity`"
        } else {
            "); raise `max`"
        })?;
        f.write_str(", or change `rejection`")?;
        if let Some((kind, who)) = kind.zip(who) {
            write!(f, "; {who} has most of the queue, which `per_{kind}.queued` would limit")?;
        }
        self.start_error
            .iter()
            .try_for_each(|error| write!(f, "; a thread failed to start: {error}"))
    }
}

impl fmt::Display for Saturation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe(f, false)
    }
}

impl Engine {
    /// Emits `events`, and makes the error of a task that a full pool will not run.
    ///
    /// Overload is when this must be cheap, and a pool that stays full has the same to say each
    /// time. So each thread keeps its last message.
    #[inline]
    pub fn turn_away(
        &self,
        site: &'static Site,
        full: &Saturation,
        cause: Cause,
        events: &[EventKind],
    ) -> TaskError {
        thread_local!(static LAST: RefCell<Option<(Counts, Failure)>> = const { RefCell::new(None) });
        self.events.emit(events, || Some(site.name()), full);
        let is_same = |(counts, failure): &&(Counts, Failure)| {
            *counts == full.counts && failure.is_on(&self.name) && full.start_error.is_none()
        };
        let same = LAST.try_with(|last| Some(last.borrow().as_ref().filter(is_same)?.1.of(site)));
        cause(same.ok().flatten().unwrap_or_else(|| {
            let message = fmt::from_fn(|f| full.describe(f, true)).to_string();
            let failure = Failure::new(site, &self.name, message);
            let last = full.start_error.is_none().then(|| (full.counts, failure.clone()));
            let _ = LAST.try_with(|kept| kept.replace(last));
            failure
        }))
    }
}
