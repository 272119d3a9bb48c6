//! The protocol of this module on the real code, one race a model. A half that runs twice, or is
//! touched without ordering, fails loom's checks; a lost wake-up shows as a deadlock.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::task::Wake;

use loom::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use loom::thread;

use super::{Group, Host, Loot, Owner, Theft, Work, boundary, fence};
use crate::sync::{Lock, Parker};

/// A pool with room for one sleeping worker. A context is a number.
struct Pool {
    group: Group<Self>,
    wants_thief: AtomicBool,
    sleeper: Lock<Option<Arc<Parker>>>,
}

loom::thread_local!(static CONTEXT: std::cell::Cell<u8> = Default::default());

impl Work for Pool {
    type Job = ();
    type Context = u8;
    type Thread = ();

    fn current_thread() {}

    fn enter(context: &u8, body: &mut dyn FnMut()) {
        CONTEXT.with(|current| current.set(*context));
        body();
    }
}

impl Host for Arc<Pool> {
    type Work = Pool;

    fn group(&self) -> &Group<Pool> {
        &self.group
    }

    fn wants_thief(&self) -> bool {
        self.wants_thief.load(Relaxed)
    }

    fn summon_thief(&self) {
        let sleeper = self.sleeper.lock().take();
        sleeper.into_iter().for_each(Wake::wake);
    }

    fn park(&self, parker: &Arc<Parker>, _: &Arc<Theft<Pool>>) {
        parker.park();
    }
}

fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    super::join(first, second, |_| unreachable!("each model has a root"))
}

fn enter(owner: &Owner<Arc<Pool>>, context: u8, mut body: impl FnMut()) {
    Pool::enter(&context, &mut || owner.enter(&context, &mut body));
}

/// Runs `owner` inside a root, beside a thief.
fn model(preemptions: usize, owner: fn(&Owner<Arc<Pool>>), thief: fn(&Owner<Arc<Pool>>)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(preemptions));
    builder.max_branches = 20_000;
    builder.check(move || {
        let (wants_thief, sleeper) = (AtomicBool::new(false), Lock::new(None));
        let pool = Arc::new(Pool { group: Group::new(), wants_thief, sleeper });
        let spawn = |body: Box<dyn FnOnce(&Owner<Arc<Pool>>) + Send>| {
            let pool = pool.clone();
            let builder = thread::Builder::new().stack_size(1 << 18);
            builder.spawn(move || body(&Owner::new(pool))).unwrap()
        };
        let owner = spawn(Box::new(move |it| enter(it, 1, || owner(it))));
        let thief = spawn(Box::new(thief));
        owner.join().unwrap();
        thief.join().unwrap();
        assert!(!pool.group.has_work());
    });
}

fn try_to_steal(thief: &Owner<Arc<Pool>>) -> bool {
    let Some(Loot::Half(half)) = thief.steal() else { return false };
    thief.run(half);
    true
}

fn try_twice(thief: &Owner<Arc<Pool>>) {
    try_to_steal(thief);
    try_to_steal(thief);
}

/// Sleeps as a worker does, until it has stolen a half.
fn steal_one(thief: &Owner<Arc<Pool>>) {
    let pool = &thief.host;
    while !try_to_steal(thief) {
        let parker = Parker::new();
        *pool.sleeper.lock() = Some(parker.clone());
        pool.wants_thief.store(true, Relaxed);
        if pool.group.has_work() {
            thread::yield_now()
        } else {
            parker.park()
        }
        pool.wants_thief.store(false, Relaxed);
    }
}

/// Forks two halves that can finish only on different threads.
fn meet(second: impl FnOnce() + Send) {
    let parker = Parker::new();
    let waker = parker.waker();
    let second = || {
        waker.wake();
        second();
    };
    join(|| parker.park(), second);
}

fn fork_three_halves(_: &Owner<Arc<Pool>>) {
    let runs = AtomicUsize::new(0);
    let half = |value| {
        runs.fetch_add(1, Relaxed);
        Box::new(value)
    };
    let results = join(|| (join(|| (), || half(1)).1, join(|| (), || half(2)).1), || half(3));
    assert_eq!(results, ((Box::new(1), Box::new(2)), Box::new(3)));
    assert_eq!(runs.load(Relaxed), 3);
}

#[test]
fn each_half_runs_once_while_a_thief_revokes_the_bias() {
    model(3, fork_three_halves, try_twice);
}

#[test]
fn each_half_runs_once_when_the_heavy_fence_is_refused() {
    fence::IS_REFUSED.set(true);
    model(3, fork_three_halves, try_twice);
    fence::IS_REFUSED.set(false);
}

#[test]
fn a_sleeping_worker_finds_a_half_whose_owner_never_forks_again() {
    // The outer fork may take the bias, and then the inner half is private.
    let owner = |_: &_| _ = join(|| meet(|| ()), || ());
    model(2, owner, |thief| (0..2).for_each(|_| steal_one(thief)));
}

#[test]
fn an_owner_that_sleeps_is_woken_to_help_with_a_descendant() {
    model(2, |_| meet(|| meet(|| ())), steal_one);
}

#[test]
fn a_half_runs_in_the_context_of_its_own_root() {
    let owner = |owner: &_| {
        let context = || CONTEXT.with(std::cell::Cell::get);
        let inner = || {
            boundary(|| enter(owner, 2, || assert_eq!(join(|| (), context).1, 2)));
            CONTEXT.with(|current| current.set(1));
        };
        assert_eq!(join(|| join(inner, context).1, context), (1, 1));
    };
    model(2, owner, |thief| (0..3).for_each(|_| _ = try_to_steal(thief)));
}

#[test]
fn a_panic_in_a_stolen_half_reaches_its_owner() {
    let owner = |_: &_| {
        let second = || resume_unwind(Box::new(7_u8));
        let panic = catch_unwind(AssertUnwindSafe(|| meet(second))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&7_u8));
    };
    model(2, owner, steal_one);
}
