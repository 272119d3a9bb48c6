//! `poolctl`.

mod act;
mod client;
mod offline;
mod replies;
mod show;
mod table;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use offline::Selection;
use show::View;

type Outcome = Result<(), Box<dyn Error>>;

/// Checks and explains pools.yaml, and shows and controls the pools of a running program.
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
    /// Show the pools of a running program, and what is wrong with them
    Status(View),
    /// List a pool's running tasks, and its oldest waiting ones
    Tasks {
        /// The pool's name
        pool: String,
        #[command(flatten)]
        view: View,
    },
    /// List recent events: saturation, stuck tasks, failures, changes and actions
    Events {
        /// Only this pool's
        pool: Option<String>,
        #[command(flatten)]
        view: View,
    },
    /// List the schedules, with their last and next runs
    Schedules(View),
    /// Override keys of a pool in a running program, all in one step
    Set(act::Set),
    /// Cancel one task, or all of a function's
    Cancel(act::Cancel),
    /// Have a pool queue its tasks, and start none
    Pause(act::OnPool),
    /// Have a paused pool start tasks again
    Resume(act::OnPool),
    /// Run a schedule now
    Run(act::Run),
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
        Command::Status(view) => view.show::<replies::Status>("status", None, out),
        Command::Tasks { pool, view } => view.show::<replies::Tasks>("tasks", Some(&pool), out),
        Command::Events { pool, view } => {
            view.show::<replies::Events>("events", pool.as_deref(), out)
        }
        Command::Schedules(view) => view.show::<replies::Schedules>("schedules", None, out),
        Command::Set(set) => set.run(out),
        Command::Cancel(cancel) => cancel.run(out),
        Command::Pause(pool) => pool.switch("pause", out),
        Command::Resume(pool) => pool.switch("resume", out),
        Command::Run(run) => run.run(out),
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
