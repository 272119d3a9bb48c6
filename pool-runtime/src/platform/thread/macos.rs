//! Threads on macOS, which has no affinity, and where a new thread does not inherit a priority.
#![allow(unsafe_code)]

use std::time::Duration;
use std::{io, mem};

use super::CpuTimes;

/// The kernel's name for a thread. Using it after the thread has ended gives an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OsThread(libc::mach_port_t);

impl OsThread {
    pub fn current() -> Self {
        // SAFETY: this thread is alive.
        Self(unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) })
    }

    pub fn main() -> Self {
        Self::current()
    }

    pub fn nice(self) -> Option<i32> {
        None
    }

    /// Only a thread itself may call this.
    pub fn set_nice(self, nice: i32) -> io::Result<()> {
        debug_assert_eq!(self, Self::current());
        // SAFETY: this thread is alive, all zeros is a valid `sched_param`, and it outlives the call.
        let error = unsafe {
            let mut parameters: libc::sched_param = mem::zeroed();
            // Ordinary threads go from 15 to 47.
            parameters.sched_priority = 31 - nice * 16 / 20;
            libc::pthread_setschedparam(
                libc::pthread_self(),
                libc::SCHED_OTHER,
                &raw const parameters,
            )
        };
        if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error)) }
    }

    pub fn affinity(self) -> Option<Vec<usize>> {
        None
    }

    pub fn set_affinity(self, _: &[usize]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn cpu_times(self) -> Option<CpuTimes> {
        let mut count = libc::THREAD_BASIC_INFO_COUNT;
        // SAFETY: all zeros is a valid `thread_basic_info`, and `count` is its size.
        let info = unsafe {
            let mut info: libc::thread_basic_info = mem::zeroed();
            let flavour = libc::THREAD_BASIC_INFO.cast_unsigned();
            let result = libc::thread_info(self.0, flavour, (&raw mut info).cast(), &raw mut count);
            (result == libc::KERN_SUCCESS).then_some(info)?
        };
        let duration = |time: libc::time_value_t| {
            Duration::from_secs(time.seconds.unsigned_abs().into())
                + Duration::from_micros(time.microseconds.unsigned_abs().into())
        };
        let running = duration(info.user_time) + duration(info.system_time);
        Some(CpuTimes { running, runnable: Duration::ZERO })
    }
}
