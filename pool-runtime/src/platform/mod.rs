//! Everything that differs between operating systems and processors.
//!
//! Linux has the full set. Elsewhere thread settings are refused, which the pool reports, and
//! measurements are absent.

pub(crate) mod exit;
pub(crate) mod fork;
pub(crate) mod signals;

use std::time::Duration;

pub(crate) use os::*;

/// What the scheduler has given one thread since it started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuTimes {
    /// Time on a CPU.
    pub running: Duration,
    /// Time ready to run but waiting for a CPU.
    pub runnable: Duration,
}

#[cfg(target_os = "linux")]
mod os {
    use std::{fs, io, num::NonZero, time::Duration};

    use rustix::process::{Pid, getpid, getpriority_process, setpriority_process};
    use rustix::thread::{self, CpuSet};

    use super::CpuTimes;

    /// The kernel's name for a thread.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct OsThread(pub(super) Pid);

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
}

#[cfg(not(target_os = "linux"))]
mod os {
    use std::io;

    use super::CpuTimes;

    #[derive(Clone, Copy, Debug)]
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

    pub(crate) fn sharpen_timers() {}
}

/// Starts to fetch the cache line at `address` for reading. Any address is allowed.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch is a hint. It reads nothing and cannot fault.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
}

/// Starts to take the cache line at `address` from other cores. Any address is allowed.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch_for_write<T>(address: *const T) {
    // SAFETY: as for `prefetch`. Processors without the instruction treat it as a no-op.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
}
