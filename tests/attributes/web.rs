//! Pooled handlers behind the real axum, on loopback.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use axum::extract::State;
use axum::routing::get;
use pool_runtime::web::ContextLayer;
use pool_runtime::{Pool, Task, TaskContext, pooled};

use crate::support::*;
use crate::{enter, enter_with_clock};

#[derive(Clone, Default)]
struct Shared {
    gate: Gate,
    cancelled: Log<bool>,
}

#[pooled(pool = "test")]
async fn sleeps(State(shared): State<Shared>) {
    shared.gate.pass();
    shared.cancelled.push(pool_runtime::sleep(PATIENCE).is_err());
}

#[pooled(pool = "test")]
async fn panics() -> String {
    panic!("a secret")
}

#[pooled(pool = "test")]
async fn minutes_left() -> String {
    format!("{:?}", TaskContext::current().remaining().map(|it| it.as_secs() / 60))
}

#[pooled(pool = "test")]
fn afterwards(shared: Shared) {
    shared.gate.pass();
    shared.cancelled.push(pool_runtime::cancelled());
}

/// Serves on this thread, which has entered the test's registry, while `client` runs on another.
fn serve(shared: &Shared, timeout: u64, client: impl FnOnce(SocketAddr) + Send + 'static) {
    let forgets = |State(shared)| async { drop::<Task<()>>(afterwards(shared)) };
    let routes = axum::Router::new()
        .route("/sleeps", get(sleeps))
        .route("/panics", get(panics))
        .route("/left", get(minutes_left))
        .route("/forgets", get(forgets))
        .layer(ContextLayer::new().timeout(secs(timeout)))
        .with_state(shared.clone());
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, routes).into_future());
        tokio::task::spawn_blocking(move || client(address)).await.unwrap();
    });
}

fn send(address: SocketAddr, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
    stream
}

/// The status, whether there is a `Retry-After`, and the body.
fn receive(mut stream: TcpStream) -> (u16, bool, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), head.contains("retry-after: 1"), body.to_owned())
}

fn await_queued(pool: &Pool, count: usize) {
    settles_to(count, || pool.stats().queued);
}

#[test]
fn a_client_that_goes_away_cancels_its_running_and_its_queued_work() {
    let ((_entered, pool), shared) = (enter("max: 1"), Shared::default());
    let (own, own_pool) = (shared.clone(), pool.clone());
    shared.gate.open();
    serve(&shared, 3600, move |address| {
        let running = send(address, "/sleeps");
        own.gate.await_arrivals(1);
        let queued = send(address, "/sleeps");
        await_queued(&own_pool, 1);
        drop(queued);
        await_queued(&own_pool, 0);
        drop(running);
        settles_to(vec![true], || own.cancelled.read());
    });
    finish(&pool);
    assert_eq!(shared.cancelled.read(), [true]);
}

#[test]
fn work_whose_handle_is_dropped_is_cancelled_only_without_a_response() {
    let ((_entered, pool), shared) = (enter("max: 1"), Shared::default());
    serve(&shared, 3600, |address| assert_eq!(receive(send(address, "/forgets")).0, 200));
    shared.gate.open();
    finish(&pool);
    assert_eq!(shared.cancelled.read(), [false]);
}

#[test]
fn errors_become_statuses_with_no_detail() {
    let (_entered, pool, clock) =
        enter_with_clock("max: 1, queue: { capacity: 1 }, rejection: abort");
    let shared = Shared::default();
    let gate = shared.gate.clone();
    serve(&shared, 3659, move |address| {
        assert_eq!(receive(send(address, "/left")), (200, false, "Some(60)".into()));
        assert_eq!(receive(send(address, "/panics")), (500, false, "Internal Server Error".into()));
        let running = send(address, "/sleeps");
        gate.await_arrivals(1);
        let queued = send(address, "/left");
        await_queued(&pool, 1);
        let overloaded = (503, true, "Service Unavailable".to_owned());
        assert_eq!(receive(send(address, "/left")), overloaded);
        clock.advance(secs(3659));
        assert_eq!(receive(running), (504, false, "Gateway Timeout".into()));
        assert_eq!(receive(queued), overloaded);
        gate.open();
    });
}
