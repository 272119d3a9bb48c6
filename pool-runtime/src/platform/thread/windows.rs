//! Threads on Windows, where a new one gets the process's priority and affinity.
#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Threading::{
    GetCurrentThreadId, GetThreadTimes, OpenThread, SetThreadAffinityMask, SetThreadPriority,
    THREAD_PRIORITY_ABOVE_NORMAL, THREAD_PRIORITY_BELOW_NORMAL, THREAD_PRIORITY_HIGHEST,
    THREAD_PRIORITY_LOWEST, THREAD_PRIORITY_NORMAL, THREAD_QUERY_INFORMATION,
    THREAD_SET_INFORMATION,
};

use super::CpuTimes;

/// The kernel's name for a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OsThread(u32);

impl OsThread {
    pub fn current() -> Self {
        // SAFETY: it has no precondition.
        Self(unsafe { GetCurrentThreadId() })
    }

    pub fn main() -> Self {
        Self::current()
    }

    pub fn nice(self) -> Option<i32> {
        None
    }

    pub fn set_nice(self, nice: i32) -> io::Result<()> {
        // Two of the ten priorities to each level.
        let level = match nice {
            15.. => THREAD_PRIORITY_LOWEST,
            5.. => THREAD_PRIORITY_BELOW_NORMAL,
            -4.. => THREAD_PRIORITY_NORMAL,
            -12.. => THREAD_PRIORITY_ABOVE_NORMAL,
            _ => THREAD_PRIORITY_HIGHEST,
        };
        let thread = self.open()?;
        // SAFETY: the handle is open.
        check(unsafe { SetThreadPriority(thread.as_raw_handle(), level) } != 0)
    }

    pub fn affinity(self) -> Option<Vec<usize>> {
        None
    }

    pub fn set_affinity(self, cpus: &[usize]) -> io::Result<()> {
        if cpus.iter().any(|&cpu| cpu >= usize::BITS as usize) {
            return Err(io::Error::other("a CPU is outside the thread's processor group"));
        }
        let (thread, mask) = (self.open()?, cpus.iter().fold(0, |mask, cpu| mask | 1 << cpu));
        // SAFETY: the handle is open.
        check(unsafe { SetThreadAffinityMask(thread.as_raw_handle(), mask) } != 0)
    }

    pub fn cpu_times(self) -> Option<CpuTimes> {
        let thread = self.open().ok()?;
        let mut times = [FILETIME::default(); 4];
        let [created, ended, kernel, user] = &mut times;
        // SAFETY: the handle is open, and each pointer is to a time of its own.
        check(unsafe { GetThreadTimes(thread.as_raw_handle(), created, ended, kernel, user) } != 0)
            .ok()?;
        let ticks =
            |time: &FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
        let running = Duration::from_nanos(100 * (ticks(kernel) + ticks(user)));
        Some(CpuTimes { running, runnable: Duration::ZERO })
    }

    fn open(self) -> io::Result<OwnedHandle> {
        let access = THREAD_QUERY_INFORMATION | THREAD_SET_INFORMATION;
        // SAFETY: it returns null, or a new handle that nobody else closes.
        let handle =
            unsafe { HandleOrNull::from_raw_handle(OpenThread(access, false.into(), self.0)) };
        handle.try_into().map_err(|_| io::Error::last_os_error())
    }
}

fn check(succeeded: bool) -> io::Result<()> {
    if succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}
