//! A handle's way back to its pool.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use super::Engine;

#[derive(Clone)]
pub(super) enum Home {
    /// The pool is never dropped, so no references are counted.
    Lasting(&'static Arc<Engine>),
    Counted(Arc<Tether>),
}

/// Holds the engine under a count of its own. Each worker has one, or workers that fork would
/// fight over the engine's.
pub(super) struct Tether(Arc<Engine>);

impl Home {
    pub fn new(engine: &Arc<Engine>) -> Self {
        Self::Counted(Arc::new(Tether(engine.clone())))
    }
}

impl Deref for Home {
    type Target = Arc<Engine>;

    #[inline]
    fn deref(&self) -> &Arc<Engine> {
        match self {
            Self::Lasting(engine) => engine,
            Self::Counted(tether) => &tether.0,
        }
    }
}

/// The homes that a worker gives to handles. One that comes back is given out again, so that a fork
/// which the same worker joins writes no count.
pub(super) struct Homes {
    own: Home,
    spare: RefCell<Vec<Home>>,
}

impl Homes {
    pub fn new(engine: &Arc<Engine>) -> Self {
        Self { own: Home::new(engine), spare: RefCell::default() }
    }

    #[inline]
    pub fn give(&self) -> Home {
        self.spare.borrow_mut().pop().unwrap_or_else(|| self.own.clone())
    }

    /// `home` came from `give`.
    #[inline]
    pub fn take_back(&self, home: Home) {
        self.spare.borrow_mut().push(home);
    }
}
