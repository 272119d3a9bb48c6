//! Who may ask for what.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

pub(super) struct Policy {
    pub token: Option<String>,
    pub hosts: Vec<String>,
    /// Whether only this machine can connect.
    pub is_local: bool,
}

type Refusal = (StatusCode, &'static str);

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
    if !request
        .headers()
        .get_all(header::ORIGIN)
        .iter()
        .all(|origin| origin.to_str().is_ok_and(is_own))
    {
        return (StatusCode::FORBIDDEN, "requests from another Origin are refused").into_response();
    }
    next.run(request).await
}

pub(super) async fn check_token(
    State(policy): State<Arc<Policy>>,
    request: Request,
    next: Next,
) -> Response {
    let reads = [Method::GET, Method::HEAD].contains(request.method());
    match policy.authorise(reads, request.headers()) {
        Ok(()) => next.run(request).await,
        Err((status, message)) => {
            (status, [(header::WWW_AUTHENTICATE, "Bearer")], message).into_response()
        }
    }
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

    fn authorise(&self, reads: bool, headers: &HeaderMap) -> Result<(), Refusal> {
        if reads && self.is_local {
            return Ok(());
        }
        let token = self.token.as_ref().ok_or((
            StatusCode::FORBIDDEN,
            "changes need a token; start the program with POOLS_ADMIN__TOKEN set",
        ))?;
        let given = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let matches = |(scheme, given): (&str, &str)| {
            scheme.eq_ignore_ascii_case("bearer")
                && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
        };
        if given.is_some_and(matches) {
            Ok(())
        } else {
            Err((
                StatusCode::UNAUTHORIZED,
                "this needs the token, as `Authorization: Bearer <token>`",
            ))
        }
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
