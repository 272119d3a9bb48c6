//! What a schedule has done, and will do next.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::pool::in_seconds;

/// A schedule at one moment, from [`Schedule::status`](super::Schedule::status).
///
/// Times are serialised as seconds since 1970, and `duration` as seconds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ScheduleStatus {
    /// The schedule's name.
    pub name: &'static str,
    /// The pool that runs it.
    pub pool: String,
    /// Its rule, as in `every 30s`. `None` if it is disabled or cancelled.
    pub timing: Option<String>,
    /// Whether a run is in progress.
    pub running: bool,
    /// When the next run is due. `None` during a run, which decides that, and if there is none.
    #[serde(serialize_with = "in_seconds::moment")]
    pub next_run: Option<SystemTime>,
    /// When the last run that has ended started.
    #[serde(serialize_with = "in_seconds::moment")]
    pub last_run: Option<SystemTime>,
    /// How that run ended.
    pub outcome: Option<RunOutcome>,
    /// Its error, or the message of its panic.
    pub error: Option<String>,
    /// How long it took.
    #[serde(serialize_with = "in_seconds::duration")]
    pub duration: Option<Duration>,
    /// When the last run that succeeded ended.
    #[serde(serialize_with = "in_seconds::moment")]
    pub last_success: Option<SystemTime>,
}

/// How one run of a schedule ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunOutcome {
    /// It returned `()` or `Ok`.
    Succeeded,
    /// It returned an `Err`.
    Failed,
    /// It panicked.
    Panicked,
    /// It did not end within its timeout.
    TimedOut,
}
