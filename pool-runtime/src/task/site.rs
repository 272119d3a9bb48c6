//! Which function a task runs.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use crate::platform::fork::PerProcess;

/// The function behind a task, for errors and statistics.
#[derive(Debug)]
pub struct Site(Name);

#[derive(Debug)]
enum Name {
    Given(&'static str),
    OfType(fn() -> &'static str),
}

impl Site {
    /// The site of an annotated function.
    pub const fn named(name: &'static str) -> Self {
        Self(Name::Given(name))
    }

    /// The site of a closure, named after the function that it is written in.
    pub(crate) const fn of<F>() -> &'static Self {
        const { &Self(Name::OfType(std::any::type_name::<F>)) }
    }

    /// The one site with this name. A program has only so many static strings.
    pub(crate) fn interned(name: &'static str) -> &'static Self {
        static SITES: PerProcess<RwLock<BTreeMap<&str, &Site>>> = PerProcess::new(RwLock::default);
        let known = SITES.read().unwrap_or_else(PoisonError::into_inner).get(name).copied();
        known.unwrap_or_else(|| {
            let mut sites = SITES.write().unwrap_or_else(PoisonError::into_inner);
            *sites.entry(name).or_insert_with(|| Box::leak(Box::new(Self::named(name))))
        })
    }

    #[inline]
    pub(crate) fn name(&self) -> &'static str {
        match self.0 {
            Name::Given(name) => name,
            Name::OfType(name) => {
                let mut name = name();
                while let Some(outer) = name.strip_suffix("::{{closure}}") {
                    name = outer;
                }
                name
            }
        }
    }
}
