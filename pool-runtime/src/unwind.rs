//! Carrying on after user code has panicked.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose contents stay valid if a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs user code, and returns the message of its panic instead of unwinding.
#[inline(always)]
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(message_of)
}

/// The message of a panic.
pub(crate) fn text_of(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a value that is not text")
}

#[cold]
fn message_of(payload: Box<dyn Any + Send>) -> String {
    let message = text_of(&*payload).to_owned();
    // The payload's destructor may panic in turn. A third payload is not given the chance.
    let dispose = |payload| catch_unwind(AssertUnwindSafe(|| drop(payload)));
    std::mem::forget(dispose(payload).or_else(dispose));
    message
}
