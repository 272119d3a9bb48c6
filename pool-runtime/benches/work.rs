//! What the tasks do, and the proof that each one ran.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Nothing,
    /// This many microseconds of arithmetic.
    Compute(u32),
    Sleep(u32),
    /// Returns the time at which it started.
    Clock,
}

impl Work {
    /// Does the work of task number `index`, and returns `index`.
    #[inline]
    pub fn run(self, index: u64) -> u64 {
        match self {
            Self::Nothing => {}
            Self::Compute(micros) => compute(*STEPS_PER_MICRO * u64::from(micros)),
            Self::Sleep(micros) => std::thread::sleep(Duration::from_micros(micros.into())),
            Self::Clock => return now(),
        }
        index
    }

    /// As the JDK's side reads it.
    pub fn words(self) -> String {
        match self {
            Self::Nothing => "NOTHING 0".into(),
            Self::Compute(micros) => format!("COMPUTE {}", *STEPS_PER_MICRO * u64::from(micros)),
            Self::Sleep(micros) => format!("SLEEP {micros}"),
            Self::Clock => "CLOCK 0".into(),
        }
    }
}

pub fn now() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// A chain of dependent steps that no compiler shortens, the same in Rust and Java.
#[inline(never)]
fn compute(steps: u64) {
    let mut state = std::hint::black_box(steps | 1);
    for _ in 0..steps {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    std::hint::black_box(state);
}

static STEPS_PER_MICRO: LazyLock<u64> = LazyLock::new(|| {
    let time = |_| {
        let started = Instant::now();
        compute(1_000_000);
        started.elapsed().as_micros() as u64
    };
    1_000_000 / (0..9).map(time).min().unwrap().max(1)
});

/// A sum for each thread, so that proving that a task ran costs every pool one plain store.
#[repr(align(128))]
struct Share(AtomicU64);

static SHARES: [Share; 8192] = [const { Share(AtomicU64::new(0)) }; 8192];
static SHARES_USED: AtomicUsize = AtomicUsize::new(0);
static FREE_SHARES: Mutex<Vec<&'static Share>> = Mutex::new(Vec::new());

struct Loan(&'static Share);

impl Drop for Loan {
    fn drop(&mut self) {
        FREE_SHARES.lock().unwrap().push(self.0);
    }
}

#[inline]
pub fn tally(index: u64) {
    thread_local!(static SHARE: Loan = Loan(FREE_SHARES.lock().unwrap().pop().unwrap_or_else(|| &SHARES[SHARES_USED.fetch_add(1, AcqRel)])));
    SHARE.with(|Loan(Share(sum))| sum.store(sum.load(Relaxed).wrapping_add(index), Release));
}

fn total() -> u64 {
    SHARES[..SHARES_USED.load(Acquire)]
        .iter()
        .fold(0, |sum, share| sum.wrapping_add(share.0.load(Acquire)))
}

/// Times `submit` and then the wait until each task from 1 to `tasks` has been tallied.
pub fn time_detached(tasks: u64, submit: impl FnOnce()) -> Duration {
    let (before, started) = (total(), Instant::now());
    submit();
    while total().wrapping_sub(before) != tasks * (tasks + 1) / 2 {
        assert!(started.elapsed() < Duration::from_secs(60), "tasks were lost or run twice");
        std::thread::sleep((started.elapsed() / 100).max(Duration::from_micros(100)));
    }
    started.elapsed()
}
