//! Checks the places that name a pool.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::document::Section;
use super::presets::BUILT_IN;
use super::{Config, ConfigErrorKind, Origin, Problem, Problems, Program, suggest};
use crate::spec::Rejection;

impl Config {
    /// The pool that the pool of this name overflows to.
    pub fn overflow_of(&self, name: &str) -> Option<&str> {
        let Rejection::Overflow { to } = &self.pools.get(name)?.spec.rejection else { return None };
        Some(to)
    }

    pub(super) fn check_references(&self, program: &Program, problems: &mut Problems) {
        let find = |who: String, name: &str, origin: &Origin, problems: &mut Problems| {
            if !self.pools.contains_key(name) {
                let known = self.pools.keys().map(String::as_str).filter(|_| !problems.is_full());
                problems.add(unknown_pool(who, name, known).at(origin));
            }
            self.pools.get(name)
        };
        for it in program.uses.iter().flatten() {
            let name = it.choose(|name| self.pools.contains_key(name));
            if let Some(pool) = find(format!("`{}`", it.function), name, &it.origin, problems) {
                it.check(name, &pool.spec, problems);
            }
        }
        for (name, schedule) in &self.schedules {
            find(format!("schedule `{name}`"), &schedule.pool, &schedule.pool_origin, problems);
        }
        for (name, pool) in &self.pools {
            if let Some(to) = self.overflow_of(name) {
                find(format!("the overflow of `{name}`"), to, &pool.overflow_origin, problems);
            }
        }
    }

    pub(super) fn check_overflow_cycles(&self, problems: &mut Problems) {
        let mut visited = BTreeSet::new();
        for start in self.pools.keys() {
            let onward = std::iter::successors(Some(start.as_str()), |name| self.overflow_of(name));
            let path: Vec<_> = onward.take_while(|name| visited.insert(*name)).collect();
            let Some(back) = path.last().and_then(|last| self.overflow_of(last)) else { continue };
            if let Some(entry) = path.iter().position(|name| *name == back) {
                let cycle = path[entry..].join(" -> ");
                let message = format!("pools overflow in a cycle: {cycle} -> {back}");
                let origin = &self.pools[back].overflow_origin;
                problems.refuse(&[origin], message, "give one of them another policy");
            }
        }
    }
}

pub(crate) fn unknown_pool<'a>(
    who: impl Display,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Problem {
    let help = suggest::choices(name, "pools", known);
    Problem::new(format_args!("{who} names the pool `{name}`, which is not declared"))
        .kind(ConfigErrorKind::UnknownPool)
        .help(format_args!("{help}; or declare it under `pools:`"))
}

/// `IO` beside `io` is a slip that would leave `io` as it was.
pub(super) fn check_letter_case(sections: &[&Section], problems: &mut Problems) {
    let mut known: BTreeMap<_, &str> = BUILT_IN.map(|name| (name.to_owned(), name)).into();
    for (name, entry) in sections.iter().flat_map(|section| &section.pools) {
        let other = *known.entry(name.to_lowercase()).or_insert(name);
        if other != name {
            let message = format!("pool `{name}` differs from `{other}` only in letter case");
            let help = format!("write `{other}`, or choose another name");
            problems.refuse(&[&entry.origin], message, help);
        }
    }
}
