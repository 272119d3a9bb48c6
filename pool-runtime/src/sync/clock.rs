//! Time, real or moved by hand.

use std::fmt;
use std::ops::{Add, Sub};
use std::sync::{Arc, LazyLock};
use std::task::{Wake, Waker};
use std::time::Duration;

use super::atomic::{AtomicU64, Ordering::Relaxed};
use super::{Lock, MODELLED, Parker};
use crate::platform;

static ORIGIN: LazyLock<u64> = LazyLock::new(|| nanos(platform::uptime()));
/// Far more than the rough time can lag: it moves at each of the kernel's ticks, 10 ms apart at most.
const MOST_LAG: Duration = Duration::from_millis(500);

/// Nanoseconds since a clock's origin. Arithmetic saturates, so a huge duration means `NEVER`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(pub u64);

impl Moment {
    pub const NEVER: Self = Self(u64::MAX);
}

#[inline]
fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Add<Duration> for Moment {
    type Output = Self;

    #[inline]
    fn add(self, time: Duration) -> Self {
        Self(self.0.saturating_add(nanos(time)))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    #[inline]
    fn sub(self, time: Duration) -> Self {
        Self(self.0.saturating_sub(nanos(time)))
    }
}

impl Sub for Moment {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Clock {
    #[default]
    System,
    Manual(ManualClock),
}

impl Clock {
    #[inline]
    pub fn now(&self) -> Moment {
        match self {
            Self::System => Moment(nanos(platform::uptime()).saturating_sub(*ORIGIN)),
            Self::Manual(clock) => Moment(clock.0.now.load(Relaxed)),
        }
    }

    /// As `now`, but it may lag by a few milliseconds, and costs a quarter as much.
    #[inline]
    pub fn roughly_now(&self) -> Moment {
        match self {
            Self::System => Moment(nanos(platform::rough_uptime()).saturating_sub(*ORIGIN)),
            Self::Manual(_) => self.now(),
        }
    }

    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::System, Self::System) => true,
            (Self::Manual(one), Self::Manual(other)) => Arc::ptr_eq(&one.0, &other.0),
            _ => false,
        }
    }

    /// The moment `limit` from now; never, if there is no limit.
    pub fn after(&self, limit: Option<Duration>) -> Moment {
        limit.map_or(Moment::NEVER, |limit| self.now() + limit)
    }

    #[inline]
    pub fn has_reached(&self, deadline: Moment) -> bool {
        deadline != Moment::NEVER
            && self.roughly_now() + MOST_LAG >= deadline
            && self.now() >= deadline
    }

    /// Sleeps until `parker` is notified or the deadline comes. The caller checks which.
    pub fn park_until(&self, parker: &Arc<Parker>, deadline: Moment) {
        self.park_at_most(parker, deadline, None);
    }

    /// As `park_until`, but for no more than `limit` of real time. A model has no real time.
    pub fn park_at_most(&self, parker: &Arc<Parker>, deadline: Moment, limit: Option<Duration>) {
        let limit = Self::System.after(limit.filter(|_| !MODELLED));
        let park_until = |limit: Moment| loop {
            let left = (limit != Moment::NEVER).then(|| limit - Self::System.now());
            if left == Some(Duration::ZERO) || parker.park_briefly(left) {
                break;
            }
        };
        match self {
            Self::Manual(clock) if deadline != Moment::NEVER => {
                clock.0.sleepers.lock().push((parker.clone(), deadline));
                if self.now() < deadline {
                    park_until(limit);
                }
                clock.0.sleepers.lock().retain(|(sleeper, _)| !Arc::ptr_eq(sleeper, parker));
            }
            _ => park_until(limit.min(deadline)),
        }
    }

    /// Calls `check` until it gives a value or the deadline passes. Between calls it sleeps
    /// until the waker that `check` was given is woken.
    pub fn wait<T>(
        &self,
        deadline: Moment,
        mut check: impl FnMut(&Waker) -> Option<T>,
    ) -> Option<T> {
        let parker = Parker::new();
        let waker = parker.waker();
        loop {
            let last_try = self.has_reached(deadline);
            match check(&waker) {
                None if !last_try => self.park_until(&parker, deadline),
                result => return result,
            }
        }
    }
}

/// A sleep that ends on time. Waking takes tens of microseconds, so it is begun that much early,
/// and what little is left is spun.
#[derive(Default)]
pub(crate) struct Alarm {
    lead: Duration,
}

impl Alarm {
    const MOST_LEAD: Duration = Duration::from_micros(60);
    const STEP: Duration = Duration::from_micros(4);

    /// As `Clock::park_until`.
    pub fn sleep_until(&mut self, clock: &Clock, parker: &Arc<Parker>, deadline: Moment) {
        if deadline == Moment::NEVER || matches!(clock, Clock::Manual(_)) {
            return clock.park_until(parker, deadline);
        }
        let early = deadline - self.lead;
        let sleeps = clock.now() < early;
        clock.park_until(parker, early);
        let woke = clock.now();
        if woke < early {
            return;
        }
        // With these steps four wakes in five come before the deadline.
        if sleeps {
            self.lead = if woke > deadline {
                Self::MOST_LEAD.min(self.lead + Self::STEP)
            } else {
                self.lead.saturating_sub(Self::STEP / 4)
            };
        }
        while clock.now() < deadline {
            std::hint::spin_loop();
        }
    }
}

/// A clock that moves only when told to, for testing delays, schedules and timeouts without
/// sleeping. Clones share one time.
///
/// ```
/// use pool_runtime::{ManualClock, Pool};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let pool = Pool::builder("timers").clock(&clock).build()?;
/// let task = pool.schedule(Duration::from_secs(3600), || "an hour on");
/// clock.advance(Duration::from_secs(3600));
/// assert_eq!(task.join()?, "an hour on");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ManualClock(Arc<Manual>);

struct Manual {
    now: AtomicU64,
    sleepers: Lock<Vec<(Arc<Parker>, Moment)>>,
}

impl ManualClock {
    /// A clock at zero. For cron schedules that is the start of 1970 in UTC.
    pub fn new() -> Self {
        Self(Arc::new(Manual { now: AtomicU64::new(0), sleepers: Lock::new(Vec::new()) }))
    }

    /// Moves the clock forward and wakes whatever waits on it.
    pub fn advance(&self, time: Duration) {
        let mut sleepers = self.0.sleepers.lock();
        // `NEVER` is never, even on a clock that has been advanced to the end.
        let now = (Moment(self.0.now.load(Relaxed)) + time).min(Moment(Moment::NEVER.0 - 1));
        self.0.now.store(now.0, Relaxed);
        let due: Vec<_> = sleepers.extract_if(.., |(_, deadline)| *deadline <= now).collect();
        drop(sleepers);
        due.into_iter().for_each(|(sleeper, _)| sleeper.wake());
    }

    /// How far the clock has been advanced.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.0.now.load(Relaxed))
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ManualClock").field(&self.elapsed()).finish()
    }
}
