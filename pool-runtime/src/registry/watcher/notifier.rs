//! Notices changes on systems other than Linux.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use super::{QUIET, Route, Watch};

pub(super) struct Notifier {
    _watcher: RecommendedWatcher,
    changes: Receiver<()>,
}

impl Notifier {
    pub fn new(route: &Route) -> notify::Result<Self> {
        let ((sender, changes), Route(steps)) = (mpsc::channel(), route.clone());
        let is_change = move |event: Event| {
            let is_on_route = |path| steps.iter().any(|step| step.starts_with(path));
            event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(is_on_route))
        };
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if event.map_or(true, &is_change) {
                // The receiver goes only when this watcher does.
                let _ = sender.send(());
            }
        })?;
        for directory in route.0.iter().filter_map(|step| step.parent()) {
            watcher.watch(directory, RecursiveMode::NonRecursive)?;
        }
        Ok(Self { _watcher: watcher, changes })
    }
}

impl Watch for Notifier {
    fn next(&mut self, deadline: Option<Instant>) -> Option<Duration> {
        let left =
            deadline.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
        self.changes.recv_timeout(left).ok().map(|()| QUIET)
    }
}
