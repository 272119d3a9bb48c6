//! What a full pool says about itself.

use std::fmt::{self, Write};
use std::io;

use super::state::State;
use super::verdict::Verdict;
use crate::spec::UNBOUNDED;
use crate::task::Cause;

/// A full pool's counts, for a message that says what to raise.
pub(super) struct Saturation {
    threads: usize,
    max: usize,
    capacity: usize,
    queued: usize,
    /// Those that have an allowance apart from the queue.
    delayed: usize,
    start_error: Option<io::Error>,
}

impl Saturation {
    pub fn of(state: &State, start_error: Option<io::Error>) -> Self {
        let (max, capacity) = (state.spec().max, state.spec().capacity);
        let queued = state.slots_taken();
        Self {
            threads: state.threads,
            max,
            capacity,
            queued,
            delayed: state.queued() - queued,
            start_error,
        }
    }

    pub fn verdict(&self, cause: Cause) -> Verdict {
        // Room for all of it, since a pool that rejects is a busy one.
        let mut message = String::with_capacity(160);
        let _ = write!(message, "{self}");
        Verdict::new(cause, message)
    }
}

impl fmt::Display for Saturation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { threads, max, capacity, queued, delayed, .. } = *self;
        let has_bound = !matches!(capacity, 0 | UNBOUNDED);
        write!(f, "the pool is full ({threads} of at most {max} threads, {queued} queued")?;
        if has_bound {
            write!(f, " of {capacity}")?;
        }
        if delayed > 0 {
            write!(f, ", and {delayed} delayed")?;
        }
        f.write_str(if has_bound {
            "); raise `max` or `queue.capacity`"
        } else {
            "); raise `max`"
        })?;
        f.write_str(", or change `rejection`")?;
        self.start_error
            .iter()
            .try_for_each(|error| write!(f, "; a thread failed to start: {error}"))
    }
}
