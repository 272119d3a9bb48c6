//! Messages for the operator: through `tracing`, or on stderr if nothing subscribes.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write as _};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use tracing::subscriber::NoSubscriber;

use crate::platform::fork::PerProcess;
use crate::unwind::{catch, lock};

/// Stderr takes this many lines in each `WINDOW`; the rest are counted.
const LINES_PER_WINDOW: u32 = 20;
const WINDOW: Duration = Duration::from_secs(10);
/// How long a blocked stream may hold up the end of the process.
const PATIENCE: Duration = Duration::from_secs(1);

static EXITING: AtomicBool = AtomicBool::new(false);
static BUDGET: PerProcess<Mutex<Budget>> = PerProcess::new(Mutex::default);

#[derive(Default)]
struct Budget {
    since: Option<Instant>,
    written: u32,
    withheld: u64,
}

/// Something was lost or refused.
pub(crate) fn error(message: impl Display) {
    if subscribed() {
        // A subscriber that panics must not take a worker with it.
        let _ = catch(|| tracing::error!(target: "pool_runtime", "{}", Plain(&message)));
    } else {
        limited(message);
    }
}

/// Something needs attention, but nothing is lost.
pub(crate) fn warn(message: impl Display) {
    if subscribed() {
        let _ = catch(|| tracing::warn!(target: "pool_runtime", "{}", Plain(&message)));
    } else {
        limited(message);
    }
}

/// A record of what the operator changed. Never withheld.
pub(crate) fn info(message: impl Display) {
    if subscribed() {
        let _ = catch(|| tracing::info!(target: "pool_runtime", "{}", Plain(&message)));
    } else {
        stderr(message);
    }
}

/// An error with lines of its own, which are known to be plain text.
#[cfg(feature = "watch")]
pub(crate) fn block(heading: impl Display, lines: impl Display) {
    if subscribed() {
        let _ = catch(|| tracing::error!(target: "pool_runtime", "{}\n{lines}", Plain(&heading)));
    } else {
        let _ = writeln!(io::stderr(), "pool-runtime: {}\n{lines}", Plain(heading));
    }
}

/// Writes one line to stderr, whoever subscribes.
pub(crate) fn stderr(message: impl Display) {
    let line = format!("pool-runtime: {}\n", Plain(message));
    // There is nowhere left to report a failure of stderr.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// As [`stderr`], for when the process must end even if nobody reads its output.
pub(crate) fn at_exit(message: impl Display) {
    let message = message.to_string();
    briefly(move || stderr(&message));
}

/// Calls `write`, and waits only a moment for it to return.
pub(crate) fn briefly(write: impl Fn() + Clone + Send + 'static) {
    let (writing, written) = mpsc::channel::<()>();
    let aside = write.clone();
    let writer = move || {
        aside();
        drop(writing);
    };
    match thread::Builder::new().name("pool-report".into()).spawn(writer) {
        Ok(_) => drop(written.recv_timeout(PATIENCE)),
        Err(_) => write(),
    }
}

/// Says how many lines were withheld since the last time, if any were.
pub(crate) fn flush() {
    take_withheld().into_iter().for_each(at_exit);
}

fn take_withheld() -> Option<String> {
    let withheld = std::mem::take(&mut lock(&BUDGET).withheld);
    (withheld > 0).then(|| format!("{withheld} more messages were not shown"))
}

/// Sends everything to stderr from now on: a subscriber may not outlive `main`.
pub(crate) fn exiting() {
    EXITING.store(true, Relaxed);
}

pub(crate) fn subscribed() -> bool {
    !EXITING.load(Relaxed) && tracing::dispatcher::get_default(|now| !now.is::<NoSubscriber>())
}

fn limited(message: impl Display) {
    let mut budget = lock(&BUDGET);
    if budget.since.is_none_or(|since| since.elapsed() >= WINDOW) {
        (budget.since, budget.written) = (Some(Instant::now()), 0);
    }
    if budget.written == LINES_PER_WINDOW {
        budget.withheld += 1;
        return;
    }
    budget.written += 1;
    drop(budget);
    take_withheld().into_iter().for_each(stderr);
    stderr(message);
}

/// Runs user code that has no caller to fail. A panic is reported as that of `what`.
pub(crate) fn contain<T>(what: impl Display, code: impl FnOnce() -> T) -> Option<T> {
    catch(code).map_err(|message| error(format_args!("{what} panicked: {message}"))).ok()
}

/// Shows text with control characters escaped, so that it cannot forge a log line or drive a
/// terminal.
pub(crate) struct Plain<T>(pub T);

impl<T: Display> Display for Plain<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        self.0.to_string().chars().try_for_each(|c| {
            if c.is_control() || reorders(c) {
                write!(f, "{}", c.escape_default())
            } else {
                f.write_char(c)
            }
        })
    }
}
