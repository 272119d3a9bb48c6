//! Gives a new thread its pool's priority and affinity, not those of whoever started it, and a name
//! that the system can show.

use std::io;
use std::sync::{OnceLock, mpsc};

use crate::platform::fork::PerProcess;
use crate::platform::{self, OsThread};
use crate::report;
use crate::spec::ThreadSpec;
use crate::sync::MODELLED;

/// The nice value for each of Java's priorities, from 1 to 10.
const NICE: [i32; 10] = [19, 15, 10, 5, 0, -4, -8, -12, -16, -20];

/// The bytes of a thread's name that Linux keeps.
const LONGEST_NAME: usize = 15;

type Errand = Box<dyn FnOnce() + Send>;

/// A thread at the process's priority that starts threads for those below it. Without
/// privileges a thread cannot raise a priority that it has inherited.
static STARTER: PerProcess<OnceLock<Option<mpsc::Sender<Errand>>>> = PerProcess::new(OnceLock::new);

/// What the process as a whole runs with.
pub(crate) struct Baseline {
    nice: Option<i32>,
    affinity: Option<Vec<usize>>,
}

impl Baseline {
    pub fn of_process() -> Self {
        let main = (!MODELLED).then(OsThread::main);
        Self { nice: main.and_then(OsThread::nice), affinity: main.and_then(OsThread::affinity) }
    }

    /// Sets this thread up as `spec` says, and otherwise as the process is.
    pub fn apply(&self, pool: &str, spec: Option<&ThreadSpec>) {
        if MODELLED {
            return;
        }
        platform::exit::hook_first();
        keep_number_in_name(pool, spec);
        let this = OsThread::current();
        let refused = |key: &str, result: io::Result<()>| {
            if let Err(error) = result {
                report::warn(format_args!(
                    "pool `{pool}`: the system refused a thread's `{key}`: {error}"
                ));
            }
        };
        let nice = spec.and_then(|spec| Some(NICE[usize::from(spec.priority?) - 1]));
        if nice > self.nice && self.nice.is_some() {
            hire_starter(self.affinity.clone());
        }
        if let Some(cpus) = spec.and_then(|spec| spec.affinity.as_ref()).or(self.affinity.as_ref())
            && this.affinity().as_ref() != Some(cpus)
        {
            refused("threads.affinity", this.set_affinity(cpus));
        }
        if let Some(nice) = nice.or(self.nice).filter(|&nice| this.nice() != Some(nice)) {
            refused("threads.priority", this.set_nice(nice));
        }
    }
}

/// The system cuts a long name short, which would make a pool's threads look alike in `top` and
/// `gdb`. So the cut is made before the number. `Thread::name` stays whole.
fn keep_number_in_name(pool: &str, spec: Option<&ThreadSpec>) {
    let thread = std::thread::current();
    let Some(name) = thread.name().filter(|name| name.len() > LONGEST_NAME) else {
        return;
    };
    // What must stay ends `numbered`: a worker's number, or the last word of another thread's name.
    let (numbered, stem) = match spec.and_then(|spec| spec.name.split_once("{n}")) {
        Some((_, rest)) => {
            let numbered = name.trim_suffix(&rest.replace("{pool}", pool));
            (numbered, numbered.trim_end_matches(|c: char| c.is_ascii_digit()))
        }
        None => (name, name.trim_end_matches(char::is_alphanumeric)),
    };
    let stem = stem.trim_suffix(|c: char| c.is_ascii_punctuation());
    let kept = &numbered[stem.len()..];
    if numbered.len() > LONGEST_NAME
        && let Some(room) = LONGEST_NAME.checked_sub(kept.len())
    {
        platform::set_short_name(&format!("{}{kept}", &stem[..stem.floor_char_boundary(room)]));
    }
}

fn hire_starter(affinity: Option<Vec<usize>>) {
    STARTER.get_or_init(|| {
        let (sender, errands) = mpsc::channel::<Errand>();
        let serve = move || {
            // Every thread that it starts sets its own affinity, so a refusal here is harmless.
            let _ = affinity.map(|cpus| OsThread::current().set_affinity(&cpus));
            errands.into_iter().for_each(|errand| errand());
        };
        std::thread::Builder::new().name("pool-starter".into()).spawn(serve).ok().map(|_| sender)
    });
}

/// Calls `start` on a thread whose priority is no lower than the process's, if there is one.
pub(super) fn start_unhindered<T: Send + 'static>(
    baseline: &Baseline,
    start: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let on_starter = || std::thread::current().name() == Some("pool-starter");
    match STARTER.get() {
        Some(Some(starter)) if OsThread::current().nice() > baseline.nice && !on_starter() => {
            let (reply, result) = mpsc::channel();
            // If either end is gone, `recv` says so.
            let _ = starter.send(Box::new(move || drop(reply.send(start()))));
            result.recv().map_err(io::Error::other)?
        }
        _ => start(),
    }
}
