//! A web service in which slow mail does not hurt the rest, a tenant's flood does not delay other
//! tenants, and work stops when its client goes away.
//!
//! ```text
//! POOLS_ADMIN__LISTEN=9100 cargo run --release --features full --example service -- [PORT]
//! curl -d 'some text' localhost:8080/notes     # hashes on `cpu`, stores on `db`, mails on `mail`
//! curl localhost:8080/notes/1
//! curl -H 'tenant: ann' localhost:8080/search/text
//! ```

use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use pool_runtime::web::ContextLayer;
use pool_runtime::{WorkerLocal, pooled};
use rusqlite::{Connection, OptionalExtension};

/// A database in memory, which lasts while any connection to it is open.
fn connect() -> rusqlite::Result<Connection> {
    Connection::open("file:/notes?vfs=memdb")
}

static CONNECTION: WorkerLocal<Connection, rusqlite::Error> = WorkerLocal::new(connect);

/// The database's errors are for the log, not for the client.
#[derive(Debug)]
struct DatabaseError(rusqlite::Error);

impl From<rusqlite::Error> for DatabaseError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for DatabaseError {
    fn into_response(self) -> Response {
        eprintln!("the database failed: {}", self.0);
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    }
}

async fn create(text: String) -> axum::response::Result<String> {
    let digest = stretch(text.clone()).await?;
    let id = insert(text, digest).await??;
    // `mail` has the policy `abort`, so this returns at once however far behind it is.
    let mail = if announce(id).is_ok() { "queued" } else { "skipped" };
    Ok(format!("note {id}, mail {mail}\n"))
}

#[pooled(pool = "cpu")]
async fn stretch(text: String) -> String {
    (0..2000)
        .fold(blake3::hash(text.as_bytes()), |hash, _| blake3::hash(hash.as_bytes()))
        .to_string()
}

#[pooled(pool = "db")]
async fn insert(text: String, digest: String) -> Result<i64, DatabaseError> {
    let connection = CONNECTION.get()?;
    connection.execute("INSERT INTO notes (text, digest) VALUES (?, ?)", (text, digest))?;
    Ok(connection.last_insert_rowid())
}

/// Stands in for a mail server that takes a quarter of a second for each message. Being detached,
/// it outlives its request.
#[pooled(pool = "mail", detach)]
fn announce(_note: i64) -> Result<(), pool_runtime::Cancelled> {
    pool_runtime::sleep(Duration::from_millis(250))
}

#[pooled(pool = "db")]
async fn read(Path(id): Path<i64>) -> Result<(StatusCode, String), DatabaseError> {
    let query = "SELECT text FROM notes WHERE id = ?";
    Ok(match CONNECTION.get()?.query_row(query, [id], |row| row.get(0)).optional()? {
        Some(text) => (StatusCode::OK, text),
        None => (StatusCode::NOT_FOUND, "no such note\n".to_owned()),
    })
}

/// Tenants take turns at the pool. A real service would take the tenant from a credential.
#[pooled(pool = "search", fallback = "db", tenant = headers.get("tenant").cloned())]
async fn search(headers: HeaderMap, Path(word): Path<String>) -> Result<String, DatabaseError> {
    // Stands in for a slow disk, and like one cannot be interrupted.
    std::thread::sleep(Duration::from_millis(20));
    let query = "SELECT count(*) FROM notes WHERE instr(text, ?)";
    let count: i64 = CONNECTION.get()?.query_row(query, [word], |row| row.get(0))?;
    Ok(format!("{count} found\n"))
}

#[pool_runtime::main(signals)]
#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let database = connect()?;
    database.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT, digest TEXT)", ())?;
    let port = std::env::args().nth(1).map_or(Ok(8080), |port| port.parse())?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    eprintln!("serving at http://{}", listener.local_addr()?);
    let routes = Router::new()
        .route("/notes", post(create))
        .route("/notes/{id}", get(read))
        .route("/search/{word}", get(search))
        .layer(ContextLayer::new().timeout(Duration::from_secs(30)));
    let server = axum::serve(listener, routes);
    Ok(server.with_graceful_shutdown(pool_runtime::shutdown_requested()).await?)
}
