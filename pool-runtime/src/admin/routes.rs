//! Which path leads where, and the limits on every request.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::guard::{self, Access, Policy};
use super::service::{Refusal, Service};
use super::{actions, dashboard, views};
use crate::config::{ConfigError, Problem};
use crate::observe::prometheus_text;
use crate::registry::Registry;

const LARGEST_BODY: usize = 16 << 10;
pub(super) const LONGEST_REQUEST: Duration = Duration::from_secs(10);

/// The endpoint's routes, to mount in your own router. It cannot tell who can reach your server,
/// so reads need the token too, and host names must be listed in `admin.hosts`.
///
/// Mount it with `nest_service`, which serves the dashboard at both `/pools` and `/pools/`. Axum's
/// `nest` passes on only the first.
///
/// # Errors
///
/// If no token is configured, or the thread that keeps the history cannot start.
///
/// ```
/// let registry = pool_runtime::Registry::builder().env("POOLS_ADMIN__TOKEN", "a-long-random-token").build()?;
/// let app: axum::Router =
///     axum::Router::new().nest_service("/pools", pool_runtime::admin::router(&registry)?);
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
pub fn router(registry: &Registry) -> Result<Router, ConfigError> {
    if registry.version().config.admin.token.is_none() {
        return Err(Problem::new("the admin routes need a token to be mounted")
            .help("set POOLS_ADMIN__TOKEN")
            .into());
    }
    let service = Service::new(registry);
    service.history.start()?;
    Ok(routes(service, false))
}

pub(super) fn routes(service: Service, is_local: bool) -> Router {
    let admin = service.registry.version().config.admin.clone();
    let policy = Arc::new(Policy { token: admin.token, hosts: admin.hosts, is_local });
    Router::new()
        .route("/metrics", get(metrics))
        .route("/api/status", view(views::status))
        .route("/api/tasks", view(views::tasks))
        .route("/api/events", view(views::events))
        .route("/api/history", view(views::history))
        .route("/api/schedules", view(views::schedules))
        .route("/api/dashboard", view(views::dashboard))
        .route("/api/change", action(actions::change))
        .route("/api/cancel", action(actions::cancel))
        .route("/api/pause", action(actions::pause))
        .route("/api/resume", action(actions::resume))
        .route("/api/run", action(actions::run))
        .route_layer(middleware::from_fn_with_state(policy.clone(), guard::check_token))
        .with_state(service)
        // The page holds no data, and a browser cannot send a token for it.
        .merge(dashboard::routes())
        .route_layer(DefaultBodyLimit::max(LARGEST_BODY))
        .route_layer(middleware::from_fn_with_state(policy, guard::check_site))
        .route_layer(middleware::from_fn(bound_and_harden))
}

fn view(
    read: fn(&Service, views::Scope, Access) -> Result<Value, Refusal>,
) -> MethodRouter<Service> {
    get(move |State(service): State<Service>, Query(scope), Extension(access)| {
        service.answer(move |service| read(service, scope, access).map(Json))
    })
}

fn action<R: DeserializeOwned + Send + 'static>(
    act: fn(&Service, R) -> Result<Value, Refusal>,
) -> MethodRouter<Service> {
    post(move |State(service): State<Service>, Json(request)| {
        service.answer(move |service| act(service, request).map(Json))
    })
}

async fn metrics(State(service): State<Service>) -> Response {
    let format =
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    service.answer(|service| (format, prometheus_text(&service.registry))).await
}

async fn bound_and_harden(request: Request, next: Next) -> Response {
    let response = tokio::time::timeout(LONGEST_REQUEST, next.run(request)).await;
    let mut response = response.unwrap_or_else(|_| StatusCode::REQUEST_TIMEOUT.into_response());
    let headers = [
        (header::CONTENT_SECURITY_POLICY, dashboard::CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
