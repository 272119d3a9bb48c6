//! A whole program's configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use super::document::Section;
use super::environment::{Names, Reader};
use super::keys::*;
use super::pool_spec::note_outranked_defaults;
use super::schedule_spec::{ResolvedSchedule, resolve_schedule};
use super::stack::Stack;
use super::values::{MAX_THREADS, show_limit};
use super::{ConfigError, ConfigErrorKind, fold, resolve_pool, suggest};
use super::{
    Explanation, Inputs, Layer, Origin, PoolLayers, Problem, Problems, Program, ResolvedPool,
    Setting, Source,
};
use crate::spec::{DEFAULT_SHUTDOWN_TIMEOUT, Rejection};

/// The pools that a program has without a file.
const BUILT_IN: [(&str, &[(KeyInfo, &str)]); 3] = [
    ("cpu", &[(PRESET.info, "fixed"), (POLICY.info, "block")]),
    (
        "io",
        &[
            (CORE.info, "cpus * 2"),
            (MAX.info, "64"),
            (GROWTH.info, "threads_first"),
            (POLICY.info, "block"),
        ],
    ),
    ("timers", &[(PRESET.info, "scheduled")]),
];

#[derive(Clone, PartialEq)]
pub(crate) struct AdminSpec {
    pub listen: Option<SocketAddr>,
    pub token: Option<String>,
    pub hosts: Vec<String>,
}

pub(crate) struct Config {
    pub pools: BTreeMap<String, ResolvedPool>,
    pub schedules: BTreeMap<String, ResolvedSchedule>,
    pub watch: bool,
    pub shutdown_timeout: Option<Duration>,
    pub admin: AdminSpec,
    settings: Vec<Setting>,
    profile: Option<String>,
    cpus: usize,
}

impl Config {
    /// Fails with `problems`, and any that it finds itself.
    pub fn checked(
        inputs: &Inputs,
        program: &Program,
        overrides: &BTreeMap<String, Layer>,
        mut problems: Problems,
    ) -> Result<(Self, Explanation), ConfigError> {
        let config = Self::resolve(inputs, program, overrides, &mut problems);
        let explanation = config.explain(inputs, problems.check()?);
        Ok((config, explanation))
    }

    /// The result means nothing unless `problems` stays empty.
    fn resolve(
        inputs: &Inputs,
        program: &Program,
        overrides: &BTreeMap<String, Layer>,
        problems: &mut Problems,
    ) -> Self {
        let (profile, mut sections) = select_sections(inputs, problems);
        let environment = read_environment(inputs, &sections, program, problems);
        sections.push(&environment);
        let (sections, blank) = (&sections[..], Layer::default());
        let cpus = cpus(inputs, problems);
        program.check_parts(problems);

        let top = Stack::new(sections.iter().map(|section| &section.top));
        let mut config = Self {
            pools: BTreeMap::new(),
            schedules: resolve_schedules(sections, program, problems),
            watch: top.value(&WATCH).unwrap_or(false),
            shutdown_timeout: top.value(&SHUTDOWN_TIMEOUT).flatten(),
            admin: AdminSpec {
                listen: top.value(&LISTEN),
                token: top.value(&TOKEN),
                hosts: top.value(&HOSTS).unwrap_or_default(),
            },
            settings: Vec::new(),
            profile,
            cpus,
        };
        config.check_top(&top, inputs, program, problems);

        let declared = sections.iter().flat_map(|section| section.pools.keys().map(String::as_str));
        for name in declared.chain(BUILT_IN.map(|(name, _)| name)).collect::<BTreeSet<_>>() {
            let is_replaced = inputs.documents.iter().any(|it| it.base.pools.contains_key(name));
            let built_in = BUILT_IN.iter().find(|(known, _)| *known == name && !is_replaced);
            let built_in = built_in
                .map(|(_, values)| Layer::trusted(&Origin::BuiltIn, values.iter().copied()));
            let own = sections
                .iter()
                .filter_map(|section| Some(&section.pools.get(name)?.layer))
                .chain(overrides.get(name));
            let layers = PoolLayers {
                under: built_in
                    .iter()
                    .chain(sections.iter().map(|section| &section.defaults))
                    .collect(),
                // A built-in pool is declared by what is built in, and all else overrides it.
                own: built_in.iter().map(|_| &blank).chain(own).collect(),
            };
            let mut pool = resolve_pool(name, &layers, cpus, program, problems);
            pool.spec.shutdown_timeout =
                config.shutdown_timeout.unwrap_or(DEFAULT_SHUTDOWN_TIMEOUT);
            config.pools.insert(name.to_owned(), pool);
        }
        note_outranked_defaults(
            &Stack::new(sections.iter().map(|section| &section.defaults)),
            problems,
        );
        check_letter_case(sections, problems);
        config.check_references(program, problems);
        config.check_overflow_cycles(problems);
        config
    }

    fn check_top(
        &mut self,
        top: &Stack<'_>,
        inputs: &Inputs,
        program: &Program,
        problems: &mut Problems,
    ) {
        let mut refuse = |key: KeyInfo, message: &str, help: &str| {
            problems.add(
                Problem::new(message)
                    .at(top.written(key).map_or(&Origin::BuiltIn, |found| found.origin))
                    .help(help),
            );
        };
        // `poolctl` cannot tell which features the program has.
        let is_program = program.parts.is_some();
        if self.admin.listen.is_some() && is_program && cfg!(not(feature = "admin")) {
            refuse(
                LISTEN.info,
                "`admin.listen` is set, but this program has no admin endpoint",
                "build it with pool-runtime's feature `admin`",
            );
        }
        if self.admin.listen.is_some_and(|address| !address.ip().is_loopback())
            && self.admin.token.is_none()
            && !top.is_flawed()
        {
            refuse(
                LISTEN.info,
                "`admin.listen` reaches beyond loopback, which needs a token",
                "set POOLS_ADMIN__TOKEN",
            );
        }
        if self.watch && is_program && cfg!(not(feature = "watch")) {
            refuse(
                WATCH.info,
                "`watch` is set, but this program cannot watch files",
                "build it with pool-runtime's feature `watch`",
            );
        }
        if self.watch && matches!(inputs.sources.main, Source::Figment(_)) {
            refuse(
                WATCH.info,
                "`watch` is set, but a figment cannot read its files again",
                "give `init_with` the function that makes it",
            );
        }
        if self.watch
            && inputs.files.is_empty()
            && matches!(inputs.sources.main, Source::Function(_))
        {
            problems
                .notes
                .push("`watch` is set, but the figment has read no file to follow".into());
        }
        let values = [
            (WATCH.info, Some(self.watch.to_string())),
            (SHUTDOWN_TIMEOUT.info, Some(show_limit(self.shutdown_timeout))),
            (LISTEN.info, self.admin.listen.map(|address| address.to_string())),
            (TOKEN.info, self.admin.token.as_ref().map(|_| "(hidden)".to_owned())),
            (HOSTS.info, Some(self.admin.hosts.join(",")).filter(|hosts| !hosts.is_empty())),
        ];
        let explain = |(key, value): (_, Option<_>)| {
            Some(Setting { formula: None, ..top.explain(key, value?, "default") })
        };
        self.settings = values.into_iter().filter_map(explain).collect();
    }

    /// Checks every mention of a pool by name.
    fn check_references(&self, program: &Program, problems: &mut Problems) {
        let find =
            |who: std::fmt::Arguments<'_>, name: &str, origin: &Origin, problems: &mut Problems| {
                let pool = self.pools.get(name);
                if pool.is_none() {
                    let known =
                        self.pools.keys().map(String::as_str).filter(|_| !problems.is_full());
                    problems.add(unknown_pool(who, name, known).at(origin));
                }
                pool
            };
        for it in program.uses.iter().flatten() {
            let name = it.choose(|name| self.pools.contains_key(name));
            if let Some(pool) = find(format_args!("`{}`", it.function), name, &it.origin, problems)
            {
                it.check_on(name, &pool.spec, problems);
            }
        }
        for (name, schedule) in &self.schedules {
            find(
                format_args!("schedule `{name}`"),
                &schedule.pool,
                &schedule.pool_origin,
                problems,
            );
        }
        for (name, pool) in &self.pools {
            if let Rejection::Overflow { to } = &pool.spec.rejection {
                find(format_args!("the overflow of `{name}`"), to, &pool.overflow_origin, problems);
            }
        }
    }

    fn check_overflow_cycles(&self, problems: &mut Problems) {
        let next = |name: &&String| match &self.pools.get(*name)?.spec.rejection {
            Rejection::Overflow { to } => Some(to),
            _ => None,
        };
        let mut visited = BTreeSet::new();
        for start in self.pools.keys() {
            let path: Vec<_> = std::iter::successors(Some(start), next)
                .take_while(|name| visited.insert(*name))
                .collect();
            let Some(back) = path.last().and_then(next) else { continue };
            if let Some(entry) = path.iter().position(|name| *name == back) {
                let cycle: Vec<_> =
                    path[entry..].iter().chain([&back]).map(|name| name.as_str()).collect();
                let problem =
                    Problem::new(format_args!("pools overflow in a cycle: {}", cycle.join(" -> ")));
                problems.add(
                    problem
                        .at(&self.pools[back].overflow_origin)
                        .help("give one of them another policy"),
                );
            }
        }
    }

    /// Checks each profile in turn, unless one is selected. Returns their names.
    pub fn check_profiles(
        inputs: &Inputs,
        program: &Program,
        notes: &mut Vec<String>,
    ) -> Result<Vec<String>, ConfigError> {
        let profiles: BTreeSet<_> = (inputs.documents.iter().flat_map(|it| it.profiles.keys()))
            .filter(|_| inputs.sources.variables.selector("profile").is_none())
            .collect();
        let mut errors = Vec::new();
        for profile in &profiles {
            let (mut inputs, mut problems) = (inputs.clone(), Problems::default());
            inputs.sources.variables.set("POOLS_PROFILE", profile);
            Self::resolve(&inputs, program, &BTreeMap::new(), &mut problems);
            match problems.check() {
                Ok(more) => notes.extend(more),
                Err(error) => errors.push((profile.as_str(), error)),
            }
        }
        notes.sort();
        notes.dedup();
        ConfigError::under_profiles(errors)
            .map_or_else(|| Ok(profiles.into_iter().cloned().collect()), Err)
    }

    fn explain(&self, inputs: &Inputs, notes: Vec<String>) -> Explanation {
        Explanation {
            file: inputs.file().map(str::to_owned),
            embedded: inputs.sources.embedded.map(|(name, _)| name.to_owned()),
            profile: self.profile.clone(),
            cpus: self.cpus,
            settings: self.settings.clone(),
            pools: self
                .pools
                .iter()
                .map(|(name, pool)| (name.clone(), pool.settings.clone()))
                .collect(),
            schedules: self
                .schedules
                .iter()
                .map(|(name, it)| (name.clone(), it.settings.clone()))
                .collect(),
            notes,
        }
    }
}

pub(crate) fn unknown_pool<'a>(
    who: impl std::fmt::Display,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Problem {
    let help = suggest::choices(name, "pools", known);
    Problem::new(format_args!("{who} names the pool `{name}`, which is not declared"))
        .kind(ConfigErrorKind::UnknownPool)
        .help(format_args!("{help}; or declare it under `pools:`"))
}

/// `IO` beside `io` is a slip that would leave `io` as it was.
fn check_letter_case(sections: &[&Section], problems: &mut Problems) {
    let mut known: BTreeMap<_, &str> =
        BUILT_IN.iter().map(|(name, _)| ((*name).to_owned(), *name)).collect();
    for (name, entry) in sections.iter().flat_map(|section| &section.pools) {
        let other = *known.entry(name.to_lowercase()).or_insert(name);
        if other != name {
            let problem = Problem::new(format_args!(
                "pool `{name}` differs from `{other}` only in letter case"
            ));
            problems.add(
                problem
                    .at(&entry.origin)
                    .help(format_args!("write `{other}`, or choose another name")),
            );
        }
    }
}

/// The selected profile, and the sections that apply, lowest first.
fn select_sections<'a>(
    inputs: &'a Inputs,
    problems: &mut Problems,
) -> (Option<String>, Vec<&'a Section>) {
    let known = || inputs.documents.iter().flat_map(|it| it.profiles.keys().map(String::as_str));
    let profile = inputs.sources.variables.selector("profile").and_then(|(origin, name)| {
        let found =
            known().find(|it| *it == name).or_else(|| known().find(|it| fold(it) == fold(name)));
        if found.is_none() {
            let help = suggest::choices(name, "profiles", known().collect::<BTreeSet<_>>());
            problems.add(
                Problem::new(format_args!("there is no profile `{name}`")).at(&origin).help(help),
            );
        }
        found
    });
    let sections = inputs.documents.iter().flat_map(|document| {
        [&document.base].into_iter().chain(profile.and_then(|name| document.profiles.get(name)))
    });
    (profile.map(str::to_owned), sections.collect())
}

fn cpus(inputs: &Inputs, problems: &mut Problems) -> usize {
    let Some((origin, text)) = inputs.sources.variables.selector("cpus") else {
        return inputs.cpus;
    };
    text.parse().ok().filter(|cpus| (1..=MAX_THREADS).contains(cpus)).unwrap_or_else(|| {
        problems.add(
            Problem::new(format_args!(
                "`{text}` is not a whole number of CPUs from 1 to {MAX_THREADS}"
            ))
            .at(&origin),
        );
        1
    })
}

fn read_environment(
    inputs: &Inputs,
    file: &[&Section],
    program: &Program,
    problems: &mut Problems,
) -> Section {
    let (mut pools, mut schedules) = (Names::default(), Names::default());
    BUILT_IN.iter().for_each(|(name, _)| pools.add(name));
    let uses = program.uses.iter().flatten();
    uses.flat_map(|it| it.fallback.into_iter().chain([it.pool])).for_each(|name| pools.add(name));
    for schedule in program.schedules.iter().flatten() {
        schedules.add(schedule.name);
        schedule
            .arguments
            .iter()
            .filter(|(key, _)| *key == ON_POOL.info.path)
            .for_each(|(_, pool)| pools.add(pool));
    }
    for section in file {
        section.schedules.keys().for_each(|name| schedules.add(name));
        for (name, entry) in &section.pools {
            pools.add(name);
            entry.layer.get(OVERFLOW_TO.info).inspect(|to| pools.add(&to.text));
        }
    }
    Reader { pools, schedules, knows_program: program.parts.is_some(), problems }
        .read(&inputs.sources.variables)
}

fn resolve_schedules(
    sections: &[&Section],
    program: &Program,
    problems: &mut Problems,
) -> BTreeMap<String, ResolvedSchedule> {
    let mut annotated = BTreeMap::new();
    for schedule in program.schedules.iter().flatten() {
        if let Some((first, _)) =
            annotated.insert(schedule.name, (&schedule.origin, schedule.layer(problems)))
        {
            let problem = Problem::new(format_args!("two schedules are named `{}`", schedule.name));
            problems.add(
                problem.at(first).at(&schedule.origin).help("give one of them `name = \"...\"`"),
            );
        }
    }
    let configured = sections.iter().flat_map(|section| &section.schedules);
    for (name, entry) in
        configured.clone().filter(|(name, _)| !annotated.contains_key(name.as_str()))
    {
        if program.schedules.is_some() {
            let help = suggest::choices(name, "schedules", annotated.keys().copied());
            problems.add(
                Problem::new(format_args!("no `#[scheduled]` function is named `{name}`"))
                    .at(&entry.origin)
                    .help(help),
            );
        } else if program.parts.is_none() {
            problems.notes.push(format!(
                "{}: the schedule `{name}` is not checked: the program must have it",
                entry.origin
            ));
        }
    }
    let names: BTreeSet<_> =
        configured.map(|(name, _)| name.as_str()).chain(annotated.keys().copied()).collect();
    let resolve = |name: &str| {
        let overrides =
            sections.iter().filter_map(|section| Some(&section.schedules.get(name)?.layer));
        let stack =
            Stack::new(annotated.get(name).map(|(_, layer)| layer).into_iter().chain(overrides));
        (name.to_owned(), resolve_schedule(name, &stack, problems))
    };
    names.into_iter().map(resolve).collect()
}
