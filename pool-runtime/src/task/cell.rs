//! The one allocation of a task with a handle: first its closure, then its result.
//!
//! # Protocol
//!
//! One atomic word holds the flags below and a count of references.
//!
//! 1. Setting `CLAIMED` makes a thread the one *claimant*. A worker, a canceller, a timeout and a
//!    waiter may all try. From then until it sets `DONE`, only the claimant touches the stage. A
//!    task that is to run again clears `CLAIMED` instead, with its closure back in the stage.
//! 2. The claimant consumes the closure, stores a result, and only then sets `DONE`, releasing.
//! 3. After `DONE` the stage belongs to the handle, which empties it and reports an unread error.
//!    If `HANDLE` is clear, the claimant does that itself before it sets `DONE`.
//! 4. A waiter stores its waker and then sets `WAITING`; whoever answers it sets `DONE` or a flag
//!    of `ABANDONED`. Both are read-modify-writes of one word, so the later sees the earlier, and
//!    no wake-up is lost.
//! 5. A task that has started and is not done may be *abandoned*, once. Its handle then gives an
//!    error at once and for good, and never touches the stage before `DONE`.
//! 6. The last reference frees the cell. The stage of a task that was claimed is empty by then,
//!    and one that borrows is always claimed. So a reference may outlive what was borrowed.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{DropGuard, ManuallyDrop};
use std::sync::Arc;
use std::task::Waker;

use super::side::More;
use super::stage::{Header, RawCell};
use super::{Body, Children, Member, Place, Report, TaskError, ThreadToken, blocks};
use crate::report;
use crate::sync::atomic::Ordering::*;
use crate::sync::{Clock, Moment, Scoped, per_thread};

const CLAIMED: u32 = 1;
/// It has been claimed in order to run.
const STARTED: u32 = 1 << 1;
const DONE: u32 = 1 << 2;
const HANDLE: u32 = 1 << 3;
const WAITING: u32 = 1 << 4;
/// The running task has been asked to stop.
const CANCELLING: u32 = 1 << 5;
const ABANDONED: u32 = Abandoned::Cancelled as u32 | Abandoned::TimedOut as u32;
/// `Side::more` has been used.
const HAS_MORE: u32 = 1 << 8;
/// `shutdown_now` gave the task to its caller.
const HANDED_BACK: u32 = 1 << 9;
/// The pool has yet to find room for it. This stays set if it ends before then.
const BLOCKED: u32 = 1 << 10;
const REFERENCE: u32 = 1 << 11;
/// About what a small cell takes.
const PREFETCHED: usize = 88;

/// Why nobody waits for a running task any longer (rule 5).
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Abandoned {
    Cancelled = 1 << 6,
    TimedOut = 1 << 7,
}

per_thread! {
    /// The innermost task that this thread is running, if that has a cell.
    static RUNNING: Scoped<CellRef> = Scoped::new();
}

#[inline]
pub(crate) fn running<R>(read: impl FnOnce(Option<&CellRef>) -> R) -> R {
    Scoped::get(&RUNNING, read)
}

/// Runs `body` as a part of `task`. With none, it does not see the cell of a task that it runs in.
#[inline]
pub(crate) fn with_running<R>(task: Option<&CellRef>, body: impl FnOnce() -> R) -> R {
    Scoped::set(&RUNNING, task, body)
}

/// Makes a cell, the reference that runs it, and the handle that reads it.
#[inline(always)]
pub(crate) fn new_cell<B: Body + 'static>(body: B) -> (CellRef, Handle<B::Output>) {
    // SAFETY: nothing is borrowed.
    let ([cell], handle) = unsafe { Handle::new_unchecked(body) };
    (cell, handle)
}

/// Lends `lend` a cell whose body borrows. Returns or unwinds only once that body has finished or
/// been dropped, and then gives `read` the handle.
pub(crate) fn scoped<B: Body, R>(
    body: B,
    lend: impl FnOnce(CellRef, &CellRef),
    read: impl FnOnce(&mut Handle<B::Output>) -> R,
) -> R {
    // SAFETY: on every path out of here the guard waits for `DONE`, and then `handle` empties the
    // stage. Neither is given to code that could leak it.
    let ([cell], mut handle) = unsafe { Handle::new_unchecked(body) };
    let finish = DropGuard::new(handle.cell(), |cell| {
        while !cell.is_done() {
            drop(cell.clone().claim());
            // A task that is to run again wakes its waiter, which claims it here.
            let is_settled = |waker: &Waker| {
                cell.watch(waker);
                (cell.is_done() || !cell.is_claimed()).then_some(())
            };
            Clock::System.wait(Moment::NEVER, is_settled);
        }
    });
    lend(cell, *finish);
    drop(finish);
    read(&mut handle)
}

/// A counted reference to a cell of any type.
#[derive(PartialEq, Eq)]
pub(crate) struct CellRef(RawCell);

// SAFETY: the closure and the result are `Send`, and one thread at a time touches them (rules 1
// and 3). The header is `Sync`.
unsafe impl Send for CellRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for CellRef {}

impl CellRef {
    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.header() }
    }

    #[inline]
    fn state(&self) -> u32 {
        self.header().state.load(Acquire)
    }

    #[inline]
    fn has(&self, flags: u32) -> bool {
        self.state() & flags != 0
    }

    /// Changes the state unless `change` gives `None`, and returns what it was.
    #[inline(always)]
    fn update(&self, change: impl Fn(u32) -> Option<u32>) -> Option<u32> {
        let (state, mut now) = (&self.header().state, self.state());
        loop {
            match state.compare_exchange(now, change(now)?, AcqRel, Acquire) {
                Ok(_) => return Some(now),
                Err(actual) => now = actual,
            }
        }
    }

    #[inline]
    pub fn is_claimed(&self) -> bool {
        self.has(CLAIMED)
    }

    #[inline]
    pub fn has_started(&self) -> bool {
        self.has(STARTED)
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.has(DONE)
    }

    /// Whether its handle has something to give.
    #[inline]
    pub fn is_answered(&self) -> bool {
        self.has(DONE | ABANDONED)
    }

    #[inline]
    pub fn abandoned(&self) -> Option<Abandoned> {
        let state = self.state();
        [Abandoned::Cancelled, Abandoned::TimedOut].into_iter().find(|&it| state & it as u32 != 0)
    }

    /// Whether it has a handle. If so, whoever drops that sees what this thread has written.
    pub fn announce_to_handle(&self) -> bool {
        self.header().state.fetch_or(0, AcqRel) & HANDLE != 0
    }

    #[inline]
    pub fn is_cancelling(&self) -> bool {
        self.has(CANCELLING)
    }

    pub fn is_handed_back(&self) -> bool {
        self.has(HANDED_BACK)
    }

    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.has(BLOCKED)
    }

    pub fn set_blocked(&self) {
        self.header().state.fetch_or(BLOCKED, AcqRel);
    }

    /// The pool has found room, which counts unless the task is being aborted.
    pub fn clear_blocked(&self) {
        self.update(|now| (now & (CLAIMED | STARTED) != CLAIMED).then_some(now & !BLOCKED));
    }

    /// Has its waiters look again.
    pub fn hand_back(&self) {
        self.header().state.fetch_or(HANDED_BACK, AcqRel);
        self.wake();
    }

    /// Answers whoever waits, if the task is under way (rule 5). If it does, it calls `count` first.
    pub fn abandon_then(&self, why: Abandoned, count: impl FnOnce()) {
        let is_open = |now| now & (STARTED | DONE | ABANDONED) == STARTED;
        if self.update(|now| is_open(now).then_some(now | why as u32)).is_some() {
            count();
            self.wake();
        }
    }

    /// Makes `cancelled()` true in the task. Returns the wakers of its sleeps, and its children:
    /// the tasks of its scopes, and the others whose handles still exist.
    pub(super) fn ask_to_stop(&self) -> (Vec<Member>, Vec<Waker>) {
        self.header().state.fetch_or(CANCELLING, AcqRel);
        let take = |more: &mut More| {
            (
                std::mem::take(&mut more.children),
                more.scopes.clone(),
                more.sleepers.take().collect(),
            )
        };
        let (mut children, scopes, sleepers) =
            self.header().side.lock().more.as_deref_mut().map(take).unwrap_or_default();
        children.retain(|child| child.cell.has(HANDLE));
        children.extend(scopes.iter().flat_map(|scope| scope.members()));
        (children, sleepers)
    }

    /// Records a child of this task, which is running on this thread.
    #[inline]
    pub fn adopt(&self, child: Member) {
        self.edit_more(|more| child.join(&mut more.children));
    }

    /// As `adopt`, for all the tasks of a scope, until the guard is dropped.
    pub fn adopt_scope(&self, scope: Arc<dyn Children>) -> impl Drop + use<> {
        let address = Arc::as_ptr(&scope);
        self.edit_more(|more| more.scopes.push(scope));
        DropGuard::new(self.clone(), move |cell| {
            let is_it = |other: &Arc<_>| std::ptr::addr_eq(Arc::as_ptr(other), address);
            let _scope = cell
                .edit_more(|more| Some(more.scopes.remove(more.scopes.iter().rposition(is_it)?)));
        })
    }

    /// Has `waker` woken when this task, which is running on this thread, is asked to stop.
    pub fn wake_when_cancelled(&self, waker: Waker) {
        self.edit_more(|more| more.sleepers.register(waker));
    }

    #[inline]
    fn edit_more<R>(&self, edit: impl FnOnce(&mut More) -> R) -> R {
        if !self.has(HAS_MORE) {
            self.header().state.fetch_or(HAS_MORE, Relaxed);
        }
        edit(self.header().side.lock().more())
    }

    /// Tells live cells apart.
    #[inline]
    pub fn address(&self) -> usize {
        self.0.address()
    }

    #[inline]
    pub fn prefetch(&self) {
        blocks::prefetch(self.address(), PREFETCHED);
    }

    #[inline]
    pub fn place(&self) -> Place {
        Place::unpack(self.header().place.load(Relaxed))
    }

    #[inline]
    pub fn set_place(&self, place: Place) {
        self.header().place.store(place.pack(), Relaxed);
    }

    #[inline]
    pub fn deadline(&self) -> Moment {
        Moment(self.header().deadline.load(Relaxed))
    }

    /// The task has not been offered to anyone who could claim it.
    #[inline]
    pub fn set_deadline(&self, deadline: Moment) {
        self.header().deadline.store(deadline.0, Relaxed);
    }

    /// Has `waker` woken when the task is answered, and again when it is done. Returns true if it
    /// has been answered already.
    pub fn watch(&self, waker: &Waker) -> bool {
        let waker = waker.clone();
        let _replaced = self.header().side.lock().waker.replace(waker);
        let state = self.header().state.fetch_or(WAITING, AcqRel);
        if state & DONE != 0 {
            let _ours = self.header().side.lock().waker.take();
        }
        state & (DONE | ABANDONED) != 0
    }

    /// As `watch`, for a thread that may not be the only waiter.
    pub fn watch_with_others(&self, waker: &Waker) -> bool {
        let waker = waker.clone();
        self.edit_more(|more| more.watchers.register(waker));
        self.header().state.fetch_or(WAITING, AcqRel) & (DONE | ABANDONED) != 0
    }

    fn wake(&self) {
        let Some(mut side) = self.has(WAITING).then(|| self.header().side.lock()) else { return };
        let others = side.more.as_mut().map(|more| more.watchers.take());
        let first = side.waker.take();
        drop(side);
        for waker in first.into_iter().chain(others.into_iter().flatten()) {
            report::contain("a waker", || waker.wake());
        }
    }

    /// Becomes the claimant in order to abort the task, unless it has one.
    #[inline]
    pub fn claim(self) -> Option<Claim> {
        self.claim_with(CLAIMED)
    }

    /// Becomes the claimant in order to run the task, unless it has one.
    #[inline(always)]
    pub fn start(self) -> Option<Claim> {
        self.claim_with(CLAIMED | STARTED)
    }

    #[inline(always)]
    fn claim_with(self, flags: u32) -> Option<Claim> {
        self.update(|now| (now & CLAIMED == 0).then_some(now | flags))?;
        Some(Claim(ManuallyDrop::new(self)))
    }

    /// Gives up the reference of a handle that has not taken the result.
    fn leave_unread(self) {
        let is_pending = |now| now & DONE == 0 && now >= 2 * REFERENCE;
        if self.update(|now| is_pending(now).then(|| (now & !HANDLE) - REFERENCE)).is_some() {
            return std::mem::forget(self);
        }
        // SAFETY: either `HANDLE` was set when `DONE` was (rule 3), or this is the only reference.
        unsafe { self.discard_result() }
    }

    /// Empties the stage, and reports a failure that was left in it.
    ///
    /// # Safety
    ///
    /// The caller has the right to the stage.
    unsafe fn discard_result(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.0.replace(None) };
        if self.has(HAS_MORE) {
            let unread = self.header().side.lock().more.as_mut().and_then(|it| it.unread.take());
            // Whoever cancels a task expects it to fail.
            unread
                .filter(|_| !self.has(CANCELLING | ABANDONED))
                .into_iter()
                .for_each(report::error);
        }
    }
}

impl Clone for CellRef {
    #[inline]
    fn clone(&self) -> Self {
        // As in `Arc`: a count that wrapped would free the cell under its users.
        if self.header().state.fetch_add(REFERENCE, Relaxed) > u32::MAX / 2 {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for CellRef {
    #[inline]
    fn drop(&mut self) {
        let state = &self.header().state;
        // The only reference cannot be cloned behind our back, so it needs no write.
        if state.load(Acquire) < 2 * REFERENCE || state.fetch_sub(REFERENCE, AcqRel) < 2 * REFERENCE
        {
            // SAFETY: this was the last reference (rule 6).
            unsafe { self.0.free() }
        }
    }
}

/// The right to a cell's stage (rule 1). The task's handle resolves when this is dropped.
#[must_use]
pub(crate) struct Claim(ManuallyDrop<CellRef>);

impl Claim {
    #[inline]
    pub fn cell(&self) -> &CellRef {
        &self.0
    }

    /// Calls the closure and stores its value. If it panics, the stage is left empty.
    #[inline(always)]
    pub fn run(&mut self, report: &mut Report) {
        let cell = &*self.0;
        cell.set_place(Place::Running(ThreadToken::current()));
        // SAFETY: rule 1.
        let call = || unsafe { cell.0.call(report) };
        with_running(Some(cell), call);
    }

    /// Whether the closure is still there, as after a run that asked for another.
    #[inline]
    pub fn has_closure(&self) -> bool {
        // SAFETY: rule 1.
        unsafe { self.0.0.has_closure() }
    }

    /// Drops what the stage holds, and makes `error` the result. With none, it reads as cancelled.
    pub fn fail(&self, error: Option<TaskError>) {
        // SAFETY: rule 1.
        unsafe { self.0.0.replace(error) }
    }

    /// Has `message` reported unless someone reads the result.
    pub fn report_if_unread(&self, message: String) {
        self.0.edit_more(|more| more.unread = Some(message));
    }

    /// Drops the result now if nobody will read it.
    #[inline(always)]
    pub fn drop_unread_result(&self) {
        if self.0.state() & (HANDLE | ABANDONED) != HANDLE {
            // SAFETY: rule 1.
            unsafe { self.0.discard_result() }
        }
    }

    /// Gives up the claim so that the task can run again, unless it has been told to stop.
    pub fn release(self) -> Result<CellRef, Self> {
        self.0.set_place(Place::InTransit);
        let release = |now| (now & (CANCELLING | ABANDONED) == 0).then_some(now & !CLAIMED);
        if self.0.update(release).is_none() {
            return Err(self);
        }
        // SAFETY: the claim is forgotten, so the reference is taken once.
        let cell = unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0) };
        cell.wake();
        Ok(cell)
    }

    #[inline(never)]
    fn finish(cell: CellRef) {
        // SAFETY: rule 1. A borrowed closure must be gone before its owner sees `DONE`.
        unsafe {
            if cell.0.has_closure() {
                cell.0.replace(None);
            }
        }
        if cell.has(HAS_MORE) {
            let mut side = cell.header().side.lock();
            let more = side.more.take();
            // Only a failure and waiters are kept. A cell that kept its children could form a long chain.
            if let Some(mut more) = more {
                more.unread.take().into_iter().for_each(|it| side.more().unread = Some(it));
                if !more.watchers.is_empty() {
                    side.more().watchers = std::mem::take(&mut more.watchers);
                }
                drop(side);
                more.recycle();
            }
        }
        // The same write gives up the reference, unless that is needed to wake or to free the cell.
        let lets_go = |now| now & WAITING == 0 && now >= 2 * REFERENCE;
        let done = |now| (now | DONE) - if lets_go(now) { REFERENCE } else { 0 };
        let before = cell.update(|now| (now & HANDLE != 0).then(|| done(now))).or_else(|| {
            // SAFETY: rule 3.
            unsafe { cell.discard_result() };
            cell.update(|now| Some(done(now)))
        });
        if before.is_some_and(lets_go) { std::mem::forget(cell) } else { cell.wake() }
    }
}

impl Drop for Claim {
    #[inline(always)]
    fn drop(&mut self) {
        // Usually a handle lives and nobody sleeps, and one write finishes and lets go. That is
        // never the last reference, because the handle has one.
        let is_plain = |now| now & (HANDLE | WAITING | HAS_MORE) == HANDLE;
        let finish = |now| is_plain(now).then(|| (now | DONE) - REFERENCE);
        if self.has_closure() || self.0.update(finish).is_none() {
            // SAFETY: the reference has not been given up, and is not used again.
            Self::finish(unsafe { ManuallyDrop::take(&mut self.0) });
        }
    }
}

/// The right to a cell's result (rule 3).
pub(crate) struct Handle<T> {
    cell: ManuallyDrop<CellRef>,
    /// The address of a cell that was probably made a few after this, or 0; `TAKEN` once the
    /// result has been. Whoever joins a batch in order will want that cell soon.
    later: usize,
    /// Invariant, and `Send` and `Sync` as the cell is: the result is only ever moved out.
    output: PhantomData<fn(T) -> T>,
}

impl<T> Handle<T> {
    const TAKEN: usize = 1;

    /// As `new_cell`, with `N` references beside the handle, for a body that may borrow.
    ///
    /// # Safety
    ///
    /// What `B` and `T` borrow must live until the cell is done and the handle has been dropped.
    #[inline(always)]
    pub unsafe fn new_unchecked<B: Body<Output = T>, const N: usize>(
        body: B,
    ) -> ([CellRef; N], Self) {
        let (raw, later) = RawCell::new(body, HANDLE + (N as u32 + 1) * REFERENCE);
        let cell = ManuallyDrop::new(CellRef(raw));
        (std::array::from_fn(|_| CellRef(raw)), Self { cell, later, output: PhantomData })
    }

    #[inline]
    pub fn cell(&self) -> &CellRef {
        &self.cell
    }

    #[inline]
    pub fn is_taken(&self) -> bool {
        self.later == Self::TAKEN
    }

    /// The result, if the task is done, was left one, and it has not been taken.
    #[inline(always)]
    pub fn take(&mut self) -> Option<Result<T, TaskError>> {
        if !self.cell.is_done() {
            return None;
        }
        let later = std::mem::replace(&mut self.later, Self::TAKEN);
        if later > Self::TAKEN {
            blocks::prefetch(later, PREFETCHED);
        }
        // SAFETY: rule 3, and `T` is the type that the cell was made with.
        unsafe { self.cell().0.take() }
    }
}

impl<T> Drop for Handle<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the reference is not used again.
        let cell = unsafe { ManuallyDrop::take(&mut self.cell) };
        if !self.is_taken() {
            cell.leave_unread();
        }
    }
}
