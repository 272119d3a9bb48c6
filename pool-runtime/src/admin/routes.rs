//! What the endpoint answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::guard::{self, Policy};
use super::status;
use crate::config::{ConfigError, Problem};
use crate::observe::prometheus_text;
use crate::registry::Registry;

const LARGEST_BODY: usize = 16 << 10;
pub(super) const LONGEST_REQUEST: Duration = Duration::from_secs(10);

const PAGE: &str = concat!(
    include_str!("dashboard.html"),
    "<style>",
    include_str!("dashboard.css"),
    "</style>",
    "<script type=\"module\">",
    include_str!("dashboard.js"),
    "</script>",
);
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; \
    connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

/// The endpoint's routes, to nest in your own router. It cannot tell who can reach your server,
/// so reads need the token too, and host names must be listed in `admin.hosts`.
///
/// # Errors
///
/// If no token is configured.
///
/// ```
/// let registry = pool_runtime::Registry::builder().env("POOLS_ADMIN__TOKEN", "a-long-random-token").build()?;
/// let app = axum::Router::new().nest("/pools", pool_runtime::admin::router(&registry)?);
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
pub fn router(registry: &Registry) -> Result<Router, ConfigError> {
    if registry.version().config.admin.token.is_none() {
        return Err(Problem::new("the admin routes need a token to be mounted")
            .help("set POOLS_ADMIN__TOKEN")
            .into());
    }
    Ok(routes(registry, false))
}

pub(super) fn routes(registry: &Registry, is_local: bool) -> Router {
    let admin = registry.version().config.admin.clone();
    let policy = Arc::new(Policy { token: admin.token, hosts: admin.hosts, is_local });
    Router::new()
        .route("/metrics", get(metrics))
        .route(
            "/api/status",
            get(|State(registry)| off_thread(move || Json(status::of(&registry)))),
        )
        .route("/api/change", post(change))
        .route_layer(middleware::from_fn_with_state(policy.clone(), guard::check_token))
        // The page holds no data, and a browser cannot send a token for it.
        .route("/", get(Html(PAGE)))
        .route_layer(DefaultBodyLimit::max(LARGEST_BODY))
        .route_layer(middleware::from_fn_with_state(policy, guard::check_site))
        .route_layer(middleware::from_fn(bound_and_harden))
        .with_state(registry.clone())
}

async fn bound_and_harden(request: Request, next: Next) -> Response {
    let response = tokio::time::timeout(LONGEST_REQUEST, next.run(request)).await;
    let mut response = response.unwrap_or_else(|_| StatusCode::REQUEST_TIMEOUT.into_response());
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Reading and changing pools takes locks and reads files, which an executor should not wait for.
async fn off_thread<R: IntoResponse>(work: impl FnOnce() -> R + Send + 'static) -> Response {
    let response = tokio::task::spawn_blocking(|| work().into_response()).await;
    response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn metrics(State(registry): State<Registry>) -> Response {
    let format =
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    off_thread(move || (format, prometheus_text(&registry))).await
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct ChangeRequest {
    pool: String,
    /// `null` clears one key's override.
    #[serde(default)]
    set: BTreeMap<String, Value>,
    /// Clears every override.
    #[serde(default)]
    clear: bool,
    #[serde(default)]
    dry_run: bool,
}

async fn change(State(registry): State<Registry>, Json(request): Json<ChangeRequest>) -> Response {
    let ChangeRequest { pool, set, clear, dry_run } = request;
    if clear != set.is_empty() {
        return (StatusCode::UNPROCESSABLE_ENTITY, "give either keys in `set`, or `clear: true`")
            .into_response();
    }
    let text = |value: Value| {
        value.as_str().map(str::to_owned).or_else(|| (!value.is_null()).then(|| value.to_string()))
    };
    let values: Vec<_> = set.into_iter().map(|(key, value)| (key, text(value))).collect();
    let apply = move || {
        let values = values.iter().map(|(key, value)| (key.as_str(), value.as_deref()));
        let changes = if clear {
            registry.clear_overrides(&pool, dry_run)
        } else {
            registry.set(&pool, values, dry_run)
        };
        let applied = |changes| Json(json!({ "changes": changes, "dry_run": dry_run }));
        changes.map(applied).map_err(|error| (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()))
    };
    off_thread(apply).await
}
