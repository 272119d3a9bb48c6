//! Talks to a program's admin endpoint.

use std::error::Error;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Response, StatusCode, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};

use super::offline::Selection;
use crate::report::Plain;

const TOKEN_VARIABLES: [&str; 2] = ["POOLS_ADMIN__TOKEN", "POOLS_ADMIN_TOKEN"];
const TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_REPLY: u64 = 256 << 20;

#[derive(clap::Args)]
pub(super) struct Address {
    /// The endpoint, as in 127.0.0.1:9100 or https://example.com/pools [default: admin.listen in
    /// the configuration]
    #[arg(long)]
    url: Option<String>,
}

pub(super) struct Client {
    agent: Agent,
    base: String,
    token: Option<String>,
}

impl Address {
    pub fn client(&self) -> Result<Client, Box<dyn Error>> {
        let (base, token) = match &self.url {
            Some(url) => {
                let mut tokens = TOKEN_VARIABLES.iter().filter_map(|it| std::env::var(it).ok());
                (base_of(url)?, tokens.find(|token| !token.trim().is_empty()))
            }
            None => {
                let admin = Selection::default().load()?.0.admin;
                let listen = admin
                    .listen
                    .ok_or("error: `admin.listen` is not set here; give the endpoint with --url")?;
                (format!("http://{}", reachable(listen)), admin.token)
            }
        };
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but AWS-LC takes far longer to build"
        )]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crypto);
        // With no proxy and no redirects, the token goes to the endpoint and nowhere else.
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .tls_config(tls.build());
        Ok(Client { agent: config.build().into(), base, token })
    }
}

/// The URL with its scheme spelled out, and no slash at its end.
fn base_of(url: &str) -> Result<String, String> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    match scheme.to_ascii_lowercase().as_str() {
        // The dashboard's address, as copied from a browser, has a fragment.
        scheme @ ("http" | "https") => {
            let rest = rest.split_once('#').map_or(rest, |(page, _)| page);
            Ok(format!("{scheme}://{}", rest.trim_end_matches('/')))
        }
        _ => Err(format!("error: --url takes http:// or https://, not `{}://`", Plain(scheme))),
    }
}

/// An address at which this machine reaches a listener on `listen`.
fn reachable(listen: SocketAddr) -> SocketAddr {
    match listen {
        _ if !listen.ip().is_unspecified() => listen,
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, listen.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, listen.port()).into(),
    }
}

impl Client {
    pub fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        pool: Option<&str>,
    ) -> Result<T, Box<dyn Error>> {
        let url = format!("{}/api/{path}", self.base);
        let request = self.agent.get(&url).query_pairs(pool.map(|pool| ("pool", pool)));
        self.read(&url, self.authorise(request).call())
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T, Box<dyn Error>> {
        let url = format!("{}/api/{path}", self.base);
        let request = self.agent.post(&url).content_type("application/json");
        self.read(&url, self.authorise(request).send(body.to_string()))
    }

    /// Takes a reply as a `T`. Any server can answer 200, so only its shape tells whose it is.
    pub fn parse<T: DeserializeOwned>(&self, reply: &Value) -> Result<T, Box<dyn Error>> {
        T::deserialize(reply).map_err(|_| self.not_an_endpoint())
    }

    fn authorise<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.token {
            Some(token) => {
                request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()))
            }
            None => request,
        }
    }

    fn read<T: DeserializeOwned>(
        &self,
        url: &str,
        response: Result<Response<Body>, ureq::Error>,
    ) -> Result<T, Box<dyn Error>> {
        let url = Plain(url);
        let unreachable = |error| format!("error: cannot reach {url}: {}", Plain(error));
        let mut response = response.map_err(unreachable)?;
        let body = response.body_mut().with_config().limit(LARGEST_REPLY).read_to_vec();
        let (status, body) = (response.status(), body.map_err(unreachable)?);
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|_| self.not_an_endpoint());
        }
        let mut message = format!("{url} answered {status}");
        for line in String::from_utf8_lossy(&body).lines() {
            message += &format!("\n{}", Plain(line));
        }
        if status == StatusCode::UNAUTHORIZED {
            message += "\nhelp: set POOLS_ADMIN__TOKEN to the program's token";
        }
        Err(message.into())
    }

    fn not_an_endpoint(&self) -> Box<dyn Error> {
        format!("error: {} answered, but is not an admin endpoint", Plain(&self.base)).into()
    }
}
