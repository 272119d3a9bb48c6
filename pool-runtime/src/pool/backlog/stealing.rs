//! Work stealing: a task that a worker forks stays in that worker's own deque, as do the halves of
//! a `join`. The module `steal` has the deques.
//!
//! Forks are not part of the load. Their worker counts as busy until its deque is empty, and a
//! thief adds itself to the load as it steals. A forker pushes and then reads `wants_thief`; the
//! pool sets `wants_thief` and then looks at the deques. The deque's lock orders the two, so one
//! sees the other.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::pool::metrics::Activity;
use crate::steal::{self, Group, Work};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::{Scoped, per_thread};
use crate::task::{self, CellRef, Inherited, Job, ThreadToken};

per_thread! {
    /// While this thread runs a stolen half: the worker whose task that is a part of.
    static ORIGIN: Scoped<Arc<Activity>> = Scoped::new();
}

/// What a pool's deques hold.
pub(crate) struct Forks;

/// What makes a half, on any thread, a part of the task that forked it.
pub(crate) struct HalfContext {
    inherited: Inherited,
    task: Option<CellRef>,
    origin: Option<Arc<Activity>>,
}

impl HalfContext {
    /// `worker` is this thread, if that is one.
    pub fn capture(worker: Option<&Arc<Activity>>) -> Self {
        let mut inherited = Inherited::default();
        inherited.fill(task::Ambient::capture(task::runtime::Runtime::current()));
        let origin = Self::with_origin(|origin| origin.or(worker).cloned());
        Self { inherited, task: task::running(|it| it.cloned()), origin }
    }

    /// Lends `read` the worker that this thread is running a half for, if it is.
    #[inline]
    pub fn with_origin<R>(read: impl FnOnce(Option<&Arc<Activity>>) -> R) -> R {
        Scoped::get(&ORIGIN, read)
    }
}

impl Work for Forks {
    type Job = Job;
    type Context = HalfContext;
    type Thread = ThreadToken;

    fn current_thread() -> ThreadToken {
        ThreadToken::current()
    }

    fn enter(context: &HalfContext, body: &mut dyn FnMut()) {
        let body = || Scoped::set(&ORIGIN, context.origin.as_ref(), body);
        context.inherited.run(|| task::with_running(context.task.as_ref(), body));
    }
}

pub(crate) type Deque = steal::Deque<Forks>;

impl Deque {
    /// The newest fork.
    #[inline]
    pub fn pop(&self) -> Option<Job> {
        (self.len() > 0).then(|| self.remove_jobs(VecDeque::pop_back))?
    }

    /// Moves the fork with this cell into `found`. Forks are mostly joined newest first, or else
    /// oldest first.
    #[inline(always)]
    pub fn take(&self, cell: &CellRef, found: &mut Option<Job>) {
        #[inline(never)]
        fn search(jobs: &mut VecDeque<Job>, cell: &CellRef) -> Option<Job> {
            jobs.remove(jobs.iter().position(|job| job.is(cell))?)
        }
        self.remove_jobs(|jobs| match jobs.back_mut().filter(|job| job.is(cell)) {
            Some(job) => {
                let (site, extras) = (job.site, job.extras.take());
                *found = job.work.take_cell().map(|cell| Job { extras, ..Job::shared(site, cell) });
                jobs.truncate(jobs.len() - 1);
            }
            None => *found = search(jobs, cell),
        });
    }

    /// Takes every fork, oldest first.
    pub fn drain(&self) -> VecDeque<Job> {
        self.remove_jobs(std::mem::take)
    }
}

/// The deques of a pool. They have locks apart from the pool's, so that thieves do not hold up
/// submitters.
pub(crate) struct Stealing {
    /// Whether anything has ever been forked on this pool. Until then nobody looks.
    in_use: AtomicBool,
    /// Whether a fork could get a thread that is not on its way already.
    wants_thief: AtomicBool,
    pub group: Group<Forks>,
}

impl Stealing {
    pub fn new() -> Self {
        let (in_use, wants_thief) = (AtomicBool::new(false), AtomicBool::new(true));
        Self { in_use, wants_thief, group: Group::new() }
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.in_use.load(Relaxed)
    }

    /// Whether whoever has just forked must settle the pool. The first fork always does.
    #[inline]
    pub fn wants_thief(&self) -> bool {
        self.wants_thief.load(Relaxed)
    }

    /// Under the pool's lock, as is `advertise`.
    pub fn begin_use(&self) {
        self.in_use.store(true, Relaxed);
    }

    pub fn advertise(&self, wants_thief: bool) {
        if self.wants_thief() != wants_thief {
            self.wants_thief.store(wants_thief, Relaxed);
        }
    }

    /// Asks to be told of new forks, and then says whether there are any already.
    pub fn has_forks_after_asking(&self) -> bool {
        self.advertise(true);
        self.group.has_work()
    }

    /// Takes every fork, each worker's oldest first.
    pub fn drain(&self) -> Vec<Job> {
        let deques = self.is_in_use().then(|| self.group.deques());
        deques.iter().flat_map(|deques| deques.iter()).flat_map(|deque| deque.drain()).collect()
    }

    /// The forks that there have ever been, and those that wait now.
    pub fn counts(&self) -> (u64, usize) {
        self.group.job_counts()
    }
}
