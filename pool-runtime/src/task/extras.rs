//! What a task may carry beside its code.

use super::{Inherited, Key, Reason};
use crate::sync::{Clock, Moment};

/// The two ways in which tasks are grouped. A task passes its key's lane, and then its tenant's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LaneKind {
    Key,
    Tenant,
}

impl LaneKind {
    pub const ALL: [Self; 2] = [Self::Key, Self::Tenant];
}

/// How a task stands in one of its lanes. The number names the lane.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Standing {
    #[default]
    Outside,
    Waiting(u32),
    /// It has one of the lane's permits to run.
    Permitted(u32),
}

impl Standing {
    #[inline]
    pub fn lane(self) -> Option<u32> {
        match self {
            Self::Outside => None,
            Self::Waiting(lane) | Self::Permitted(lane) => Some(lane),
        }
    }
}

/// Dropping this runs the user's code, so that never happens under a lock.
pub(crate) struct Extras {
    pub priority: i32,
    /// Its body may ask to run again.
    pub retries: bool,
    /// It expires unless it starts before this.
    pub start_by: Moment,
    /// By `LaneKind`, as is `standing`.
    pub keys: [Option<Key>; 2],
    pub standing: [Standing; 2],
    /// The keys of lanes that closed with this task, to be dropped with it.
    #[allow(clippy::box_collection)] // It is rare, and the box is a third of the size.
    pub spent_keys: Option<Box<Vec<Key>>>,
    pub inherited: Inherited,
}

impl Default for Extras {
    #[inline(always)]
    fn default() -> Self {
        Self {
            priority: 0,
            retries: false,
            start_by: Moment::NEVER,
            keys: [None, None],
            standing: Default::default(),
            spent_keys: None,
            inherited: Inherited::default(),
        }
    }
}

impl Extras {
    #[inline]
    pub fn key(&self, kind: LaneKind) -> Option<&Key> {
        self.keys[kind as usize].as_ref()
    }

    #[inline]
    pub fn has_lane(&self) -> bool {
        self.keys.iter().any(Option::is_some)
    }

    /// The lanes whose permits it holds.
    #[inline]
    pub fn permits(&self) -> [Option<u32>; 2] {
        self.standing.map(|it| if let Standing::Permitted(lane) = it { Some(lane) } else { None })
    }

    /// Whether dropping it may run the user's code, once `inherited` has been taken.
    #[inline]
    pub fn has_destructor(&self) -> bool {
        self.keys.iter().flatten().any(Key::has_destructor)
    }

    /// Whether the task must no longer start.
    #[inline]
    pub fn is_too_late(&self, clock: &Clock) -> bool {
        self.inherited.context.was_cancelled() || clock.has_reached(self.start_by)
    }

    /// What to say once it is too late.
    pub fn expiry(&self) -> Reason {
        let context = &self.inherited.context;
        if context.was_cancelled() {
            Reason::CONTEXT_CANCELLED
        } else if self.start_by == context.deadline_moment() {
            Reason::EXPIRED
        } else {
            Reason::QUEUE_TIMEOUT
        }
    }
}
