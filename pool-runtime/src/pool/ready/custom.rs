//! A queue that the user has written.

use std::collections::{BTreeMap, VecDeque};

use super::Entry;
use crate::pool::sampling::Stamp;
use crate::pool::{QueuedTask, WorkQueue};
use crate::report;
use crate::task::{Job, Place};

/// A user's queue orders tickets; the tasks stay here, so that it cannot lose one.
pub(in crate::pool) struct Custom {
    queue: Box<dyn WorkQueue>,
    jobs: BTreeMap<u64, (Entry, QueuedTask)>,
    /// Accepted tasks that the user's queue refused or panicked over. They go first.
    bypass: VecDeque<u64>,
}

impl Custom {
    pub fn new(queue: Box<dyn WorkQueue>) -> Self {
        Self { queue, jobs: BTreeMap::new(), bypass: VecDeque::new() }
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    pub fn oldest(&self) -> Option<(u64, Stamp)> {
        self.jobs.iter().next().map(|(&id, (entry, _))| (id, entry.0))
    }

    /// Gives the task back if the user's queue refuses it, unless the pool `insists`.
    pub fn offer(&mut self, (stamp, job): Entry, priority: i32, insists: bool) -> Result<(), Job> {
        let ticket = || QueuedTask::new(stamp.0, job.site(), priority);
        match report::contain("a work queue's `offer`", || self.queue.offer(ticket())) {
            Some(true) => {}
            Some(false) if !insists => return Err(job),
            Some(false) | None => self.bypass.push_back(stamp.0),
        }
        job.set_place(Place::Queued(stamp.0));
        let ticket = ticket();
        self.jobs.insert(stamp.0, ((stamp, job), ticket));
        Ok(())
    }

    pub fn pop(&mut self) -> Option<Entry> {
        let oldest = *self.jobs.keys().next()?;
        let chosen = self.bypass.pop_front().or_else(|| {
            Some(report::contain("a work queue's `poll`", || self.queue.poll())??.id())
        });
        match chosen.and_then(|id| self.jobs.remove(&id)) {
            Some((entry, _)) => Some(entry),
            None => self.remove(oldest, |_| true),
        }
    }

    pub fn remove(&mut self, id: u64, is_it: impl FnOnce(&Entry) -> bool) -> Option<Entry> {
        self.jobs.get(&id).filter(|(entry, _)| is_it(entry))?;
        let (entry, ticket) = self.jobs.remove(&id)?;
        self.bypass.retain(|&other| other != id);
        report::contain("a work queue's `remove`", || self.queue.remove(ticket));
        Some(entry)
    }
}
