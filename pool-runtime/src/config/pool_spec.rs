//! The rules between one pool's keys.

use std::time::Duration;

use super::effective::effective;
use super::formula::Count;
use super::keys::*;
use super::stack::{Found, Stack};
use super::values::{MAX_CAPACITY, MAX_THREADS, is_none};
use super::{Layer, Origin, PartKind, Problem, Problems, Program, Setting};
use crate::spec::*;

/// One pool's layers, lowest first. A preset goes between the two lists.
#[derive(Default)]
pub(crate) struct PoolLayers<'a> {
    /// What stands under every pool.
    pub under: Vec<&'a Layer>,
    /// The pool's own: first the one that declares it, then overrides.
    pub own: Vec<&'a Layer>,
}

#[derive(Clone)]
pub(crate) struct ResolvedPool {
    pub spec: Spec,
    pub settings: Vec<Setting>,
    /// Where `rejection.to` is set.
    pub overflow_origin: Origin,
}

pub(crate) fn resolve_pool(
    name: &str,
    layers: &PoolLayers<'_>,
    cpus: usize,
    program: &Program,
    problems: &mut Problems,
) -> ResolvedPool {
    let preset = preset_layer(&Stack::new(layers.under.iter().chain(&layers.own).copied()));
    let stack =
        Stack::new(layers.under.iter().copied().chain([&preset]).chain(layers.own.iter().copied()));
    // An override declares nothing, unless it is the first to name the pool.
    let is_declaration = |layer: &&Layer| !layer.is_override();
    let declared = layers
        .under
        .iter()
        .copied()
        .filter(is_declaration)
        .chain([&preset])
        .chain(layers.own.first().copied())
        .chain(layers.own.iter().copied().skip(1).filter(is_declaration));
    let mut rules = Rules { name, stack: &stack, preset_rank: layers.under.len(), cpus, problems };
    let spec = rules.spec(&Stack::new(declared));
    rules.check(&spec);
    for (kind, key, part) in parts(&spec) {
        program.check_part(kind, part, rules.origin(key), rules.problems);
    }
    let settings = effective(&spec, &stack)
        .into_iter()
        .map(|(key, value, unset)| stack.explain(key, value, unset))
        .collect();
    ResolvedPool { overflow_origin: rules.origin(OVERFLOW_TO.info).clone(), spec, settings }
}

fn takes_size(preset: Preset) -> bool {
    matches!(preset, Preset::Fixed | Preset::Scheduled | Preset::WorkStealing)
}

/// What the chosen preset sets.
fn preset_layer(stack: &Stack<'_>) -> Layer {
    let Some(preset) = stack.value(&PRESET) else { return Layer::default() };
    let origin = Origin::Preset(preset);
    let size = stack.written(SIZE.info).filter(|_| takes_size(preset));
    let (size, size_origin) =
        size.as_ref().map_or(("cpus", &origin), |size| (&size.value, size.origin));
    let (core, max, queue) = match preset {
        Preset::Fixed | Preset::WorkStealing => (size, size, None),
        Preset::Single => ("1", "1", None),
        Preset::Cached => ("0", "512", Some("synchronous")),
        Preset::Scheduled => (size, size, Some("delay")),
        Preset::SingleScheduled => ("1", "1", Some("delay")),
    };
    let mut layer = Layer::trusted(size_origin, [(CORE.info, core), (MAX.info, max)]);
    layer.update(Layer::trusted(&origin, queue.map(|kind| (KIND.info, kind))));
    layer
}

/// A preset outranks `defaults` even where they chose it, which is easy to miss.
pub(super) fn note_outranked_defaults(defaults: &Stack<'_>, problems: &mut Problems) {
    let preset = preset_layer(defaults);
    for key in POOL.iter().filter(|key| preset.get(**key).is_some()) {
        problems.notes.extend(defaults.written(*key).map(|found| {
            format!(
                "{}: the `preset` in `defaults` outranks this `{}`; set it on each pool, or remove the preset",
                found.origin, key.path
            )
        }));
    }
}

struct Rules<'a, 'b> {
    name: &'a str,
    stack: &'a Stack<'a>,
    preset_rank: usize,
    cpus: usize,
    problems: &'b mut Problems,
}

impl<'a> Rules<'a, '_> {
    fn origin(&self, key: KeyInfo) -> &'a Origin {
        self.stack.written(key).map_or(&Origin::BuiltIn, |found| found.origin)
    }

    fn conflict(
        &mut self,
        keys: &[KeyInfo],
        message: impl std::fmt::Display,
        help: impl std::fmt::Display,
    ) {
        if !self.stack.is_flawed() {
            let places = keys.iter().filter_map(|key| self.stack.written(*key));
            let problem = Problem::new(format_args!("pool `{}`: {message}", self.name)).help(help);
            self.problems.add(places.fold(problem, |problem, found| problem.at(found.origin)));
        }
    }

    /// A key that applies only if `fits`. One that does not is an error, unless a higher layer
    /// made the choice that left it out.
    fn dependent<T>(
        &mut self,
        key: &Key<T>,
        fits: bool,
        choice: KeyInfo,
        needs: &str,
    ) -> Option<T> {
        let found = self.stack.find(key)?;
        if !fits && self.stack.written(choice).is_none_or(|choice| choice.rank <= found.rank) {
            let message = format!("`{}` applies only to {needs}", key.info.path);
            self.conflict(
                &[key.info, choice],
                message,
                format_args!("remove it, or change `{}`", choice.path),
            );
        }
        fits.then_some(found.value)
    }

    fn spec(&mut self, declared: &Stack<'_>) -> Spec {
        let stack = self.stack;
        let preset = stack.value(&PRESET);
        self.dependent(
            &SIZE,
            preset.is_some_and(takes_size),
            PRESET.info,
            "the presets `fixed`, `scheduled` and `work_stealing`",
        );
        let (core, max) = self.sizes();
        let queue = stack.value(&KIND).unwrap_or(QueueKind::Linked);
        let holds = queue != QueueKind::Synchronous;
        let most = if queue == QueueKind::Array { MAX_ARRAY_CAPACITY } else { MAX_CAPACITY };
        let capacity = match self.dependent(
            &CAPACITY,
            holds,
            KIND.info,
            "a queue that holds tasks, which `synchronous` does not",
        ) {
            _ if !holds => 0,
            None => DEFAULT_CAPACITY,
            Some(count) => count.map_or(UNBOUNDED, |count| count.value(self.cpus, 1, most)),
        };
        let bounded = declared.value(&CAPACITY).flatten().is_some()
            || declared.value(&KIND) == Some(QueueKind::Synchronous);
        Spec {
            core,
            max,
            growth: stack.value(&GROWTH).unwrap_or(if bounded {
                Growth::QueueFirst
            } else {
                Growth::ThreadsFirst
            }),
            keep_alive: stack.value(&KEEP_ALIVE).unwrap_or(Duration::from_secs(60)),
            core_timeout: stack.value(&CORE_TIMEOUT).unwrap_or(false),
            prestart: stack.value(&PRESTART).unwrap_or(false),
            capacity,
            fair: self
                .dependent(
                    &FAIR,
                    queue.can_be_fair(),
                    KIND.info,
                    "`array` and `synchronous` queues",
                )
                .unwrap_or(false),
            order: self
                .dependent(&ORDER, queue == QueueKind::Deque, KIND.info, "a `deque`")
                .unwrap_or(Order::Fifo),
            queue,
            rejection: self.rejection(),
            threads: ThreadSpec {
                name: stack.value(&THREAD_NAME).unwrap_or_else(|| "{pool}-{n}".to_owned()),
                stack_size: stack.value(&STACK_SIZE),
                priority: stack.value(&PRIORITY),
                affinity: stack.value(&AFFINITY),
                daemon: stack.value(&DAEMON).unwrap_or(false),
                factory: stack.value(&FACTORY).filter(|name| !is_none(name)),
            },
            queue_timeout: stack.value(&QUEUE_TIMEOUT).flatten(),
            timeout: stack.value(&TIMEOUT).flatten(),
            sharing: self.sharing(),
            backoff: self.backoff(),
            stuck_after: stack.value(&STUCK_AFTER).flatten(),
            timings: stack.value(&TIMINGS).unwrap_or(true),
            hooks: stack.value(&HOOKS).unwrap_or_default(),
            discipline: match preset {
                Some(Preset::Single | Preset::SingleScheduled) => Discipline::Strict,
                Some(Preset::WorkStealing) => Discipline::Stealing,
                _ => Discipline::Shared,
            },
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
            cpus: self.cpus,
        }
    }

    fn sharing(&mut self) -> Sharing {
        let interval = self.stack.value(&RATE).flatten();
        let burst = self.dependent(&BURST, interval.is_some(), RATE.info, "a pool with a rate");
        let limit =
            |key| Some(self.stack.value::<Option<Count>>(key)??.value(self.cpus, 1, MAX_CAPACITY));
        Sharing {
            running_per_tenant: limit(&TENANT_RUNNING),
            queued_per_tenant: limit(&TENANT_QUEUED),
            queued_per_key: limit(&KEY_QUEUED),
            rate: interval.map(|interval| Rate { interval, burst: burst.unwrap_or(1) }),
        }
    }

    /// An end that is not set gives way to the one that is.
    fn backoff(&mut self) -> Backoff {
        let (usual, max) = (Backoff::default(), self.stack.value(&MAX_BACKOFF));
        let first =
            self.stack.value(&FIRST_BACKOFF).unwrap_or(usual.first.min(max.unwrap_or(usual.max)));
        let max = max.unwrap_or(usual.max.max(first));
        if first > max {
            let [first, max] = [first, max].map(super::show_duration);
            self.conflict(
                &[FIRST_BACKOFF.info, MAX_BACKOFF.info],
                format_args!("`backoff.first` ({first}) is longer than `backoff.max` ({max})"),
                "lower `first`, or raise `max`",
            );
        }
        Backoff { first, max }
    }

    fn counts(&self) -> (Count, Option<Count>) {
        (
            self.stack.value(&CORE).unwrap_or_else(|| Count::Formula("cpus".to_owned())),
            self.stack.value(&MAX),
        )
    }

    /// Where a formula crosses a literal the literal wins, and between formulas `max` does.
    fn sizes(&mut self) -> (usize, usize) {
        let (core_count, max_count) = self.counts();
        let core = core_count.value(self.cpus, 0, MAX_THREADS);
        let Some(max_count) = max_count else { return (core, core.max(1)) };
        let max = max_count.value(self.cpus, 1, MAX_THREADS);
        if core_count.is_literal() && max_count.is_literal() && core > max {
            let by_preset =
                self.stack.written(CORE.info).is_some_and(|it| it.rank == self.preset_rank);
            let size = if by_preset { "the preset sets `core`: change its `size`, " } else { "" };
            self.conflict(
                &[CORE.info, MAX.info],
                format_args!("`core` ({core}) is greater than `max` ({max})"),
                format_args!("{size}set `core={max}` as well, or a `max` of at least {core}"),
            );
        }
        if core_count.is_literal() { (core, max.max(core)) } else { (core.min(max), max) }
    }

    fn rejection(&mut self) -> Rejection {
        let policy = self.stack.value(&POLICY).unwrap_or(Rejection::Abort);
        let (blocks, overflows) = (
            matches!(policy, Rejection::Block { .. }),
            matches!(policy, Rejection::Overflow { .. }),
        );
        let timeout =
            self.dependent(&BLOCK_TIMEOUT, blocks, POLICY.info, "the policy `block`").flatten();
        match self.dependent(&OVERFLOW_TO, overflows, POLICY.info, "the policy `overflow`") {
            Some(to) => Rejection::Overflow { to },
            None if blocks => Rejection::Block { timeout },
            None if overflows => {
                self.conflict(
                    &[POLICY.info],
                    "`overflow` needs a pool to submit to",
                    "write `rejection: { policy: overflow, to: <pool> }`",
                );
                Rejection::Abort
            }
            None => policy,
        }
    }

    fn check(&mut self, spec: &Spec) {
        // Judged by what is written, so that the verdict is the same on every machine.
        let may_exceed_core = match self.counts() {
            (Count::Literal(core), Some(Count::Literal(max))) => max > core.max(1),
            (core, max) => max.is_some_and(|max| max != core && max != Count::Literal(1)),
        };
        if spec.growth == Growth::QueueFirst && spec.capacity == UNBOUNDED && may_exceed_core {
            let message = "`max` can never be reached: `queue_first` grows when the queue is full, and it is unbounded";
            self.conflict(
                &[GROWTH.info, CAPACITY.info, MAX.info],
                message,
                "bound the queue, or set `growth: threads_first`",
            );
        }
        let is_fixed = |max: Found<'_, _>| max.rank == self.preset_rank && !may_exceed_core;
        if spec.growth == Growth::Auto && self.stack.written(MAX.info).is_none_or(is_fixed) {
            self.conflict(
                &[GROWTH.info],
                "`growth: auto` moves between `core` and `max`, and `max` is not set",
                "set `max`",
            );
        }
        if spec.queue == QueueKind::Array && spec.capacity > MAX_ARRAY_CAPACITY {
            let message = format!(
                "an `array` is allocated whole, so its capacity is at most {MAX_ARRAY_CAPACITY}"
            );
            self.conflict(
                &[CAPACITY.info, KIND.info],
                message,
                "lower the capacity, or use `linked`",
            );
        }
        if spec.queue == QueueKind::Synchronous && spec.rejection == Rejection::DiscardOldest {
            self.conflict(
                &[POLICY.info, KIND.info],
                "a `synchronous` queue has no oldest task to discard",
                "use `discard`, or a queue that holds tasks",
            );
        }
        if spec.core_timeout && spec.keep_alive.is_zero() {
            self.conflict(
                &[CORE_TIMEOUT.info, KEEP_ALIVE.info],
                "with `core_timeout` and no `keep_alive`, no thread would be reused",
                "set `keep_alive` above zero",
            );
        }
        let hides = |size: &Found<'_, _>, key| {
            self.stack
                .written(key)
                .is_some_and(|it| it.rank > self.preset_rank && it.rank <= size.rank)
        };
        if let Some(size) = self
            .stack
            .written(SIZE.info)
            .filter(|_| self.stack.value(&PRESET).is_some_and(takes_size))
            && hides(&size, CORE.info)
            && hides(&size, MAX.info)
        {
            self.conflict(
                &[SIZE.info, CORE.info, MAX.info],
                "`size` has no effect beside both `core` and `max`",
                "set either `size`, or `core` and `max`",
            );
        }
        self.check_discipline(spec);
    }

    fn check_discipline(&mut self, spec: &Spec) {
        let reorders = spec.honours_priority() || spec.order == Order::Lifo;
        match spec.discipline {
            Discipline::Strict => {
                let breaches = [
                    (
                        CORE.info,
                        self.counts().0 != Count::Literal(1)
                            && self.counts().0 != Count::Literal(0),
                    ),
                    (MAX.info, self.counts().1 != Some(Count::Literal(1))),
                    (KIND.info, reorders),
                    (POLICY.info, matches!(spec.rejection, Rejection::Overflow { .. })),
                ];
                if let Some((key, _)) = breaches.into_iter().find(|(_, breached)| *breached) {
                    let message = format!(
                        "this `{}` would break the preset's promise of one task at a time, in order",
                        key.path
                    );
                    self.conflict(
                        &[key, PRESET.info],
                        message,
                        "remove it, or use `preset: fixed`",
                    );
                }
            }
            Discipline::Stealing if !matches!(spec.queue, QueueKind::Linked | QueueKind::Array) => {
                self.conflict(&[KIND.info, PRESET.info], "`work_stealing` keeps no order among forks, so its queue is `linked` or `array`", "remove the kind, or use `preset: fixed`");
            }
            _ => {}
        }
    }
}

/// The registered parts that a pool selects.
fn parts(spec: &Spec) -> Vec<(PartKind, KeyInfo, &str)> {
    let mut parts: Vec<_> =
        spec.hooks.iter().map(|name| (PartKind::Hooks, HOOKS.info, name.as_str())).collect();
    parts.extend(
        spec.threads.factory.as_deref().map(|name| (PartKind::Factory, FACTORY.info, name)),
    );
    if let QueueKind::Custom(name) = &spec.queue {
        parts.push((PartKind::Queue, KIND.info, name));
    }
    if let Rejection::Custom(name) = &spec.rejection {
        parts.push((PartKind::Handler, POLICY.info, name));
    }
    parts
}
