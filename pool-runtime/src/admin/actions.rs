//! The requests that change something. Each leaves an event.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::service::{Refusal, Service};
use crate::pool::EventKind;
use crate::report::Plain;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Change {
    pool: String,
    /// `null` clears one key's override.
    #[serde(default)]
    set: BTreeMap<String, Value>,
    /// Clears every override.
    #[serde(default)]
    clear: bool,
    #[serde(default)]
    dry_run: bool,
}

pub(super) fn change(service: &Service, request: Change) -> Result<Value, Refusal> {
    let Change { pool, set, clear, dry_run } = request;
    if clear != set.is_empty() {
        return Err(Refusal("give either keys in `set`, or `clear: true`".into()));
    }
    let text = |value| match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    };
    let values: Vec<_> = set.into_iter().map(|(key, value)| (key, text(value))).collect();
    let changes = if clear {
        service.registry.clear_overrides(&pool, dry_run)?
    } else {
        let values = values.iter().map(|(key, value)| (key.as_str(), value.as_deref()));
        service.registry.set(&pool, values, dry_run)?
    };
    // A value that changes is an event already.
    if !dry_run && changes.is_empty() {
        let message = format_args!(
            "overrides were {}, and no value changed",
            if clear { "cleared" } else { "set" }
        );
        service.pool(&pool)?.engine().emit(EventKind::Action, None, message);
    }
    Ok(json!({ "changes": changes, "dry_run": dry_run }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cancel {
    pool: String,
    task: Option<String>,
    function: Option<String>,
}

pub(super) fn cancel(service: &Service, request: Cancel) -> Result<Value, Refusal> {
    let pool = service.pool(&request.pool)?;
    let cancelled = match (request.task, request.function) {
        (Some(id), None) => {
            let wrong = |_| {
                Refusal(format!("`{}` is not a task's id; `poolctl tasks` lists them", Plain(&id)))
            };
            usize::from(pool.cancel(id.parse().map_err(wrong)?))
        }
        (None, Some(function)) => pool.cancel_function(&function),
        _ => return Err(Refusal("give either `task` or `function`".into())),
    };
    Ok(json!({ "cancelled": cancelled }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OnPool {
    pool: String,
}

pub(super) fn pause(service: &Service, request: OnPool) -> Result<Value, Refusal> {
    let pool = service.pool(&request.pool)?;
    pool.pause();
    Ok(json!({ "paused": pool.stats().paused }))
}

pub(super) fn resume(service: &Service, request: OnPool) -> Result<Value, Refusal> {
    let pool = service.pool(&request.pool)?;
    pool.resume();
    Ok(json!({ "paused": pool.stats().paused }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Run {
    schedule: String,
}

pub(super) fn run(service: &Service, request: Run) -> Result<Value, Refusal> {
    let schedules = service.registry.schedules();
    let Some(schedule) = schedules.iter().find(|it| it.name() == request.schedule) else {
        let name = Plain(request.schedule);
        return Err(Refusal(format!(
            "there is no schedule `{name}`; `poolctl schedules` lists them"
        )));
    };
    schedule.run_now().map_err(|error| Refusal(error.to_string()))?;
    let (name, pool) = (schedule.name(), service.pool(&schedule.status().pool)?);
    pool.engine().emit(
        EventKind::Action,
        Some(name),
        format_args!("`{name}` was asked to run now"),
    );
    Ok(json!({ "requested": name }))
}
