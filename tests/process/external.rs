//! Against a real Prometheus, browser and proxy. `.ci/run` installs them and runs these.

mod browser;
mod dashboard;
mod network;
mod prometheus;

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
