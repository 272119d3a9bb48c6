//! Brief polling before a sleep, for as long as it keeps paying.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::MODELLED;

/// The most CPU time that a spin takes: about what it costs to sleep and be woken.
const BUDGET: Duration = Duration::from_micros(30);
/// An answer from another CPU comes within this time, so no yield is risked before it.
const FIRST_YIELD: Duration = Duration::from_micros(3);
/// The time between yields, which leave the CPU to any thread that has something to do.
const YIELD_EVERY: Duration = Duration::from_micros(1);
/// After spins that fail, up to 2^this waits go straight to sleep.
const MAX_FAILURES: u32 = 6;
/// A yield this long gave a whole time slice to a busy thread, where a sleeper would have been
/// woken at once. The thread then does without yields for `ABSTAIN`.
const COSTLY_YIELD: Duration = Duration::from_millis(1);
const ABSTAIN: Duration = Duration::from_millis(30);

/// The CPUs that this process may use.
pub(crate) fn cpus() -> usize {
    static CPUS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CPUS
}

/// Lets another thread have this CPU, unless that has lately been costly. Returns whether it did.
pub(crate) fn try_yield() -> bool {
    thread_local!(static NOT_BEFORE: Cell<Option<Instant>> = const { Cell::new(None) });
    let began = Instant::now();
    if NOT_BEFORE.get().is_some_and(|time| began < time) {
        return false;
    }
    std::thread::yield_now();
    NOT_BEFORE.set((began.elapsed() >= COSTLY_YIELD).then(|| began + ABSTAIN));
    true
}

/// How long to leave between polls.
///
/// Polling takes cache lines from the thread that is producing a stream of values, so it is
/// faster to trail a stream, the further the longer it is, than to keep up with it.
#[derive(Clone, Copy)]
pub(crate) struct Pace(Duration);

impl Pace {
    /// For a wait for one value.
    pub const EAGER: Self = Self(Duration::ZERO);
    /// For a wait on a full or empty queue of unknown length.
    pub const STEADY: Self = Self::trailing(80);

    /// For one who waits behind a stream of this many values.
    pub const fn trailing(values: usize) -> Self {
        /// About what a value takes to make, if it is quick enough for this to matter.
        const NANOS_EACH: u64 = 30;
        const MOST: usize = 128;
        let behind = if values < MOST { values } else { MOST };
        Self(Duration::from_nanos(NANOS_EACH * behind.saturating_sub(2) as u64))
    }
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
    SPINNER.with(|spinner| spinner.spin(pace, || poll(state))).unwrap_or_else(|| sleep(state))
}

/// One thread's memory of whether its waits are short.
pub(crate) struct Spinner {
    failures: Cell<u32>,
    /// Waits that go straight to sleep before the next spin.
    skips: Cell<u32>,
}

impl Spinner {
    pub const fn new() -> Self {
        Self { failures: Cell::new(0), skips: Cell::new(0) }
    }

    /// Polls for about as long as a sleep would cost.
    #[inline]
    pub fn spin<T>(&self, pace: Pace, poll: impl FnMut() -> Option<T>) -> Option<T> {
        self.spin_for(BUDGET, pace, poll)
    }

    /// Polls for at most `budget`, and not at all if that has lately been in vain.
    #[inline]
    pub fn spin_for<T>(
        &self,
        mut budget: Duration,
        Pace(gap): Pace,
        mut poll: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        /// Reading the clock takes as long as this many polls.
        const POLLS_A_ROUND: u32 = 8;
        if MODELLED || self.skips.replace(self.skips.get().saturating_sub(1)) > 0 {
            return None;
        }
        // With one CPU, nothing changes until this thread yields.
        let (mut yield_at, yield_every, gap) =
            if cpus() == 1 { Default::default() } else { (FIRST_YIELD, YIELD_EVERY, gap) };
        let (mut waited, mut began) = (Duration::ZERO, None);
        let mut elapsed = || began.get_or_insert_with(Instant::now).elapsed();
        while waited < budget {
            if waited >= yield_at && budget > YIELD_EVERY {
                yield_at = waited + yield_every;
                if !try_yield() && yield_every.is_zero() {
                    break;
                }
                // The time that another thread has had was not wasted.
                budget += (elapsed() - waited).saturating_sub(YIELD_EVERY);
            }
            while !gap.is_zero() && elapsed() < waited + gap {
                std::hint::spin_loop();
            }
            for _ in 0..if gap.is_zero() { POLLS_A_ROUND } else { 1 } {
                if let Some(value) = poll() {
                    self.failures.set(0);
                    return Some(value);
                }
                std::hint::spin_loop();
            }
            waited = elapsed();
        }
        self.skips.set((1 << self.failures.get()) - 1);
        self.failures.set((self.failures.get() + 1).min(MAX_FAILURES));
        None
    }
}
