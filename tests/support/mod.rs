//! Latches and probes that the tests share.
#![allow(dead_code)]

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use pool_runtime::{Pool, Task};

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

/// Holds up whoever passes it until it is opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<(bool, usize)>, Condvar)>);

impl Gate {
    pub fn pass(&self) {
        self.update(|(_, arrivals)| *arrivals += 1);
        self.wait_for(|(open, _)| *open);
    }

    pub fn open(&self) {
        self.update(|(open, _)| *open = true);
    }

    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        self.wait_for(|(_, arrivals)| *arrivals >= count);
    }

    /// A task that waits at this gate.
    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    fn update(&self, change: impl FnOnce(&mut (bool, usize))) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    #[track_caller]
    fn wait_for(&self, done: impl Fn(&(bool, usize)) -> bool) {
        let waited =
            self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE, |state| !done(state));
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "waited too long at a gate");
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
