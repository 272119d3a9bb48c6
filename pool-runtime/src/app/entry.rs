//! What `#[main]` wraps around `main`.
#![allow(missing_docs)] // Only generated code uses these.

use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::signals;
use crate::registry::{Startup, exit};
use crate::report;
use crate::unwind::lock;

/// What `main` may return.
#[diagnostic::on_unimplemented(
    message = "`#[pool_runtime::main]` cannot tell whether a `{Self}` is a failure",
    note = "return `()`, `ExitCode`, a `Result` of one of them, or `!`"
)]
pub trait MainResult {
    fn is_failure(&self) -> bool;

    fn error(&self) -> Option<&dyn Debug> {
        None
    }
}

impl MainResult for () {
    fn is_failure(&self) -> bool {
        false
    }
}

impl MainResult for ! {
    fn is_failure(&self) -> bool {
        *self
    }
}

impl MainResult for ExitCode {
    fn is_failure(&self) -> bool {
        *self != Self::SUCCESS
    }
}

impl<T: MainResult, E: Debug> MainResult for Result<T, E> {
    fn is_failure(&self) -> bool {
        self.as_ref().map_or(true, T::is_failure)
    }

    fn error(&self) -> Option<&dyn Debug> {
        self.as_ref().map_or_else(|error| Some(error as &dyn Debug), T::error)
    }
}

pub fn run_main<R: MainResult>(setup: fn(), main: impl FnOnce() -> R) -> R {
    begin(setup);
    let result = panic::catch_unwind(AssertUnwindSafe(main));
    exit::finish(report_failure(&result));
    result.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// Drains on another thread, so that this one keeps driving the timers and sockets that tasks use.
pub async fn run_main_async<R: MainResult>(setup: fn(), main: impl Future<Output = R>) -> R {
    begin(setup);
    let result = {
        let mut main = pin!(main);
        let poll =
            |cx: &mut std::task::Context<'_>| match panic::catch_unwind(AssertUnwindSafe(|| {
                main.as_mut().poll(cx)
            })) {
                Ok(poll) => poll.map(Ok),
                Err(panic) => Poll::Ready(Err(panic)),
            };
        std::future::poll_fn(poll).await
    };
    let failed = report_failure(&result);
    // `None` once the drain has ended.
    let waiting = Arc::new(Mutex::new(Some(Waker::noop().clone())));
    let waiter = waiting.clone();
    let drain = move || {
        exit::finish(failed);
        let waker = lock(&waiter).take();
        waker.into_iter().for_each(Waker::wake);
    };
    match std::thread::Builder::new().name("pool-exit".into()).spawn(drain) {
        Ok(_) => {
            let wait =
                |waker: &mut Waker, cx: &std::task::Context<'_>| waker.clone_from(cx.waker());
            std::future::poll_fn(|cx| {
                lock(&waiting)
                    .as_mut()
                    .map(|it| wait(it, cx))
                    .map_or(Poll::Ready(()), |()| Poll::Pending)
            })
            .await;
        }
        Err(_) => exit::finish(true),
    }
    result.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// Loads the configuration, or else shows what is wrong with it and exits.
pub fn start_main(startup: Startup) {
    if let Err(error) = super::init::init_from(startup) {
        eprintln!("{error}");
        std::process::exit(2);
    }
}

fn begin(setup: fn()) {
    exit::limit_exit_hook();
    setup();
    signals::drain_as_init();
}

/// Says whether `main` has failed. Its error is printed only when the drain has ended, so if that
/// will take time, it is shown now as well.
fn report_failure<R: MainResult>(result: &std::thread::Result<R>) -> bool {
    let Ok(result) = result else { return true };
    if let Some(error) = result.error().filter(|_| exit::has_work()) {
        report::at_exit(format_args!("finishing accepted work, after `main` failed: {error:?}"));
    }
    result.is_failure()
}
