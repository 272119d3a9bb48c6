//! An `Err` that a body returns is counted, whatever its type and the form.

use std::fmt::Debug;

use pool_runtime::{Outcome, Pool, PoolHooks, Registry, TaskError, TaskInfo, pool_hooks, pooled};

use crate::support::*;

struct Mute;

impl From<TaskError> for Mute {
    fn from(_: TaskError) -> Self {
        Self
    }
}

type Aliased = Result<u8, Vec<u8>>;

#[pooled(pool = "test")]
fn displayed(text: &'static str) -> Result<u8, std::num::ParseIntError> {
    text.parse()
}

#[pooled(pool = "test")]
async fn debugged() -> Aliased {
    Err(vec![1, 2])
}

#[pooled(pool = "test", wait)]
fn mute() -> Result<(), Mute> {
    Err(Mute)
}

#[pooled(pool = "test")]
fn generic<E: Debug + Send + 'static>(error: E) -> Result<impl Sized, E> {
    Err::<(), _>(error)
}

#[pooled(pool = "test")]
fn opaque() -> Result<(), impl std::fmt::Display> {
    Err("opaque")
}

#[pooled(pool = "test")]
fn no_result() -> Option<u8> {
    None
}

thread_local!(static FAILURES: Log<String> = Log::default());

#[pool_hooks]
fn note_failures() -> impl PoolHooks {
    struct Note(Log<String>);
    impl PoolHooks for Note {
        fn after_task(&self, _: &TaskInfo<'_>, outcome: &Outcome) {
            if let Outcome::Failed(text) = outcome {
                self.0.push(text.clone());
            }
        }
    }
    Note(FAILURES.with(Log::clone))
}

#[test]
fn an_err_is_counted_with_the_best_text_that_its_type_has() {
    let text = "pools: { test: { max: 1, hooks: [note_failures] } }";
    let registry = Registry::from_yaml(text).unwrap();
    let (_entered, pool): (_, Pool) = (registry.enter(), registry.pool("test").unwrap());
    assert_eq!((displayed("7").join(), no_result().join()), (Ok(Ok(7)), Ok(None)));
    assert!(displayed("").join().unwrap().is_err());
    assert_eq!(smol::block_on(debugged()), Ok(Err(vec![1, 2])));
    assert!(mute().is_err() && generic("quoted").join().unwrap().is_err());
    assert!(opaque().join().unwrap().is_err());
    assert_eq!(finish(&pool).failed, 5);
    let expected = [
        "cannot parse integer from empty string",
        "[1, 2]",
        "it returned an `Err`",
        "\"quoted\"",
        "opaque",
    ];
    assert_eq!(FAILURES.with(Log::read), expected);
}
