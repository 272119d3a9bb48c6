use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use pool_runtime::{ManualClock, Pool, Registry, Settings, Ticket, pooled};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;
use crate::{assert_fails, enter};

/// It may hold what is not `Send` across an await, since it never changes threads.
#[pooled(pool = "test")]
async fn parse(text: String) -> Result<(u32, String), Box<dyn std::error::Error + Send + Sync>> {
    let local = Rc::new(text);
    smol::future::yield_now().await;
    if local.is_empty() {
        return Err("empty".into());
    }
    Ok((local.parse()?, thread_name()))
}

#[pooled(pool = "test")]
async fn note(log: Log<String>) {
    log.push(thread_name());
}

fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn tokio() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

#[test]
fn it_runs_on_the_pool_under_tokio_and_smol() {
    fn sendable<T: Send>(value: T) -> T {
        value
    }
    let (_entered, pool) = enter("max: 1");
    let calls = || async {
        assert_eq!(sendable(parse("7".into())).await.unwrap().unwrap(), (7, "test-1".to_owned()));
        assert!(
            parse(String::new()).await.unwrap().is_err()
                && parse("x".into()).await.unwrap().is_err()
        );
        assert_eq!(pool.submit(|| 8).await, Ok(8));
    };
    tokio().block_on(calls());
    smol::block_on(calls());
}

#[test]
fn a_full_pool_is_awaited_and_never_blocks_or_runs_on_the_executor() {
    for policy in ["block", "caller_runs"] {
        let ((_entered, pool), log) =
            (enter(&format!("max: 1, queue: synchronous, rejection: {policy}")), Log::default());
        let gate = occupy(&pool, 1);
        let (mut given_up, mut kept) = (Box::pin(note(log.clone())), pin!(note(log.clone())));
        assert!(poll_once(given_up.as_mut()).is_pending() && poll_once(kept.as_mut()).is_pending());
        assert_eq!(pool.stats().blocked, 2);
        // The first in line gives up, which must pass the turn on.
        drop(given_up);
        gate.open();
        smol::block_on(kept).unwrap();
        assert_eq!((finish(&pool).cancelled, log.read()), (1, vec!["test-1".to_owned()]));
    }
}

#[test]
fn a_full_pool_leaves_a_current_thread_executor_free() {
    let ((_entered, pool), log) =
        (enter("max: 1, queue: synchronous, rejection: block"), Log::default());
    let gate = occupy(&pool, 1);
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let call = tokio::spawn(note(log.clone()));
        while pool.stats().submitted < 2 && !call.is_finished() {
            tokio::task::yield_now().await;
        }
        assert_eq!((pool.stats().blocked, call.is_finished()), (1, false));
        gate.open();
        call.await.unwrap().unwrap();
    });
    assert_eq!(log.read(), ["test-1"]);
}

#[test]
fn a_custom_handler_runs_off_the_executor() {
    let ((_entered, pool), log) = (enter("max: 1, queue: synchronous"), Log::default());
    pool.reconfigure(Settings::new().rejection_handler(|job: Ticket, _: &Pool| job.run())).unwrap();
    let gate = occupy(&pool, 1);
    smol::block_on(note(log.clone())).unwrap();
    assert_eq!(log.read(), ["test-handler-1"]);
    gate.open();
}

#[test]
fn the_wait_for_room_times_out_with_no_timer_of_the_executor() {
    let clock = ManualClock::new();
    let text = "pools: { test: { max: 1, queue: synchronous, rejection: { policy: block, timeout: 5s } } }";
    let _entered = Registry::builder().yaml(text).clock(&clock).build().unwrap().enter();
    let gate = occupy(&pool_runtime::pool("test").unwrap(), 1);
    let (outcome, ()) =
        smol::block_on(smol::future::zip(note(Log::default()), async { clock.advance(secs(5)) }));
    assert_fails!(outcome, Rejected);
    gate.open();
}

#[test]
fn dropping_the_future_cancels_a_queued_task_and_signals_a_running_one() {
    #[pooled(pool = "test")]
    async fn until_cancelled(log: Log<String>) {
        log.push("started".into());
        log.push(format!("{:?}", pool_runtime::sleep(PATIENCE).is_err()));
    }
    let ((_entered, pool), log) = (enter("max: 1"), Log::default());
    let (mut running, mut queued) =
        (Box::pin(until_cancelled(log.clone())), Box::pin(note(log.clone())));
    assert!(poll_once(running.as_mut()).is_pending() && poll_once(queued.as_mut()).is_pending());
    settles_to(1, || log.read().len());
    drop((queued, running));
    assert_eq!(finish(&pool).cancelled, 1);
    assert_eq!(log.read(), ["started", "true"]);
}

#[test]
fn the_body_can_use_the_callers_tokio_or_start_its_own() {
    #[pooled(pool = "test")]
    async fn echo() -> std::io::Result<u8> {
        tokio::time::sleep(Duration::from_millis(1)).await;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        tokio::net::TcpStream::connect(listener.local_addr()?).await?.write_u8(7).await?;
        let received = listener.accept().await?.0.read_u8().await?;
        Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(async { received }))
    }
    let (_entered, _) = enter("");
    assert_eq!(tokio().block_on(echo()).unwrap().unwrap(), 7);
}

#[test]
fn nested_calls_finish_on_one_thread() {
    #[pooled(pool = "test")]
    async fn outer() -> u32 {
        parse("1".into()).await.unwrap().unwrap().0 + parse("2".into()).await.unwrap().unwrap().0
    }
    let (_entered, _) = enter("max: 1, queue: { capacity: 1 }, rejection: block");
    assert_eq!(smol::block_on(outer()), Ok(3));
    let (_entered, _) = enter("max: 1, queue: synchronous, rejection: block");
    assert_eq!(smol::block_on(outer()), Ok(3));
}

#[test]
fn futures_that_are_no_longer_polled_hold_up_no_other_submitter() {
    let (_entered, pool) = enter("max: 1, queue: synchronous, rejection: block");
    let gate = occupy(&pool, 1);
    let mut dormant = [(); 20].map(|()| Box::pin(note(Log::default())));
    assert!(dormant.iter_mut().all(|future| poll_once(future.as_mut()).is_pending()));
    let own = pool.clone();
    let behind = std::thread::spawn(move || own.execute(|| ()));
    settles_to(21, || pool.stats().blocked);
    gate.open();
    settles_to(true, || behind.is_finished());
    assert_eq!(behind.join().unwrap(), Ok(()));
}
