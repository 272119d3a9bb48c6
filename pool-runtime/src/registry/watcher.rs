//! `watch: true`: reloads when the file has changed and its writer has finished.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::Registry;
use crate::config::{ConfigError, Problem, Source};
use crate::report;

/// How long the file must be left alone before it is read.
const QUIET: Duration = Duration::from_millis(100);

struct Watcher {
    registry: Registry,
    path: PathBuf,
    watcher: RecommendedWatcher,
    /// The names on the way to the file, through links. Saves by rename and the link swap of a
    /// Kubernetes ConfigMap replace one of them, so it is their directories that are watched.
    route: BTreeSet<PathBuf>,
}

impl Registry {
    pub(crate) fn start_watching(&self) -> Result<(), ConfigError> {
        let version = self.version();
        let (true, Source::File { name, path, .. }) =
            (version.config.watch, &version.inputs.sources.main)
        else {
            return Ok(());
        };
        let start = || -> Result<(), Box<dyn std::error::Error>> {
            let (sender, events) = mpsc::channel();
            let watcher = notify::recommended_watcher(sender)?;
            let mut watcher = Watcher {
                registry: self.clone(),
                path: path.clone(),
                watcher,
                route: BTreeSet::new(),
            };
            watcher.follow_links()?;
            std::thread::Builder::new()
                .name("pool-watcher".into())
                .spawn(move || watcher.run(&events))?;
            Ok(())
        };
        start().map_err(|error| Problem::new(format_args!("cannot watch {name}: {error}")).into())
    }
}

impl Watcher {
    fn run(&mut self, events: &Receiver<notify::Result<Event>>) {
        // The file may have changed between loading and watching.
        let mut read_at = Some(Instant::now() + QUIET);
        let mut writing = false;
        loop {
            let wait =
                read_at.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            match events.recv_timeout(wait) {
                Ok(Ok(event))
                    if event.need_rescan()
                        || event.paths.iter().any(|path| self.route.contains(path)) =>
                {
                    match event.kind {
                        // Only Linux says when a writer has closed the file.
                        EventKind::Modify(ModifyKind::Data(_)) => {
                            writing = cfg!(target_os = "linux")
                        }
                        EventKind::Modify(ModifyKind::Metadata(_)) => {}
                        EventKind::Access(kind) if kind != AccessKind::Close(AccessMode::Write) => {
                            continue;
                        }
                        _ => writing = false,
                    }
                    read_at = (!writing).then(|| Instant::now() + QUIET);
                }
                Ok(Ok(_)) if !wait.is_zero() => {}
                Ok(Err(error)) => {
                    report::warn(format_args!("watching {}: {error}", self.path.display()))
                }
                Ok(Ok(_)) | Err(RecvTimeoutError::Timeout) => {
                    read_at = None;
                    self.reload();
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn reload(&mut self) {
        if let Err(error) = self.follow_links() {
            report::warn(format_args!("watching {}: {error}", self.path.display()));
        }
        if let Err(error) = self.registry.reload() {
            report::block(
                format_args!("{} was not reloaded, and nothing has changed", self.path.display()),
                error,
            );
        }
    }

    fn follow_links(&mut self) -> notify::Result<()> {
        let route = route_to(&self.path);
        let directories = |route: &BTreeSet<PathBuf>| {
            route.iter().filter_map(|path| Some(path.parent()?.to_owned())).collect::<BTreeSet<_>>()
        };
        let (old, new) = (directories(&self.route), directories(&route));
        self.route = route;
        // A directory that has been deleted is no longer watched anyway.
        old.difference(&new).for_each(|directory| drop(self.watcher.unwatch(directory)));
        new.iter()
            .try_for_each(|directory| self.watcher.watch(directory, RecursiveMode::NonRecursive))
    }
}

/// Every link that is followed to reach `path`, and the file itself, each in its real directory.
fn route_to(path: &Path) -> BTreeSet<PathBuf> {
    let real = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let (mut route, mut pending) = (BTreeSet::new(), vec![path.to_owned()]);
    while let Some(path) = pending.pop() {
        for link in path.ancestors().filter(|step| step.is_symlink()).filter_map(real) {
            let target = link.read_link().ok().and_then(|target| Some(link.parent()?.join(target)));
            pending.extend(target.filter(|_| route.insert(link)));
        }
    }
    // Of a file that is missing, the first step that is.
    route.extend(path.canonicalize().ok().or_else(|| path.ancestors().find_map(real)));
    route
}
