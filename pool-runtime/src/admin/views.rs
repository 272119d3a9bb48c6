//! The requests that read, answered in JSON. Times are in seconds, and moments are Unix times.

use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};

use super::guard::Access;
use super::history::{Incident, Log, unix_time};
use super::service::{Refusal, Service};
use crate::config::Setting;
use crate::pool::{Pool, TaskState};

/// The dashboard gets this many events, and past incidents, of the pools that are not selected.
const OF_OTHER_POOLS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Scope {
    pool: Option<String>,
    /// Leaves out the history up to this moment.
    #[serde(default)]
    after: f64,
}

impl Scope {
    /// The pool that is named, or all of them.
    fn pools(&self, service: &Service) -> Result<Vec<Pool>, Refusal> {
        match &self.pool {
            Some(name) => Ok(vec![service.pool(name)?]),
            None => Ok(service.registry.pools()),
        }
    }

    fn one_pool(&self, service: &Service) -> Result<Pool, Refusal> {
        service.pool(self.pool.as_deref().ok_or(Refusal("name a pool, as in ?pool=io".into()))?)
    }
}

pub(super) fn status(service: &Service, scope: Scope, _: Access) -> Result<Value, Refusal> {
    let pools = scope.pools(service)?;
    let incidents = service.history.read().incidents(&pools);
    let mut reply = process(service);
    reply["pools"] = pools.iter().map(|pool| pool_status(service, pool)).collect();
    reply["incidents"] = json!(incidents);
    Ok(reply)
}

pub(super) fn tasks(service: &Service, scope: Scope, access: Access) -> Result<Value, Refusal> {
    let pool = scope.one_pool(service)?;
    Ok(json!({ "tasks": live_tasks(&pool, access), "queued": pool.stats().queued }))
}

pub(super) fn events(service: &Service, scope: Scope, _: Access) -> Result<Value, Refusal> {
    let pools = scope.pools(service)?;
    Ok(json!({ "events": service.history.read().events(&pools) }))
}

pub(super) fn history(service: &Service, scope: Scope, _: Access) -> Result<Value, Refusal> {
    let pool = scope.one_pool(service)?;
    Ok(json!({ "history": service.history.read().points(&pool, scope.after) }))
}

pub(super) fn schedules(service: &Service, _: Scope, _: Access) -> Result<Value, Refusal> {
    Ok(json!({ "schedules": schedule_statuses(service) }))
}

/// All that the page shows: a line for each pool, and the selected one in detail.
pub(super) fn dashboard(service: &Service, scope: Scope, access: Access) -> Result<Value, Refusal> {
    let pools = service.registry.pools();
    let is_selected = |name: &str| scope.pool.as_deref() == Some(name);
    let log = service.history.read();
    let mut reply = process(service);
    reply["pools"] = pools.iter().map(|pool| pool_summary(service, &log, pool)).collect();
    let matters = |it: &Incident| it.until.is_none() || is_selected(&it.pool);
    reply["incidents"] = json!(thin_out(log.incidents(&pools), matters));
    reply["events"] =
        json!(thin_out(log.events(&pools), |it| it.pool.as_deref().is_none_or(is_selected)));
    let selected = pools.iter().find(|pool| is_selected(pool.name()));
    let selected = selected.map(|pool| (pool, log.points(pool, scope.after)));
    drop(log);
    reply["selected"] = json!(selected.map(|(pool, history)| json!({
        "status": pool_status(service, pool),
        "tasks": live_tasks(pool, access),
        "history": history,
    })));
    reply["schedules"] = schedule_statuses(service);
    reply["access"] = json!(access);
    Ok(reply)
}

/// Keeps the latest few items, and those before them that matter.
fn thin_out<T>(mut items: Vec<T>, matters: impl Fn(&T) -> bool) -> Vec<T> {
    let latest = items.split_off(items.len().saturating_sub(OF_OTHER_POOLS));
    items.into_iter().filter(matters).chain(latest).collect()
}

fn process(service: &Service) -> Value {
    json!({
        "time": unix_time(SystemTime::now()),
        "started": service.history.started,
        "profile": service.registry.version().explanation.profile,
        "refused_reload": service.registry.refused_reload().map(|error| error.to_string()),
    })
}

fn pool_summary(service: &Service, log: &Log, pool: &Pool) -> Value {
    let version = service.registry.version();
    let mut settings = version.explanation.pools.get(pool.name()).into_iter().flatten();
    let stats = pool.stats();
    json!({
        "name": pool.name(),
        "state": stats.state,
        "paused": stats.paused,
        "core": stats.core,
        "max": stats.max,
        "threads": stats.threads,
        "active": stats.active,
        "queued": stats.queued,
        "capacity": stats.capacity,
        "submitted": stats.submitted,
        "overridden": settings.any(|it: &Setting| it.is_override),
        "latest": log.latest(pool),
    })
}

/// A `Status`, with its counts at the top and the pool's settings beside them.
fn pool_status(service: &Service, pool: &Pool) -> Value {
    let status = pool.status();
    let mut reply = json!(status);
    if let Some(fields) = reply.as_object_mut()
        && let Some(Value::Object(counts)) = fields.remove("stats")
    {
        fields.extend(counts);
    }
    reply["outcomes"] = json!(status.stats.outcomes());
    reply["settings"] = json!(service.registry.version().explanation.pools.get(pool.name()));
    reply
}

fn live_tasks(pool: &Pool, access: Access) -> Value {
    // Keys and tenants are the data of the program's users.
    let guarded = |text: Option<String>| text.filter(|_| access == Access::Granted);
    let tasks = pool.tasks().into_iter().map(|task| {
        json!({
            "id": task.id,
            "function": task.function,
            "age": task.age.map(|age| age.as_secs_f64()),
            "running": matches!(task.state, TaskState::Running { .. }),
            "state": task.state.to_string(),
            "key": guarded(task.key),
            "tenant": guarded(task.tenant),
        })
    });
    tasks.collect()
}

fn schedule_statuses(service: &Service) -> Value {
    service.registry.schedules().iter().map(|schedule| json!(schedule.status())).collect()
}
