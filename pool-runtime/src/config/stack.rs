//! Merges layers with figment, binds the result with serde, and knows which layer set each value.

use figment::Figment;

use super::keys::{KeyInfo, Keys};
use super::{Layer, Origin, Problem, Problems, Setting};

/// The layers of one entry, lowest first.
pub(super) struct Stack<'a>(Vec<&'a Layer>);

/// Where the value that won is set.
#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub origin: &'a Origin,
    /// The position of its layer. A higher one outranks a lower.
    pub rank: usize,
}

impl<'a> Stack<'a> {
    pub fn new(layers: impl IntoIterator<Item = &'a Layer>) -> Self {
        Self(layers.into_iter().collect())
    }

    pub fn bind<K: Keys>(&self) -> K {
        let layers = self.0.iter().filter(|layer| !layer.values.is_empty());
        layers
            .fold(Figment::new(), Figment::merge)
            .extract()
            .expect("a layer holds its keys' own types")
    }

    /// The errors that no higher layer has replaced.
    fn errors(&self) -> impl Iterator<Item = Problem> {
        self.0.iter().enumerate().flat_map(move |(rank, layer)| {
            layer.values.iter().filter_map(move |(path, written)| {
                let problem =
                    written.value.as_ref().err().filter(|_| self.rank(path) == Some(rank))?;
                Some(Problem::new(format_args!("`{path}`: {problem}")).at(&written.origin))
            })
        })
    }

    pub fn check(&self, problems: &mut Problems) {
        self.errors().for_each(|problem| problems.add(problem));
    }

    pub fn is_flawed(&self) -> bool {
        self.0.iter().any(|layer| layer.flawed) || self.errors().next().is_some()
    }

    fn rank(&self, path: &str) -> Option<usize> {
        self.0.iter().rposition(|layer| layer.values.contains_key(path))
    }

    pub fn written(&self, key: KeyInfo) -> Option<Found<'a>> {
        self.rank(key.path)
            .map(|rank| Found { origin: &self.0[rank].values[key.path].origin, rank })
    }

    pub fn origin(&self, key: KeyInfo) -> &'a Origin {
        self.written(key).map_or(&Origin::BuiltIn, |found| found.origin)
    }

    /// Explains the effective `value` of a key. `unset` is the source to give if no layer sets it.
    pub fn explain(&self, key: KeyInfo, value: String, unset: &str) -> Setting {
        let found = self.written(key);
        Setting {
            key: key.path,
            value,
            formula: None,
            source: found.map_or_else(|| unset.to_owned(), |found| found.origin.to_string()),
            profile: found.and_then(|found| self.0[found.rank].profile.clone()),
            is_override: matches!(self.origin(key), Origin::Live),
        }
    }
}
