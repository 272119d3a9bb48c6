//! Whether the process has been asked to stop.

use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use crate::platform::fork::PerProcess;
use crate::sync::{Turn, WaitList, block_on};
use crate::unwind::lock;

/// `None` once the request has come.
static WAITERS: PerProcess<Mutex<Option<WaitList>>> =
    PerProcess::new(|| Mutex::new(Some(WaitList::default())));

/// The future of [`shutdown_requested`](crate::shutdown_requested).
#[derive(Debug)]
#[must_use = "await it, or call `wait`"]
pub struct ShutdownRequested(Option<Turn>);

impl ShutdownRequested {
    pub(crate) fn new() -> Self {
        Self(None)
    }

    /// Blocks until the request comes.
    pub fn wait(self) {
        block_on(self);
    }

    /// Whether it has come.
    pub fn is_ready(&self) -> bool {
        lock(&WAITERS).is_none()
    }
}

impl Future for ShutdownRequested {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let replaced =
            lock(&WAITERS).as_mut().map(|waiters| waiters.wait(&mut self.0, cx.waker().clone()));
        if replaced.is_some() { Poll::Pending } else { Poll::Ready(()) }
    }
}

impl Drop for ShutdownRequested {
    fn drop(&mut self) {
        let _waker = self.0.and_then(|turn| lock(&WAITERS).as_mut()?.leave(turn));
    }
}

pub(crate) fn announce() {
    let waiters = lock(&WAITERS).take();
    waiters.unwrap_or_default().notify_all().for_each(Waker::wake);
}
