//! Threads on Linux, where a new one inherits the priority and affinity of its starter.

use std::{ffi::CString, fs, io, num::NonZero, time::Duration};

use rustix::process::{Pid, getpid, getpriority_process, setpriority_process};
use rustix::thread::{self, CpuSet};

use super::CpuTimes;

/// The kernel's name for a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OsThread(pub(in crate::platform) Pid);

impl OsThread {
    pub fn current() -> Self {
        Self(thread::gettid())
    }

    pub fn main() -> Self {
        Self(getpid())
    }

    pub fn nice(self) -> Option<i32> {
        getpriority_process(Some(self.0)).ok()
    }

    pub fn set_nice(self, nice: i32) -> io::Result<()> {
        Ok(setpriority_process(Some(self.0), nice)?)
    }

    pub fn affinity(self) -> Option<Vec<usize>> {
        let set = thread::sched_getaffinity(Some(self.0)).ok()?;
        Some((0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect())
    }

    pub fn set_affinity(self, cpus: &[usize]) -> io::Result<()> {
        let mut set = CpuSet::new();
        cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU).for_each(|&cpu| set.set(cpu));
        Ok(thread::sched_setaffinity(Some(self.0), &set)?)
    }

    pub fn cpu_times(self) -> Option<CpuTimes> {
        let path = format!("/proc/self/task/{}/schedstat", self.0.as_raw_nonzero());
        let text = fs::read_to_string(path).ok()?;
        let mut fields = text.split(' ').map(|field| field.parse().map(Duration::from_nanos));
        Some(CpuTimes { running: fields.next()?.ok()?, runnable: fields.next()?.ok()? })
    }
}

/// Stops the kernel from delaying this thread's timers (by 50 us) to batch them.
pub(crate) fn sharpen_timers() {
    // Timers still fire if this is refused, only later.
    let _ = thread::set_current_timer_slack(NonZero::new(1));
}

/// Sets the name that `top` and `gdb` show for this thread.
pub(crate) fn set_short_name(name: &str) {
    // If this fails, the thread keeps the name that std gave it.
    let _ = CString::new(name).map(|name| thread::set_name(&name));
}
