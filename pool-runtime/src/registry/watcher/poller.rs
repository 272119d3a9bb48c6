//! Notices changes by reading, where the system has no notification left to give.

use std::fs::File;
use std::io::Read;
use std::thread;
use std::time::{Duration, Instant};

use super::{Files, Watch};
use crate::config::MAX_FILE_SIZE;

const PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Poller {
    files: Files,
    /// Contents, since a copy can keep a file's size and time.
    seen: Vec<Option<Vec<u8>>>,
}

impl Poller {
    pub fn new(files: &Files) -> Self {
        Self { files: files.clone(), seen: contents(files) }
    }
}

impl Watch for Poller {
    fn next(&mut self, deadline: Option<Instant>) -> Option<Duration> {
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            thread::sleep(PERIOD);
            if std::mem::replace(&mut self.seen, contents(&self.files)) != self.seen {
                return Some(PERIOD);
            }
        }
        None
    }
}

fn contents(files: &Files) -> Vec<Option<Vec<u8>>> {
    let read = |path| {
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    };
    files.iter().map(read).collect()
}
