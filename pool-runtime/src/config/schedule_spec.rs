//! The rules between one schedule's keys.

use super::keys::{self, CRON, ENABLED, EVERY, FIXED_DELAY, INITIAL_DELAY, MISSED, ON_POOL, ZONE};
use super::stack::Stack;
use super::{Layer, Origin, Problem, Problems, ScheduleUse, Setting};
use crate::schedule::{Rule, Timing};

#[derive(Clone)]
pub(crate) struct ResolvedSchedule {
    pub pool: String,
    pub pool_origin: Origin,
    /// `None` if it is off.
    pub timing: Option<Timing>,
    pub settings: Vec<Setting>,
}

impl ScheduleUse {
    pub(super) fn layer(&self, problems: &mut Problems) -> Layer {
        let mut layer = Layer::default();
        for (path, text) in self.arguments {
            let key = keys::find(keys::SCHEDULE, path).expect("the attribute's arguments are keys");
            layer.set(key, text, &self.origin, problems);
        }
        layer
    }
}

pub(super) fn resolve_schedule(
    name: &str,
    stack: &Stack<'_>,
    problems: &mut Problems,
) -> ResolvedSchedule {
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
            problems.add(
                Problem::new(message).at(found.origin).at(choice.origin).help("remove one of them"),
            );
        }
    }
    let zone = || stack.value(&ZONE).unwrap_or(jiff::tz::TimeZone::UTC);
    let rule = (stack.value(&EVERY).filter(|_| is_chosen(EVERY.info)).map(Rule::Every))
        .or_else(|| {
            stack.value(&FIXED_DELAY).filter(|_| is_chosen(FIXED_DELAY.info)).map(Rule::FixedDelay)
        })
        .or_else(|| Some(Rule::Cron(stack.value(&CRON)?, zone())));
    let timing = |rule| {
        let timing = Timing::new(rule).missed(stack.value(&MISSED).unwrap_or_default());
        stack.value(&INITIAL_DELAY).into_iter().fold(timing, Timing::initial_delay)
    };
    let pool = stack.find(&ON_POOL);
    ResolvedSchedule {
        pool_origin: pool.as_ref().map_or(Origin::BuiltIn, |pool| pool.origin.clone()),
        pool: pool.map_or_else(|| "timers".to_owned(), |pool| pool.value),
        timing: rule.filter(|_| stack.value(&ENABLED) != Some(false)).map(timing),
        settings: written()
            .filter(|(key, _)| applies(*key))
            .map(|(key, found)| stack.explain(key, found.value, ""))
            .collect(),
    }
}
