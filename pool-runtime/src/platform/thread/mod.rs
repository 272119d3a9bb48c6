//! A thread as the system sees it: its priority, its CPUs and its time on them.
//!
//! Priorities are Unix's nice values everywhere, from 19 for the lowest to -20.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos", windows)), path = "other.rs")]
mod os;

use std::time::Duration;

pub(crate) use os::*;

/// What the scheduler has given one thread since it started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuTimes {
    /// Time on a CPU.
    pub running: Duration,
    /// Time ready to run but waiting for a CPU. Only Linux measures it; elsewhere it is zero.
    pub runnable: Duration,
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn sharpen_timers() {}

/// Other systems keep enough of the name that std gives a thread.
#[cfg(not(target_os = "linux"))]
pub(crate) fn set_short_name(_: &str) {}
