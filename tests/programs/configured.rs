//! The arguments of `#[main]`, under lints that generated code may neither trip nor allow.
#![forbid(unsafe_code, unused, unused_qualifications, unused_results, unreachable_code)]
#![forbid(clippy::all, clippy::pedantic, clippy::nursery)]

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pool_runtime::figment::Figment;
use pool_runtime::{ConfigError, pool};

fn settings() -> Figment {
    static MAX: AtomicUsize = AtomicUsize::new(101);
    Figment::new().merge(("pools.io.max", MAX.fetch_add(1, Relaxed)))
}

fn show_reload() -> Result<(), ConfigError> {
    let before = pool("io")?.stats().max;
    drop(pool_runtime::reload()?);
    println!("{before} {}", pool("io")?.stats().max);
    Ok(())
}

#[pool_runtime::main]
fn plain() {}

#[pool_runtime::main(signals, config = settings)]
fn config() -> Result<(), ConfigError> {
    show_reload()
}

#[pool_runtime::main(config = settings)]
async fn config_async() -> Result<(), ConfigError> {
    smol::future::yield_now().await;
    show_reload()
}

#[pool_runtime::main(signals)]
fn init_with() -> Result<(), ConfigError> {
    pool_runtime::init_with(settings)?;
    show_reload()
}

#[pool_runtime::main(embed = "tests/programs/embedded.yaml")]
fn embed() -> Result<ExitCode, ConfigError> {
    let stats = pool("io")?.stats();
    println!("{} {}", stats.core, stats.max);
    Ok(ExitCode::SUCCESS)
}

#[pool_runtime::main]
fn unknown() -> ! {
    panic!("no such scenario")
}

fn main() -> Result<(), ConfigError> {
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "plain" => plain(),
        "config" => config()?,
        "config-async" => smol::block_on(config_async())?,
        "init-with" => init_with()?,
        "embed" => assert_eq!(embed()?, ExitCode::SUCCESS),
        _ => unknown(),
    }
    Ok(())
}
