//! `poolctl`.

mod act;
mod client;
mod offline;
mod show;
mod table;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use offline::Selection;
use show::View;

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
    Status(View),
    /// Override keys of a pool in a running program, all in one step
    Set(act::Set),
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
        Command::Status(view) => view.show::<show::Status>("status", None, out),
        Command::Set(set) => set.run(out),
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
