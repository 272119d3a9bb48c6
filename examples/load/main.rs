//! The `/search` route of `service.rs` on tokio's `spawn_blocking`, for `run` to compare.
//!
//! With the argument `plain`, it only has the same four threads. With `guarded`, semaphores do by
//! hand what the pool does: a request waits where dropping it ends the wait, for at most 100 ms,
//! and no tenant has more than four requests in the shared line.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use axum::extract::Path;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::routing::get;
use rusqlite::Connection;
use tokio::sync::Semaphore;

const THREADS: usize = 4;

type Reply = Result<String, StatusCode>;

fn connect() -> Connection {
    Connection::open("file:/notes?vfs=memdb").unwrap()
}

fn search(word: String) -> String {
    thread_local!(static CONNECTION: Connection = connect());
    std::thread::sleep(Duration::from_millis(20));
    let query = "SELECT count(*) FROM notes WHERE instr(text, ?)";
    let count: i64 = CONNECTION.with(|it| it.query_row(query, [word], |row| row.get(0))).unwrap();
    format!("{count} found\n")
}

async fn plain(Path(word): Path<String>) -> Reply {
    let task = tokio::task::spawn_blocking(|| search(word));
    task.await.or(Err(StatusCode::INTERNAL_SERVER_ERROR))
}

async fn guarded(headers: HeaderMap, Path(word): Path<String>) -> Reply {
    static ALL: Semaphore = Semaphore::const_new(THREADS);
    static TENANTS: LazyLock<Mutex<HashMap<Option<HeaderValue>, Arc<Semaphore>>>> =
        LazyLock::new(Mutex::default);
    let (tenant, new) = (headers.get("tenant").cloned(), || Arc::new(Semaphore::new(THREADS)));
    let own = TENANTS.lock().unwrap().entry(tenant).or_insert_with(new).clone();
    let permits = async { (own.acquire_owned().await, ALL.acquire().await) };
    let permits = tokio::time::timeout(Duration::from_millis(100), permits).await;
    let permits = permits.or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
    let task = tokio::task::spawn_blocking(|| (search(word), drop(permits)).0);
    task.await.or(Err(StatusCode::INTERNAL_SERVER_ERROR))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let handler = match std::env::args().nth(1).as_deref() {
        Some("plain") => get(plain),
        Some("guarded") => get(guarded),
        _ => return Err("say `plain` or `guarded`".into()),
    };
    let database = connect();
    database.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT, digest TEXT)", ())?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.max_blocking_threads(THREADS).enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        eprintln!("serving at http://{}", listener.local_addr()?);
        Ok(axum::serve(listener, axum::Router::new().route("/search/{word}", handler)).await?)
    })
}
