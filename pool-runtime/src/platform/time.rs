//! The monotonic clock, and a reading of it that is cheaper but may lag.

use std::time::Duration;

#[cfg(target_os = "linux")]
#[inline]
fn read(clock: rustix::time::ClockId) -> Duration {
    let time = rustix::time::clock_gettime(clock);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The time since some fixed moment.
#[inline]
pub(crate) fn uptime() -> Duration {
    cfg_select! {
        target_os = "linux" => { read(rustix::time::ClockId::Monotonic) }
        _ => {
            use std::{sync::LazyLock, time::Instant};
            static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
            ORIGIN.elapsed()
        }
    }
}

/// As `uptime`, as of the kernel's last tick where that is cheaper.
#[inline]
pub(crate) fn rough_uptime() -> Duration {
    cfg_select! {
        target_os = "linux" => { read(rustix::time::ClockId::MonotonicCoarse) }
        _ => { uptime() }
    }
}
