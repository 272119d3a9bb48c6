//! The commands that talk to a program's admin endpoint.

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::net::Ipv4Addr;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::Outcome;
use super::offline::Selection;
use crate::report::Plain;

#[derive(clap::Args)]
pub(super) struct Address {
    /// The endpoint, as in http://127.0.0.1:9100 [default: admin.listen in the configuration]
    #[arg(long)]
    url: Option<String>,
}

struct Client {
    agent: ureq::Agent,
    url: String,
    token: Option<String>,
}

impl Client {
    fn new(address: &Address) -> Result<Self, Box<dyn Error>> {
        let (url, token) = match &address.url {
            Some(url) => (url.clone(), std::env::var("POOLS_ADMIN__TOKEN").ok()),
            None => {
                let admin = Selection::default().load()?.0.admin;
                let mut listen = admin
                    .listen
                    .ok_or("error: `admin.listen` is not set here; give the endpoint with --url")?;
                if listen.ip().is_unspecified() {
                    listen.set_ip(Ipv4Addr::LOCALHOST.into());
                }
                (listen.to_string(), admin.token)
            }
        };
        if url.starts_with("https://") {
            return Err(
                "error: poolctl speaks plain HTTP; forward the endpoint's port to this machine"
                    .into(),
            );
        }
        let url = format!("http://{}", url.trim_start_matches("http://").trim_end_matches('/'));
        // No proxy and no redirects: the token goes to the endpoint and nowhere else.
        let config =
            ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let agent = config.timeout_global(Some(Duration::from_secs(15))).build().into();
        Ok(Self { agent, url, token: token.filter(|token| !token.trim().is_empty()) })
    }

    fn ask(&self, path: &str, body: Option<Value>) -> Result<Value, Box<dyn Error>> {
        let url = format!("{}/api/{path}", self.url);
        let mut request = ureq::http::Request::builder().uri(&url).method(if body.is_some() {
            "POST"
        } else {
            "GET"
        });
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {}", token.trim()));
        }
        let request = request
            .header("Content-Type", "application/json")
            .body(body.map(|body| body.to_string()).unwrap_or_default())?;
        let mut response = self
            .agent
            .run(request)
            .map_err(|error| format!("error: cannot reach {url}: {error}"))?;
        let text = response.body_mut().with_config().limit(256 << 20).read_to_string()?;
        if !response.status().is_success() {
            let lines: Vec<_> = text.lines().map(|line| Plain(line).to_string()).collect();
            let hint = if response.status() == 401 { "\nhelp: set POOLS_ADMIN__TOKEN" } else { "" };
            return Err(format!(
                "{url} answered {}\n{}{hint}",
                response.status(),
                lines.join("\n")
            )
            .into());
        }
        serde_json::from_str(&text)
            .map_err(|_| format!("error: {url} is not an admin endpoint").into())
    }
}

pub(super) fn status(address: &Address, watch: bool, json: bool, out: &mut impl Write) -> Outcome {
    let client = Client::new(address)?;
    loop {
        let status = client.ask("status", None)?;
        if json {
            writeln!(out, "{status}")?;
        } else {
            let clear_screen =
                if watch && io::stdout().is_terminal() { "\x1b[H\x1b[2J" } else { "" };
            writeln!(out, "{clear_screen}{}", table(&status))?;
        }
        if !watch {
            return Ok(());
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn table(status: &Value) -> String {
    let time = |seconds: &Value| {
        seconds
            .as_f64()
            .and_then(|it| Duration::try_from_secs_f64(it).ok())
            .map_or("-".to_owned(), |it| format!("{it:.1?}"))
    };
    let row = |pool: &Value| {
        let overrides = items(&pool["settings"]).filter(|setting| setting["is_override"] == true);
        let overrides: Vec<_> = overrides
            .map(|setting| format!("{}={}", text(&setting["key"]), text(&setting["value"])))
            .collect();
        let mut cells: Vec<_> =
            ["name", "state", "active", "threads", "core", "max", "queued", "capacity"]
                .map(|key| text(&pool[key]))
                .into();
        cells.extend(
            ["completed", "rejected", "discarded", "expired", "panicked"]
                .map(|key| text(&pool["outcomes"][key])),
        );
        cells.extend([
            time(&pool["queue_wait"]["p99"]),
            time(&pool["run_time"]["p99"]),
            text(&pool["suggested_size"]),
            overrides.join(" "),
        ]);
        cells
    };
    let headings = "pool state active threads core max queued capacity completed rejected discarded expired panicked wait-p99 run-p99 suggested overrides";
    let rows: Vec<Vec<_>> = [headings.split(' ').map(str::to_owned).collect()]
        .into_iter()
        .chain(items(&status["pools"]).map(row))
        .collect();
    let widths: Vec<_> = (0..rows[0].len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0))
        .collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:<width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}

pub(super) fn set(
    address: &Address,
    pool: &str,
    values: Vec<(String, String)>,
    clear: bool,
    dry_run: bool,
    out: &mut impl Write,
) -> Outcome {
    let mut set = Map::new();
    for (key, value) in values {
        if set.insert(key.clone(), Some(value).filter(|value| !value.is_empty()).into()).is_some() {
            return Err(format!("error: `{}` is given twice", Plain(key)).into());
        }
    }
    let answer = Client::new(address)?.ask(
        "change",
        Some(json!({ "pool": pool, "set": set, "clear": clear, "dry_run": dry_run })),
    )?;
    for change in items(&answer["changes"]) {
        writeln!(
            out,
            "{}: {} -> {}",
            text(&change["key"]),
            text(&change["old"]),
            text(&change["new"])
        )?;
    }
    if dry_run || items(&answer["changes"]).next().is_none() {
        writeln!(
            out,
            "{}",
            if dry_run { "dry run: nothing was changed" } else { "no value changed" }
        )?;
    }
    Ok(())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => Plain(text).to_string(),
        other => Plain(other).to_string(),
    }
}
