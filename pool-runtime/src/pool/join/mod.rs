//! Waiting for tasks and for room, and finding the waits that could never end.

mod deadlock;
mod future;
mod wait;

pub(crate) use deadlock::{Awaited, Until, describe_wait, write_off};
pub(crate) use future::{block_on_body, note_pending};
pub(crate) use wait::{Sleep, adopt, wait, wait_until, watch};
