//! Waiting for tasks and for room, and finding the waits that could never end.

mod deadlock;
mod future;
mod half;
mod poll;
mod wait;

pub(crate) use deadlock::{Awaited, Until, describe_wait, write_off};
pub(crate) use future::{block_on_body, note_pending};
pub(crate) use half::share_with_own_pool;
pub(crate) use poll::{first_poll, note_resumed};
pub(crate) use wait::{Sleep, adopt, enlist, wait, wait_until, watch};
