//! A pool's threads: how many there are, which are asleep, and whom to wake.

use std::sync::Arc;

use crate::pool::backlog::Deque;
use crate::pool::metrics::Activity;
use crate::spec::{Growth, Spec};
use crate::sync::{Moment, Parker, has_ended, thread};

#[repr(C)] // What every submission uses comes first.
#[derive(Default)]
pub(crate) struct Roster {
    sleepers: Vec<Arc<Parker>>,
    /// Workers that have been woken, and have yet to look for a task.
    waking: usize,
    /// How many may be at once, less one.
    pub fan_out: usize,
    /// Whether a sleeper will soon look for tasks by itself.
    pub has_stand_by: bool,
    /// Workers, counted from the decision to start them until they retire.
    threads: usize,
    /// The most threads allowed now: `max`, or less under `growth: auto`.
    pub ceiling: usize,
    largest: usize,
    /// Threads and errands that must end before the pool does.
    pub live: usize,
    /// Workers started, for their names.
    started: u64,
    /// After a failed start, no optional thread is tried before this.
    pub retry_at: Moment,
    /// Workers in a row that have failed after their thread had started.
    pub failures: u32,
    workers: Vec<(Arc<Activity>, Arc<Deque>)>,
    handles: Vec<thread::JoinHandle<()>>,
    /// Workers that are ending the process, and so must not be joined.
    exiting: Vec<thread::ThreadId>,
}

impl Roster {
    pub fn adopt(&mut self, spec: &Spec) {
        self.ceiling = match spec.growth {
            Growth::Auto => self.threads.clamp(spec.core.max(1), spec.max),
            _ => spec.max,
        };
    }

    #[inline]
    pub fn threads(&self) -> usize {
        self.threads
    }

    #[inline]
    pub fn awake(&self) -> usize {
        self.threads - self.sleepers.len()
    }

    /// How many more threads are allowed now.
    #[inline]
    pub fn headroom(&self) -> usize {
        self.ceiling.saturating_sub(self.threads)
    }

    pub fn largest(&self) -> usize {
        self.largest.max(self.workers.len())
    }

    pub fn workers(&self) -> impl Iterator<Item = &Arc<Activity>> {
        self.workers.iter().map(|(activity, _)| activity)
    }

    /// Counts a worker that is about to be started, and returns its number.
    pub fn reserve(&mut self) -> u64 {
        (self.threads, self.live, self.started) =
            (self.threads + 1, self.live + 1, self.started + 1);
        self.started
    }

    pub fn unreserve(&mut self) {
        (self.threads, self.live) = (self.threads - 1, self.live - 1);
    }

    /// A thread has been started: a worker that made the pool this `size`, or the timer thread.
    pub fn note_start(&mut self, size: Option<usize>, handle: thread::JoinHandle<()>) {
        self.largest = self.largest.max(size.unwrap_or(0));
        // Only when the list would grow, so that starting n threads is not quadratic.
        if self.handles.len() == self.handles.capacity() {
            self.handles.retain(|handle| !has_ended(handle));
        }
        self.handles.push(handle);
    }

    pub fn enrol(&mut self, activity: Arc<Activity>, deque: Arc<Deque>) {
        self.workers.push((activity, deque));
    }

    /// Stops showing a worker, and returns its deque. It still counts as a thread.
    pub fn strike_off(&mut self, activity: &Arc<Activity>) -> Option<Arc<Deque>> {
        let index = self.workers.iter().position(|(other, _)| Arc::ptr_eq(other, activity))?;
        Some(self.workers.remove(index).1)
    }

    /// Stops counting a worker as a thread. It is live until it has run its hooks.
    pub fn retire(&mut self) {
        self.threads -= 1;
    }

    /// A worker will never come back, because it is ending the process.
    pub fn write_off(&mut self, thread: thread::ThreadId) {
        self.unreserve();
        self.exiting.push(thread);
    }

    /// The threads that can be joined from this one.
    pub fn take_handles(&mut self) -> Vec<thread::JoinHandle<()>> {
        let mut handles = std::mem::take(&mut self.handles);
        let this = thread::current().id();
        handles.retain(|it| it.thread().id() != this && !self.exiting.contains(&it.thread().id()));
        handles
    }

    #[inline]
    pub fn may_wake(&self) -> bool {
        !self.sleepers.is_empty()
            && self.waking <= self.fan_out
            && !(self.has_stand_by && self.awake() > 0)
    }

    #[inline]
    pub fn is_waking(&self) -> bool {
        self.waking > 0
    }

    /// Picks a sleeper, for the caller to wake once it has unlocked.
    pub fn summon(&mut self) -> Option<Arc<Parker>> {
        self.sleepers.pop().inspect(|_| self.waking += 1)
    }

    pub fn sleepers(&self) -> &[Arc<Parker>] {
        &self.sleepers
    }

    pub fn fall_asleep(&mut self, parker: &Arc<Parker>) {
        self.sleepers.push(parker.clone());
    }

    /// Counts a worker as awake. Returns whether it had been summoned.
    pub fn wake_up(&mut self, parker: &Arc<Parker>) -> bool {
        let index = self.sleepers.iter().rposition(|sleeper| Arc::ptr_eq(sleeper, parker));
        match index {
            Some(index) => drop(self.sleepers.remove(index)),
            None => self.waking -= 1,
        }
        index.is_none()
    }
}
