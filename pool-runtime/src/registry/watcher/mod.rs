//! `watch: true`: reloads when a file has changed and its writer has finished.
//!
//! No watch is ever repaired. Each round finds the route to the files as it is now, watches all of
//! it afresh, reloads, and sleeps until any part of it changes. What changes before the watches are
//! in place is seen by that reload, and what changes after it starts the next round.

#[cfg_attr(target_os = "linux", path = "inotify.rs")]
mod notifier;
mod poller;
mod route;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Once;
use std::time::{Duration, Instant};

use notifier::Notifier;
use poller::Poller;
use route::Route;

use super::Registry;
use crate::config::{ConfigError, ConfigErrorKind, Problem};
use crate::report;

/// How long the files must be left alone before they are read.
const QUIET: Duration = Duration::from_millis(100);

type Files = BTreeSet<PathBuf>;

trait Watch {
    /// Waits for a change, until `deadline`. Returns how long to wait for the next one before
    /// the writer counts as finished.
    fn next(&mut self, deadline: Option<Instant>) -> Option<Duration>;

    fn settle(&mut self, mut quiet: Option<Duration>) {
        while let Some(time) = quiet {
            quiet = self.next(Some(Instant::now() + time));
        }
    }
}

impl Registry {
    pub(crate) fn start_watching(&self) -> Result<(), ConfigError> {
        if self.version().config.watch {
            let registry = self.clone();
            let thread = std::thread::Builder::new().name("pool-watcher".into());
            thread.spawn(move || registry.follow_files()).map_err(|error| {
                Problem::new(format_args!("cannot start the thread for `watch`: {error}"))
                    .kind(ConfigErrorKind::Startup)
            })?;
        }
        Ok(())
    }

    fn follow_files(&self) -> ! {
        // A figment names only the files that exist, so one that has gone is remembered.
        let mut files: Files = self.version().inputs.files.iter().cloned().collect();
        watch(&files).settle(Some(QUIET));
        loop {
            let (mut watch, watched) = (watch(&files), files.len());
            if let Err(error) = self.reload() {
                let source = self.version().inputs.describe();
                report::block(
                    format_args!("{source} was not reloaded, and nothing has changed"),
                    error,
                );
            }
            files.extend(self.version().inputs.files.iter().cloned());
            if files.len() == watched {
                let quiet = watch.next(None);
                watch.settle(quiet);
            }
        }
    }
}

fn watch(files: &Files) -> Box<dyn Watch> {
    static WARNING: Once = Once::new();
    loop {
        let route = Route::to(files);
        match Notifier::new(&route) {
            _ if route != Route::to(files) => {}
            Ok(notifier) => return Box::new(notifier),
            Err(error) => {
                WARNING.call_once(|| {
                    report::warn(format_args!(
                        "the system cannot report changes to the configuration ({error}), so it is read every second"
                    ));
                });
                return Box::new(Poller::new(files));
            }
        }
    }
}
