//! Turns the names in a spec into the parts that they stand for.

use std::sync::Arc;

use super::{Make, Part};
use crate::config::{ConfigError, ConfigErrorKind, FROM_CODE, PartKind, Problem};
use crate::pool::{Fixtures, Pool, RejectionHandler, Setup, ThreadFactory};
use crate::spec::{QueueKind, Rejection, Spec};
use crate::unwind;

/// Parts that were given as values, and can be swapped.
#[derive(Clone, Default)]
pub(super) struct Given {
    pub handler: Option<Arc<dyn RejectionHandler>>,
    pub factory: Option<Arc<dyn ThreadFactory>>,
    pub overflow: Option<Pool>,
}

impl Given {
    pub fn update(&mut self, newer: Self) {
        self.handler = newer.handler.or(self.handler.take());
        self.factory = newer.factory.or(self.factory.take());
        self.overflow = newer.overflow.or(self.overflow.take());
    }
}

/// What a pool runs with. `old` is what it has now, and `overflow` the pool that `spec` names.
pub(super) fn setup(
    spec: Spec,
    given: &Given,
    old: Option<&Setup>,
    overflow: Option<Pool>,
) -> Setup {
    let handler = match &spec.rejection {
        Rejection::Custom(name)
            if let Some(Make::Handler(it)) = Part::find(PartKind::Handler, name) =>
        {
            Some(Arc::new(it) as _)
        }
        Rejection::Custom(_) => given.handler.clone(),
        _ => None,
    };
    let factory = match (spec.threads.factory.as_deref(), old) {
        (Some(FROM_CODE), _) => given.factory.clone(),
        // The same value, so that workers are not replaced for nothing.
        (name, Some(old)) if name == old.spec.threads.factory.as_deref() => old.factory.clone(),
        (Some(name), _) if let Some(Make::Factory(it)) = Part::find(PartKind::Factory, name) => {
            Some(Arc::new(it) as _)
        }
        _ => None,
    };
    Setup { spec, handler, overflow, factory }
}

/// Adds the queue and hooks that `spec` names to those that were given.
pub(super) fn fixtures(
    pool: &str,
    spec: &Spec,
    mut fixtures: Fixtures,
) -> Result<Fixtures, ConfigError> {
    let queue = if let QueueKind::Custom(name) = &spec.queue {
        Some((PartKind::Queue, name))
    } else {
        None
    };
    for (kind, name) in
        queue.into_iter().chain(spec.hooks.iter().map(|name| (PartKind::Hooks, name)))
    {
        let made = unwind::catch(|| match Part::find(kind, name) {
            Some(Make::Queue(make)) => {
                (fixtures.queue, fixtures.make_queue) = (Some(make()), Some(make))
            }
            Some(Make::Hooks(make)) => fixtures.hooks.push(make()),
            _ => {}
        });
        made.map_err(|panic| {
            Problem::new(format_args!("pool `{pool}`: making `{name}` panicked: {panic}"))
                .kind(ConfigErrorKind::Startup)
        })?;
    }
    Ok(fixtures)
}

/// Fails if going from `old` to `new` changes what is fixed for a pool's life.
pub(super) fn check_live(pool: &str, old: &Spec, new: &Spec) -> Option<Problem> {
    let keys = old.changes_needing_restart(new);
    (!keys.is_empty())
        .then(|| needs_restart(format_args!("`{}` of pool `{pool}`", keys.join("` and `"))))
}

pub(super) fn needs_restart(what: impl std::fmt::Display) -> Problem {
    Problem::new(format_args!("changing {what} needs a restart"))
        .kind(ConfigErrorKind::NeedsRestart)
        .help("nothing has been changed; restart, or undo that edit")
}
