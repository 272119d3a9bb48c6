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
