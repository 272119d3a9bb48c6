//! Spare threads for user code that must not hold up the thread that comes upon it: listeners, and
//! the destructors and wakers of tasks that a timer ends.
//!
//! An errand that finds no thread idle gets a new one, so a slow errand delays no other.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::MODELLED;
use crate::platform::fork::PerProcess;
use crate::report;
use crate::unwind::lock;

/// Beyond this, errands wait for each other.
const MOST_THREADS: usize = 64;
const KEEP_ALIVE: Duration = Duration::from_secs(1);

type Errand = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Errands {
    waiting: VecDeque<Errand>,
    threads: usize,
    idle: usize,
}

static ERRANDS: PerProcess<(Mutex<Errands>, Condvar)> = PerProcess::new(Default::default);

/// Runs `errand` on another thread or, if the system has none to give, on this one.
pub(crate) fn run(errand: impl FnOnce() + Send + 'static) {
    if MODELLED {
        return errand();
    }
    let (errands, arrived) = &*ERRANDS;
    let mut state = lock(errands);
    state.waiting.push_back(Box::new(errand));
    if state.waiting.len() <= state.idle || state.threads == MOST_THREADS {
        return arrived.notify_one();
    }
    state.threads += 1;
    drop(state);
    let builder = std::thread::Builder::new().name("pool-errands".into());
    if builder.spawn(|| serve(KEEP_ALIVE)).is_err() {
        serve(Duration::ZERO);
    }
}

fn serve(keep_alive: Duration) {
    let (errands, arrived) = &*ERRANDS;
    loop {
        let mut state = lock(errands);
        state.idle += 1;
        let waited = arrived.wait_timeout_while(state, keep_alive, |it| it.waiting.is_empty());
        (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.idle -= 1;
        let Some(errand) = state.waiting.pop_front() else { return state.threads -= 1 };
        drop(state);
        report::contain("a listener, destructor or waker", errand);
    }
}
