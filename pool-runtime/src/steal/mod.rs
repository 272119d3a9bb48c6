//! Work stealing, for the halves of a `join` and for the tasks that a worker forks.
//!
//! A thread that forks *owns* a deque, whose newest end it uses itself. A *thief* takes from the
//! oldest end. The deque is behind a lock, which suits tasks and coarse halves, but costs several
//! times as much as a fine one. So an owner that thieves leave alone is given a *bias*: it keeps
//! new halves in a private list, linked through its stack frames, with plain loads and stores.
//!
//! # Protocol
//!
//! 1. Only the owner takes the bias, and it does so under the lock. Without the bias it
//!    *publishes* each half, moving it to the deque, and takes each back under the lock.
//! 2. The owner changes the head of its list, passes a light fence, and reads `is_biased`. A thief
//!    that holds the lock clears `is_biased`, passes a heavy fence, and reads the head. So either
//!    the thief sees the change, or the owner sees that the bias is *revoked* and waits for the
//!    lock. Every half that the thief can reach from the head therefore stays alive, and it
//!    publishes them all. The owner need not cooperate, and may be in the middle of a long half.
//! 3. Publishing a half overwrites its link with a mark, so that its owner takes it back under the
//!    lock even if it has the bias again by then. Every half older than a published one is
//!    published too.
//! 4. A frame outlives its half: the owner leaves only when it has taken the half back, or the
//!    thief has set the latch of the [`Theft`].
//! 5. Whoever is about to sleep first says so, and then looks into each deque under its lock,
//!    counting a bias as work. An owner publishes or takes the bias under that lock, and then
//!    looks for sleepers. So no half waits while a thread that could run it sleeps.
//! 6. A thread steals only while its own deque has no halves. So all that it pushes meanwhile
//!    descend from the stolen half, and an owner that waits for that half may help with them.

mod deque;
mod fence;
mod group;
mod half;
mod join;
#[cfg(all(test, pool_loom))]
mod models;
mod owner;
mod private;
mod theft;

use std::sync::Arc;

pub(crate) use deque::{Deque, Stolen};
pub(crate) use group::Group;
pub(crate) use join::{boundary, join};
pub(crate) use owner::{Loot, Owner};
pub(crate) use theft::Theft;

use crate::sync::Parker;

/// What there is to steal.
pub(crate) trait Work: Sized + 'static {
    /// A forked task.
    type Job: Send;
    /// What a half takes along from the thread that forked it.
    type Context: Sync;
    /// Names a thread.
    type Thread: Send + Sync;

    fn current_thread() -> Self::Thread;

    /// Runs `body` in `context`.
    fn enter(context: &Self::Context, body: &mut dyn FnMut());
}

/// What an owner needs of its pool.
pub(crate) trait Host: 'static {
    type Work: Work;

    fn group(&self) -> &Group<Self::Work>;

    /// Whether a worker sleeps or could start, and none is on its way. Whoever makes this true
    /// then asks [`Group::has_work`].
    fn wants_thief(&self) -> bool;

    /// Wakes or starts a worker.
    fn summon_thief(&self);

    /// Parks a thread that waits for a stolen half. It may return early.
    fn park(&self, parker: &Arc<Parker>, theft: &Arc<Theft<Self::Work>>);
}

type ContextOf<H> = <<H as Host>::Work as Work>::Context;
