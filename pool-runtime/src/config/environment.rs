//! Reads `POOLS_…` variables against the names that are known.

use std::collections::BTreeMap;

use super::document::{Entry, Section, check_name};
use super::keys::{self, KeyInfo, SELECTORS, Table};
use super::presets::BUILT_IN;
use super::{Layer, Origin, Problem, Problems, Program, Variables, suggest};

const SCHEDULES: &str = "schedules_";

/// A name as it is compared: in lower case, with each run of separators as one underscore.
fn squash(name: &str) -> String {
    let words: Vec<_> = name.split(['_', '-', '.', ' ']).filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}

/// The known names of one kind of entry, by their squashed form.
#[derive(Default)]
struct Names(BTreeMap<String, Vec<String>>);

impl Names {
    fn add(&mut self, name: &str) {
        let same = self.0.entry(squash(name)).or_default();
        if !same.iter().any(|known| known == name) {
            same.push(name.to_owned());
        }
    }
}

/// Each way to read `name` as an entry's squashed name and then a key of `table`.
fn readings(table: Table, name: &str) -> impl Iterator<Item = (&str, KeyInfo)> {
    keys::paths(table).filter_map(move |(path, key)| {
        Some((name.strip_suffix(&squash(path))?.strip_suffix('_')?, key))
    })
}

/// Whether Kubernetes made this variable for a Service whose name starts with `pools`.
fn is_service_link(name: &str) -> bool {
    let words: Vec<_> = name.split('_').collect();
    words.last() == Some(&"port")
        || words.ends_with(&["service", "host"])
        || words.windows(2).any(|pair| {
            pair == ["service", "port"] || (pair[0] == "port" && pair[1].parse::<u16>().is_ok())
        })
}

/// What the variables say, about the pools and schedules that the `files` and the `program` name.
pub(super) fn read(
    variables: &Variables,
    files: &[&Section],
    program: &Program,
    problems: &mut Problems,
) -> Section {
    let (mut pools, mut schedules) = (Names::default(), Names::default());
    let used = program.uses.iter().flatten().flat_map(|it| [Some(it.pool), it.fallback]).flatten();
    used.chain(BUILT_IN).for_each(|name| pools.add(name));
    for schedule in program.schedules.iter().flatten() {
        schedules.add(schedule.name);
        let on_pool = schedule.arguments.iter().filter(|(key, _)| *key == keys::ON_POOL.info.path);
        on_pool.for_each(|(_, pool)| pools.add(pool));
    }
    for section in files {
        section.schedules.keys().for_each(|name| schedules.add(name));
        for (name, entry) in &section.pools {
            pools.add(name);
            entry.layer.get(&keys::OVERFLOW_TO).inspect(|to| pools.add(to));
        }
    }
    Reader { pools, schedules, knows_program: program.parts.is_some(), problems }.read(variables)
}

struct Reader<'a> {
    pools: Names,
    schedules: Names,
    /// False if the program may have pools and schedules that are not among those above.
    knows_program: bool,
    problems: &'a mut Problems,
}

/// One variable: its real name, and what follows `POOLS_`, as written and squashed.
struct Variable<'a> {
    real: &'a str,
    written: String,
    name: String,
    value: &'a str,
}

impl Reader<'_> {
    fn read(mut self, variables: &Variables) -> Section {
        let variable = |(real, rest, value): (_, &str, _)| Variable {
            real,
            written: rest.to_lowercase(),
            name: squash(rest),
            value,
        };
        let variables: Vec<_> = variables
            .iter()
            .map(variable)
            .filter(|it| !SELECTORS.contains(&it.name.as_str()))
            .collect();
        variables.iter().for_each(|variable| self.learn_names(variable));
        let mut section = Section::default();
        variables.iter().for_each(|variable| self.assign(variable, &mut section));
        section
    }

    /// A preset declares its pool, and so does being named as an overflow.
    fn learn_names(&mut self, variable: &Variable<'_>) {
        for (pool, key) in readings(keys::POOL, &variable.name) {
            if key.path == keys::PRESET.info.path
                && !self.pools.0.contains_key(pool)
                && check_name(pool).is_ok()
            {
                self.pools.add(pool);
            } else if key.path == keys::OVERFLOW_TO.info.path
                && !self.pools.0.contains_key(&squash(variable.value))
            {
                self.pools.add(variable.value);
            }
        }
    }

    fn assign(&mut self, variable: &Variable<'_>, section: &mut Section) {
        let (name, origin) = (variable.name.as_str(), Origin::Variable(variable.real.to_owned()));
        let whole = |table, name: &str| {
            keys::paths(table).find(|(path, _)| squash(path) == name).map(|(_, key)| key)
        };
        if let Some(key) = whole(keys::TOP, name) {
            return section.top.set(key, variable.value, &origin, self.problems);
        }
        if let Some(key) = name.strip_prefix("defaults_").and_then(|name| whole(keys::POOL, name)) {
            return section.defaults.set(key, variable.value, &origin, self.problems);
        }
        let (table, names, entries, name) = match name.strip_prefix(SCHEDULES) {
            Some(name) => (keys::SCHEDULE, &self.schedules, &mut section.schedules, name),
            None => (keys::POOL, &self.pools, &mut section.pools, name),
        };
        let known = readings(table, name).flat_map(|(entry, key)| {
            names.0.get(entry).into_iter().flatten().map(move |it| (it, key))
        });
        let mut known: Vec<_> = known.collect();
        // A double underscore after the name says where it ends.
        let delimited = |(entry, _): &(&String, _)| {
            variable.written.replace('-', "_").contains(&format!("{}__", squash(entry)))
        };
        if known.len() > 1 && known.iter().any(delimited) {
            known.retain(delimited);
        }
        // `…_QUEUE_TIMEOUT` and `…_BACKOFF_MAX` are first read as `queue_timeout` and as `max`.
        let is_first_choice = |(_, key): &(_, KeyInfo)| {
            ![keys::TIMEOUT.info.path, keys::MAX_BACKOFF.info.path].contains(&key.path)
        };
        if known.iter().any(is_first_choice) {
            known.retain(is_first_choice);
        }
        match known[..] {
            [(entry, key)] => {
                let entry = entries
                    .entry(entry.clone())
                    .or_insert_with(|| Entry { origin: origin.clone(), layer: Layer::default() });
                entry.layer.set(key, variable.value, &origin, self.problems);
            }
            [(one, first), (other, second), ..] => {
                let (first, second) = (first.path, second.path);
                let message =
                    format!("this could set `{first}` of `{one}` or `{second}` of `{other}`");
                let help = "put two underscores after the name, or rename one of them";
                self.problems.refuse(&[&origin], message, help);
            }
            [] => self.explain_stray(variable, table, name, &origin),
        }
    }

    fn explain_stray(
        &mut self,
        variable: &Variable<'_>,
        table: Table,
        name: &str,
        origin: &Origin,
    ) {
        if let Some(rest) =
            name.strip_prefix("pools_").filter(|rest| readings(table, rest).next().is_some())
        {
            let help = format!("did you mean POOLS_{}?", rest.to_uppercase());
            return self.problems.refuse(
                &[origin],
                "a pool's name comes straight after `POOLS_`",
                help,
            );
        }
        let (real, deliberate) = (variable.real, variable.written.contains("__"));
        if !deliberate && is_service_link(&variable.name) {
            return;
        }
        let is_pool = !variable.name.starts_with(SCHEDULES);
        let (names, what) =
            if is_pool { (&self.pools, "pool") } else { (&self.schedules, "schedule") };
        let reading = readings(table, name).min_by_key(|(entry, _)| entry.len());
        let delimited =
            reading.is_some_and(|(entry, _)| variable.written.contains(&format!("{entry}__")));
        let groups = [("defaults", keys::POOL), ("admin", keys::TOP)];
        let owners = names.0.keys().map(|owner| (owner.as_str(), table)).chain(groups);
        let owner = owners.filter_map(|(owner, table)| {
            Some((owner, table, name.strip_prefix(owner)?.strip_prefix('_')?))
        });
        let problem = match (reading, owner.max_by_key(|(owner, ..)| owner.len()).filter(|_| !delimited)) {
            (_, Some((owner, table, key))) => {
                let group = if owner == "admin" { "admin." } else { "" };
                let paths: Vec<_> = keys::paths(table).map(|(path, _)| path.trim_start_matches(group).replace('.', "__").to_uppercase()).collect();
                let help = match suggest::nearest(key, paths.iter().map(String::as_str)) {
                    Some(path) => format!("did you mean `{path}`?"),
                    None => keys::help_for(table, &format!("{group}{key}"), &[]),
                };
                Problem::new(format_args!("`{owner}` has no key `{key}`")).help(help)
            }
            (Some((entry, _)), None) => {
                let known = || names.0.values().flatten().map(String::as_str);
                if !self.knows_program && suggest::nearest(entry, known()).is_none() {
                    return self.problems.notes.push(format!("{real} is not checked: it needs the program to use a {what} `{entry}`"));
                }
                let declare = if is_pool { "; to declare a pool here, set its `PRESET`" } else { "" };
                let help = suggest::choices(entry, &format!("{what}s"), known());
                Problem::new(format_args!("there is no {what} `{entry}`")).help(format_args!("{help}{declare}"))
            }
            (None, None) if deliberate => Problem::new(format_args!("this names no {what} and key"))
                .help("write `POOLS_<POOL>__<KEY>`, as in `POOLS_IO__MAX`, or `POOLS_SCHEDULES__<NAME>__<KEY>`"),
            (None, None) => {
                let near = suggest::nearest(name, SELECTORS.into_iter().chain(keys::TOP.iter().map(|key| key.path)));
                let hint = near.map(|near| format!("; did you mean POOLS_{}?", near.replace('.', "__").to_uppercase()));
                return self.problems.notes.push(format!("{real} is not a setting, and is ignored{}", hint.unwrap_or_default()));
            }
        };
        self.problems.add(problem.at(origin));
    }
}
