//! Brief polling before a sleep, for as long as it keeps paying.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::MODELLED;

/// The longest spin: about what it costs to sleep and be woken.
const BUDGET: Duration = Duration::from_micros(30);
/// A wait that ended this soon, the wake-up included, would have been worth spinning for.
const NEAR_MISS: Duration = Duration::from_micros(100);
/// Pauses between yields. The yield lets the awaited thread run if it shares this CPU.
const PAUSES: u32 = 96;
/// After spins that fail, up to 2^this waits go straight to sleep.
const MAX_FAILURES: u32 = 6;

/// The CPUs that this process may use.
pub(crate) fn cpus() -> usize {
    static CPUS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CPUS
}

/// How often to poll.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// Constantly, for the lowest latency.
    Eager,
    /// Every few microseconds. Polling takes cache lines from the thread that is producing a
    /// stream of values, so trailing it is faster than keeping up.
    Trailing,
}

/// Polls while that has lately paid on this thread, and otherwise calls `sleep`. Both are lent
/// `state`.
#[inline]
pub(crate) fn spin_then<S, T>(
    pace: Pace,
    state: &mut S,
    mut poll: impl FnMut(&mut S) -> Option<T>,
    sleep: impl FnOnce(&mut S) -> T,
) -> T {
    thread_local!(static SPINNER: Spinner = const { Spinner::new() });
    SPINNER.with(|spinner| {
        spinner.spin(pace, || poll(state)).unwrap_or_else(|| {
            let value = sleep(state);
            spinner.woke();
            value
        })
    })
}

/// One thread's memory of whether its waits are short.
pub(crate) struct Spinner {
    /// When the wait in progress began, if it went on to sleep.
    began: Cell<Option<Instant>>,
    last_was_short: Cell<bool>,
    failures: Cell<u32>,
    skips: Cell<u32>,
}

impl Spinner {
    pub const fn new() -> Self {
        Self {
            began: Cell::new(None),
            last_was_short: Cell::new(true),
            failures: Cell::new(0),
            skips: Cell::new(0),
        }
    }

    /// Polls for a while. After `None` the caller sleeps, and then calls `woke`.
    #[inline]
    pub fn spin<T>(&self, pace: Pace, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
        if MODELLED {
            return None;
        }
        let began = Instant::now();
        self.began.set(Some(began));
        if !self.last_was_short.get() || self.skips.replace(self.skips.get().saturating_sub(1)) > 0 {
            return None;
        }
        let pauses = if cpus() > 1 { PAUSES } else { 0 };
        while began.elapsed() < BUDGET {
            for _ in 0..pauses {
                std::hint::spin_loop();
                if pace == Pace::Eager
                    && let Some(value) = poll()
                {
                    self.failures.set(0);
                    return Some(value);
                }
            }
            std::thread::yield_now();
            if let Some(value) = poll() {
                self.failures.set(0);
                return Some(value);
            }
        }
        self.skips.set((1 << self.failures.get()) - 1);
        self.failures.set((self.failures.get() + 1).min(MAX_FAILURES));
        None
    }

    pub fn woke(&self) {
        if let Some(began) = self.began.take() {
            self.last_was_short.set(began.elapsed() < NEAR_MISS);
        }
    }
}
