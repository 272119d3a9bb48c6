//! Puts a thread to sleep until it is notified.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use super::Sleeper;
use super::atomic::{AtomicBool, Ordering::*};

/// A notification for the thread that made it, kept if it comes before `park`.
///
/// Each wait has a parker of its own, so a nested wait cannot swallow an outer one's
/// notification, as it would with the thread's single token.
pub(crate) struct Parker {
    notified: AtomicBool,
    thread: Sleeper,
}

impl Parker {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { notified: AtomicBool::new(false), thread: Sleeper::new() })
    }

    pub fn waker(self: &Arc<Self>) -> Waker {
        Waker::from(self.clone())
    }

    pub fn park(&self) {
        while !self.park_briefly(None) {}
    }

    /// Sleeps once, for at most `limit`, and says whether a notification came.
    pub fn park_briefly(&self, limit: Option<Duration>) -> bool {
        self.notified.swap(false, Acquire) || {
            self.thread.suspend(limit);
            self.notified.swap(false, Acquire)
        }
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.notified.swap(true, Release) {
            self.thread.resume();
        }
    }
}

/// Runs a future to its end on this thread.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let parker = Parker::new();
    let waker = parker.waker();
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => parker.park(),
        }
    }
}
