//! The environment, as it was when the pools were first configured.

use std::collections::BTreeMap;

use super::{ConfigError, Origin, Problem, values};

const PREFIX: &str = "POOLS_";

/// The variables that have a value, trimmed.
#[derive(Clone, Default)]
pub(crate) struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn of_process() -> Self {
        let mut variables = Self::default();
        std::env::vars_os().for_each(|(name, value)| {
            variables.set(&name.to_string_lossy(), &value.to_string_lossy())
        });
        variables
    }

    pub fn set(&mut self, name: &str, value: &str) {
        if !value.trim().is_empty() {
            self.0.insert(name.to_owned(), value.trim().to_owned());
        } else {
            self.0.remove(name);
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Each `POOLS_` variable's real name, what follows the prefix, and its value.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.0.iter().filter_map(|(name, value)| {
            let (prefix, rest) = name.split_at_checked(PREFIX.len())?;
            prefix.eq_ignore_ascii_case(PREFIX).then_some((name.as_str(), rest, value.as_str()))
        })
    }

    pub(super) fn selector(&self, name: &str) -> Option<(Origin, &str)> {
        let (real, _, value) =
            self.iter().find(|(_, rest, _)| rest.trim_matches('_').eq_ignore_ascii_case(name))?;
        Some((Origin::Variable(real.to_owned()), value))
    }

    /// Whether `POOLS_CHECK` asks the program to check its configuration and exit.
    pub fn wants_check(&self) -> Result<bool, ConfigError> {
        let Some((origin, value)) = self.selector("check") else { return Ok(false) };
        values::boolean(value).map_err(|problem| Problem::new(problem).at(&origin).into())
    }
}
