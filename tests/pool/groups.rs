use std::time::Duration;

use pool_runtime::{Pool, Rejection, TaskError};

use crate::support::*;
use crate::{assert_fails, narrow};

type Boxed<T> = Box<dyn FnOnce() -> T + Send>;

fn until_cancelled() {
    pool_runtime::sleep(PATIENCE).unwrap_err();
}

#[test]
fn invoke_all_keeps_the_order_and_each_failure() {
    let pool = Pool::builder("group").core(3).build().unwrap();
    let results = pool.invoke_all([1, 0, 3].map(|n| move || 6 / n));
    assert!(matches!(results[..], [Ok(6), Err(TaskError::Panicked(_)), Ok(2)]));
    finish(&pool);
}

#[test]
fn a_timed_group_stops_what_is_unfinished_even_when_the_pool_blocks() {
    let (pool, log) =
        (narrow(1).rejection(Rejection::Block { timeout: None }).build().unwrap(), Log::default());
    let tasks: [Boxed<()>; 3] =
        [Box::new(until_cancelled), Box::new(log.task(1)), Box::new(log.task(2))];
    pool.invoke_all_timeout(tasks, Duration::from_millis(20))
        .into_iter()
        .for_each(|it| drop(assert_fails!(it, Expired)));
    assert_eq!(pool.invoke_all_timeout([|| 7], PATIENCE), [Ok(7)]);
    assert_eq!(finish(&pool).panicked, 0);
    assert!(log.read().is_empty());
}

#[test]
fn invoke_any_takes_the_first_success_and_cancels_the_rest() {
    let pool = Pool::builder("group").core(3).build().unwrap();
    let tasks: [Boxed<Result<u8, &str>>; 3] =
        [Box::new(|| Ok((until_cancelled(), 1).1)), Box::new(|| Err("no")), Box::new(|| Ok(3))];
    assert_eq!(pool.invoke_any(tasks), Ok(3));
    assert_eq!(finish(&pool).panicked, 0);
}

#[test]
fn invoke_any_says_why_nothing_succeeded() {
    let pool = narrow(8).build().unwrap();
    let tasks: [Boxed<Result<u8, &str>>; 2] =
        [Box::new(|| Err("no")), Box::new(|| panic!("worse"))];
    let error = pool.invoke_any(tasks).unwrap_err();
    assert_eq!((error.returned, error.failed.len(), error.timed_out), (vec!["no"], 1, false));
    assert!(pool.invoke_any(Vec::<Boxed<Result<u8, &str>>>::new()).is_err());
    let slow = || Ok::<_, &str>((until_cancelled(), 1).1);
    assert!(pool.invoke_any_timeout([slow], Duration::from_millis(5)).unwrap_err().timed_out);
    finish(&pool);
}

#[test]
fn a_completion_queue_gives_results_as_they_come() {
    let pool = Pool::builder("group").core(3).build().unwrap();
    let (mut queue, gates) = (pool.completion_queue(), [(); 3].map(|()| Gate::default()));
    for (index, wait) in gates.iter().map(Gate::task).enumerate() {
        queue.submit(move || (wait(), index).1);
    }
    assert_eq!((queue.next_timeout(Duration::ZERO), queue.len()), (None, 3));
    for index in [2, 0, 1] {
        gates[index].open();
        assert_eq!(queue.next(), Some(Ok(index)));
    }
    assert_eq!(queue.next(), None);
    finish(&pool);
}

#[test]
fn groups_finish_inside_a_pool_of_one_thread() {
    let pool = narrow(8).build().unwrap();
    let own = pool.clone();
    let task = pool.submit(move || {
        (
            own.invoke_all([1, 2].map(|n| move || n)),
            own.invoke_any([Err(()), Ok(5)].map(|it| move || it)),
        )
    });
    assert_eq!(result(task), Ok((vec![Ok(1), Ok(2)], Ok(5))));
    finish(&pool);
}
