//! The part of an owner's work that thieves can reach, and the bias that keeps the rest from them.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::half::Header;
use super::private::{self, PrivateList};
use super::theft::Theft;
use super::{Work, fence};
use crate::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use crate::sync::{Lock, MODELLED};

/// How many halves an owner publishes, after losing the bias, before it takes it again. Together
/// they cost about as much as one heavy fence, so neither way is ever far worse than the other.
const FORKS_BEFORE_BIAS: u32 = if MODELLED { 0 } else { 128 };

pub(crate) struct Deque<W: Work> {
    state: Lock<State<W>>,
    /// A copy of the number of jobs.
    len: AtomicUsize,
    /// A copy of `State::has_work`, which thieves poll without disturbing the owner.
    hint: CachePadded<AtomicBool>,
}

struct State<W: Work> {
    /// Oldest first, as are `halves` and `thefts`.
    jobs: VecDeque<W::Job>,
    jobs_pushed: u64,
    halves: VecDeque<Published<W>>,
    /// The stolen halves that the owner has yet to come back to. They are older than `halves`.
    thefts: Vec<Arc<Theft<W>>>,
    /// The stolen half that the owner is running, from which `halves` descend (rule 6).
    lineage: Option<Arc<Theft<W>>>,
    bias: Option<Bias<W>>,
    forks_until_bias: u32,
}

struct Published<W: Work> {
    half: *mut Header,
    context: *const W::Context,
}

/// Where the owner's private halves are, and the context that they share.
struct Bias<W: Work> {
    list: *const PrivateList,
    context: *const W::Context,
}

// SAFETY: a half's closure and result are `Send`, and a context is `Sync`.
unsafe impl<W: Work> Send for Published<W> {}
// SAFETY: the list and the context are both `Sync`.
unsafe impl<W: Work> Send for Bias<W> {}

impl<W: Work> State<W> {
    fn has_work(&self) -> bool {
        !self.jobs.is_empty() || !self.halves.is_empty() || self.bias.is_some()
    }

    /// # Safety
    ///
    /// As for [`PrivateList::drain`]. `context` outlives the list's halves.
    unsafe fn publish(&mut self, list: &PrivateList, context: *const W::Context) {
        let first = self.halves.len();
        // SAFETY: the caller's promise.
        unsafe { list.drain(|half| self.halves.push_back(Published { half, context })) };
        let count = self.halves.len() - first;
        (0..count / 2).for_each(|index| self.halves.swap(first + index, first + count - 1 - index));
    }

    /// The thief's side of rule 2. If the fence is refused, the owner publishes its halves itself
    /// when it next forks or joins.
    fn revoke_bias(&mut self) {
        let Some(Bias { list, context }) = self.bias.take() else { return };
        self.forks_until_bias = FORKS_BEFORE_BIAS;
        // SAFETY: an owner takes the lock to give up the bias before its list or context goes.
        let list = unsafe { &*list };
        list.set_biased(false);
        if fence::heavy() {
            // SAFETY: the bias has been revoked in this hold of the lock.
            unsafe { self.publish(list, context) };
        }
    }

    fn steal_half(&mut self) -> Option<Stolen<W>> {
        if self.halves.is_empty() {
            self.revoke_bias();
        }
        let published = self.halves.pop_front()?;
        let theft = Theft::new(self.lineage.clone());
        self.thefts.push(theft.clone());
        Some(Stolen { published, theft })
    }

    fn is_within(&self, theft: &Theft<W>) -> bool {
        self.lineage.as_ref().is_some_and(|lineage| lineage.is_within(theft))
    }
}

impl<W: Work> Deque<W> {
    pub(super) fn new() -> Self {
        let state = State {
            jobs: VecDeque::new(),
            jobs_pushed: 0,
            halves: VecDeque::new(),
            thefts: Vec::new(),
            lineage: None,
            bias: None,
            forks_until_bias: FORKS_BEFORE_BIAS,
        };
        let hint = CachePadded::new(AtomicBool::new(false));
        Self { state: Lock::new(state), len: AtomicUsize::new(0), hint }
    }

    #[inline(always)]
    fn update<R>(&self, change: impl FnOnce(&mut State<W>) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        self.len.store(state.jobs.len(), Relaxed);
        if self.hint.load(Relaxed) != state.has_work() {
            self.hint.store(state.has_work(), Relaxed);
        }
        result
    }

    /// As `has_work`, but without the lock. Only the owner is sure to see its own pushes.
    #[inline]
    pub(super) fn seems_to_have_work(&self) -> bool {
        self.hint.load(Relaxed)
    }

    pub(super) fn has_work(&self) -> bool {
        self.state.lock().has_work()
    }

    /// The number of jobs. It is read without the lock, but the owner never sees too few.
    #[inline]
    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn push_job(&self, job: W::Job) {
        self.update(|state| {
            state.jobs.push_back(job);
            state.jobs_pushed += 1;
        });
    }

    /// Lends the jobs, oldest first, to a closure that removes some.
    #[inline(always)]
    pub fn remove_jobs<R>(&self, remove: impl FnOnce(&mut VecDeque<W::Job>) -> R) -> R {
        self.update(|state| remove(&mut state.jobs))
    }

    /// How many jobs have been pushed since the last call.
    pub(super) fn take_jobs_pushed(&self) -> u64 {
        std::mem::take(&mut self.state.lock().jobs_pushed)
    }

    /// Takes the oldest half, if it descends from `ancestor` or there is none.
    pub(super) fn steal_half(&self, ancestor: Option<&Theft<W>>) -> Option<Stolen<W>> {
        self.update(|state| {
            ancestor.is_none_or(|theft| state.is_within(theft)).then(|| state.steal_half())?
        })
    }

    pub(super) fn is_within(&self, theft: &Theft<W>) -> bool {
        self.state.lock().is_within(theft)
    }

    pub(super) fn replace_lineage(&self, lineage: Option<Arc<Theft<W>>>) -> Option<Arc<Theft<W>>> {
        std::mem::replace(&mut self.state.lock().lineage, lineage)
    }

    /// Publishes this thread's private halves. Returns whether it has taken the bias as well,
    /// which it does only if `may_bias`.
    ///
    /// # Safety
    ///
    /// This thread is the owner. `context` outlives those halves, and any bias.
    pub(super) unsafe fn offer(&self, context: &W::Context, may_bias: bool) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            self.publish_and(context, |state, list| {
                state.forks_until_bias = state.forks_until_bias.saturating_sub(1);
                let is_due = state.forks_until_bias == 0 && may_bias && fence::is_available();
                state.bias = is_due.then_some(Bias { list, context });
                list.set_biased(is_due);
                is_due
            })
        }
    }

    /// # Safety
    ///
    /// As for `offer`.
    pub(super) unsafe fn give_up_bias(&self, context: &W::Context) {
        // SAFETY: the caller's promise.
        unsafe {
            self.publish_and(context, |state, list| {
                state.bias = None;
                list.set_biased(false);
            });
        }
    }

    /// Takes back a half, unless it has been stolen.
    ///
    /// # Safety
    ///
    /// As for `offer`, and `half` is the one that this thread has just failed to pop.
    pub(super) unsafe fn take_back(
        &self,
        half: *mut Header,
        context: &W::Context,
    ) -> Result<(), Arc<Theft<W>>> {
        // SAFETY: the caller's promise.
        unsafe {
            self.publish_and(context, |state, _| {
                // It is the newest, so it is stolen only after all the others.
                if !private::is_published(half) || state.halves.pop_back().is_some() {
                    return Ok(());
                }
                Err(state.thefts.pop().expect("a published half is in the deque, or stolen"))
            })
        }
    }

    /// # Safety
    ///
    /// As for `offer`.
    #[inline(always)]
    unsafe fn publish_and<R>(
        &self,
        context: &W::Context,
        then: impl FnOnce(&mut State<W>, &PrivateList) -> R,
    ) -> R {
        PrivateList::with(|list| {
            self.update(|state| {
                // SAFETY: the owner holds the lock.
                unsafe { state.publish(list, context) };
                list.clear();
                then(state, list)
            })
        })
    }
}

/// A half that its thief must run, because its owner will wait for that.
#[must_use]
pub(crate) struct Stolen<W: Work> {
    published: Published<W>,
    theft: Arc<Theft<W>>,
}

impl<W: Work> Stolen<W> {
    pub(super) fn theft(&self) -> &Arc<Theft<W>> {
        &self.theft
    }

    /// Runs the half inside `around`, which is lent its context, and then sets the latch.
    pub(super) fn run(self, around: impl FnOnce(&W::Context, &mut dyn FnMut())) {
        let Published { half, context } = self.published;
        let mut half = Some(half);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let mut has_returned = false;
            let mut run = || {
                // SAFETY: it was stolen, and `take` lets it run only once.
                unsafe { Header::run(half.take().expect("a half runs once")) };
                has_returned = true;
            };
            // SAFETY: the context outlives the half, which lives until the latch is set (rule 4).
            around(unsafe { &*context }, &mut run);
            assert!(has_returned, "a stolen half left no result");
        }));
        self.theft.finish(outcome);
    }
}
