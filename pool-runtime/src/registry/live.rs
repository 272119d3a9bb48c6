//! Moves a registry from one configuration to the next: all of it, or none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use super::assemble::{self, Given};
use super::pools::{Member, Shared, Version};
use super::{Registry, Scheduled, exit};
use crate::config::{
    Change, Config, ConfigError, Inputs, Layer, Origin, Problem, Problems, Source, keys,
};
use crate::pool::{Fixtures, Pool, Setup};
use crate::report;
use crate::schedule::Schedule;
use crate::spec::Rejection;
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

    fn reload_from(&self, source: Option<Source>) -> Result<Vec<Change>, ConfigError> {
        self.change(false, |draft| {
            let source = source.unwrap_or_else(|| draft.inputs.source.clone());
            let inputs = Inputs::read(source, draft.inputs.variables.clone(), &mut draft.problems)?;
            if inputs.is_blank() && !draft.inputs.is_blank() {
                return Err(Problem::new("the file is empty, perhaps because it is being written")
                    .help("to return to the built-in pools, write `pools:`")
                    .into());
            }
            draft.inputs = Arc::new(inputs);
            Ok(())
        })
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
        if self.version().pools.contains_key(pool) {
            Ok(())
        } else {
            self.pool_for("the change", pool, None).map(drop)
        }
    }

    pub(super) fn change(
        &self,
        dry_run: bool,
        edit: impl FnOnce(&mut Draft) -> Result<(), ConfigError>,
    ) -> Result<Vec<Change>, ConfigError> {
        let mut schedules = lock(&self.0.changing);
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
        let mut current = lock(&self.0.current);
        // It may have been asked for since the check.
        if let Some(name) = current.in_use.iter().find(|name| !version.pools.contains_key(*name)) {
            return Err(still_in_use(name).into());
        }
        for name in &new {
            current
                .listeners
                .iter()
                .for_each(|listener| version.pools[name].engine().listen(listener.clone()));
        }
        current.version = version.clone();
        let runs_schedules = current.runs_schedules;
        drop(current);

        version.update_pools(&old);
        if runs_schedules {
            self.update_schedules(&version, &mut schedules);
        }
        changes.iter().for_each(report::info);
        let is_new = |note: &&String| !old.explanation.notes.contains(note);
        version.explanation.notes.iter().filter(is_new).for_each(report::warn);
        Ok(changes)
    }

    fn check_transition(&self, old: &Version, new: &Config) -> Result<(), ConfigError> {
        let mut problems = Problems::default();
        for (name, before) in &old.config.pools {
            let in_use = || {
                lock(&self.0.current).in_use.contains(name)
                    || !old.pools[name].engine().is_at_rest()
            };
            match new.pools.get(name) {
                Some(after) => assemble::check_live(name, &before.spec, &after.spec)
                    .into_iter()
                    .for_each(|it| problems.add(it)),
                None if in_use() => problems.add(still_in_use(name)),
                None => {}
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
        let mut schedules = lock(&self.0.changing);
        lock(&self.0.current).runs_schedules = true;
        self.update_schedules(&self.version(), &mut schedules);
    }

    fn update_schedules(&self, version: &Version, running: &mut BTreeMap<String, Schedule>) {
        for function in inventory::iter::<Scheduled> {
            let resolved = &version.config.schedules[function.name];
            let pool = &version.pools[&resolved.pool];
            // Weak, since the registry holds the schedule. The process's needs no entering.
            let registry =
                if self.0.drains_at_exit { Weak::new() } else { Arc::downgrade(&self.0) };
            let run = move || {
                let _entered = registry.upgrade().map(|registry| Self(registry).enter());
                (function.run)()
            };
            let idle = || Schedule::idle(pool, &function.site, Box::new(run));
            let schedule = running.entry(function.name.to_owned()).or_insert_with(idle);
            schedule.retime(pool, resolved.timing.clone()).unwrap_or_else(report::warn);
        }
    }
}

fn still_in_use(name: &str) -> Problem {
    Problem::new(format_args!("pool `{name}` is in use, and cannot be removed"))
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
        let hops =
            |name: &str| std::iter::successors(Some(name), |name| self.overflow_of(name)).count();
        setups.sort_by_cached_key(|(name, _)| hops(name));
        for (name, setup) in setups {
            self.pools[name].engine().apply(setup);
            self.pools[name].engine().prestart_if_asked();
        }
    }

    fn overflow_of(&self, name: &str) -> Option<&str> {
        let Rejection::Overflow { to } = &self.config.pools.get(name)?.spec.rejection else {
            return None;
        };
        Some(to)
    }

    fn setup(&self, name: &str) -> Setup {
        let spec = self.config.pools[name].spec.clone();
        let overflow = self.overflow_of(name).and_then(|to| self.pools.get(to)).cloned();
        let given = self.given.get(name).cloned().unwrap_or_default();
        assemble::setup(spec, &given, Some(&self.pools[name].engine().setup()), overflow)
    }
}
