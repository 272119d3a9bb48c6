//! The references through which users and tasks reach an engine.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};

use super::{Engine, Fixtures, Setup, Work};
use crate::platform::fork;
use crate::spec::QueueKind;
use crate::task::{CellRef, Owner, Reason, Shared, Site};

static ON_NEW_ENGINE: OnceLock<fn(&Pool)> = OnceLock::new();

/// Has `track` called with each pool that starts afresh in a forked child.
pub(crate) fn on_new_engine(track: fn(&Pool)) {
    ON_NEW_ENGINE.get_or_init(|| track);
}

/// A pool of threads. Clones share it.
///
/// Get a configured one with [`pool`](crate::pool()), or make one with [`Pool::builder`]. When the
/// last clone of a built pool is dropped, it finishes its tasks and its threads end.
///
/// ```
/// use pool_runtime::Pool;
/// use std::time::Duration;
///
/// let pool = Pool::builder("images").core(2).max(8).capacity(100).build()?;
/// let task = pool.submit(|| 6 * 7);
/// assert_eq!(task.join()?, 42);
///
/// pool.shutdown();
/// assert!(pool.await_termination(Duration::from_secs(10)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Pool(Arc<Inner>);

/// Workers and handles keep the engine alive; only users keep this.
struct Inner {
    engine: Arc<Engine>,
    home: Arc<EngineRef>,
    /// Whatever configured the pool, for `reconfigure` to find again.
    origin: Box<dyn Any + Send + Sync>,
    /// What stands for the pool in a forked child, which has none of the engine's threads.
    successor: OnceLock<Pool>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.engine.is_ours() {
            self.engine.close_when_done();
        }
    }
}

impl Pool {
    pub(in crate::pool) fn with_work(
        name: &str,
        setup: Setup,
        fixtures: Fixtures,
        origin: Box<dyn Any + Send + Sync>,
        work: Work,
    ) -> Self {
        fork::watch();
        let engine = Engine::new(name, setup, fixtures, work);
        let home = EngineRef::new(&engine);
        Self(Arc::new(Inner { engine, home, origin, successor: OnceLock::new() }))
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.inner().engine
    }

    #[inline]
    pub(in crate::pool) fn engine_ref(&self) -> &Arc<EngineRef> {
        &self.inner().home
    }

    #[inline(always)]
    fn inner(&self) -> &Inner {
        if self.0.engine.is_ours() { &self.0 } else { self.successor() }
    }

    #[cold]
    fn successor(&self) -> &Inner {
        let (old, mut is_new) = (&self.0.engine, false);
        let successor = self.0.successor.get_or_init(|| {
            let setup = Setup::clone(&old.setup());
            let fixtures = Fixtures {
                queue: old.make_queue.map(|make| make()),
                make_queue: old.make_queue,
                hooks: old.hooks.to_vec(),
                clock: old.clock.clone(),
            };
            let lacks_queue =
                matches!(setup.spec.queue, QueueKind::Custom(_)) && fixtures.queue.is_none();
            let pool = Self::with_work(&old.name, setup, fixtures, Box::new(()), old.work);
            old.events.listeners().into_iter().for_each(|it| pool.engine().listen(it));
            if lacks_queue {
                pool.engine().refuse_all(Reason::QUEUE_NOT_FORKED);
            } else if old.is_closed() {
                pool.engine().refuse_all(Reason::SHUT_DOWN);
            }
            is_new = true;
            pool
        });
        ON_NEW_ENGINE.get().filter(|_| is_new).inspect(|track| track(successor));
        successor.inner()
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn downgrade(&self) -> WeakPool {
        WeakPool(Arc::downgrade(&self.0))
    }

    pub(crate) fn origin(&self) -> &(dyn Any + Send + Sync) {
        &*self.0.origin
    }

    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.0.engine.name
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.name()).finish()
    }
}

pub(crate) struct WeakPool(Weak<Inner>);

impl WeakPool {
    pub fn upgrade(&self) -> Option<Pool> {
        self.0.upgrade().map(Pool)
    }

    pub fn is(&self, pool: &Pool) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&pool.0)
    }
}

/// The engine under a count of its own. Each worker has one to give to the handles of its tasks,
/// or workers that fork would fight over the engine's count.
#[repr(align(64))]
pub(crate) struct EngineRef(Arc<Engine>);

impl EngineRef {
    pub fn new(engine: &Arc<Engine>) -> Arc<Self> {
        Arc::new(Self(engine.clone()))
    }
}

impl Deref for EngineRef {
    type Target = Arc<Engine>;

    #[inline]
    fn deref(&self) -> &Arc<Engine> {
        &self.0
    }
}

impl Owner for EngineRef {
    fn revoke(&self, site: &'static Site, cell: &CellRef, reason: Option<&Reason>) -> bool {
        self.is_ours() && self.0.revoke(site, cell, reason)
    }
}

impl Shared<EngineRef> {
    #[inline]
    pub fn to_owner(&self) -> Shared<dyn Owner> {
        match self {
            Self::Static(engine) => Shared::Static(*engine),
            Self::Counted(engine) => Shared::Counted(engine.clone()),
        }
    }
}
