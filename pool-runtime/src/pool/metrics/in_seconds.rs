//! Times serialise as seconds, and moments as seconds since 1970.

use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};

pub(crate) fn duration<S: Serializer>(time: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_secs_f64()).serialize(to)
}

pub(crate) fn moment<S: Serializer>(
    time: &(impl Copy + Into<Option<SystemTime>>),
    to: S,
) -> Result<S::Ok, S::Error> {
    duration(&(*time).into().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()), to)
}
