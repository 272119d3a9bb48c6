//! What a full pool says about itself.

use std::{fmt, io};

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
    start_error: Option<io::Error>,
}

impl Saturation {
    pub fn of(state: &State, start_error: Option<io::Error>) -> Self {
        let (max, capacity) = (state.spec().max, state.spec().capacity);
        Self { threads: state.threads, max, capacity, queued: state.queued(), start_error }
    }

    pub fn verdict(&self, cause: Cause) -> Verdict {
        Verdict::new(cause, self.to_string())
    }
}

impl fmt::Display for Saturation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { threads, max, capacity, queued, .. } = *self;
        write!(f, "the pool is full ({threads} of at most {max} threads, {queued} queued")?;
        match capacity {
            0 | UNBOUNDED => f.write_str("); raise `max`")?,
            _ => write!(f, " of {capacity}); raise `max` or `queue.capacity`")?,
        }
        f.write_str(", or change `rejection`")?;
        self.start_error
            .iter()
            .try_for_each(|error| write!(f, "; a thread failed to start: {error}"))
    }
}
