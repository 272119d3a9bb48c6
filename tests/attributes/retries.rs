use std::sync::Arc;

use pool_runtime::{ManualClock, Pool, TaskError, pooled};

use crate::support::*;
use crate::{enter, enter_with_clock};

const QUICK: &str = "max: 1, backoff: { first: 1us, max: 1us }";

/// Fails until its attempt `succeeds_at`, which counts from 1.
fn attempt(attempts: &Counter, succeeds_at: usize) -> Result<usize, String> {
    let number = attempts.add() + 1;
    if number < succeeds_at { Err(format!("attempt {number}")) } else { Ok(number) }
}

#[pooled(pool = "test", retry = 3)]
fn handle(attempts: Counter, succeeds_at: usize, mut fresh: Vec<u8>) -> Result<usize, String> {
    fresh.push(1);
    assert_eq!(fresh.len(), 1, "each attempt has the arguments as they were given");
    attempt(&attempts, succeeds_at)
}

#[pooled(pool = "test", retry = 3, detach)]
fn detached((attempts, succeeds_at): (Counter, usize), _: u8) -> Result<(), String> {
    attempt(&attempts, succeeds_at).map(drop)
}

#[pooled(pool = "test", retry = 3)]
async fn awaited(attempts: Counter, succeeds_at: usize) -> Result<usize, String> {
    smol::future::yield_now().await;
    attempt(&attempts, succeeds_at)
}

#[test]
fn a_body_runs_until_it_succeeds_or_has_no_retry_left() {
    let (_entered, pool) = enter(QUICK);
    for (succeeds_at, expected) in [(1, Ok(1)), (4, Ok(4)), (5, Err("attempt 4".to_owned()))] {
        let fresh = Counter::default;
        assert_eq!(result(handle(fresh(), succeeds_at, Vec::new())), Ok(expected.clone()));
        assert_eq!(smol::block_on(awaited(fresh(), succeeds_at)), Ok(expected));
        let attempts = fresh();
        detached((attempts.clone(), succeeds_at), 0).unwrap();
        settles_to(succeeds_at.min(4), || attempts.get());
    }
    let stats = finish(&pool);
    assert_eq!((stats.submitted, stats.failed, stats.retried), (9, 3, 18));
}

#[derive(Clone, Default)]
struct Client(Counter);

#[derive(Debug, PartialEq)]
enum Fault {
    Busy,
    Refused,
}

impl From<TaskError> for Fault {
    fn from(error: TaskError) -> Self {
        panic!("{error}")
    }
}

impl Fault {
    fn is_passing(&self) -> bool {
        *self == Self::Busy
    }
}

impl Client {
    #[pooled(pool = "test", retry = 1)]
    fn owned(mut self) -> Result<usize, String> {
        let attempts = std::mem::take(&mut self.0);
        attempt(&attempts, 2)
    }

    #[pooled(pool = "test", retry = 1)]
    async fn shared(self: Arc<Self>) -> Result<usize, String> {
        attempt(&self.0, 2)
    }

    #[pooled(pool = "test", retry = times)]
    fn borrowed(self: &Arc<Self>, times: u32) -> Result<usize, String> {
        attempt(&self.0, 3)
    }

    #[pooled(pool = "test", retry = 9, retry_if = Fault::is_passing, wait)]
    fn exclusive(&mut self, line: &str, sent: &mut Vec<String>) -> Result<(), Fault> {
        sent.push(line.to_owned());
        Err(if self.0.add() < 2 { Fault::Busy } else { Fault::Refused })
    }
}

#[test]
fn every_receiver_can_retry_and_retry_if_picks_the_errors() {
    let (_entered, _) = enter(QUICK);
    assert_eq!(result(Client::default().owned()), Ok(Ok(2)));
    assert_eq!(smol::block_on(Arc::new(Client::default()).shared()), Ok(Ok(2)));
    assert_eq!(result(Arc::new(Client::default()).borrowed(2)), Ok(Ok(3)));
    assert!(result(Arc::new(Client::default()).borrowed(0)).unwrap().is_err());
    let mut sent = Vec::new();
    assert_eq!(Client::default().exclusive("a", &mut sent), Err(Fault::Refused));
    assert_eq!(sent, ["a"; 3]);
}

#[pooled(pool = "test", retry = 100, key = 7, timeout = "1h")]
fn keyed(log: Log<u8>, id: u8, attempts: Counter, succeeds_at: usize) -> Result<usize, String> {
    log.push(id);
    attempt(&attempts, succeeds_at)
}

fn await_backoff(pool: &Pool, retries: u64) {
    settles_to((retries, 0), || (pool.stats().retried, pool.stats().active));
}

fn pass_backoff(pool: &Pool, clock: &ManualClock, retries: u64) {
    await_backoff(pool, retries);
    clock.advance(secs(1000));
}

#[test]
fn a_backoff_holds_its_key_but_no_thread_and_ends_at_the_deadline() {
    let (_entered, pool, clock) = enter_with_clock("max: 1, backoff: { first: 1000s, max: 1000s }");
    let log = Log::default();
    let tasks = [(1, 2), (2, 1)].map(|(id, at)| keyed(log.clone(), id, Counter::default(), at));
    await_backoff(&pool, 1);
    assert_eq!(result(pool.submit(log.task(0))), Ok(()));
    pass_backoff(&pool, &clock, 1);
    assert_eq!(tasks.map(result), [Ok(Ok(2)), Ok(Ok(1))]);
    assert_eq!(log.read(), [1, 0, 1, 2]);

    let (attempts, log) = (Counter::default(), Log::default());
    let hopeless = keyed(log, 3, attempts.clone(), usize::MAX);
    await_backoff(&pool, 2);
    clock.advance(secs(3600));
    assert!(!matches!(result(hopeless), Ok(Ok(_)) | Err(TaskError::Expired(_))));
    finish(&pool);
    assert_eq!(attempts.get(), 1);
}
