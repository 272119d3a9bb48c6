//! What the endpoint tells of a program, and how each reply is printed.

use std::fmt::{self, Display};

use serde::Deserialize;

use super::table::{Table, duration, moment, or_dash};
use crate::report::Plain;

/// `status` lists this many of the incidents that have ended.
const PAST_INCIDENTS: usize = 10;

#[derive(Deserialize)]
pub(super) struct Status {
    pools: Vec<Pool>,
    // A fleet may still have programs too old to send these.
    #[serde(default)]
    incidents: Vec<Incident>,
    refused_reload: Option<String>,
}

#[derive(Deserialize)]
struct Pool {
    name: String,
    state: String,
    #[serde(default)]
    paused: bool,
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

#[derive(Deserialize)]
struct Incident {
    pool: String,
    trouble: String,
    since: f64,
    until: Option<f64>,
    summary: String,
    function: Option<String>,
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
                &if pool.paused { "paused" } else { &pool.state },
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
        table.fmt(f)?;

        if !self.incidents.is_empty() {
            let mut table = Table::new("since until pool trouble details");
            let (past, ongoing): (Vec<_>, _) =
                self.incidents.iter().partition(|it| it.until.is_some());
            for it in past[past.len().saturating_sub(PAST_INCIDENTS)..].iter().chain(&ongoing) {
                let until = it.until.map_or("now".to_owned(), |until| moment(Some(until)));
                let details =
                    format!("{} {}", it.summary, it.function.as_deref().unwrap_or_default());
                table.row(&[&moment(Some(it.since)), &until, &it.pool, &it.trouble, &details]);
            }
            write!(f, "\n{table}")?;
        }
        if let Some(error) = &self.refused_reload {
            writeln!(f, "\nThe last reload was refused:")?;
            error.lines().try_for_each(|line| writeln!(f, "{}", Plain(line)))?;
        }
        Ok(())
    }
}

#[derive(Deserialize)]
pub(super) struct Tasks {
    tasks: Vec<Task>,
    queued: usize,
}

#[derive(Deserialize)]
struct Task {
    id: String,
    function: String,
    age: Option<f64>,
    running: bool,
    state: String,
    key: Option<String>,
    tenant: Option<String>,
}

impl Display for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new("id function age key tenant state");
        for it in &self.tasks {
            let (key, tenant) = (or_dash(it.key.as_ref()), or_dash(it.tenant.as_ref()));
            table.row(&[&it.id, &it.function, &duration(it.age), &key, &tenant, &it.state]);
        }
        table.fmt(f)?;
        match self.queued.saturating_sub(self.tasks.iter().filter(|it| !it.running).count()) {
            0 => Ok(()),
            more => writeln!(f, "and {more} more that wait"),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Events {
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    at: f64,
    pool: Option<String>,
    kind: String,
    count: u64,
    function: Option<String>,
    message: String,
}

impl Display for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new("time pool kind count function message");
        for it in &self.events {
            let function = or_dash(it.function.as_ref());
            table.row(&[
                &moment(Some(it.at)),
                &or_dash(it.pool.as_ref()),
                &it.kind,
                &it.count,
                &function,
                &it.message,
            ]);
        }
        table.fmt(f)
    }
}

#[derive(Deserialize)]
pub(super) struct Schedules {
    schedules: Vec<Schedule>,
}

#[derive(Deserialize)]
struct Schedule {
    name: String,
    pool: String,
    timing: Option<String>,
    running: bool,
    next_run: Option<f64>,
    last_run: Option<f64>,
    duration: Option<f64>,
    outcome: Option<String>,
    error: Option<String>,
}

impl Display for Schedules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new("schedule pool timing next last took outcome error");
        for it in &self.schedules {
            table.row(&[
                &it.name,
                &it.pool,
                &it.timing.as_deref().unwrap_or("off"),
                &if it.running { "running".to_owned() } else { moment(it.next_run) },
                &moment(it.last_run),
                &duration(it.duration),
                &or_dash(it.outcome.as_ref()),
                &it.error.as_deref().unwrap_or_default(),
            ]);
        }
        table.fmt(f)
    }
}
