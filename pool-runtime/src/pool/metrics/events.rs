//! Things that an operator would want to hear of while they happen.

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::platform::fork::{self, PerProcess};
use crate::report;
use crate::sync::{Clock, Moment, errands};
use crate::unwind::lock;

const FREQUENT: [EventKind; 4] =
    [EventKind::Saturated, EventKind::Rejected, EventKind::Stuck, EventKind::Failed];
/// Each pool emits one event of a frequent kind in this time.
const INTERVAL: Duration = Duration::from_secs(1);
/// The most events of one kind that a pool remembers, so that a flood does not push out the rest.
const KEPT: usize = 128;
/// The most events that wait for slow listeners. Beyond it the oldest are dropped.
const UNDELIVERED: usize = 4096;

pub(crate) type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// What an [`Event`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A task found the pool full, and the rejection policy was applied.
    Saturated,
    /// A task was rejected or discarded.
    Rejected,
    /// A task has run for longer than `stuck_after`, and is still running.
    Stuck,
    /// `growth: auto` changed the number of threads allowed.
    Resized,
    /// A task panicked, or returned an `Err`.
    Failed,
    /// A reload or a live change altered a setting.
    Changed,
    /// A reload was refused. Every pool of the registry emits it.
    ReloadRefused,
    /// Someone paused or resumed the pool, cancelled tasks, or ran a schedule.
    Action,
}

/// Something that happened in a pool. Events also go to `tracing`.
///
/// A pool emits at most one a second of each of the kinds `Saturated`, `Rejected`, `Stuck` and `Failed`.
///
/// ```
/// use pool_runtime::EventKind;
///
/// pool_runtime::pool("io")?.on_event(|event| {
///     if event.kind == EventKind::Stuck {
///         eprintln!("page someone: {event}");
///     }
/// });
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// When it happened.
    #[serde(serialize_with = "super::in_seconds::moment")]
    pub at: SystemTime,
    /// What it is about.
    pub kind: EventKind,
    /// The pool's name.
    pub pool: String,
    /// The function concerned, if it is one.
    pub function: Option<&'static str>,
    /// The details, in words.
    pub message: String,
    /// Events of this kind that were held back since the last one.
    pub suppressed: u64,
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool `{}`", self.pool)?;
        if let (EventKind::Rejected, Some(function)) = (self.kind, self.function) {
            write!(f, " turned away `{function}`")?;
        }
        write!(f, ": {}", self.message)?;
        if self.suppressed > 0 {
            write!(f, " (and {} more like it)", self.suppressed)?;
        }
        Ok(())
    }
}

/// One pool's events: their limits, their history and their listeners.
pub(crate) struct Events {
    pool: Arc<str>,
    clock: Clock,
    /// One for each of `FREQUENT`.
    limits: [Limit; FREQUENT.len()],
    recent: Mutex<VecDeque<Event>>,
    mailbox: Arc<Mutex<Mailbox>>,
}

#[derive(Default)]
struct Limit {
    next: AtomicU64,
    suppressed: AtomicU64,
}

impl Limit {
    /// If an event may go out now, how many were held back before it.
    #[inline]
    fn pass(&self, now: Moment) -> Option<u64> {
        let advance = |next| (now.0 >= next).then(|| (now + INTERVAL).0);
        if self.next.try_update(Relaxed, Relaxed, advance).is_ok() {
            return Some(self.suppressed.swap(0, Relaxed));
        }
        self.suppressed.fetch_add(1, Relaxed);
        None
    }
}

/// Listeners get a pool's events in order, on a thread that nothing else waits for.
#[derive(Default)]
struct Mailbox {
    listeners: Vec<Listener>,
    undelivered: VecDeque<Event>,
    is_delivering: bool,
}

impl Events {
    pub fn new(pool: Arc<str>, clock: Clock) -> Self {
        let (limits, recent, mailbox) = Default::default();
        Self { pool, clock, limits, recent, mailbox }
    }

    pub fn listen(&self, listener: Listener) {
        let _no_fork = fork::postpone();
        lock(&self.mailbox).listeners.push(listener);
    }

    pub fn listeners(&self) -> Vec<Listener> {
        let _no_fork = fork::postpone();
        lock(&self.mailbox).listeners.clone()
    }

    pub fn recent(&self) -> Vec<Event> {
        lock(&self.recent).iter().cloned().collect()
    }

    /// Emits an event of each of `kinds`, as far as their limits allow.
    #[inline]
    pub fn emit(
        &self,
        kinds: &[EventKind],
        function: impl Fn() -> Option<&'static str>,
        message: &dyn Display,
    ) {
        let now = self.clock.roughly_now();
        for &kind in kinds {
            let limit = FREQUENT.iter().position(|&it| it == kind).map(|index| &self.limits[index]);
            if let Some(suppressed) = limit.map_or(Some(0), |limit| limit.pass(now)) {
                let (at, pool) = (SystemTime::now(), self.pool.to_string());
                self.publish(Event {
                    at,
                    kind,
                    pool,
                    function: function(),
                    message: message.to_string(),
                    suppressed,
                });
            }
        }
    }

    #[cold]
    fn publish(&self, event: Event) {
        log(&event);
        let mut recent = lock(&self.recent);
        let same_kind = |other: &Event| other.kind == event.kind;
        if recent.iter().filter(|other| same_kind(other)).count() == KEPT {
            recent.iter().position(same_kind).and_then(|oldest| recent.remove(oldest));
        }
        recent.push_back(event.clone());
        drop(recent);
        note_activity();

        let no_fork = fork::postpone();
        let mut mailbox = lock(&self.mailbox);
        if mailbox.listeners.is_empty() {
            return;
        }
        if mailbox.undelivered.len() == UNDELIVERED {
            mailbox.undelivered.pop_front();
        }
        mailbox.undelivered.push_back(event);
        if !std::mem::replace(&mut mailbox.is_delivering, true) {
            drop((mailbox, no_fork));
            let mailbox = self.mailbox.clone();
            errands::run(move || deliver(&mailbox));
        }
    }
}

/// Only a stuck task is worth stderr: the rest reach a caller, or are reported where they arise.
fn log(event: &Event) {
    // The timer thread notices two of these, and must not wait for a subscriber or a full pipe.
    let later = |report: fn(String)| {
        let text = event.to_string();
        errands::run(move || report(text));
    };
    match event.kind {
        EventKind::Stuck => later(report::warn),
        _ if !report::subscribed() => {}
        EventKind::Resized => later(report::info),
        EventKind::Saturated | EventKind::Rejected => report::warn(event),
        EventKind::Action => report::info(event),
        EventKind::Failed | EventKind::Changed | EventKind::ReloadRefused => {}
    }
}

fn deliver(mailbox: &Mutex<Mailbox>) {
    let next = || {
        let _no_fork = fork::postpone();
        let mut mailbox = lock(mailbox);
        let event = mailbox.undelivered.pop_front();
        mailbox.is_delivering = event.is_some();
        Some((event?, mailbox.listeners.clone()))
    };
    while let Some((event, listeners)) = next() {
        for listener in listeners {
            report::contain("an event listener", || listener(&event));
        }
    }
}

static IS_OBSERVED: AtomicBool = AtomicBool::new(false);
static OBSERVERS: PerProcess<Mutex<Vec<Waker>>> = PerProcess::new(Mutex::default);

/// Wakes `waker` once, when a worker of any pool next starts or wakes, or a pool has an event.
#[cfg_attr(not(feature = "admin"), allow(dead_code))]
pub(crate) fn notify_when_active(waker: Waker) {
    lock(&OBSERVERS).push(waker);
    IS_OBSERVED.store(true, Relaxed);
}

#[inline]
pub(crate) fn note_activity() {
    if IS_OBSERVED.load(Relaxed) && IS_OBSERVED.swap(false, Relaxed) {
        let observers = std::mem::take(&mut *lock(&OBSERVERS));
        observers.into_iter().for_each(Waker::wake);
    }
}
