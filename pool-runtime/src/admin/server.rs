//! The endpoint's own small server.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::routes::{LONGEST_REQUEST, routes};
use super::service::Service;
use crate::config::{ConfigError, Problem};
use crate::registry::Registry;
use crate::report;

const MOST_CONNECTIONS: usize = 128;
const LARGEST_HEAD: usize = 16 << 10;
const SLOWEST_HEAD: Duration = Duration::from_secs(3);

/// An endpoint that has its port, but does not answer yet.
pub(crate) struct Endpoint {
    listener: std::net::TcpListener,
    address: SocketAddr,
    service: Service,
}

/// Takes the port of `admin.listen`, if that is set.
pub(crate) fn bind(registry: &Registry) -> Result<Option<Endpoint>, ConfigError> {
    let Some(address) = registry.version().config.admin.listen else { return Ok(None) };
    let bind = || {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        Ok(Endpoint { address: listener.local_addr()?, listener, service: Service::new(registry) })
    };
    bind().map(Some).map_err(|error| cannot_listen(address, &error))
}

fn cannot_listen(address: SocketAddr, error: &io::Error) -> ConfigError {
    Problem::new(format_args!("the admin endpoint cannot listen on {address}: {error}"))
        .help("change `admin.listen`")
        .into()
}

impl Endpoint {
    pub fn start(self) -> Result<(), ConfigError> {
        let Self { listener, address, service } = self;
        service.history.start()?;
        let routes = routes(service, address.ip().is_loopback());
        let start = || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .max_blocking_threads(2)
                .thread_name("pool-admin")
                .build()?;
            let listener = {
                let _entered = runtime.enter();
                TcpListener::from_std(listener)?
            };
            std::thread::Builder::new()
                .name("pool-admin".into())
                .spawn(move || runtime.block_on(serve(listener, routes)))
        };
        start().map_err(|error| cannot_listen(address, &error))?;
        report::info(format_args!("the admin endpoint is at http://{address}"));
        Ok(())
    }
}

/// One request to a connection, so that one limit bounds a client however it dawdles.
async fn serve(listener: TcpListener, routes: Router) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(SLOWEST_HEAD)
        .max_buf_size(LARGEST_HEAD)
        // A client such as `nc` closes its side once it has sent the request.
        .half_close(true)
        .keep_alive(false);
    while let Ok(place) = places.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let connection = http.serve_connection(
                    TokioIo::new(stream),
                    TowerToHyperService::new(routes.clone()),
                );
                tokio::spawn(async move {
                    // A client's failure is its own.
                    let _ = tokio::time::timeout(LONGEST_REQUEST, connection).await;
                    drop(place);
                });
            }
            Err(error) => {
                report::warn(format_args!(
                    "the admin endpoint could not accept a connection: {error}"
                ));
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}
