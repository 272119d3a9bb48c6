//! A whole program's configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use super::document::Section;
use super::keys::*;
use super::presets::{BUILT_IN, built_in, note_outranked_defaults};
use super::references::check_letter_case;
use super::schedule_spec::{ResolvedSchedule, resolve_schedules};
use super::stack::Stack;
use super::values::{MAX_THREADS, whole};
use super::{ConfigError, Explanation, Inputs, Layer, PoolLayers, Problem, Problems, Program};
use super::{ResolvedPool, Source, environment, fold, resolve_pool, suggest};
use crate::spec::DEFAULT_SHUTDOWN_TIMEOUT;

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
}

impl Config {
    /// Fails with `problems`, and any that it finds itself.
    pub fn checked(
        inputs: &Inputs,
        program: &Program,
        overrides: &BTreeMap<String, Layer>,
        mut problems: Problems,
    ) -> Result<(Self, Explanation), ConfigError> {
        let (profile, mut sections) = select_sections(inputs, &mut problems);
        let variables = &inputs.sources.variables;
        let environment = environment::read(variables, &sections, program, &mut problems);
        sections.push(&environment);
        let cpus = cpus(inputs, &mut problems);
        program.check_parts(&mut problems);

        let top = Stack::new(sections.iter().map(|section| &section.top));
        let keys: TopKeys = top.bind();
        check_top(&keys, &top, inputs, program, &mut problems);
        let explain = |(key, value): (_, Option<_>)| Some(top.explain(key, value?, "default"));
        let settings = keys.shown().into_iter().filter_map(explain).collect();
        let mut config = Self {
            pools: BTreeMap::new(),
            schedules: resolve_schedules(&sections, program, &mut problems),
            watch: keys.watch,
            shutdown_timeout: keys.shutdown_timeout,
            admin: AdminSpec { listen: keys.listen, token: keys.token, hosts: keys.hosts },
        };

        let (defaults, blank) =
            (Vec::from_iter(sections.iter().map(|it| &it.defaults)), Layer::default());
        let declared = sections.iter().flat_map(|section| section.pools.keys().map(String::as_str));
        for name in declared.chain(BUILT_IN).collect::<BTreeSet<_>>() {
            let is_replaced = inputs.documents.iter().any(|it| it.base.pools.contains_key(name));
            let built_in = built_in(name).filter(|_| !is_replaced);
            let own = sections.iter().filter_map(|section| Some(&section.pools.get(name)?.layer));
            let layers = PoolLayers {
                under: built_in.iter().chain(defaults.iter().copied()).collect(),
                // A built-in pool is declared by what is built in, and all else overrides it.
                own: built_in
                    .iter()
                    .map(|_| &blank)
                    .chain(own)
                    .chain(overrides.get(name))
                    .collect(),
            };
            let mut pool = resolve_pool(name, &layers, cpus, program, &mut problems);
            pool.spec.shutdown_timeout = keys.shutdown_timeout.unwrap_or(DEFAULT_SHUTDOWN_TIMEOUT);
            config.pools.insert(name.to_owned(), pool);
        }
        note_outranked_defaults(&Stack::new(defaults), &mut problems);
        check_letter_case(&sections, &mut problems);
        config.check_references(program, &mut problems);
        config.check_overflow_cycles(&mut problems);

        let (pools, schedules) = (config.pools.iter(), config.schedules.iter());
        let explanation = Explanation {
            notes: problems.check()?,
            file: inputs.file().map(str::to_owned),
            embedded: inputs.sources.embedded.map(|(name, _)| name.to_owned()),
            profile,
            cpus,
            settings,
            pools: pools.map(|(name, it)| (name.clone(), it.settings.clone())).collect(),
            schedules: schedules.map(|(name, it)| (name.clone(), it.settings.clone())).collect(),
        };
        Ok((config, explanation))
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
            let mut inputs = inputs.clone();
            inputs.sources.variables.set("POOLS_PROFILE", profile);
            match Self::checked(&inputs, program, &BTreeMap::new(), Problems::default()) {
                Ok((_, explanation)) => notes.extend(explanation.notes),
                Err(error) => errors.push((profile.as_str(), error)),
            }
        }
        notes.sort();
        notes.dedup();
        ConfigError::under_profiles(errors)
            .map_or_else(|| Ok(profiles.into_iter().cloned().collect()), Err)
    }
}

fn check_top(
    keys: &TopKeys,
    top: &Stack<'_>,
    inputs: &Inputs,
    program: &Program,
    problems: &mut Problems,
) {
    top.check(problems);
    let (listen, watch) = (&[top.origin(LISTEN.info)], &[top.origin(WATCH.info)]);
    // `poolctl` cannot tell which features the program has.
    let is_program = program.parts.is_some();
    if keys.listen.is_some() && is_program && cfg!(not(feature = "admin")) {
        let message = "`admin.listen` is set, but this program has no admin endpoint";
        problems.refuse(listen, message, "build it with pool-runtime's feature `admin`");
    }
    let is_public = keys.listen.is_some_and(|address| !address.ip().is_loopback());
    if is_public && keys.token.is_none() && !top.is_flawed() {
        let message = "`admin.listen` reaches beyond loopback, which needs a token";
        problems.refuse(listen, message, "set POOLS_ADMIN__TOKEN");
    }
    match inputs.sources.main {
        _ if !keys.watch => {}
        _ if is_program && cfg!(not(feature = "watch")) => {
            let message = "`watch` is set, but this program cannot watch files";
            problems.refuse(watch, message, "build it with pool-runtime's feature `watch`");
        }
        Source::Figment(_) => {
            let message = "`watch` is set, but a figment cannot read its files again";
            problems.refuse(watch, message, "give `init_with` the function that makes it");
        }
        Source::Function(_) if inputs.files.is_empty() => {
            problems.notes.push("`watch` is set, but the figment has read no file".into());
        }
        _ => {}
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
            problems.refuse(&[&origin], format_args!("there is no profile `{name}`"), help);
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
    whole(text).filter(|cpus| (1..=MAX_THREADS).contains(cpus)).unwrap_or_else(|| {
        let message = format!("`{text}` is not a whole number of CPUs from 1 to {MAX_THREADS}");
        problems.add(Problem::new(message).at(&origin));
        1
    })
}
