//! `#[tokio::main]` as the inner attribute.
#![warn(clippy::pedantic)]

mod outlast_main;

#[pool_runtime::main]
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    Ok(outlast_main::start()?)
}
