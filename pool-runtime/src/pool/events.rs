//! Things that an operator would want to hear of while they happen.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Engine;
use crate::report;
use crate::sync::Moment;
use crate::unwind::lock;

/// Each pool emits one event of a limited kind in this time.
const INTERVAL: Duration = Duration::from_secs(1);

pub(crate) type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// What an [`Event`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
}

/// Something that happened in a pool. Events also go to `tracing`.
///
/// A pool emits at most one event of each kind a second, except that every resize is emitted.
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
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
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

#[derive(Default)]
pub(super) struct Events {
    limits: [Limit; EventKind::Resized as usize],
    listeners: Mutex<Vec<Listener>>,
}

#[derive(Default)]
struct Limit {
    next: AtomicU64,
    suppressed: AtomicU64,
}

impl Limit {
    /// If an event may go out now, how many were held back before it.
    fn pass(&self, now: Moment) -> Option<u64> {
        let advance = |next| (now.0 >= next).then(|| (now + INTERVAL).0);
        if self.next.try_update(Relaxed, Relaxed, advance).is_ok() {
            return Some(self.suppressed.swap(0, Relaxed));
        }
        self.suppressed.fetch_add(1, Relaxed);
        None
    }
}

impl Engine {
    pub fn listen(&self, listener: Listener) {
        lock(&self.events.listeners).push(listener);
    }

    pub(super) fn emit(
        &self,
        kind: EventKind,
        function: Option<&'static str>,
        message: impl Display,
    ) {
        let limit = self.events.limits.get(kind as usize);
        let Some(suppressed) = limit.map_or(Some(0), |limit| limit.pass(self.clock.now())) else {
            return;
        };
        let event = Event {
            kind,
            pool: self.name.to_string(),
            function,
            message: message.to_string(),
            suppressed,
        };
        // Only a stuck task is worth stderr: the rest reach a caller, or are the pool at work.
        match kind {
            EventKind::Stuck => report::warn(&event),
            _ if !report::subscribed() => {}
            EventKind::Resized => report::info(&event),
            EventKind::Saturated | EventKind::Rejected => report::warn(&event),
        }
        let listeners = lock(&self.events.listeners).clone();
        for listener in listeners {
            report::contain("an event listener", || listener(&event));
        }
    }
}
