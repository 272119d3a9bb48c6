//! Merges layers with figment, and finds each value together with the layer that set it.

use figment::value::{Dict, Map, Value};
use figment::{Figment, Metadata, Profile, Provider};

use super::keys::{Key, KeyInfo};
use super::{Layer, Origin, Setting};

/// The layers of one entry, lowest first.
pub(super) struct Stack<'a> {
    layers: Vec<&'a Layer>,
    figment: Figment,
}

/// The value that won.
pub(super) struct Found<'a, T> {
    pub value: T,
    pub origin: &'a Origin,
    /// The position of its layer. A higher one outranks a lower.
    pub rank: usize,
}

/// A layer as a provider, named by its rank.
struct Ranked<'a>(usize, &'a Layer);

impl Provider for Ranked<'_> {
    fn metadata(&self) -> Metadata {
        Metadata::named(self.0.to_string())
    }

    fn data(&self) -> Result<Map<Profile, Dict>, figment::Error> {
        let mut entry = Dict::new();
        for (path, text) in self.1.iter() {
            let Some((group, name)) = path.split_once('.') else {
                entry.insert(path.to_owned(), text.into());
                continue;
            };
            if let Value::Dict(_, group) =
                entry.entry(group.to_owned()).or_insert_with(|| Dict::new().into())
            {
                group.insert(name.to_owned(), text.into());
            }
        }
        Ok(Profile::Default.collect(entry))
    }
}

impl<'a> Stack<'a> {
    pub fn new(layers: impl IntoIterator<Item = &'a Layer>) -> Self {
        let layers: Vec<_> = layers.into_iter().collect();
        let used = layers.iter().enumerate().filter(|(_, layer)| !layer.is_empty());
        let figment =
            used.fold(Figment::new(), |figment, (rank, layer)| figment.merge(Ranked(rank, layer)));
        Self { layers, figment }
    }

    pub fn is_flawed(&self) -> bool {
        self.layers.iter().any(|layer| layer.flawed)
    }

    pub fn written(&self, key: KeyInfo) -> Option<Found<'a, String>> {
        // Most keys are unset, and a miss is the slow case for figment.
        self.layers.iter().find(|layer| layer.get(key).is_some())?;
        let value = self.figment.find_value(key.path).ok()?;
        let rank: usize = self.figment.get_metadata(value.tag())?.name.parse().ok()?;
        Some(Found {
            value: value.into_string()?,
            origin: &self.layers[rank].get(key)?.origin,
            rank,
        })
    }

    pub fn find<T>(&self, key: &Key<T>) -> Option<Found<'a, T>> {
        let Found { value, origin, rank } = self.written(key.info)?;
        Some(Found { value: (key.parse)(&value).ok()?, origin, rank })
    }

    pub fn value<T>(&self, key: &Key<T>) -> Option<T> {
        self.find(key).map(|found| found.value)
    }

    /// Explains the effective `value` of a key. `unset` is the source to give if no layer sets it.
    pub fn explain(&self, key: KeyInfo, value: String, unset: &str) -> Setting {
        let found = self.written(key);
        let source =
            found.as_ref().map_or_else(|| unset.to_owned(), |found| found.origin.to_string());
        let profile = found.as_ref().and_then(|found| self.layers[found.rank].profile.clone());
        let is_override = found.as_ref().is_some_and(|found| matches!(found.origin, Origin::Live));
        let formula =
            found.map(|found| found.value).filter(|text| text.to_lowercase().contains("cpus"));
        Setting { key: key.path, value, formula, source, profile, is_override }
    }
}
