//! Notices changes on Linux.
//!
//! Every directory above a file is watched for its own renaming and for nothing else, so that
//! traffic in `/tmp` wakes nobody. The `notify` crate cannot ask for so little.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{QUIET, Route, Watch};

/// How long a writer that has not closed the file may pause. The wait needs an end, because
/// `touch` and `truncate` can look like a write that no close follows.
const PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Notifier {
    inotify: OwnedFd,
    /// The route's names, each with its directory's watch.
    names: BTreeSet<(i32, OsString)>,
    is_writing: bool,
}

impl Notifier {
    pub fn new(route: &Route) -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let itself = WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF | WatchFlags::MASK_ADD;
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let add = |path: &Path, flags| inotify::add_watch(&inotify, path, itself | flags);
        // What may not be read cannot be watched.
        let add_if_allowed = |path: &Path, flags| match add(path, flags) {
            Ok(_) | Err(Errno::ACCESS) => Ok(()),
            Err(error) => Err(error),
        };
        let mut names = BTreeSet::new();
        for step in &route.0 {
            let (Some(directory), Some(name)) = (step.parent(), step.file_name()) else { continue };
            directory
                .ancestors()
                .try_for_each(|above| add_if_allowed(above, WatchFlags::empty()))?;
            names.insert((add(directory, entries | writes)?, name.to_owned()));
            // A file that is a bind mount or a hard link is written through another directory.
            if step.is_file() {
                add_if_allowed(step, writes)?;
            }
        }
        Ok(Self { inotify, names, is_writing: false })
    }
}

impl Watch for Notifier {
    fn next(&mut self, deadline: Option<Instant>) -> Option<Duration> {
        let (mut buffer, mut quiet) = ([MaybeUninit::uninit(); 4096], None);
        while quiet.is_none() {
            let left = deadline.map(|at| at.checked_duration_since(Instant::now()).ok_or(()));
            let left = left.transpose().ok()?.and_then(|left| left.try_into().ok());
            // A signal only ends this early.
            let _ = poll(&mut [PollFd::new(&self.inotify, PollFlags::IN)], left.as_ref());
            let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
            while let Ok(event) = events.next() {
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                if name.is_none_or(|name| self.names.contains(&(event.wd(), name.to_owned()))) {
                    if !event.events().contains(ReadFlags::ATTRIB) {
                        self.is_writing = event.events().contains(ReadFlags::MODIFY);
                    }
                    quiet = Some(if self.is_writing { PAUSE } else { QUIET });
                }
            }
        }
        quiet
    }
}
