//! The rules between one schedule's keys.

use std::collections::{BTreeMap, BTreeSet};

use super::document::Section;
use super::keys::{self, CRON, EVERY, FIXED_DELAY, Keys, MISSED, ON_POOL, ScheduleKeys, ZONE};
use super::stack::Stack;
use super::{Layer, Origin, Problems, Program, ScheduleUse, Setting, suggest};
use crate::schedule::Timing;

#[derive(Clone)]
pub(crate) struct ResolvedSchedule {
    pub pool: String,
    pub pool_origin: Origin,
    /// `None` if it is off.
    pub timing: Option<Timing>,
    pub settings: Vec<Setting>,
}

impl ScheduleUse {
    fn layer(&self, problems: &mut Problems) -> Layer {
        let mut layer = Layer::default();
        for (path, text) in self.arguments {
            let key = keys::find(keys::SCHEDULE, path).expect("the attribute's arguments are keys");
            layer.set(key, text, &self.origin, problems);
        }
        layer
    }
}

pub(super) fn resolve_schedules(
    sections: &[&Section],
    program: &Program,
    problems: &mut Problems,
) -> BTreeMap<String, ResolvedSchedule> {
    let mut annotated = BTreeMap::new();
    for it in program.schedules.iter().flatten() {
        if let Some((first, _)) = annotated.insert(it.name, (&it.origin, it.layer(problems))) {
            let message = format!("two schedules are named `{}`", it.name);
            problems.refuse(&[first, &it.origin], message, "give one of them `name = \"...\"`");
        }
    }
    let configured = sections.iter().flat_map(|section| &section.schedules);
    for (name, entry) in configured.clone().filter(|it| !annotated.contains_key(it.0.as_str())) {
        if program.schedules.is_some() {
            let message = format!("no `#[scheduled]` function is named `{name}`");
            let help = suggest::choices(name, "schedules", annotated.keys().copied());
            problems.refuse(&[&entry.origin], message, help);
        } else if program.parts.is_none() {
            let note = format!("the schedule `{name}` is not checked: the program must have it");
            problems.notes.push(format!("{}: {note}", entry.origin));
        }
    }
    let names: BTreeSet<_> =
        configured.map(|(name, _)| name.as_str()).chain(annotated.keys().copied()).collect();
    let resolve = |name: &str| {
        let attribute = annotated.get(name).map(|(_, layer)| layer);
        let overrides = sections.iter().filter_map(|it| Some(&it.schedules.get(name)?.layer));
        let stack = Stack::new(attribute.into_iter().chain(overrides));
        (name.to_owned(), resolve_schedule(name, &stack, problems))
    };
    names.into_iter().map(resolve).collect()
}

fn resolve_schedule(name: &str, stack: &Stack<'_>, problems: &mut Problems) -> ResolvedSchedule {
    stack.check(problems);
    let mut rules: Vec<_> = [EVERY.info, FIXED_DELAY.info, CRON.info]
        .into_iter()
        .filter_map(|key| Some((key, stack.written(key)?)))
        .collect();
    rules.sort_by_key(|(_, found)| std::cmp::Reverse(found.rank));
    let chosen = rules.first();
    let is_chosen = |key: keys::KeyInfo| chosen.is_some_and(|(chosen, _)| chosen.path == key.path);
    let applies = |key: keys::KeyInfo| match key.path {
        path if path == ZONE.info.path => is_chosen(CRON.info),
        path if path == MISSED.info.path => !is_chosen(FIXED_DELAY.info),
        _ => is_chosen(key) || !rules.iter().any(|(rule, _)| rule.path == key.path),
    };
    let written = || keys::SCHEDULE.iter().filter_map(|key| Some((*key, stack.written(*key)?)));
    if let Some((rule, choice)) = chosen.filter(|_| !stack.is_flawed()) {
        for (key, found) in
            written().filter(|(key, found)| !applies(*key) && found.rank >= choice.rank)
        {
            let message =
                format!("schedule `{name}`: `{}` does not go with `{}`", key.path, rule.path);
            problems.refuse(&[found.origin, choice.origin], message, "remove one of them");
        }
    }
    let keys: ScheduleKeys = stack.bind();
    let timing = (keys.every.filter(|_| is_chosen(EVERY.info)).map(Timing::every))
        .or_else(|| {
            keys.fixed_delay.filter(|_| is_chosen(FIXED_DELAY.info)).map(Timing::fixed_delay)
        })
        .or_else(|| Timing::cron(keys.cron.as_ref()?, &keys.zone).ok())
        .map(|timing| {
            keys.initial_delay
                .into_iter()
                .fold(timing.missed(keys.missed).jitter(keys.jitter), Timing::initial_delay)
        })
        .map(|timing| keys.timeout.into_iter().fold(timing, Timing::timeout));
    let shown =
        keys.shown().into_iter().filter(|(key, _)| applies(*key) && stack.written(*key).is_some());
    ResolvedSchedule {
        settings: shown.filter_map(|(key, value)| Some(stack.explain(key, value?, ""))).collect(),
        timing: timing.filter(|_| keys.enabled),
        pool_origin: stack.origin(ON_POOL.info).clone(),
        pool: keys.pool,
    }
}
