//! `#[tokio::main]` as the outer attribute.
#![warn(clippy::pedantic)]

mod outlast_main;

#[tokio::main(flavor = "current_thread")]
#[pool_runtime::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    Ok(outlast_main::start()?)
}
