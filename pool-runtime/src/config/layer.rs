//! The values that one source gives one entry.

use std::collections::BTreeMap;
use std::fmt;

use figment::value::{Dict, Map, Value};
use figment::{Metadata, Profile, Provider};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::keys::{BURST, Key, KeyInfo, POLICY, RATE};
use super::values::Parsed;
use super::{Origin, Problem, Problems, declare};

#[derive(Clone)]
pub(super) struct Written {
    /// An error here is reported only if no higher layer sets the key.
    pub value: Parsed<Value>,
    pub origin: Origin,
}

/// Typed values by their key's path. Each has been checked on its own.
#[derive(Clone, Default)]
pub(crate) struct Layer {
    pub(super) values: BTreeMap<&'static str, Written>,
    /// Some value was refused, so conflicts among the rest would be a consequence, not a fault.
    pub(super) flawed: bool,
    /// The profile that it belongs to.
    pub(super) profile: Option<String>,
}

impl Layer {
    /// Sets a value from code.
    pub fn with<T: Serialize>(mut self, key: &Key<T>, value: T, origin: &Origin) -> Self {
        self.values
            .insert(key.info.path, Written { value: key.encode(value), origin: origin.clone() });
        self
    }

    /// Reads a value from text. A key may be set only once.
    pub fn set(&mut self, key: KeyInfo, text: &str, origin: &Origin, problems: &mut Problems) {
        match (key.read)(text.trim()) {
            Err(problem) => {
                self.flawed = true;
                problems.add(Problem::new(format_args!("`{}`: {problem}", key.path)).at(origin));
            }
            value => self.set_once(key, Written { value, origin: origin.clone() }, problems),
        }
    }

    pub(super) fn set_once(&mut self, key: KeyInfo, written: Written, problems: &mut Problems) {
        if let Some(first) = self.values.insert(key.path, written) {
            let places = [&first.origin, &self.values[key.path].origin];
            problems.refuse(
                &places,
                format_args!("`{}` is set twice", key.path),
                "keep one of them",
            );
        }
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &Key<T>) -> Option<T> {
        declare::decode(self.values.get(key.info.path)?.value.as_ref().ok()?).ok()
    }

    pub fn unset(&mut self, key: KeyInfo) {
        self.values.remove(key.path);
    }

    /// Whether it comes from a profile, the environment or a live change.
    pub(super) fn is_override(&self) -> bool {
        self.profile.is_some()
            || self
                .values
                .values()
                .any(|it| matches!(it.origin, Origin::Variable(_) | Origin::Live))
    }

    /// Lays newer values of the same source over these. A new policy takes the old one's
    /// arguments with it, and a lifted rate its burst.
    pub fn update(&mut self, newer: Self) {
        if newer.get(&POLICY).is_some() {
            self.values.retain(|path, _| !path.starts_with("rejection."));
        }
        if let Some(None) = newer.get(&RATE) {
            self.unset(BURST.info);
        }
        self.values.extend(newer.values);
    }
}

impl Provider for Layer {
    fn metadata(&self) -> Metadata {
        Metadata::named("a layer of the pools' configuration")
    }

    fn data(&self) -> Result<Map<Profile, Dict>, figment::Error> {
        let good = self
            .values
            .iter()
            .filter_map(|(path, it)| Some((path.to_string(), it.value.clone().ok()?)));
        Ok(Profile::Default.collect(good.collect()))
    }
}

/// Only the keys, since a value may be a secret.
impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}
