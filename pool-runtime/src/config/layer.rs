//! The values that one source gives one entry.

use std::collections::BTreeMap;

use super::keys::KeyInfo;
use super::{Origin, Problem, Problems};

#[derive(Clone, Debug)]
pub(crate) struct Written {
    pub text: String,
    pub origin: Origin,
}

/// Values by their key's path. Each has been checked on its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layer {
    pub(super) values: BTreeMap<&'static str, Written>,
    /// Some value was refused, so conflicts among the rest would be a consequence, not a fault.
    pub(super) flawed: bool,
    /// The profile that it belongs to.
    pub(super) profile: Option<String>,
}

impl Layer {
    /// A layer of values that are known to be good.
    pub(super) fn trusted<'a>(
        origin: &Origin,
        values: impl IntoIterator<Item = (KeyInfo, &'a str)>,
    ) -> Self {
        let written = |(key, text): (KeyInfo, &str)| {
            (key.path, Written { text: text.to_owned(), origin: origin.clone() })
        };
        Self { values: values.into_iter().map(written).collect(), ..Self::default() }
    }

    /// Checks a value and adds it. A key may be set only once.
    pub fn set(&mut self, key: KeyInfo, text: &str, origin: &Origin, problems: &mut Problems) {
        let (path, text) = (key.path, text.trim());
        if let Err(problem) = (key.check)(text) {
            self.flawed = true;
            return problems.add(Problem::new(format_args!("`{path}`: {problem}")).at(origin));
        }
        if let Some(first) =
            self.values.insert(path, Written { text: text.to_owned(), origin: origin.clone() })
        {
            problems.add(
                Problem::new(format_args!("`{path}` is set twice"))
                    .at(&first.origin)
                    .at(origin)
                    .help("keep one of them"),
            );
        }
    }

    pub fn get(&self, key: KeyInfo) -> Option<&Written> {
        self.values.get(key.path)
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

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.values.iter().map(|(path, written)| (*path, written.text.as_str()))
    }

    /// Lays newer values of the same source over these. A new policy takes the old one's
    /// arguments with it.
    pub fn update(&mut self, newer: Self) {
        if newer.get(super::keys::POLICY.info).is_some() {
            self.values.retain(|path, _| !path.starts_with("rejection."));
        }
        if newer.get(super::keys::RATE.info).is_some_and(|it| super::values::is_none(&it.text)) {
            self.unset(super::keys::BURST.info);
        }
        self.values.extend(newer.values);
    }
}
