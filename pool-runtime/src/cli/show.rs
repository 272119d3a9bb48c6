//! The commands that read a running program.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Outcome;
use super::client::Address;
use super::table::{Table, duration, or_dash};

#[derive(clap::Args)]
pub(super) struct View {
    #[command(flatten)]
    address: Address,
    /// Show it again every second
    #[arg(long)]
    watch: bool,
    /// Print JSON, one reply a line
    #[arg(long)]
    json: bool,
}

impl View {
    /// Prints the reply to `path`, which is a `T`.
    pub fn show<T: DeserializeOwned + Display>(
        &self,
        path: &str,
        pool: Option<&str>,
        out: &mut impl Write,
    ) -> Outcome {
        let client = self.address.client()?;
        let clear_screen =
            if self.watch && io::stdout().is_terminal() { "\x1b[H\x1b[2J" } else { "" };
        loop {
            let json: Value = client.get(path, pool)?;
            let reply: T = client.parse(&json)?;
            if self.json {
                writeln!(out, "{json}")?;
            } else {
                write!(out, "{clear_screen}{reply}")?;
            }
            if !self.watch {
                return Ok(());
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Status {
    pools: Vec<Pool>,
}

#[derive(Deserialize)]
struct Pool {
    name: String,
    state: String,
    active: u64,
    threads: u64,
    core: u64,
    max: u64,
    queued: u64,
    capacity: Option<u64>,
    outcomes: Outcomes,
    queue_wait: Timings,
    run_time: Timings,
    suggested_size: Option<u64>,
    settings: Option<Vec<Setting>>,
}

#[derive(Deserialize)]
struct Outcomes {
    completed: u64,
    rejected: u64,
    discarded: u64,
    expired: u64,
    failed: u64,
    panicked: u64,
}

#[derive(Deserialize)]
struct Timings {
    p99: Option<f64>,
}

#[derive(Deserialize)]
struct Setting {
    key: String,
    value: String,
    is_override: bool,
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(
            "pool state active threads core max queued capacity completed rejected discarded \
             expired failed panicked wait-p99 run-p99 suggested overrides",
        );
        for pool in &self.pools {
            let overrides = pool.settings.iter().flatten().filter(|it| it.is_override);
            let overrides: Vec<_> =
                overrides.map(|it| format!("{}={}", it.key, it.value)).collect();
            table.row(&[
                &pool.name,
                &pool.state,
                &pool.active,
                &pool.threads,
                &pool.core,
                &pool.max,
                &pool.queued,
                &or_dash(pool.capacity),
                &pool.outcomes.completed,
                &pool.outcomes.rejected,
                &pool.outcomes.discarded,
                &pool.outcomes.expired,
                &pool.outcomes.failed,
                &pool.outcomes.panicked,
                &duration(pool.queue_wait.p99),
                &duration(pool.run_time.p99),
                &or_dash(pool.suggested_size),
                &overrides.join(" "),
            ]);
        }
        table.fmt(f)
    }
}
