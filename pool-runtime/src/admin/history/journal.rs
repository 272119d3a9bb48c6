//! A pool's events, with repeats folded so that an hour of them fits.

use std::collections::VecDeque;
use std::time::SystemTime;

use serde::Serialize;

use super::unix_time;
use crate::pool::{Event, EventKind};

const KEPT: usize = 512;
/// Repeats within this many seconds of the first share its entry.
const FOLD_WITHIN: f64 = 60.0;

/// `count` events of one kind and function, from `since` to `at`, with the message of the last.
#[derive(Serialize)]
pub(in crate::admin) struct Entry {
    /// `None` if it concerns them all.
    pub pool: Option<String>,
    kind: EventKind,
    since: f64,
    pub at: f64,
    count: u64,
    function: Option<&'static str>,
    message: String,
}

impl Entry {
    /// Whether these are two pools' copies of one event.
    pub(super) fn is_copy_of(&self, other: &Self) -> bool {
        self.pool.is_none() && self.message == other.message && (self.at - other.at).abs() < 1.0
    }
}

#[derive(Default)]
pub(super) struct Journal {
    entries: VecDeque<Entry>,
    last_collected: Option<(SystemTime, EventKind)>,
}

impl Journal {
    /// Adds those of a pool's recent events that it does not have yet.
    pub fn collect(&mut self, recent: Vec<Event>) {
        let known = recent.iter().rposition(|it| Some((it.at, it.kind)) == self.last_collected);
        for event in recent.into_iter().skip(known.map_or(0, |last| last + 1)) {
            self.last_collected = Some((event.at, event.kind));
            self.add(event);
        }
    }

    fn add(&mut self, event: Event) {
        use EventKind::{Failed, Rejected, Saturated, Stuck};

        let Event { pool, kind, function, message, .. } = event;
        let (at, count) = (unix_time(event.at), 1 + event.suppressed);
        let open = self.entries.iter_mut().rev().take_while(|it| at - it.since < FOLD_WITHIN);
        let mut alike = open.filter(|it| (it.kind, it.function) == (kind, function));
        if matches!(kind, Failed | Rejected | Saturated | Stuck)
            && let Some(entry) = alike.next()
        {
            (entry.at, entry.message) = (at, message);
            entry.count += count;
            return;
        }
        if self.entries.len() == KEPT {
            self.entries.pop_front();
        }
        let pool = (kind != EventKind::ReloadRefused).then_some(pool);
        self.entries.push_back(Entry { pool, kind, since: at, at, count, function, message });
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_hour_of_failures_does_not_push_out_an_action() {
        let event = |kind, second| Event {
            at: SystemTime::UNIX_EPOCH + Duration::from_secs(second),
            kind,
            pool: "io".into(),
            function: None,
            message: String::new(),
            suppressed: 1,
        };
        let (mut journal, mut recent) = (Journal::default(), vec![event(EventKind::Action, 0)]);
        for second in 0..3600 {
            recent.push(event(EventKind::Failed, second));
            recent.drain(..recent.len().saturating_sub(4));
            journal.collect(recent.clone());
        }
        let entries: Vec<_> = journal.iter().map(|it| (it.kind, it.count)).collect();
        assert_eq!(entries[0].0, EventKind::Action);
        assert_eq!(entries[1..], [(EventKind::Failed, 120); 60]);
    }
}
