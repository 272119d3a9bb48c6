//! The one allocation of a task with a handle: first its closure, then its result.
//!
//! # Protocol
//!
//! One atomic word holds the flags below and a count of references.
//!
//! 1. Setting `CLAIMED` makes a thread the one *claimant*. A worker, a canceller, a timeout and a
//!    waiter may all try. From then until it sets `DONE`, only the claimant touches the stage.
//! 2. The claimant consumes the closure, stores a result, and only then sets `DONE`, releasing.
//! 3. After `DONE` the stage belongs to the handle if `HANDLE` was set at that instant, and
//!    otherwise still to the claimant. Its owner empties it, reporting an unread error.
//! 4. A waiter stores its waker and then sets `WAITING`; the claimant sets `DONE`. Both are
//!    read-modify-writes of one word, so the later sees the earlier, and no wake-up is lost.
//! 5. The last reference frees the cell. The stage of a task that was claimed is empty by then,
//!    and one that borrows is always claimed. So a reference may outlive what was borrowed.
//! 6. A thread that has every reference to itself cannot be raced, and may use plain stores.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::task::Waker;

use super::inline::Complaint;
use super::stage::{Extras, Header, RawCell};
use super::{Place, TaskError, ThreadToken, blocks};
use crate::report;
use crate::sync::atomic::Ordering::*;
use crate::sync::{Clock, Moment, Scoped, per_thread};

const CLAIMED: u32 = 1;
const DONE: u32 = 1 << 1;
const HANDLE: u32 = 1 << 2;
const WAITING: u32 = 1 << 3;
/// The running task has been asked to stop.
const CANCELLING: u32 = 1 << 4;
const HAS_EXTRAS: u32 = 1 << 5;
/// `shutdown_now` gave the task to its caller.
const HANDED_BACK: u32 = 1 << 6;
const REFERENCE: u32 = 1 << 7;

per_thread! {
    /// The innermost task with a cell that this thread is running.
    static RUNNING: Scoped<CellRef> = Scoped::new();
}

#[inline]
pub(crate) fn running<R>(read: impl FnOnce(Option<&CellRef>) -> R) -> R {
    Scoped::get(&RUNNING, read)
}

/// Makes a cell, the reference that runs it, and the handle that reads it.
#[inline(always)]
pub(super) fn new<F, T>(closure: F) -> (CellRef, Handle<T>)
where
    F: FnOnce(&mut Complaint) -> T + Send + 'static,
    T: Send + 'static,
{
    // SAFETY: nothing is borrowed.
    unsafe { allocate(closure) }
}

/// Lends `body` a cell whose closure borrows. Returns or unwinds only once that closure has
/// finished or been dropped; if nothing has claimed it by then, it ends with `unclaimed()`.
pub(super) fn scoped<F, T>(
    closure: F,
    unclaimed: &dyn Fn() -> TaskError,
    body: impl FnOnce(CellRef, &CellRef),
) -> Result<T, TaskError>
where
    F: FnOnce(&mut Complaint) -> T + Send,
    T: Send,
{
    struct Finish<'a>(&'a CellRef, &'a dyn Fn() -> TaskError);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            if !self.0.is_done() {
                if let Ok(claimant) = self.0.clone().claim() {
                    claimant.fail(Some(self.1()));
                }
                Clock::System.wait(Moment::NEVER, |waker| self.0.watch(waker).then_some(()));
            }
        }
    }
    // SAFETY: on every path out of here `Finish` waits for `DONE`, and then `handle` empties the
    // stage. Neither is given to code that could leak it.
    let (cell, mut handle) = unsafe { allocate(closure) };
    let finish = Finish(&handle.cell, unclaimed);
    body(cell, finish.0);
    drop(finish);
    handle.take().expect("the cell is done")
}

/// # Safety
///
/// What `F` and `T` borrow must live until the cell is done and the handle has been dropped.
#[inline(always)]
unsafe fn allocate<F, T>(closure: F) -> (CellRef, Handle<T>)
where
    F: FnOnce(&mut Complaint) -> T + Send,
    T: Send,
{
    let (cell, later) = RawCell::new(closure, HANDLE + 2 * REFERENCE);
    (CellRef(cell), Handle { cell: CellRef(cell), later, output: PhantomData })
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
    fn has(&self, flag: u32) -> bool {
        self.header().state.load(Acquire) & flag != 0
    }

    #[inline]
    pub fn is_claimed(&self) -> bool {
        self.has(CLAIMED)
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.has(DONE)
    }

    pub fn is_cancelling(&self) -> bool {
        self.has(CANCELLING)
    }

    pub fn is_handed_back(&self) -> bool {
        self.has(HANDED_BACK)
    }

    pub fn ask_to_stop(&self) {
        self.header().state.fetch_or(CANCELLING, AcqRel);
    }

    /// Returns the waker of a waiter, which must look again.
    pub fn hand_back(&self) -> Option<Waker> {
        self.header().state.fetch_or(HANDED_BACK, AcqRel);
        self.take_waker()
    }

    /// Tells live cells apart.
    #[inline]
    pub fn address(&self) -> usize {
        self.0.address()
    }

    #[inline]
    pub fn prefetch(&self) {
        blocks::prefetch(self.address());
    }

    #[inline]
    pub fn place(&self) -> Place {
        Place::unpack(self.header().place.load(Relaxed))
    }

    #[inline]
    pub fn set_place(&self, place: Place) {
        self.header().place.store(place.pack(), Relaxed);
    }

    /// Edits the extras of a task that has not been offered to anyone who could claim it.
    pub fn edit_extras(&self, edit: impl FnOnce(&mut Extras)) {
        self.header().side(|side| edit(side.extras.get_or_insert_default()));
        self.header().state.fetch_or(HAS_EXTRAS, Release);
    }

    #[inline]
    pub fn deadline(&self) -> Option<Moment> {
        Some(Moment(self.header().deadline.load(Relaxed))).filter(|&at| at != Moment::NEVER)
    }

    /// As with extras, the task has not been offered to anyone who could claim it.
    #[inline]
    pub fn set_deadline(&self, deadline: Moment) {
        self.header().deadline.store(deadline.0, Relaxed);
    }

    /// Has `waker` woken when the task is done. Returns true if it is already.
    pub fn watch(&self, waker: &Waker) -> bool {
        let waker = waker.clone();
        let _replaced = self.header().side(|side| side.waker.replace(waker));
        let done = self.header().state.fetch_or(WAITING, AcqRel) & DONE != 0;
        if done {
            drop(self.take_waker());
        }
        done
    }

    pub fn take_waker(&self) -> Option<Waker> {
        self.has(WAITING).then(|| self.header().side(|side| side.waker.take())).flatten()
    }

    /// Becomes the claimant, unless there is one.
    #[inline(always)]
    pub(super) fn claim(self) -> Result<Claimant, Self> {
        if self.header().state.fetch_or(CLAIMED, AcqRel) & CLAIMED != 0 {
            return Err(self);
        }
        Ok(Claimant(ManuallyDrop::new(self)))
    }
}

impl Clone for CellRef {
    #[inline]
    fn clone(&self) -> Self {
        self.header().state.fetch_add(REFERENCE, Relaxed);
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
            // SAFETY: this was the last reference (rule 5).
            unsafe { self.0.free() }
        }
    }
}

/// The right to a cell's stage (rule 1). Dropping it sets `DONE`, so `run` or `fail` comes first.
pub(super) struct Claimant(ManuallyDrop<CellRef>);

impl Claimant {
    #[inline]
    pub fn deadline(&self) -> Option<Moment> {
        self.0.deadline()
    }

    /// Calls the closure and stores its value. If it panics, the caller calls `fail`.
    #[inline(always)]
    pub fn run(&mut self, complaint: &mut Complaint) {
        self.0.set_place(Place::Running(ThreadToken::current()));
        if self.0.has(HAS_EXTRAS) { self.call_in_context(complaint) } else { self.call(complaint) }
    }

    #[inline(always)]
    fn call(&mut self, complaint: &mut Complaint) {
        let cell = &*self.0;
        // SAFETY: rule 1.
        let call = || unsafe { cell.0.call(complaint) };
        RUNNING.with(|running| running.set(cell, call));
    }

    #[inline(never)]
    fn call_in_context(&mut self, complaint: &mut Complaint) {
        let context = self.0.header().side(|side| side.extras.as_mut()?.context.take());
        match context {
            Some(context) => context.run(|| self.call(complaint)),
            None => self.call(complaint),
        }
    }

    /// Drops the closure if it is still there, and makes `error` the result.
    pub fn fail(&self, error: Option<TaskError>) {
        // SAFETY: rule 1.
        unsafe { (*self.0).0.replace(error) }
    }

    /// Drops the result now if the handle is gone already.
    #[inline(always)]
    pub fn drop_unread_result(&self) {
        if !self.0.has(HANDLE) {
            self.fail(None);
        }
    }

    /// Resolves the task if that runs no user code.
    #[inline(always)]
    pub fn resolve_quietly(self) -> Result<(), Self> {
        if !self.finish_unattended() {
            return Err(self);
        }
        std::mem::forget(self);
        Ok(())
    }

    /// Usually a handle lives and nobody sleeps: one write finishes and lets go, and the claimant
    /// must then be forgotten. That is never the last reference, because the handle has one.
    #[inline(always)]
    fn finish_unattended(&self) -> bool {
        let state = &self.0.header().state;
        let now = state.load(Relaxed);
        now & (HANDLE | WAITING | HAS_EXTRAS) == HANDLE
            && state.compare_exchange(now, (now | DONE) - REFERENCE, Release, Relaxed).is_ok()
    }

    #[inline(never)]
    fn finish_attended(cell: CellRef) {
        if cell.has(HAS_EXTRAS) {
            let extras = cell.header().side(|side| side.extras.take());
            report::contain("the destructor of a task's key or span", || drop(extras));
        }
        if cell.header().state.fetch_or(DONE, AcqRel) & HANDLE == 0 {
            // SAFETY: rule 3.
            unsafe { cell.0.replace(None) }
        }
        if let Some(waker) = cell.take_waker() {
            report::contain("a waker", || waker.wake());
        }
    }
}

impl Drop for Claimant {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.finish_unattended() {
            // SAFETY: the reference has not been given up, and is not used again.
            Self::finish_attended(unsafe { ManuallyDrop::take(&mut self.0) });
        }
    }
}

/// The right to a cell's result (rule 3).
pub(crate) struct Handle<T> {
    cell: CellRef,
    /// The address of a cell that was probably made a few after this, or 0; `TAKEN` once the
    /// result has been. Whoever joins a batch in order will want that cell soon.
    later: usize,
    /// Invariant, and `Send` and `Sync` as the cell is: the result is only ever moved out.
    output: PhantomData<fn(T) -> T>,
}

impl<T> Handle<T> {
    const TAKEN: usize = 1;

    #[inline]
    pub fn cell(&self) -> &CellRef {
        &self.cell
    }

    #[inline]
    pub fn sole(&mut self) -> Sole<'_> {
        Sole(&self.cell)
    }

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
            blocks::prefetch(later);
        }
        // SAFETY: rule 3, and `T` is the type that the cell was made with.
        unsafe { self.cell.0.take() }
    }
}

impl<T> Drop for Handle<T> {
    #[inline]
    fn drop(&mut self) {
        let let_go = || self.cell.header().state.fetch_and(!HANDLE, AcqRel);
        if !self.is_taken() && (self.cell.is_done() || let_go() & DONE != 0) {
            // SAFETY: rule 3: `HANDLE` was set when `DONE` was.
            unsafe { self.cell.0.replace(None) }
        }
    }
}

/// A handle that no other thread can be using (rule 6).
pub(crate) struct Sole<'a>(&'a CellRef);

impl Sole<'_> {
    const UNSTARTED: u32 = HANDLE + 2 * REFERENCE;

    #[inline]
    pub fn cell(&self) -> &CellRef {
        self.0
    }

    #[inline(always)]
    pub(super) fn claim(&mut self, mut other: CellRef) -> Result<Claimant, CellRef> {
        if self.change(&mut other, Self::UNSTARTED, Self::UNSTARTED | CLAIMED) {
            Ok(Claimant(ManuallyDrop::new(other)))
        } else {
            Err(other)
        }
    }

    #[inline(always)]
    pub(super) fn resolve(&mut self, mut claimant: Claimant) {
        let running = Self::UNSTARTED | CLAIMED;
        if self.change(&mut claimant.0, running, (running | DONE) - REFERENCE) {
            std::mem::forget(claimant);
        }
    }

    /// `from` counts two references, so it matches only if `other` and the handle's are all.
    #[inline(always)]
    fn change(&mut self, other: &mut CellRef, from: u32, to: u32) -> bool {
        let state = &self.0.header().state;
        let is_alone = other == self.0 && state.load(Acquire) == from;
        if is_alone {
            state.store(to, Relaxed);
        }
        is_alone
    }
}
