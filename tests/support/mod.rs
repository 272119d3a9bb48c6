//! Latches and probes that the tests share.
#![allow(dead_code)]

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use pool_runtime::{LiveTask, Pool, Task, TaskState};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Waits until `read` gives `expected`, for state that no latch announces.
#[track_caller]
pub fn settles_to<T: PartialEq + Debug>(expected: T, mut read: impl FnMut() -> T) {
    let started = Instant::now();
    loop {
        let actual = read();
        if actual == expected {
            return;
        }
        assert!(started.elapsed() < PATIENCE, "expected {expected:?}, but it stays {actual:?}");
        std::thread::sleep(started.elapsed().min(Duration::from_millis(5)) / 4);
    }
}

/// Whether a task is asleep in a wait for another task, or for room.
pub fn is_waiting(task: &LiveTask) -> bool {
    matches!(task.state, TaskState::Running { waits_for: Some(_), .. })
}

/// Waits until the thread with this name is asleep in the kernel, where the system tells.
#[track_caller]
fn await_asleep(name: &str) {
    let is_asleep = |thread: std::io::Result<std::fs::DirEntry>| {
        let stat = thread.and_then(|it| std::fs::read_to_string(it.path().join("stat")));
        stat.is_ok_and(|stat| stat.contains(&format!("({name}) S")))
    };
    if cfg!(target_os = "linux") {
        settles_to(true, || std::fs::read_dir("/proc/self/task").unwrap().any(is_asleep));
    }
}

/// Runs `body` on a new thread, and returns once it is blocked.
#[track_caller]
pub fn spawn_blocked<'scope, T: Send + 'scope>(
    scope: &'scope std::thread::Scope<'scope, '_>,
    body: impl FnOnce() -> T + Send + 'scope,
) -> std::thread::ScopedJoinHandle<'scope, T> {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    let name = format!("blocked-{}", THREADS.fetch_add(1, SeqCst));
    let thread = std::thread::Builder::new().name(name.clone()).spawn_scoped(scope, body).unwrap();
    await_asleep(&name);
    thread
}

/// Holds up whoever passes it until it is opened.
///
/// A pool contains the panic of a task that gives up here, so opening or dropping the gate
/// repeats it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Default)]
struct GateState {
    open: bool,
    arrivals: usize,
    gave_up: bool,
}

impl Gate {
    pub fn pass(&self) {
        self.update(|state| state.arrivals += 1);
        self.wait_for(|state| state.open);
    }

    #[track_caller]
    pub fn open(&self) {
        self.update(|state| state.open = true);
        self.check();
    }

    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        self.wait_for(|state| state.arrivals >= count);
    }

    /// A task that waits at this gate.
    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    fn update(&self, change: impl FnOnce(&mut GateState)) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    #[track_caller]
    fn wait_for(&self, done: impl Fn(&GateState) -> bool) {
        let waited =
            self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE, |state| !done(state));
        let (mut state, wait) = waited.unwrap();
        state.gave_up |= wait.timed_out();
        drop(state);
        self.check();
    }

    #[track_caller]
    fn check(&self) {
        let gave_up = self.0.0.lock().unwrap().gave_up;
        assert!(!gave_up || std::thread::panicking(), "someone waited too long at a gate");
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.check();
    }
}

/// Keeps `workers` of the pool's threads busy until the gate is opened.
pub fn occupy(pool: &Pool, workers: usize) -> Gate {
    let gate = Gate::default();
    (0..workers).for_each(|_| pool.execute(gate.task()).unwrap());
    gate.await_arrivals(workers);
    gate
}

/// Shuts the pool down, and checks that it ends with every task accounted for.
#[track_caller]
pub fn finish(pool: &Pool) -> pool_runtime::Stats {
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE), "{:?}", pool.stats());
    let stats = pool.stats();
    assert_eq!(
        (stats.threads, stats.active, stats.queued, stats.blocked, stats.keys),
        (0, 0, 0, 0, 0)
    );
    assert_eq!(stats.submitted, stats.outcomes().ended(), "{stats:?}");
    stats
}

/// `join`, but a hang fails the test.
#[track_caller]
pub fn result<T>(task: Task<T>) -> Result<T, pool_runtime::TaskError> {
    task.join_timeout(PATIENCE).expect("the task resolves")
}

/// Records what happens, in order.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Clone + Send + 'static> Log<T> {
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A task that records `entry`.
    pub fn task(&self, entry: T) -> impl FnOnce() + Send + use<T> {
        let log = self.clone();
        move || log.push(entry)
    }

    pub fn read(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

/// Runs a closure when it is dropped.
pub struct OnDrop<F: FnOnce()>(pub Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|action| action());
    }
}

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Returns the count before.
    pub fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A value that counts its own drop.
    pub fn on_drop(&self) -> impl Send + Sync + use<> {
        let counter = self.clone();
        OnDrop(Some(move || _ = counter.add()))
    }
}

/// Random choices that a seed repeats.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, sides: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % sides
    }

    pub fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices.into_iter().nth(self.below(N)).unwrap()
    }

    pub fn micros(&mut self, most: usize) -> Duration {
        Duration::from_micros(1 + self.below(most) as u64)
    }
}

/// Cargo, without the variables that some build scripts watch. They would run again, here and in the
/// next outer build.
pub fn cargo() -> std::process::Command {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub fn thread_name() -> String {
    std::thread::current().name().unwrap_or_default().to_owned()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[macro_export]
macro_rules! assert_fails {
    ($result:expr, $variant:ident) => {
        match $result {
            Err(error @ pool_runtime::TaskError::$variant(_)) => error,
            other => panic!("expected {}, got {other:?}", stringify!($variant)),
        }
    };
}
