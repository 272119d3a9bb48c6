//! A web service with three pools, in which slow mail does not hurt the rest.
//!
//! ```text
//! POOLS_ADMIN__LISTEN=9100 cargo run --release --features full --example service -- [PORT]
//! curl -d 'some text' localhost:8080/notes     # hashes on `cpu`, stores on `db`, mails on `mail`
//! curl localhost:8080/notes/1
//! ```

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use pool_runtime::{TaskError, pooled};
use rusqlite::{Connection, OptionalExtension};

struct Notes(Mutex<Connection>);

impl Notes {
    fn open() -> rusqlite::Result<Arc<Self>> {
        let connection = Connection::open_in_memory()?;
        connection
            .execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT, digest TEXT)", ())?;
        Ok(Arc::new(Self(Mutex::new(connection))))
    }

    #[pooled(pool = "db")]
    async fn insert(self: &Arc<Self>, text: String, digest: String) -> rusqlite::Result<i64> {
        let connection = self.0.lock().unwrap();
        connection.query_row(
            "INSERT INTO notes (text, digest) VALUES (?, ?) RETURNING id",
            (text, digest),
            |row| row.get(0),
        )
    }

    #[pooled(pool = "db")]
    async fn find(self: &Arc<Self>, id: i64) -> rusqlite::Result<Option<String>> {
        let connection = self.0.lock().unwrap();
        connection
            .query_row("SELECT text FROM notes WHERE id = ?", [id], |row| row.get(0))
            .optional()
    }
}

#[pooled(pool = "cpu")]
async fn stretch(text: String) -> String {
    (0..2000)
        .fold(blake3::hash(text.as_bytes()), |hash, _| blake3::hash(hash.as_bytes()))
        .to_string()
}

/// Stands in for a mail server that takes a quarter of a second for each message.
#[pooled(pool = "mail", detach)]
fn announce(_note: i64) -> Result<(), pool_runtime::Cancelled> {
    pool_runtime::sleep(Duration::from_millis(250))
}

type Reply = Result<String, (StatusCode, String)>;

fn flatten<T>(result: Result<rusqlite::Result<T>, TaskError>) -> Result<T, (StatusCode, String)> {
    let result = result.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    result.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

async fn create(State(notes): State<Arc<Notes>>, text: String) -> Reply {
    let digest = flatten(stretch(text.clone()).await.map(Ok))?;
    let id = flatten(notes.insert(text, digest).await)?;
    // `mail` has the policy `abort`, so this returns at once however far behind it is.
    let mail = if announce(id).is_ok() { "queued" } else { "skipped" };
    Ok(format!("note {id}, mail {mail}\n"))
}

async fn read(State(notes): State<Arc<Notes>>, Path(id): Path<i64>) -> Reply {
    flatten(notes.find(id).await)?.ok_or((StatusCode::NOT_FOUND, "no such note\n".to_owned()))
}

#[pool_runtime::main(signals)]
#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let port = std::env::args().nth(1).map_or(Ok(8080), |port| port.parse())?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    eprintln!("serving at http://{}", listener.local_addr()?);
    let routes = Router::new().route("/notes", post(create)).route("/notes/{id}", get(read));
    let server = axum::serve(listener, routes.with_state(Notes::open()?));
    Ok(server.with_graceful_shutdown(pool_runtime::shutdown_requested()).await?)
}
