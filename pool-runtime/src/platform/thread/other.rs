//! Threads on other systems: settings are refused, which the pool reports, and times are absent.

use std::io;

use super::CpuTimes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OsThread;

impl OsThread {
    pub fn current() -> Self {
        Self
    }

    pub fn main() -> Self {
        Self
    }

    pub fn nice(self) -> Option<i32> {
        None
    }

    pub fn set_nice(self, _: i32) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn affinity(self) -> Option<Vec<usize>> {
        None
    }

    pub fn set_affinity(self, _: &[usize]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn cpu_times(self) -> Option<CpuTimes> {
        None
    }
}
