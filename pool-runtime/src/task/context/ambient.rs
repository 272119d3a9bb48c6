//! Capturing all that a task inherits, and restoring it around the task.

use std::sync::Arc;

use tracing::level_filters::LevelFilter;
use tracing::{Span, dispatcher};

use super::propagator::Captured;
use super::runtime::Runtime;
use super::{Scope, TaskContext};
use crate::sync::{Scoped, per_thread};
use crate::task::Block;

/// A task that resubmits itself from a span of its own makes each span the child of the last, and
/// none can close. So after this many such steps, a task is given the span that began the chain.
const LONGEST_CHAIN: u8 = 16;

per_thread! {
    /// That of the innermost task that this thread is running.
    static CURRENT: Scoped<Ambient> = Scoped::new();
}

/// Everything that follows a task from the thread that submitted it.
#[derive(Default)]
pub(crate) struct Inherited {
    pub context: TaskContext,
    pub ambient: Option<Block<Ambient>>,
}

/// The part that lives in other thread-locals than ours.
pub(crate) struct Ambient {
    span: Option<Span>,
    /// The span that began this chain of tasks, unless that is `span`.
    origin: Option<Arc<Span>>,
    /// The tasks in the chain that have made a span of their own.
    links: u8,
    scope: Option<Scope>,
    runtime: Option<Runtime>,
    propagated: Box<[Captured]>,
}

impl Inherited {
    /// False if this thread surely has nothing but a runtime to pass on, which takes a few loads.
    #[inline(always)]
    pub fn is_possible() -> bool {
        LevelFilter::current() != LevelFilter::OFF
            || Scope::is_possible()
            || Captured::is_possible()
            || TaskContext::is_set()
    }

    /// Gives an empty one this thread's context, and `ambient`.
    #[inline(always)]
    pub fn fill(&mut self, ambient: Option<Block<Ambient>>) {
        self.ambient = ambient;
        TaskContext::with_current(|it| it.map(|context| self.context.clone_from(context)));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ambient.is_none() && self.context.is_empty()
    }

    /// Drops what it holds, where it lies.
    #[inline]
    pub fn clear(&mut self) {
        self.ambient = None;
        self.context = TaskContext::default();
    }

    /// Runs `body` outside this thread's context.
    #[inline(always)]
    pub fn none<R>(body: impl FnOnce() -> R) -> R {
        TaskContext::default().run(body)
    }

    /// Runs `body` with all of this in place, and then restores what the thread had.
    #[inline]
    pub fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        let Some(ambient) = &self.ambient else { return self.context.run(body) };
        let (mut body, mut result) = (Some(body), None);
        self.context.run(|| ambient.run(&mut || result = body.take().map(|body| body())));
        result.expect("the body was called")
    }
}

impl Ambient {
    /// What this thread has to pass on, with its `runtime`, or `None` if that is nothing.
    #[inline(always)]
    pub fn capture(runtime: Option<Runtime>) -> Option<Block<Self>> {
        let span = (LevelFilter::current() != LevelFilter::OFF).then(Span::current);
        let span = span.filter(|span| !span.is_disabled());
        let scope = Scope::current();
        let propagated = if Captured::is_possible() { Captured::all() } else { Box::default() };
        if span.is_none() && scope.is_none() && runtime.is_none() && propagated.is_empty() {
            return None;
        }
        let new = || Self { span, origin: None, links: 0, scope, runtime, propagated };
        let mut ambient = Block::new_with(new);
        Scoped::get(&CURRENT, |parent| parent.map(|parent| ambient.follow(parent)));
        Some(ambient)
    }

    /// Continues the chain of spans of the task that is submitting this one.
    fn follow(&mut self, parent: &Self) {
        let (Some(span), Some(inherited)) = (&self.span, &parent.span) else { return };
        if span.id() == inherited.id() {
            (self.origin, self.links) = (parent.origin.clone(), parent.links);
        } else if parent.links < LONGEST_CHAIN {
            self.origin =
                Some(parent.origin.clone().unwrap_or_else(|| Arc::new(inherited.clone())));
            self.links = parent.links + 1;
        } else {
            self.span = parent.origin.as_deref().cloned();
        }
    }

    #[inline(never)]
    fn run(&self, body: &mut dyn FnMut()) {
        let _runtime = self.runtime.as_ref().map(Runtime::enter);
        let mut body =
            || Scoped::set(&CURRENT, Some(self), || Captured::run(&self.propagated, body));
        Scope::run(self.scope.as_ref(), || match &self.span {
            // The submitter's subscriber may be its thread's own.
            Some(span) => drop(span.with_subscriber(|(_, subscriber)| {
                dispatcher::with_default(subscriber, || span.in_scope(&mut body));
            })),
            None => body(),
        });
    }
}
