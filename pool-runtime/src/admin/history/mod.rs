//! About an hour of each pool's figures, incidents and events, in bounded memory.
//!
//! A thread reads the pools once a second. When a reading finds them all at rest, it parks until
//! one has work again, so an idle process is not woken. A request takes any reading that is due
//! itself, and so sees what changed meanwhile, such as a thread that retired.

mod figures;
mod incidents;
mod journal;
mod log;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, SystemTime};

pub(super) use incidents::Incident;
pub(super) use log::Log;

use crate::config::{ConfigError, Problem};
use crate::pool::notify_when_active;
use crate::registry::Registry;
use crate::unwind::lock;

const TICK: Duration = Duration::from_secs(1);

pub(super) fn unix_time(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1e3
}

pub(super) struct History {
    /// When it began, by which a client tells one run of the program from the next.
    pub started: f64,
    registry: Registry,
    log: Mutex<Log>,
    sampler: OnceLock<Thread>,
}

impl History {
    pub fn new(registry: &Registry) -> Self {
        Self {
            started: unix_time(SystemTime::now()),
            registry: registry.clone(),
            log: Mutex::new(Log::new(&registry.pools())),
            sampler: OnceLock::new(),
        }
    }

    /// Starts the thread, which ends when this is dropped.
    pub fn start(self: &Arc<Self>) -> Result<(), ConfigError> {
        let history = Arc::downgrade(self);
        let sampler = thread::Builder::new().name("pool-history".into());
        let sampler = sampler.spawn(move || sample(&history)).map_err(|error| {
            Problem::new(format_args!("the admin endpoint cannot start a thread: {error}"))
        })?;
        self.sampler.get_or_init(|| sampler.thread().clone());
        Ok(())
    }

    /// The log, at most a second old.
    pub fn read(&self) -> MutexGuard<'_, Log> {
        let mut log = lock(&self.log);
        log.catch_up(&self.registry.pools());
        log
    }

    /// Takes a reading. Returns the time until the next, or `None` if `waker` will ask for it.
    fn tick(&self, waker: &Waker) -> Option<Duration> {
        let mut log = lock(&self.log);
        log.wake();
        log.catch_up(&self.registry.pools());
        if log.was_at_rest() {
            // Work that came before this call is seen by the check, and any later work wakes us.
            notify_when_active(waker.clone());
            if log.fall_asleep(&self.registry.pools()) {
                return None;
            }
        }
        Some(log.until_next_reading())
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.sampler.get().map(Thread::unpark);
    }
}

fn sample(history: &Weak<History>) {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    while let Some(pause) = history.upgrade().map(|history| history.tick(&waker)) {
        pause.map_or_else(thread::park, thread::park_timeout);
    }
}
