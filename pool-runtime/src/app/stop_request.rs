//! Whether the process has been asked to stop.

use std::pin::Pin;
use std::sync::{LazyLock, Mutex};
use std::task::{Context, Poll};

use crate::sync::{Turn, WaitList, block_on};
use crate::unwind::lock;

/// `None` once the request has come.
static WAITERS: LazyLock<Mutex<Option<WaitList>>> =
    LazyLock::new(|| Mutex::new(Some(WaitList::default())));

/// Resolves at the first SIGTERM or SIGINT, under `#[pool_runtime::main(signals)]`.
///
/// ```no_run
/// #[pool_runtime::main(signals)]
/// fn main() {
///     // Start the servers, and then:
///     pool_runtime::shutdown_requested().wait();
/// }
/// ```
pub fn shutdown_requested() -> ShutdownRequested {
    ShutdownRequested(None)
}

/// The future of [`shutdown_requested`].
#[derive(Debug)]
#[must_use = "await it, or call `wait`"]
pub struct ShutdownRequested(Option<Turn>);

impl ShutdownRequested {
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

#[cfg(all(feature = "signals", unix))]
pub(super) fn announce() {
    let waiters = lock(&WAITERS).take();
    waiters.unwrap_or_default().notify_all().for_each(std::task::Waker::wake);
}
