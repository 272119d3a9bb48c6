//! Letting another thread have this CPU, for as long as it is soon given back.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A yield this long gave a whole time slice to a busy thread. A sleeper would have been woken
/// sooner.
const COSTLY: Duration = Duration::from_micros(500);
/// After one, there are none for this many times as long.
const ABSTAIN: u32 = 16;
const MOST_ABSTAINED: Duration = Duration::from_millis(100);

thread_local!(static NONE_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) });

/// Yields, unless that has lately been costly on this thread. Returns whether it did.
pub(crate) fn try_yield() -> bool {
    let before = Instant::now();
    if NONE_UNTIL.get().is_some_and(|until| before < until) {
        return false;
    }
    std::thread::yield_now();
    let lost = before.elapsed();
    if lost >= COSTLY {
        NONE_UNTIL.set(Some(before + lost + MOST_ABSTAINED.min(ABSTAIN * lost)));
    }
    true
}
