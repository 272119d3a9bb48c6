//! Forking and joining one half.
//!
//! What is costly to look up is looked up once, by the outermost `join`, and kept in a *root*: the
//! deque, the context and the end of the stack. The joins inside it touch only thread-locals.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::{DropGuard, MaybeUninit};
use std::panic::resume_unwind;
use std::ptr::NonNull;
use std::thread;

use super::half::{Half, Header};
use super::owner::Owner;
use super::private::PrivateList;
use super::{ContextOf, Host};
use crate::sync::{MODELLED, per_thread};
use crate::unwind;

/// The stack that each half can count on.
const RED_ZONE: usize = 256 << 10;
/// The size of the further stack that a half gets otherwise. Only what it touches takes memory.
const STACK_SEGMENT: usize = 8 << 20;

per_thread! {
    static ROOT: Cell<Option<NonNull<dyn AnyRoot>>> = Cell::new(None);
}

per_thread! {
    /// A join whose frame lies below this address needs a root, or more stack.
    static STACK_LIMIT: Cell<usize> = Cell::new(usize::MAX);
}

/// Runs both closures, and lets a thief take the second.
///
/// The outermost call passes itself to `find_pool`, which runs it in [`Owner::enter`]. If that runs
/// it anywhere else, the closures run one after the other.
#[inline(always)]
pub(crate) fn join<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
    find_pool: fn(&mut dyn FnMut()),
) -> (A, B) {
    if stack_pointer() < STACK_LIMIT.with(Cell::get) {
        return prepare_and_fork(first, second, find_pool);
    }
    // SAFETY: the limit is lowered only inside a root.
    unsafe { fork(first, second) }
}

#[inline(always)]
fn stack_pointer() -> usize {
    let local = MaybeUninit::<u8>::uninit();
    // The address sanitizer keeps locals elsewhere, so there every join measures the stack afresh.
    if cfg!(pool_sanitize) { 0 } else { local.as_ptr().addr() }
}

/// # Safety
///
/// This thread has a root.
#[inline(always)]
unsafe fn fork<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    let half = Half::new(second, PrivateList::with(PrivateList::head));
    let header = half.header();
    // SAFETY: each way out of here pops the half, and reclaims it if that fails. The root outlives
    // this call, and `first` leaves it and the list as it found them.
    unsafe {
        let unwinding = DropGuard::new(&half, |half| abandon(half));
        if !PrivateList::with(|list| list.push(header)) {
            offer();
        }
        let first = first();
        DropGuard::dismiss(unwinding);
        if !PrivateList::with(|list| list.pop(header)) && was_stolen(header) {
            return (first, half.take_result());
        }
        (first, half.take_closure()())
    }
}

#[cold]
#[inline(never)]
fn prepare_and_fork<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
    find_pool: fn(&mut dyn FnMut()),
) -> (A, B) {
    let (mut closures, mut results) = (Some((first, second)), None);
    let mut body = || {
        let (first, second) = closures.take().expect("a join runs once");
        results = Some(match ROOT.with(Cell::get) {
            // SAFETY: there is a root.
            Some(_) => unsafe { fork(first, second) },
            None => (first(), second()),
        });
    };
    match ROOT.with(Cell::get) {
        Some(_) => with_stack(&mut body),
        None => find_pool(&mut body),
    }
    results.expect("a join runs once")
}

/// Runs `body` on a stack with room, and tells its joins where that room ends. There is a root.
fn with_stack(body: &mut dyn FnMut()) {
    let mut with_limit = |spare: usize| {
        let limit = stack_pointer().saturating_sub(spare).max(1);
        let _outer = DropGuard::new(STACK_LIMIT.with(|it| it.replace(limit)), set_stack_limit);
        body();
    };
    let spare = || stacker::remaining_stack()?.checked_sub(RED_ZONE);
    match if MODELLED { Some(usize::MAX) } else { spare() } {
        Some(spare) => with_limit(spare),
        None => stacker::grow(STACK_SEGMENT, || with_limit(spare().unwrap_or(0))),
    }
}

fn set_stack_limit(limit: usize) {
    STACK_LIMIT.with(|it| it.set(limit));
}

/// # Safety
///
/// This thread has a root.
#[cold]
#[inline(never)]
unsafe fn offer() {
    // SAFETY: the caller's promise.
    unsafe { current_root().offer() }
}

/// Takes back a half that could not be popped, or else waits for it and passes its panic on.
///
/// # Safety
///
/// As for [`AnyRoot::reclaim`], and this thread has a root.
#[cold]
#[inline(never)]
unsafe fn was_stolen(half: *mut Header) -> bool {
    // SAFETY: the caller's promise.
    let outcome = unsafe { current_root().reclaim(half) };
    outcome.map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic))).is_some()
}

/// Disposes of the second half, after the first has panicked.
///
/// # Safety
///
/// As for [`PrivateList::pop`], and this thread has a root.
#[cold]
#[inline(never)]
unsafe fn abandon<R: Send>(half: &Half<impl FnOnce() -> R + Send, R>) {
    // SAFETY: the caller's promise. The outcome says what the half holds.
    unsafe {
        let is_popped = PrivateList::with(|list| list.pop(half.header()));
        let outcome = if is_popped { None } else { current_root().reclaim(half.header()) };
        // One panic is on its way out already, and a second would abort the process.
        drop(unwind::catch(|| match outcome {
            None => drop(half.take_closure()),
            Some(Ok(())) => drop(half.take_result()),
            Some(Err(panic)) => drop(panic),
        }));
    }
}

/// # Safety
///
/// This thread has a root, and the reference is not kept past the call that set it.
unsafe fn current_root<'a>() -> &'a dyn AnyRoot {
    // SAFETY: the caller's promise.
    unsafe { ROOT.with(Cell::get).unwrap_unchecked().as_ref() }
}

/// Runs `body` apart from any `join` that is under way, so that its own joins look up their pool
/// and context again. Whatever changes a thread's context calls this.
#[inline(always)]
pub(crate) fn boundary<R>(body: impl FnOnce() -> R) -> R {
    let _outer = ROOT.with(Cell::get).map(|_| replace_root(None));
    body()
}

/// Runs `body` with a new root.
pub(super) fn root<H: Host>(owner: &Owner<H>, context: &ContextOf<H>, body: &mut dyn FnMut()) {
    let root = Root { owner, context, took_bias: Cell::new(false) };
    let pointer = NonNull::from(&root as &dyn AnyRoot);
    // SAFETY: only the lifetime changes, and the guard withdraws the pointer before `root` goes.
    let pointer =
        unsafe { std::mem::transmute::<NonNull<dyn AnyRoot + '_>, NonNull<dyn AnyRoot>>(pointer) };
    let _outer = replace_root(Some(pointer));
    with_stack(body);
}

/// Sets this thread's root until the guard is dropped. A bias lasts only while its root is current.
#[inline(never)]
fn replace_root(root: Option<NonNull<dyn AnyRoot>>) -> impl Sized {
    fn swap(
        root: Option<NonNull<dyn AnyRoot>>,
        limit: usize,
    ) -> (Option<NonNull<dyn AnyRoot>>, usize) {
        let old = ROOT.with(|it| it.replace(root));
        // SAFETY: a root is withdrawn before it goes.
        old.inspect(|old| unsafe { old.as_ref() }.give_up_bias());
        (old, STACK_LIMIT.with(|it| it.replace(limit)))
    }
    DropGuard::new(swap(root, usize::MAX), |(root, limit)| _ = swap(root, limit))
}

struct Root<'a, H: Host> {
    owner: &'a Owner<H>,
    context: &'a ContextOf<H>,
    /// Whether it may still have the bias.
    took_bias: Cell<bool>,
}

/// A [`Root`] without its type, which a thread-local cannot name.
trait AnyRoot {
    /// Publishes the private halves, and finds threads for them.
    fn offer(&self);

    fn give_up_bias(&self);

    /// Returns `None` if the half is this thread's again, and otherwise how it ended.
    ///
    /// # Safety
    ///
    /// `half` is the one that this thread has just failed to pop.
    unsafe fn reclaim(&self, half: *mut Header) -> Option<thread::Result<()>>;
}

impl<H: Host> AnyRoot for Root<'_, H> {
    fn offer(&self) {
        let Owner { host, deque, .. } = self.owner;
        self.owner.join_group();
        // SAFETY: an `Owner` is not `Sync`, so this is its thread. The root outlives its halves,
        // and gives up the bias before it goes.
        self.took_bias.set(unsafe { deque.offer(self.context, !host.wants_thief()) });
        host.group().wake_helpers_of(deque);
        if host.wants_thief() {
            host.summon_thief();
        }
    }

    fn give_up_bias(&self) {
        if self.took_bias.take() {
            // SAFETY: as in `offer`.
            unsafe { self.owner.deque.give_up_bias(self.context) };
        }
    }

    unsafe fn reclaim(&self, half: *mut Header) -> Option<thread::Result<()>> {
        // Unwinding from here would free a frame that a thief is using.
        let unwinding = DropGuard::new((), |()| std::process::abort());
        // SAFETY: as in `offer`, and the caller's promise.
        let theft = unsafe { self.owner.deque.take_back(half, self.context) }.err();
        theft.iter().for_each(|theft| self.owner.wait_for(theft));
        DropGuard::dismiss(unwinding);
        theft.map(|theft| theft.take_outcome())
    }
}
