//! The commands that change a running program.

use std::io::Write;

use serde::Deserialize;
use serde_json::{Map, json};

use super::Outcome;
use super::client::Address;
use super::table::or_dash;
use crate::report::Plain;

#[derive(clap::Args)]
pub(super) struct Set {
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
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, as in max=64")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

#[derive(Deserialize)]
struct Changed {
    changes: Vec<Change>,
    dry_run: bool,
}

#[derive(Deserialize)]
struct Change {
    key: String,
    old: Option<String>,
    new: Option<String>,
}

impl Set {
    pub fn run(self, out: &mut impl Write) -> Outcome {
        let Self { address, pool, values, clear, dry_run } = self;
        let mut set = Map::new();
        for (key, value) in values {
            let value = Some(value).filter(|value| !value.is_empty());
            if set.insert(key.clone(), value.into()).is_some() {
                return Err(format!("error: `{}` is given twice", Plain(key)).into());
            }
        }
        let request = json!({ "pool": pool, "set": set, "clear": clear, "dry_run": dry_run });
        let Changed { changes, dry_run } = address.client()?.post("change", &request)?;
        for Change { key, old, new } in &changes {
            let (old, new) = (or_dash(old.as_ref()), or_dash(new.as_ref()));
            writeln!(out, "{}", Plain(format_args!("{key}: {old} -> {new}")))?;
        }
        if dry_run {
            writeln!(out, "dry run: nothing was changed")?;
        } else if changes.is_empty() {
            writeln!(out, "no value changed")?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(super) struct OnPool {
    #[command(flatten)]
    address: Address,
    /// The pool's name
    pool: String,
}

impl OnPool {
    /// Does `action`, which is `pause` or `resume`.
    pub fn switch(self, action: &str, out: &mut impl Write) -> Outcome {
        #[derive(Deserialize)]
        struct Reply {
            paused: bool,
        }

        let Reply { paused } =
            self.address.client()?.post(action, &json!({ "pool": self.pool }))?;
        Ok(writeln!(
            out,
            "{} is {}",
            Plain(self.pool),
            if paused { "paused" } else { "not paused" }
        )?)
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub(super) struct Cancel {
    #[command(flatten)]
    on: OnPool,
    /// The task's id, from `poolctl tasks`
    #[arg(long, value_name = "ID", group = "target")]
    task: Option<String>,
    /// The function's name, from `poolctl tasks`
    #[arg(long, value_name = "NAME", group = "target")]
    function: Option<String>,
}

impl Cancel {
    pub fn run(self, out: &mut impl Write) -> Outcome {
        #[derive(Deserialize)]
        struct Reply {
            cancelled: usize,
        }

        let request = json!({ "pool": self.on.pool, "task": self.task, "function": self.function });
        match self.on.address.client()?.post("cancel", &request)? {
            Reply { cancelled: 0 } => {
                Err("error: no such task is running or waiting; `poolctl tasks` lists them".into())
            }
            Reply { cancelled: 1 } => Ok(writeln!(out, "cancelled 1 task")?),
            Reply { cancelled } => Ok(writeln!(out, "cancelled {cancelled} tasks")?),
        }
    }
}

#[derive(clap::Args)]
pub(super) struct Run {
    #[command(flatten)]
    address: Address,
    /// The schedule's name, from `poolctl schedules`
    schedule: String,
}

impl Run {
    pub fn run(self, out: &mut impl Write) -> Outcome {
        #[derive(Deserialize)]
        struct Reply {
            requested: String,
        }

        let request = json!({ "schedule": self.schedule });
        let Reply { requested } = self.address.client()?.post("run", &request)?;
        Ok(writeln!(out, "asked {} to run now", Plain(requested))?)
    }
}
