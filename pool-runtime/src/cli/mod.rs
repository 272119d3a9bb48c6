//! `poolctl`.

mod offline;
mod remote;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use offline::Selection;
use remote::Address;

type Outcome = Result<(), Box<dyn Error>>;

/// Checks and explains pools.yaml, and shows and retunes the pools of a running program.
///
/// POOLS_ variables apply as they do to the program. The token is read from POOLS_ADMIN__TOKEN.
#[derive(Parser)]
#[command(name = "poolctl", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Exit with 0 if the configuration is right under every profile, or under the chosen one
    Check(Selection),
    /// Show each effective value, and the line, profile or variable that set it
    Explain {
        #[command(flatten)]
        selection: Selection,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a JSON Schema of pools.yaml, for editors
    Schema,
    /// Show the pools of a running program
    Status {
        #[command(flatten)]
        address: Address,
        /// Show them again every second
        #[arg(long)]
        watch: bool,
        /// Print JSON, one status a line
        #[arg(long)]
        json: bool,
    },
    /// Override keys of a pool in a running program, all in one step
    Set {
        #[command(flatten)]
        address: Address,
        /// The pool's name
        pool: String,
        /// As in max=64 or queue.capacity=500. With no value, clears that key's override
        #[arg(value_name = "KEY=VALUE", required_unless_present = "clear", value_parser = assignment)]
        values: Vec<(String, String)>,
        /// Clear all of the pool's overrides
        #[arg(long, conflicts_with = "values")]
        clear: bool,
        /// Only say what would change
        #[arg(long)]
        dry_run: bool,
    },
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, as in max=64")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// The whole program.
pub fn poolctl() -> ExitCode {
    let out = &mut io::stdout().lock();
    let outcome = match Arguments::parse().command {
        Command::Check(selection) => offline::check(&selection, out),
        Command::Explain { selection, json } => offline::explain(&selection, json, out),
        Command::Schema => {
            writeln!(out, "{:#}", crate::config::schema::schema()).map_err(Into::into)
        }
        Command::Status { address, watch, json } => remote::status(&address, watch, json, out),
        Command::Set { address, pool, values, clear, dry_run } => {
            remote::set(&address, &pool, values, clear, dry_run, out)
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // As after `| head`.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
