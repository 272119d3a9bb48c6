//! The short wait of a future's first poll.
//!
//! A tiny task's result comes ten times sooner than an executor can sleep and be woken. But where
//! other futures are ready to run, the thread is better spent on them.

use std::cell::Cell;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::sync::{Pace, Spinner};
use crate::task::CellRef;

/// The longest that a poll waits.
const POLL_SPIN: Duration = Duration::from_micros(1);
/// After this many results from such spins a poll yields, so that other futures get their turn.
const SPINS_A_TURN: u32 = 32;

thread_local! {
    static POLLER: Poller = const {
        Poller {
            spinner: Spinner::new(),
            spins: Cell::new(0),
            latest: Cell::new(0),
            is_shared: Cell::new(false),
        }
    };
}

struct Poller {
    spinner: Spinner,
    spins: Cell<u32>,
    /// The caller whose task this thread last polled for the first time.
    latest: Cell<usize>,
    /// Whether another caller had its turn while the last one to be resumed was waiting.
    is_shared: Cell<bool>,
}

/// Waits a moment for the answer, while that has been paying on this thread.
#[inline]
pub(crate) fn first_poll(cell: &CellRef, cx: &Context<'_>) -> Option<Poll<()>> {
    POLLER.with(|Poller { spinner, spins, latest, is_shared }| {
        latest.set(caller(cx));
        if is_shared.get() {
            return None;
        }
        spinner.spin_for(POLL_SPIN, Pace::EAGER, || cell.is_answered().then_some(()))?;
        spins.set((spins.get() + 1) % SPINS_A_TURN);
        if spins.get() == 0 {
            cx.waker().wake_by_ref();
            return Some(Poll::Pending);
        }
        Some(Poll::Ready(()))
    })
}

/// A future that had to wait for its task is polled again.
#[inline]
pub(crate) fn note_resumed(cx: &Context<'_>) {
    POLLER.with(|poller| poller.is_shared.set(poller.latest.get() != caller(cx)));
}

/// Tells an executor's tasks apart.
fn caller(cx: &Context<'_>) -> usize {
    cx.waker().data().addr()
}
