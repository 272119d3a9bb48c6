//! The commands that read a running program.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Outcome;
use super::client::Address;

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
