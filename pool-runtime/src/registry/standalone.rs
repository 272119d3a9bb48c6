//! Pools that were built in code, and so belong to no registry.

use std::sync::Mutex;

use super::assemble::{self, Given};
use super::{annotations, exit, live};
use crate::config::{
    self, Change, ConfigError, Layer, PoolLayers, Problem, Problems, ResolvedPool,
};
use crate::platform::fork;
use crate::pool::{Fixtures, Pool, Setup};
use crate::spec::Rejection;
use crate::unwind::lock;

/// Held while an overflow is checked and set, so that two changes cannot make a cycle together.
static LINKING: fork::PerProcess<Mutex<()>> = fork::PerProcess::new(Mutex::default);

/// What configures such a pool.
pub(super) struct Standalone(Mutex<Layers>);

#[derive(Clone)]
struct Layers {
    declared: Layer,
    live: Layer,
    given: Given,
    cpus: usize,
}

impl Standalone {
    pub fn build(
        name: &str,
        declared: Layer,
        given: Given,
        fixtures: Fixtures,
    ) -> Result<Pool, ConfigError> {
        let mut problems = Problems::default();
        if name.contains(char::is_control) {
            problems.add(
                Problem::new(format_args!("`{name}` cannot name a pool"))
                    .help("leave out control characters"),
            );
        }
        let mut layers =
            Layers { declared, live: Layer::default(), given, cpus: config::cpus::available() };
        let setup = layers.setup(layers.resolve(name, problems)?, None)?;
        let fixtures = assemble::fixtures(name, &setup.spec, fixtures)?;
        let pool = Pool::new(name, setup, fixtures, Box::new(Self(Mutex::new(layers))));
        exit::track(&pool);
        pool.engine().prestart_if_asked();
        Ok(pool)
    }

    pub fn change(
        &self,
        pool: &Pool,
        layer: Layer,
        given: Given,
    ) -> Result<Vec<Change>, ConfigError> {
        let mut layers = lock(&self.0);
        let old = pool.engine().setup();
        let mut next = layers.clone();
        next.live.update(layer);
        next.given.update(given);
        let before = layers.resolve(pool.name(), Problems::default())?;
        let after = next.resolve(pool.name(), Problems::default())?;
        let changes =
            Change::between(&format!("pools.{}.", pool.name()), &before.settings, &after.settings);
        // An event already names its pool.
        let by_key = Change::between("", &before.settings, &after.settings);
        let setup = next.setup(after, Some(&old))?;
        let linking = setup.overflow.is_some().then(|| lock(&LINKING));
        let mut onward = std::iter::successors(setup.overflow.clone(), |pool| {
            pool.engine().setup().overflow.clone()
        });
        if onward.any(|other| other.is(pool)) {
            return Err(Problem::new(format_args!(
                "pool `{}` would overflow in a cycle",
                pool.name()
            ))
            .help("give one pool in it another policy")
            .into());
        }
        pool.engine().apply(setup);
        drop(linking);
        pool.engine().prestart_if_asked();
        *layers = next;
        // `old` may have the last handle to a pool, whose hooks must not run under the lock.
        drop(layers);
        live::announce(pool, &by_key);
        Ok(changes)
    }
}

impl Layers {
    fn resolve(&self, name: &str, mut problems: Problems) -> Result<ResolvedPool, ConfigError> {
        let layers = PoolLayers { under: Vec::new(), own: vec![&self.declared, &self.live] };
        let resolved = config::resolve_pool(
            name,
            &layers,
            self.cpus,
            &annotations::program(false, false),
            &mut problems,
        );
        problems.check().map(|_| resolved)
    }

    /// Keeps the pool that it overflows to, and no other.
    fn setup(&mut self, resolved: ResolvedPool, old: Option<&Setup>) -> Result<Setup, ConfigError> {
        self.given.overflow = match (&resolved.spec.rejection, &self.given.overflow) {
            (Rejection::Overflow { to }, Some(pool)) if pool.name() == to => Some(pool.clone()),
            (Rejection::Overflow { to }, _) => Some(super::pool(to)?),
            _ => None,
        };
        Ok(assemble::setup(resolved.spec, &self.given, old, self.given.overflow.clone()))
    }
}
