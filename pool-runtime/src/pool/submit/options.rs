//! What can be said about one task, and how that becomes data that travels with it.

use std::hash::Hash;
use std::time::Duration;

use super::Caller;
use crate::pool::engine::Engine;
use crate::spec::Discipline;
use crate::sync::Moment;
use crate::task::runtime::Runtime;
use crate::task::{
    Ambient, Block, Extras, Inherited, Job, Key, LaneKind, Reason, TaskContext, TaskError,
};

/// One task's options, as `#[pooled]` and [`TaskBuilder`](crate::TaskBuilder) collect them.
#[derive(Default)]
pub struct Options {
    priority: i32,
    /// By `LaneKind`.
    keys: [Option<Key>; 2],
    delay: Duration,
    queue_timeout: Option<Duration>,
    timeout: Option<Duration>,
    retries: bool,
    /// When the run of a schedule falls due.
    periodic: Option<Moment>,
}

#[allow(missing_docs)] // Only generated code calls these; `TaskBuilder` has the documentation.
impl Options {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn priority(self, priority: impl Into<i32>) -> Self {
        Self { priority: priority.into(), ..self }
    }

    #[inline]
    pub fn key(mut self, key: impl Hash + Eq + Send + Sync + 'static) -> Self {
        self.keys[LaneKind::Key as usize] = Some(Key::new(key));
        self
    }

    #[inline]
    pub fn tenant(mut self, tenant: impl Hash + Eq + Send + Sync + 'static) -> Self {
        self.keys[LaneKind::Tenant as usize] = Some(Key::new(tenant));
        self
    }

    #[inline]
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    #[inline]
    pub fn queue_timeout(self, timeout: Duration) -> Self {
        Self { queue_timeout: Some(timeout), ..self }
    }

    #[inline]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// The body is a [`Retry`](crate::__private::Retry).
    #[inline]
    pub fn retries(self) -> Self {
        Self { retries: true, ..self }
    }

    /// One run of a schedule: it inherits nothing, needs no slot, never expires, and stops at
    /// shutdown.
    pub(crate) fn periodic(due: Moment) -> Self {
        Self { periodic: Some(due), ..Self::default() }
    }
}

/// What matters about a task only until it has been admitted.
pub(super) struct Terms {
    /// The end of its delay, and the time when that was worked out.
    pub due: Option<(Moment, Moment)>,
    pub is_periodic: bool,
    /// Why this pool cannot take such a task at all.
    pub refusal: Option<&'static Reason>,
}

impl Terms {
    pub const PLAIN: Self = Self { due: None, is_periodic: false, refusal: None };

    /// Whether the task may go straight to a queue.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.due.is_none() && self.refusal.is_none()
    }

    /// Whether a task with no options may still need extras.
    #[inline(always)]
    pub fn may_apply(engine: &Engine) -> bool {
        let signals = &engine.signals;
        signals.queue_timeout.get().or(signals.timeout.get()).is_some() || Inherited::is_possible()
    }

    /// Gives the task its extras, if it needs any. Returns whether it may go straight to a queue.
    #[inline(never)]
    pub fn attach(
        &mut self,
        engine: &Engine,
        job: &mut Job,
        options: Option<&mut Options>,
        runtime: Option<Runtime>,
        caller: Caller,
    ) -> bool {
        let mut none = None;
        let options = options.unwrap_or_else(|| none.insert(Options::new()));
        let Options { priority, delay, retries, .. } = *options;
        if let Some(due) = options.periodic {
            (self.due, self.is_periodic) = (Some((due, engine.clock.now())), true);
            return false;
        }
        let queue_timeout = options.queue_timeout.or(engine.signals.queue_timeout.get());
        let timeout = options.timeout.or(engine.signals.timeout.get());
        let is_timed = queue_timeout.is_some() || timeout.is_some();
        let now = if is_timed || !delay.is_zero() { engine.clock.now() } else { Moment(0) };
        let refusal = refusal(engine, options);

        let ambient = Ambient::capture(runtime);
        let has_keys = options.keys.iter().any(Option::is_some);
        if has_keys
            || is_timed
            || priority != 0
            || retries
            || ambient.is_some()
            || TaskContext::is_set()
        {
            let extras = job.extras.insert(Block::new_with(Extras::default));
            (extras.priority, extras.retries) = (priority, retries);
            for (key, given) in extras.keys.iter_mut().zip(&mut options.keys) {
                if given.is_some() {
                    std::mem::swap(key, given);
                }
            }
            extras.inherited.fill(ambient);
            if caller == Caller::Detached {
                extras.inherited.context.detach();
            }
            if is_timed || !extras.inherited.context.is_empty() {
                set_limits(engine, job, now + delay, queue_timeout, timeout);
            }
        }
        // A task that would expire first is released then, and ends as any other that is late.
        self.due = (!delay.is_zero()).then(|| ((now + delay).min(job.start_by()), now));
        self.refusal = refusal;
        refusal.is_none() && delay.is_zero()
    }
}

/// Has the task start, and end, within these times of `from`, as well as by its context's deadline.
#[inline(always)]
fn set_limits(
    engine: &Engine,
    job: &mut Job,
    from: Moment,
    to_start: Option<Duration>,
    to_end: Option<Duration>,
) {
    let extras = job.extras.get_or_insert_with(|| Block::new(Extras::default()));
    let after = |limit: Option<Duration>| limit.map_or(Moment::NEVER, |limit| from + limit);
    let context = &mut extras.inherited.context;
    context.move_to(&engine.clock);
    context.shorten_to(after(to_end));
    let deadline = context.deadline_moment();
    extras.start_by = extras.start_by.min(deadline).min(after(to_start));
    job.cell().inspect(|cell| cell.set_deadline(deadline));
}

/// A task that overflows keeps its limits. If it has none, it gets those of its new pool.
pub(super) fn adopt_limits(engine: &Engine, job: &mut Job) {
    let (to_start, to_end) = (engine.signals.queue_timeout.get(), engine.signals.timeout.get());
    if job.start_by() == Moment::NEVER && to_start.or(to_end).is_some() {
        set_limits(engine, job, engine.clock.now(), to_start, to_end);
    }
}

#[inline]
fn refusal(engine: &Engine, options: &Options) -> Option<&'static Reason> {
    static PRIORITY: Reason = Reason::fixed(
        TaskError::Rejected,
        "it has a priority, which needs a pool with `queue: priority`",
    );
    static DELAY: Reason = Reason::fixed(
        TaskError::Rejected,
        "it has both a key and a delay, which ask for different orders",
    );
    static TENANT: Reason = Reason::fixed(
        TaskError::Rejected,
        "it has a tenant, and taking turns would break the order of a `single` pool",
    );
    let [key, tenant] = &options.keys;
    if options.priority != 0 && !engine.honours_priority {
        Some(&PRIORITY)
    } else if key.is_some() && !options.delay.is_zero() {
        Some(&DELAY)
    } else {
        (tenant.is_some() && engine.discipline == Discipline::Strict).then_some(&TENANT)
    }
}
