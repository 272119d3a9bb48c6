//! Where a task is, in one word.

use crate::sync::per_thread;

const TAG_SHIFT: u32 = 61;

/// Where to look for a task. It is a hint: the task may have just left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// With its submitter, a new thread, or user code.
    InTransit,
    /// In the pool's inbox, with this stamp.
    Inbox(u64),
    /// Among the pool's sorted tasks, in this slot.
    Sorted(u32),
    /// Waiting for its delay, in this slot.
    Delayed(u32),
    /// In a worker's own deque.
    Forked,
    Running(ThreadToken),
}

impl Place {
    #[inline]
    pub(super) fn pack(self) -> u64 {
        let (tag, value) = match self {
            Self::InTransit => (0, 0),
            Self::Inbox(stamp) => (1, stamp),
            Self::Sorted(slot) => (2, slot.into()),
            Self::Delayed(slot) => (3, slot.into()),
            Self::Forked => (4, 0),
            Self::Running(thread) => (5, thread.0),
        };
        tag << TAG_SHIFT | value
    }

    #[inline]
    pub(super) fn unpack(word: u64) -> Self {
        let value = word & ((1 << TAG_SHIFT) - 1);
        match word >> TAG_SHIFT {
            1 => Self::Inbox(value),
            2 => Self::Sorted(value as u32),
            3 => Self::Delayed(value as u32),
            4 => Self::Forked,
            5 => Self::Running(ThreadToken(value)),
            _ => Self::InTransit,
        }
    }
}

/// Tells live threads apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ThreadToken(u64);

impl ThreadToken {
    #[inline]
    pub fn current() -> Self {
        per_thread! { static ANCHOR: u64 = 0; }
        // Without its alignment bits, any address leaves room for the tag.
        ANCHOR.with(|anchor| Self(std::ptr::from_ref(anchor).addr() as u64 >> 3))
    }
}
