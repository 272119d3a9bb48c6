//! Effective values, where each came from, and how they differ between two configurations.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::report::Plain;

/// Every effective value of a configuration, with the line, profile or variable that set it.
///
/// ```
/// let registry = pool_runtime::Registry::from_yaml("pools: { db: { max: 8 } }")?;
/// let explanation = registry.explain();
/// let max = explanation.pools["db"].iter().find(|setting| setting.key == "max").unwrap();
/// assert_eq!((max.value.as_str(), max.source.as_str()), ("8", "pools.yaml:1:21"));
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The file that was read.
    pub file: Option<String>,
    /// The file that is compiled in, under it.
    pub embedded: Option<String>,
    /// The selected profile.
    pub profile: Option<String>,
    /// The value of `cpus` in formulas.
    pub cpus: usize,
    /// The top-level keys.
    pub settings: Vec<Setting>,
    /// Each pool's keys.
    pub pools: BTreeMap<String, Vec<Setting>>,
    /// Each schedule's keys.
    pub schedules: BTreeMap<String, Vec<Setting>>,
    /// What was ignored or could not be checked.
    pub notes: Vec<String>,
}

/// One effective value. See [`Explanation`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Setting {
    /// The key's path, such as `queue.capacity`.
    pub key: &'static str,
    /// Its value.
    pub value: String,
    /// The formula that gave it.
    pub formula: Option<String>,
    /// The line, variable or preset that set it.
    pub source: String,
    /// The profile that the line is in.
    pub profile: Option<String>,
    /// Whether it is a live change, which stands until it is cleared.
    pub is_override: bool,
}

/// A value that a reload or a live change has altered.
///
/// ```
/// let registry = pool_runtime::Registry::from_yaml("pools: { db: { core: 2, max: 8 } }")?;
/// let changes = registry.reload_yaml("pools: { db: { core: 2, max: 16 } }")?;
/// assert_eq!(changes[0].to_string(), "pools.db.max: 8 -> 16");
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The full path of the key, or of a pool that was added or removed.
    pub key: String,
    /// The value before, if there was one.
    pub old: Option<String>,
    /// The value after, if there is one.
    pub new: Option<String>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] =
            [&self.old, &self.new].map(|value| Plain(value.as_deref().unwrap_or("(unset)")));
        write!(f, "{}: {old} -> {new}", Plain(&self.key))
    }
}

impl Change {
    /// The differences between two lists of settings, with `prefix` before each key.
    pub(crate) fn between(prefix: &str, old: &[Setting], new: &[Setting]) -> Vec<Self> {
        let value =
            |list: &[Setting], key| list.iter().find(|it| it.key == key).map(|it| it.value.clone());
        let dropped = old.iter().filter(|it| value(new, it.key).is_none());
        let change = |it: &Setting| Self {
            key: format!("{prefix}{}", it.key),
            old: value(old, it.key),
            new: value(new, it.key),
        };
        new.iter().chain(dropped).map(change).filter(|change| change.old != change.new).collect()
    }
}

impl Explanation {
    pub(crate) fn changes_to(&self, new: &Self) -> Vec<Change> {
        let mut changes = Change::between("", &self.settings, &new.settings);
        for (group, old, new) in
            [("pools", &self.pools, &new.pools), ("schedules", &self.schedules, &new.schedules)]
        {
            for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let declared = |entry: Option<_>| entry.map(|_| "declared".to_owned());
                match (old.get(name), new.get(name)) {
                    (Some(old), Some(new)) if old == new => {}
                    (Some(old), Some(new)) => {
                        changes.extend(Change::between(&format!("{group}.{name}."), old, new))
                    }
                    (old, new) => changes.push(Change {
                        key: format!("{group}.{name}"),
                        old: declared(old),
                        new: declared(new),
                    }),
                }
            }
        }
        changes
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [file, profile] =
            [&self.file, &self.profile].map(|name| Plain(name.as_deref().unwrap_or("none")));
        write!(f, "file: {file}, ")?;
        self.embedded.iter().try_for_each(|name| write!(f, "embedded: {}, ", Plain(name)))?;
        writeln!(f, "profile: {profile}, cpus: {}", self.cpus)?;
        self.settings.iter().try_for_each(|setting| writeln!(f, "  {setting}"))?;
        for (what, entries) in [("pool", &self.pools), ("schedule", &self.schedules)] {
            for (name, settings) in entries {
                writeln!(f, "\n{what} {}", Plain(name))?;
                settings.iter().try_for_each(|setting| writeln!(f, "  {setting}"))?;
            }
        }
        self.notes.iter().try_for_each(|note| write!(f, "\nnote: {}\n", Plain(note)))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let formula =
            self.formula.as_ref().map(|formula| format!(" ({formula})")).unwrap_or_default();
        let value = Plain(format_args!("{}{formula}", self.value)).to_string();
        write!(f, "{:<19} {value:<20} {}", self.key, Plain(&self.source))?;
        self.profile.iter().try_for_each(|profile| write!(f, ", profile {}", Plain(profile)))
    }
}
