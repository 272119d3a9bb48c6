//! Who may ask for what.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use subtle::ConstantTimeEq;

const SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

pub(super) struct Policy {
    pub token: Option<String>,
    pub hosts: Vec<String>,
    /// Whether only this machine can connect.
    pub is_local: bool,
}

/// What a request's token is worth.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Access {
    Granted,
    Missing,
    Wrong,
    /// The program has no token.
    Unconfigured,
}

/// Refuses a request that a page of another site has made a browser send.
pub(super) async fn check_site(
    State(policy): State<Arc<Policy>>,
    request: Request,
    next: Next,
) -> Response {
    let host = request
        .uri()
        .authority()
        .map(Authority::as_str)
        .or_else(|| text(request.headers(), header::HOST));
    let Some(host) = host.filter(|host| policy.knows_host(host)) else {
        return (StatusCode::FORBIDDEN, "this Host is not known; list it in `admin.hosts`")
            .into_response();
    };
    let is_own = |origin: &str| {
        ["http://", "https://"].iter().any(|scheme| {
            origin.strip_prefix(scheme).is_some_and(|it| it.eq_ignore_ascii_case(host))
        })
    };
    // A proxy may have rewritten the `Host`. No page can forge the browser's own word.
    let is_vouched_for = text(request.headers(), SEC_FETCH_SITE) == Some("same-origin");
    let mut origins = request.headers().get_all(header::ORIGIN).iter();
    if !is_vouched_for && !origins.all(|origin| origin.to_str().is_ok_and(is_own)) {
        return (StatusCode::FORBIDDEN, "requests from another Origin are refused").into_response();
    }
    next.run(request).await
}

/// Refuses a request that needs the token and lacks it. Any other gains its `Access`.
pub(super) async fn check_token(
    State(policy): State<Arc<Policy>>,
    mut request: Request,
    next: Next,
) -> Response {
    let access = policy.access(request.headers());
    let is_open = policy.is_local && [Method::GET, Method::HEAD].contains(request.method());
    let (status, message) = match access {
        Access::Missing if !is_open => {
            (StatusCode::UNAUTHORIZED, "this needs the token, as `Authorization: Bearer <token>`")
        }
        Access::Wrong if !is_open => (StatusCode::UNAUTHORIZED, "wrong token"),
        Access::Unconfigured if !is_open => (
            StatusCode::FORBIDDEN,
            "changes need a token; start the program with POOLS_ADMIN__TOKEN set",
        ),
        _ => {
            request.extensions_mut().insert(access);
            return next.run(request).await;
        }
    };
    (status, [(header::WWW_AUTHENTICATE, "Bearer")], message).into_response()
}

impl Policy {
    /// A name that someone else controls could be pointed at this address; an address cannot.
    fn knows_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        // A port says nothing of who controls a name, so a listed one is not compared.
        let mut listed = self.hosts.iter().filter_map(|known| known.parse::<Authority>().ok());
        address.is_ok_and(|address| address.is_loopback() || !self.is_local)
            || name.eq_ignore_ascii_case("localhost")
            || listed.any(|known| known.host().eq_ignore_ascii_case(name))
    }

    fn access(&self, headers: &HeaderMap) -> Access {
        let Some(token) = &self.token else { return Access::Unconfigured };
        let given = headers.get(header::AUTHORIZATION).and_then(|value| {
            let (scheme, given) = value.as_bytes().split_at_checked("bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"bearer ").then_some(given.trim_ascii())
        });
        match given {
            Some(given) if given.ct_eq(token.as_bytes()).into() => Access::Granted,
            Some(_) => Access::Wrong,
            None => Access::Missing,
        }
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
