//! One thread's dealings with its group: forking, stealing, and waiting for a thief.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::deque::{Deque, Stolen};
use super::theft::Theft;
use super::{ContextOf, Host, Work, join};
use crate::sync::{Pace, Parker, spin_then};

/// A worker, or a thread that offers halves to a pool for the length of one `join`.
pub(crate) struct Owner<H: Host> {
    pub(super) host: H,
    pub deque: Arc<Deque<H::Work>>,
    is_member: Cell<bool>,
    /// Where the next search begins, so that no deque is always last.
    next_victim: Cell<usize>,
}

/// What a thief comes away with.
pub(crate) enum Loot<W: Work> {
    Job(W::Job),
    Half(Stolen<W>),
}

impl<H: Host> Owner<H> {
    pub fn new(host: H) -> Self {
        let deque = Arc::new(Deque::new());
        Self { host, deque, is_member: Cell::new(false), next_victim: Cell::new(0) }
    }

    /// Lets thieves find the deque. It comes before each push.
    #[inline]
    pub(super) fn join_group(&self) {
        if !self.is_member.replace(true) {
            self.host.group().add(&self.deque);
        }
    }

    /// Spares thieves the look into a deque that will stay empty for a while.
    pub fn leave_group(&self) {
        if self.is_member.get() && !self.deque.has_work() {
            self.is_member.set(false);
            self.host.group().remove(&self.deque);
        }
    }

    /// The caller then finds a thread for the job, if one is wanted (rule 5).
    #[inline(always)]
    pub fn push(&self, job: <H::Work as Work>::Job) {
        self.join_group();
        self.deque.push_job(job);
    }

    /// Takes the oldest half or job of another owner. This thread is not inside a `join`.
    #[inline]
    pub fn steal(&self) -> Option<Loot<H::Work>> {
        if self.host.group().seems_empty() {
            return None;
        }
        self.search(|deque| {
            deque.seems_to_have_work().then_some(())?;
            let job = (deque.len() > 0).then(|| deque.remove_jobs(VecDeque::pop_front)).flatten();
            job.map(Loot::Job).or_else(|| deque.steal_half(None).map(Loot::Half))
        })
    }

    fn search<T>(&self, steal: impl Fn(&Deque<H::Work>) -> Option<T>) -> Option<T> {
        let members = self.host.group().deques();
        let first = self.next_victim.replace(self.next_victim.get().wrapping_add(1));
        let (before, after) = members.split_at(first.checked_rem(members.len())?);
        let mut others = after.iter().chain(before).filter(|it| !Arc::ptr_eq(it, &self.deque));
        others.find_map(|deque| steal(deque))
    }

    /// Runs a stolen half. Its panic goes to its owner.
    pub fn run(&self, stolen: Stolen<H::Work>) {
        let theft = stolen.theft().clone();
        let outer = self.deque.replace_lineage(Some(theft.clone()));
        stolen
            .run(|context, half| H::Work::enter(context, &mut || join::root(self, context, half)));
        self.host.group().wake_owner_of(&theft);
        self.deque.replace_lineage(outer);
    }

    /// Waits until a stolen half is finished. Meanwhile it runs that half's descendants, which
    /// this thread would have run anyway, and so cannot need a lock that it holds.
    pub(super) fn wait_for(&self, theft: &Arc<Theft<H::Work>>) {
        while !theft.is_finished() {
            let poll = |(): &mut ()| match theft.is_finished() {
                true => Some(None),
                false => self.steal_descendant(theft, Deque::seems_to_have_work).map(Some),
            };
            if let Some(stolen) = spin_then(Pace::EAGER, &mut (), poll, |()| self.sleep(theft)) {
                self.run(stolen);
            }
        }
    }

    fn steal_descendant(
        &self,
        theft: &Theft<H::Work>,
        is_worth_a_look: impl Fn(&Deque<H::Work>) -> bool,
    ) -> Option<Stolen<H::Work>> {
        // A half that ran while this thread unwinds would poison every mutex that it held.
        if std::thread::panicking() {
            return None;
        }
        self.search(|deque| is_worth_a_look(deque).then(|| deque.steal_half(Some(theft)))?)
    }

    /// Sleeps until there is reason to look again, unless a last look finds a half.
    fn sleep(&self, theft: &Arc<Theft<H::Work>>) -> Option<Stolen<H::Work>> {
        let (group, parker) = (self.host.group(), Parker::new());
        group.add_sleeper(theft, &parker);
        let stolen = self.steal_descendant(theft, |_| true);
        if stolen.is_none() && !theft.is_finished() {
            self.host.park(&parker, theft);
        }
        group.wake_owner_of(theft);
        stolen
    }

    /// Runs `body`, whose joins push to this deque and hand `context` to their thieves.
    pub fn enter(&self, context: &ContextOf<H>, body: &mut dyn FnMut()) {
        join::root(self, context, body);
    }
}

impl<H: Host> Drop for Owner<H> {
    fn drop(&mut self) {
        self.leave_group();
    }
}
