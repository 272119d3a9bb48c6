//! A pool as the host of the halves of a `join`.

use std::sync::Arc;

use crate::pool::backlog::{Forks, HalfContext};
use crate::pool::engine::{Engine, Pool};
use crate::pool::worker::{self, Worker};
use crate::steal::{Group, Host, Owner, Theft};
use crate::sync::{Moment, Parker};

impl Host for Arc<Engine> {
    type Work = Forks;

    #[inline]
    fn group(&self) -> &Group<Forks> {
        &self.stealing.group
    }

    #[inline]
    fn wants_thief(&self) -> bool {
        self.stealing.wants_thief()
    }

    fn summon_thief(&self) {
        self.call_thief(Moment::NEVER);
    }

    fn park(&self, parker: &Arc<Parker>, theft: &Arc<Theft<Forks>>) {
        super::deadlock::wait_for_half(theft, parker);
    }
}

/// Runs `body`, whose joins offer their halves to this worker's pool. Returns false, having done
/// nothing, if this thread is no worker.
pub(crate) fn share_with_own_pool(body: &mut dyn FnMut()) -> bool {
    let enter = |it: &Worker| it.owner.enter(&HalfContext::capture(Some(&it.activity)), body);
    worker::with_any(|worker| worker.map(enter).is_some())
}

impl Pool {
    /// Runs `body` on a thread that is no worker, and has its joins offer their halves to this pool.
    pub(crate) fn share_with(&self, body: &mut dyn FnMut()) {
        Owner::new(self.engine().clone()).enter(&HalfContext::capture(None), body);
    }
}
