//! Brief polling before a sleep, for as long as it keeps paying.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::{Expecting, MODELLED, try_yield};

/// The longest spin: about what it costs to sleep and be woken.
const BUDGET: Duration = Duration::from_micros(30);
/// A wait that ended this soon, the wake-up included, would have been worth spinning for.
const NEAR_MISS: Duration = Duration::from_micros(100);
/// The time between yields, which let the awaited thread run if it shares this CPU.
const YIELD_EVERY: Duration = Duration::from_micros(3);
/// A yield this long let another thread run.
const SWITCH: Duration = Duration::from_nanos(1500);
/// After a yield that let the awaited thread run, up to this many waits begin with one. The next
/// does not, in case the yields go to some other thread.
const OPENING_YIELDS: u8 = u8::MAX;
/// Eager polls between looks at the clock.
const EAGER_POLLS: u32 = 16;
/// After spins that fail, up to 2^this waits go straight to sleep.
const MAX_FAILURES: u32 = 6;

/// The CPUs that this process may use.
pub(crate) fn cpus() -> usize {
    static CPUS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CPUS
}

/// How long to leave between polls.
///
/// Polling takes cache lines from the thread that is producing a stream of values, so it is
/// faster to trail a stream, the further the longer it is, than to keep up with it.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    gap: Duration,
    expecting: Expecting,
}

impl Pace {
    /// For a wait for one value.
    pub const EAGER: Self = Self { gap: Duration::ZERO, expecting: Expecting::OneValue };
    /// For a wait on a full or empty queue of unknown length.
    pub const STEADY: Self = Self::trailing(80);

    /// For one who waits behind a stream of this many values.
    pub const fn trailing(values: usize) -> Self {
        const NANOS_EACH: usize = 30;
        const FEW: usize = 4;
        const MOST: usize = 400;
        let behind = match values {
            ..=FEW => 0,
            MOST.. => MOST,
            _ => values,
        };
        Self { gap: Duration::from_nanos((NANOS_EACH * behind) as u64), expecting: Expecting::More }
    }

    pub fn trails(self) -> bool {
        !self.gap.is_zero()
    }
}

thread_local!(static SPINNER: Spinner = const { Spinner::new() });

/// Polls while that has lately paid on this thread, and otherwise calls `sleep`. Both are lent
/// `state`.
#[inline]
pub(crate) fn spin_then<S, T>(
    pace: Pace,
    state: &mut S,
    mut poll: impl FnMut(&mut S) -> Option<T>,
    sleep: impl FnOnce(&mut S) -> T,
) -> T {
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
    /// How many more waits begin with a yield, for as long as each brings its value.
    opening_yields: Cell<u8>,
}

impl Spinner {
    pub const fn new() -> Self {
        Self {
            began: Cell::new(None),
            last_was_short: Cell::new(true),
            failures: Cell::new(0),
            skips: Cell::new(0),
            opening_yields: Cell::new(0),
        }
    }

    /// Polls for a while. After `None` the caller sleeps, and then calls `woke`.
    #[inline]
    pub fn spin<T>(&self, pace: Pace, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
        if MODELLED {
            return None;
        }
        if !self.last_was_short.get() || self.skips.replace(self.skips.get().saturating_sub(1)) > 0
        {
            return self.step_aside(pace, poll);
        }
        let (alone, mut began) = (cpus() == 1, None);
        let (mut waited, mut yielded) = (Duration::ZERO, Duration::ZERO);
        // The shortest waits are over before the clock is read.
        let mut elapsed = || began.get_or_insert_with(Instant::now).elapsed();
        let opening_yields = self.opening_yields.take();
        while waited < BUDGET {
            let (opens, mut switched) = (opening_yields > 0 && waited.is_zero(), false);
            if alone || opens || waited - yielded >= YIELD_EVERY {
                match try_yield(pace.expecting) {
                    None if alone => break,
                    lost => switched = lost >= Some(SWITCH),
                }
                yielded = waited;
            }
            while !alone && pace.trails() && elapsed() < waited + pace.gap {
                std::hint::spin_loop();
            }
            for _ in 0..if pace.trails() || alone { 1 } else { EAGER_POLLS } {
                if let Some(value) = poll() {
                    self.failures.set(0);
                    if switched && !pace.trails() {
                        let left = opening_yields.checked_sub(1);
                        self.opening_yields.set(left.unwrap_or(OPENING_YIELDS));
                    }
                    return Some(value);
                }
                std::hint::spin_loop();
            }
            waited = elapsed();
        }
        self.began.set(began);
        self.skips.set((1 << self.failures.get()) - 1);
        self.failures.set((self.failures.get() + 1).min(MAX_FAILURES));
        None
    }

    /// As `spin`, for a thread that may not keep its CPU. It may have taken that from the one that
    /// woke it, which would otherwise have to wake it again for each value.
    pub fn step_aside<T>(&self, pace: Pace, poll: impl FnOnce() -> Option<T>) -> Option<T> {
        self.began.set(Some(Instant::now()));
        (self.last_was_short.get() && try_yield(pace.expecting).is_some()).then(poll)?
    }

    pub fn woke(&self) {
        if let Some(began) = self.began.take() {
            self.last_was_short.set(began.elapsed() < NEAR_MISS);
        }
    }
}
