//! The sorted tasks that may start, in the order of the pool's queue kind.

use std::collections::BTreeMap;

use super::WorkQueue;
use super::custom::Custom;
use super::ring::{Entries, Entry, Ring};
use crate::spec::{self, QueueKind, Spec};

pub(super) enum Order {
    Fifo(Ring),
    Lifo(Ring),
    /// Tasks mostly have a few priorities, so a ring for each beats a heap several times over.
    Priority(BTreeMap<i32, Ring>),
    Custom(Custom),
}

impl Order {
    pub fn new(spec: &Spec, custom: Option<Box<dyn WorkQueue>>) -> Self {
        match custom {
            Some(queue) => Self::Custom(Custom::new(queue)),
            None if spec.queue == QueueKind::Priority => Self::Priority(BTreeMap::new()),
            None if spec.order == spec::Order::Lifo => Self::Lifo(Ring::default()),
            None => Self::Fifo(Ring::default()),
        }
    }

    #[inline]
    pub fn is_fifo(&self) -> bool {
        matches!(self, Self::Fifo(_))
    }

    /// The tasks that a user's queue has refused.
    pub fn refused(&self) -> usize {
        if let Self::Custom(custom) = self { custom.refused() } else { 0 }
    }

    #[inline]
    pub fn push(&mut self, entries: &mut Entries, slot: u32) {
        let Entry { job, stamp, .. } = &entries[slot];
        match self {
            Self::Fifo(ring) | Self::Lifo(ring) => ring.push(entries, slot),
            Self::Priority(rings) => rings.entry(job.priority()).or_default().push(entries, slot),
            Self::Custom(custom) => custom.push(slot, stamp.0, job.site, job.priority()),
        }
    }

    #[inline]
    pub fn pop(&mut self, entries: &mut Entries) -> Option<u32> {
        let slot = match self {
            Self::Fifo(ring) => ring.first(),
            Self::Lifo(ring) => ring.last(entries),
            Self::Priority(rings) => rings.last_key_value()?.1.first(),
            Self::Custom(custom) => return custom.pop(),
        };
        slot.inspect(|&slot| self.remove(entries, slot))
    }

    #[inline]
    pub fn remove(&mut self, entries: &mut Entries, slot: u32) {
        match self {
            Self::Fifo(ring) | Self::Lifo(ring) => ring.remove(entries, slot),
            Self::Priority(rings) => {
                let priority = entries[slot].job.priority();
                let ring = rings.get_mut(&priority).expect("a ready task is in a ring");
                ring.remove(entries, slot);
                if ring.len() == 0 {
                    rings.remove(&priority);
                }
            }
            Self::Custom(custom) => _ = custom.remove(entries[slot].stamp.0),
        }
    }
}
