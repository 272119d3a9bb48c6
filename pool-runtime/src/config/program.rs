//! What a program's annotations ask of its configuration, and what they offer it.

use std::collections::BTreeMap;

use super::values::{self, fold, names};
use super::{Origin, Problem, Problems, suggest};
use crate::spec::{QueueKind, Rejection, Spec};

/// The name of a part that was given to a builder as a value.
pub(crate) const FROM_CODE: &str = "(given in code)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PartKind {
    Handler,
    Factory,
    Queue,
    Hooks,
}

impl PartKind {
    /// What it is called, its attribute, and the built-in names that stand beside registered ones.
    fn describe(self) -> (&'static str, &'static str, Vec<&'static str>) {
        match self {
            Self::Handler => ("rejection policy", "rejection_handler", names::<Rejection>()),
            Self::Factory => ("thread factory", "thread_factory", Vec::new()),
            Self::Queue => ("queue kind", "work_queue", names::<QueueKind>()),
            Self::Hooks => ("set of hooks", "pool_hooks", Vec::new()),
        }
    }

    fn is_built_in(self, name: &str) -> bool {
        match self {
            Self::Handler => !matches!(values::rejection(name), Ok(Rejection::Custom(_))),
            Self::Queue => !matches!(values::queue_kind(name), Ok(QueueKind::Custom(_))),
            Self::Factory | Self::Hooks => values::is_none(name),
        }
    }
}

/// A `#[pooled]` function.
pub(crate) struct PoolUse {
    pub function: &'static str,
    pub pool: &'static str,
    /// The pool to use if `pool` is not declared.
    pub fallback: Option<&'static str>,
    pub timeout: Option<&'static str>,
    pub origin: Origin,
    pub priority: bool,
    pub delay: bool,
    pub queue_timeout: Option<&'static str>,
}

impl PoolUse {
    /// The pool that it runs on, if that one is declared.
    pub fn choose(&self, is_declared: impl Fn(&str) -> bool) -> &'static str {
        self.fallback.filter(|_| !is_declared(self.pool)).unwrap_or(self.pool)
    }

    /// Checks the function against the pool that it runs on.
    pub fn check(&self, pool: &str, spec: &Spec, problems: &mut Problems) {
        let Self { function, origin, .. } = self;
        let needs = [
            ("priority", self.priority && !spec.honours_priority()),
            ("delay", self.delay && !spec.honours_delay()),
        ];
        for (argument, _) in needs.into_iter().filter(|(_, unmet)| *unmet) {
            let message = format!(
                "`{function}` has a `{argument}`, which the `{}` queue of pool `{pool}` cannot honour",
                spec.queue
            );
            problems.refuse(&[origin], message, format_args!("give the pool `queue: {argument}`"));
        }
        for (argument, text) in [("queue_timeout", self.queue_timeout), ("timeout", self.timeout)] {
            if let Some(Err(problem)) =
                text.map(|it| values::duration(it).and_then(values::PERIOD.check))
            {
                let message = format!("`{argument}` of `{function}`: {problem}");
                problems.add(Problem::new(message).at(origin));
            }
        }
    }
}

/// A `#[scheduled]` function, with its arguments by their keys' paths.
pub(crate) struct ScheduleUse {
    pub name: &'static str,
    pub origin: Origin,
    pub arguments: &'static [(&'static str, &'static str)],
}

/// Each list is `None` where it is not known, or is not to be checked.
#[derive(Default)]
pub(crate) struct Program {
    pub uses: Option<Vec<PoolUse>>,
    pub schedules: Option<Vec<ScheduleUse>>,
    pub parts: Option<Vec<(PartKind, &'static str, Origin)>>,
}

impl Program {
    /// Checks that no name is registered twice.
    pub(super) fn check_parts(&self, problems: &mut Problems) {
        let mut seen = BTreeMap::new();
        for (kind, name, origin) in self.parts.iter().flatten() {
            let what = kind.describe().0;
            let help = || format!("rename it; {}", self.known(*kind, ""));
            if kind.is_built_in(name) {
                problems.refuse(&[origin], format_args!("`{name}` is a built-in {what}"), help());
            } else if let Some(first) = seen.insert((kind, fold(name)), origin) {
                let message = format!("the {what} `{name}` is registered twice");
                problems.refuse(&[first, origin], message, help());
            }
        }
    }

    /// Checks a name that the configuration selects.
    pub(super) fn check_part(
        &self,
        kind: PartKind,
        name: &str,
        origin: &Origin,
        problems: &mut Problems,
    ) {
        let (what, attribute, built_in) = kind.describe();
        let fine = match &self.parts {
            _ if name == FROM_CODE => return,
            Some(parts) => {
                parts.iter().any(|(other, known, _)| *other == kind && fold(known) == fold(name))
            }
            None => suggest::nearest(name, built_in).is_none(),
        };
        if !fine {
            let known = self.known(kind, name);
            let help = format!("{known}; `#[{attribute}(name = \"{name}\")]` registers one");
            problems.refuse(&[origin], format_args!("unknown {what} `{name}`"), help);
        } else if self.parts.is_none() {
            problems.notes.push(format!(
                "{origin}: the {what} `{name}` is not checked: the program must register it"
            ));
        }
    }

    fn known(&self, kind: PartKind, name: &str) -> String {
        let registered = self
            .parts
            .iter()
            .flatten()
            .filter(|(other, ..)| *other == kind)
            .map(|(_, name, _)| *name);
        suggest::choices(name, "known names", kind.describe().2.into_iter().chain(registered))
    }
}
