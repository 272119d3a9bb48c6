//! Everything that differs between operating systems and processors.

pub(crate) mod exit;
pub(crate) mod fork;
mod prefetch;
pub(crate) mod signals;
mod thread;
mod time;

pub(crate) use prefetch::*;
pub(crate) use thread::*;
pub(crate) use time::*;
