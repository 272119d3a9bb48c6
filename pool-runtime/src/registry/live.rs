//! Moves a registry from one configuration to the next: all of it, or none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use super::assemble::{self, Given};
use super::pools::{Current, Member, Shared, Version};
use super::{Registry, Scheduled, exit};
use crate::config::{
    Change, Config, ConfigError, ConfigErrorKind, Inputs, Layer, Origin, Problem, Problems, Source,
    keys, unknown_pool,
};
use crate::pool::{EventKind, Fixtures, Pool, Setup};
use crate::report;
use crate::schedule::Schedule;
use crate::sync::Clock;
use crate::unwind::lock;

/// What the next configuration is made from.
pub(super) struct Draft {
    inputs: Arc<Inputs>,
    pub overrides: BTreeMap<String, Layer>,
    pub given: BTreeMap<String, Given>,
    pub problems: Problems,
}

impl Registry {
    /// Reads the file again, applies it to every pool and schedule, and logs each change. Live
    /// overrides stay on top.
    ///
    /// # Errors
    ///
    /// If the file is wrong or empty, changes what needs a restart, or removes a pool in use.
    /// Then nothing changes.
    pub fn reload(&self) -> Result<Vec<Change>, ConfigError> {
        self.reload_from(None)
    }

    /// As [`reload`](Self::reload), from this text, which then replaces the file.
    ///
    /// # Errors
    ///
    /// As for `reload`.
    pub fn reload_yaml(&self, text: &str) -> Result<Vec<Change>, ConfigError> {
        self.reload_from(Some(Source::Text(text.to_owned())))
    }

    /// Why the last reload was refused, until one succeeds.
    ///
    /// ```
    /// let registry = pool_runtime::Registry::from_yaml("pools: { db: { max: 8 } }")?;
    /// let error = registry.reload_yaml("pools: { db: { max: many } }").unwrap_err();
    /// assert_eq!((registry.refused_reload(), registry.refused_reloads()), (Some(error), 1));
    /// # Ok::<(), pool_runtime::ConfigError>(())
    /// ```
    pub fn refused_reload(&self) -> Option<ConfigError> {
        self.with_current(|current| current.refusal.clone())
    }

    /// How many reloads have been refused.
    pub fn refused_reloads(&self) -> u64 {
        self.with_current(|current| current.refusals)
    }

    fn reload_from(&self, source: Option<Source>) -> Result<Vec<Change>, ConfigError> {
        let _alone = lock(&self.0.changing);
        let outcome = self.change_alone(false, |draft| {
            let mut sources = draft.inputs.sources.clone();
            sources.main = source.unwrap_or(sources.main);
            let inputs = sources.read(&mut draft.problems)?;
            if inputs.is_blank() && !draft.inputs.is_blank() {
                return Err(Problem::new("the file is empty, perhaps because it is being written")
                    .kind(ConfigErrorKind::Unreadable)
                    .help("to return to the built-in pools, write `pools:`")
                    .into());
            }
            if matches!(inputs.sources.main, Source::Figment(_)) && !inputs.files.is_empty() {
                report::warn("a figment cannot read its files again; give `init_with` the function that makes it");
            }
            draft.inputs = Arc::new(inputs);
            Ok(())
        });
        self.with_current(|current| {
            current.refusal = outcome.as_ref().err().cloned();
            current.refusals += u64::from(outcome.is_err());
        });
        if let Err(error) = &outcome {
            let error = error.to_string();
            let headline = error.lines().next().unwrap_or_default();
            for pool in self.pools() {
                pool.engine().emit(EventKind::ReloadRefused, None, headline);
            }
        }
        outcome
    }

    /// Overrides keys of one pool, as in `[("max", Some("64"))]`. `None` clears an override. With
    /// `dry_run`, only says what would change.
    ///
    /// # Errors
    ///
    /// If a key or value is wrong, or needs a restart. Then nothing changes.
    pub fn set<'a>(
        &self,
        pool: &str,
        values: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
        dry_run: bool,
    ) -> Result<Vec<Change>, ConfigError> {
        self.change(dry_run, |draft| {
            let (layer, mut newer) =
                (draft.overrides.entry(pool.to_owned()).or_default(), Layer::default());
            for (path, value) in values {
                match (keys::find(keys::POOL, path), value) {
                    (Some(key), Some(value)) => {
                        newer.set(key, value, &Origin::Live, &mut draft.problems)
                    }
                    (Some(key), None) => layer.unset(key),
                    (None, _) => {
                        draft.problems.add(
                            Problem::new(format_args!("unknown key `{path}`"))
                                .help(keys::help_for(keys::POOL, path, &[])),
                        )
                    }
                }
            }
            layer.update(newer);
            self.require(pool)
        })
    }

    /// Clears every live override of one pool. With `dry_run`, only says what would change.
    ///
    /// # Errors
    ///
    /// If there is no such pool, or the file no longer fits it without them.
    pub fn clear_overrides(&self, pool: &str, dry_run: bool) -> Result<Vec<Change>, ConfigError> {
        self.change(dry_run, |draft| {
            draft.overrides.remove(pool);
            draft.given.remove(pool);
            self.require(pool)
        })
    }

    fn require(&self, pool: &str) -> Result<(), ConfigError> {
        let pools = &self.version().pools;
        if !pools.contains_key(pool) {
            return Err(unknown_pool("the change", pool, pools.keys().map(String::as_str)).into());
        }
        Ok(())
    }

    pub(super) fn change(
        &self,
        dry_run: bool,
        edit: impl FnOnce(&mut Draft) -> Result<(), ConfigError>,
    ) -> Result<Vec<Change>, ConfigError> {
        let _alone = lock(&self.0.changing);
        self.change_alone(dry_run, edit)
    }

    /// The caller holds `changing`.
    fn change_alone(
        &self,
        dry_run: bool,
        edit: impl FnOnce(&mut Draft) -> Result<(), ConfigError>,
    ) -> Result<Vec<Change>, ConfigError> {
        let old = self.version();
        let mut draft = Draft {
            inputs: old.inputs.clone(),
            overrides: old.overrides.clone(),
            given: old.given.clone(),
            problems: Problems::default(),
        };
        edit(&mut draft)?;
        let Draft { inputs, mut overrides, mut given, problems } = draft;
        let (config, explanation) =
            Config::checked(&inputs, &self.0.program, &overrides, problems)?;
        self.check_transition(&old, &config)?;
        let changes = old.explanation.changes_to(&explanation);
        if dry_run {
            return Ok(changes);
        }

        overrides.retain(|name, _| config.pools.contains_key(name));
        given.retain(|name, _| config.pools.contains_key(name));
        let kept = old.pools.iter().filter(|(name, _)| config.pools.contains_key(*name));
        let pools = kept.map(|(name, pool)| (name.clone(), pool.clone())).collect();
        let mut version = Version { inputs, overrides, given, config, explanation, pools };
        let new =
            version.build_pools(&Arc::downgrade(&self.0), &self.0.clock, self.0.drains_at_exit)?;
        version.link_pools(&new);
        let version = Arc::new(version);
        self.with_current(|current| {
            // A pool may have been asked for since the check.
            let mut problems = Problems::default();
            current.check_bindings(&version.config, &mut problems);
            problems.check()?;
            for name in &new {
                let engine = version.pools[name].engine();
                current.listeners.iter().for_each(|listener| engine.listen(listener.clone()));
            }
            current.version = version.clone();
            Ok::<_, ConfigError>(())
        })?;

        version.update_pools(&old);
        self.update_schedules(&version);
        changes.iter().for_each(report::info);
        for (name, before) in &old.explanation.pools {
            if let Some(after) = version.explanation.pools.get(name) {
                announce(&version.pools[name], &Change::between("", before, after));
            }
        }
        let is_new = |note: &&String| !old.explanation.notes.contains(note);
        version.explanation.notes.iter().filter(is_new).for_each(report::warn);
        Ok(changes)
    }

    fn check_transition(&self, old: &Version, new: &Config) -> Result<(), ConfigError> {
        let mut problems = Problems::default();
        self.with_current(|current| current.check_bindings(new, &mut problems));
        for (name, before) in &old.config.pools {
            let is_held = || self.with_current(|current| current.in_use.contains(name));
            match new.pools.get(name) {
                Some(after) => assemble::check_live(name, &before.spec, &after.spec)
                    .into_iter()
                    .for_each(|it| problems.add(it)),
                None if is_held() || old.pools[name].engine().is_at_rest() => {}
                None => problems.add(still_in_use(name)),
            }
        }
        for (key, differs) in
            [("`watch`", old.config.watch != new.watch), ("`admin`", old.config.admin != new.admin)]
        {
            if differs {
                problems.add(assemble::needs_restart(key));
            }
        }
        problems.check().map(drop)
    }

    pub(crate) fn start_schedules(&self) {
        let _alone = lock(&self.0.changing);
        let version = self.version();
        let idle = |function: &'static Scheduled| {
            // Weak, since the registry holds the schedule. The process's needs no entering.
            let registry =
                if self.0.drains_at_exit { Weak::new() } else { Arc::downgrade(&self.0) };
            let run = move || {
                let _entered = registry.upgrade().map(|registry| Self(registry).enter());
                (function.run)()
            };
            let pool = &version.pools[&version.config.schedules[function.name].pool];
            (function.name, Schedule::idle(pool, &function.site, Box::new(run)))
        };
        let schedules = inventory::iter::<Scheduled>().map(idle).collect();
        self.with_current(|current| current.schedules = Some(schedules));
        self.update_schedules(&version);
    }

    fn update_schedules(&self, version: &Version) {
        for (name, schedule) in self.with_current(|it| it.schedules.clone()).into_iter().flatten() {
            let resolved = &version.config.schedules[name];
            let pool = &version.pools[&resolved.pool];
            schedule.retime(pool, resolved.timing.clone()).unwrap_or_else(report::warn);
        }
    }
}

impl Current {
    /// Checks that whoever holds a pool would still get the same one under `new`.
    fn check_bindings(&self, new: &Config, problems: &mut Problems) {
        for name in self.in_use.iter().filter(|name| !new.pools.contains_key(*name)) {
            problems.add(still_in_use(name));
        }
        for (pool, function) in self.fallen_back.iter().filter(|it| new.pools.contains_key(*it.0)) {
            let what = format!("`{function}` from its fallback to the new pool `{pool}`");
            problems.add(assemble::needs_restart(what));
        }
    }
}

/// Makes one event of a pool's changes, if it has any.
pub(super) fn announce(pool: &Pool, changes: &[Change]) {
    if !changes.is_empty() {
        let changes: Vec<_> = changes.iter().map(Change::to_string).collect();
        pool.engine().emit(EventKind::Changed, None, changes.join(", "));
    }
}

fn still_in_use(name: &str) -> Problem {
    Problem::new(format_args!("pool `{name}` is in use, and cannot be removed"))
        .kind(ConfigErrorKind::InUse)
        .help("nothing has been changed; put it back, or restart")
}

impl Version {
    /// Makes the pools that are missing, and returns their names. They have no threads yet.
    pub(super) fn build_pools(
        &mut self,
        registry: &Weak<Shared>,
        clock: &Clock,
        drains_at_exit: bool,
    ) -> Result<BTreeSet<String>, ConfigError> {
        let mut new = BTreeSet::new();
        for (name, resolved) in &self.config.pools {
            if !self.pools.contains_key(name) {
                let fixtures = assemble::fixtures(
                    name,
                    &resolved.spec,
                    Fixtures { clock: clock.clone(), ..Fixtures::default() },
                )?;
                let setup = assemble::setup(resolved.spec.clone(), &Given::default(), None, None);
                let pool = Pool::new(name, setup, fixtures, Box::new(Member(registry.clone())));
                if drains_at_exit {
                    exit::track(&pool);
                }
                self.pools.insert(name.clone(), pool);
                new.insert(name.clone());
            }
        }
        Ok(new)
    }

    /// Gives new pools the pools that they overflow to.
    pub(super) fn link_pools(&self, new: &BTreeSet<String>) {
        for (name, setup) in new
            .iter()
            .map(|name| (name, self.setup(name)))
            .filter(|(_, setup)| setup.overflow.is_some())
        {
            self.pools[name].engine().apply(setup);
        }
    }

    fn update_pools(&self, old: &Self) {
        let changed = |name: &&String| {
            self.given.contains_key(*name)
                || old
                    .config
                    .pools
                    .get(*name)
                    .is_none_or(|old| old.spec != self.config.pools[*name].spec)
        };
        let mut setups: Vec<_> =
            self.pools.keys().filter(changed).map(|name| (name, self.setup(name))).collect();
        // A pool changes after the one that it will overflow to, so there is never a cycle.
        let hops = |name: &str| {
            std::iter::successors(Some(name), |name| self.config.overflow_of(name)).count()
        };
        setups.sort_by_cached_key(|(name, _)| hops(name));
        for (name, setup) in setups {
            self.pools[name].engine().apply(setup);
            self.pools[name].engine().prestart_if_asked();
        }
    }

    fn setup(&self, name: &str) -> Setup {
        let spec = self.config.pools[name].spec.clone();
        let overflow = self.config.overflow_of(name).and_then(|to| self.pools.get(to)).cloned();
        let given = self.given.get(name).cloned().unwrap_or_default();
        assemble::setup(spec, &given, Some(&self.pools[name].engine().setup()), overflow)
    }
}
