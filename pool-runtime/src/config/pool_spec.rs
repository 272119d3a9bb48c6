//! From one pool's layers to its spec.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::conflicts::{Conflict, conflicts};
use super::formula::Count;
use super::keys::*;
use super::presets::{preset_layer, takes_size};
use super::stack::Stack;
use super::values::{MAX_CAPACITY, MAX_THREADS, Pace, show_duration};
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
    stack.check(problems);
    let (keys, preset_rank) = (stack.bind(), layers.under.len());
    let mut resolver =
        Resolver { name, stack: &stack, keys: &keys, cpus, problems, settled: BTreeMap::new() };
    let spec = resolver.spec(&Stack::new(declared));
    conflicts(&keys, &spec, &stack, preset_rank).into_iter().for_each(|it| resolver.refuse(it));
    let Resolver { mut settled, .. } = resolver;
    for (kind, key, part) in parts(&spec) {
        program.check_part(kind, part, stack.origin(key), problems);
    }
    let explain = |(key, value): (KeyInfo, Option<_>)| {
        settled.remove(key.path).unwrap_or_else(|| Some(stack.explain(key, value?, "default")))
    };
    let settings = keys.shown().into_iter().filter_map(explain).collect();
    ResolvedPool { overflow_origin: stack.origin(OVERFLOW_TO.info).clone(), spec, settings }
}

struct Resolver<'a> {
    name: &'a str,
    stack: &'a Stack<'a>,
    keys: &'a PoolKeys,
    cpus: usize,
    problems: &'a mut Problems,
    /// How to explain the keys that are not taken as they were bound. `None` leaves one out.
    settled: BTreeMap<&'static str, Option<Setting>>,
}

impl Resolver<'_> {
    fn spec(&mut self, declared: &Stack<'_>) -> Spec {
        let keys = self.keys;
        let (core, max) = self.sizes();
        let can_be_fair = keys.queue.can_be_fair();
        let is_deque = keys.queue == QueueKind::Deque;
        Spec {
            core,
            max,
            growth: self.growth(declared),
            keep_alive: keys.keep_alive,
            core_timeout: keys.core_timeout,
            prestart: keys.prestart,
            queue: keys.queue.clone(),
            capacity: self.capacity(),
            fair: self.applies(
                FAIR.info,
                can_be_fair,
                KIND.info,
                "`array` and `synchronous` queues",
            ) && keys.fair,
            order: if self.applies(ORDER.info, is_deque, KIND.info, "a `deque`") {
                keys.order
            } else {
                Order::Fifo
            },
            rejection: self.rejection(),
            threads: ThreadSpec {
                name: keys.thread_name.clone(),
                stack_size: keys.stack_size,
                priority: keys.priority,
                affinity: keys.affinity.clone(),
                daemon: keys.daemon,
                factory: keys.factory.clone(),
            },
            queue_timeout: keys.queue_timeout,
            timeout: keys.timeout,
            sharing: self.sharing(),
            backoff: self.backoff(),
            stuck_after: keys.stuck_after,
            timings: keys.timings,
            hooks: keys.hooks.clone(),
            discipline: match keys.preset {
                Some(Preset::Single | Preset::SingleScheduled) => Discipline::Strict,
                Some(Preset::WorkStealing) => Discipline::Stealing,
                _ => Discipline::Shared,
            },
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
            cpus: self.cpus,
        }
    }

    /// Where a formula crosses a literal the literal wins, and between formulas `max` does.
    fn sizes(&mut self) -> (usize, usize) {
        let PoolKeys { preset, core: core_count, max: max_count, .. } = self.keys;
        let needs = "the presets `fixed`, `scheduled` and `work_stealing`";
        self.applies(SIZE.info, preset.is_some_and(takes_size), PRESET.info, needs);
        // It shows as `core` and `max`.
        self.settled.insert(SIZE.info.path, None);
        let core = self.limit(CORE.info, core_count, 0..=MAX_THREADS).unwrap_or(self.cpus);
        let max = self.limit(MAX.info, max_count, 1..=MAX_THREADS).unwrap_or(core.max(1));
        let core_wins = core_count.as_ref().is_some_and(Count::is_literal);
        let sizes = if core_wins { (core, max.max(core)) } else { (core.min(max), max) };
        let held = |count: &Option<Count>, is_held, how| {
            let formula = formula(count.as_ref())?;
            Some(if is_held { format!("{formula}, {how}") } else { formula })
        };
        self.settle(CORE.info, sizes.0, "default: cpus").formula =
            held(core_count, sizes.0 != core, "lowered to max");
        self.settle(MAX.info, sizes.1, "default: core").formula =
            held(max_count, sizes.1 != max, "raised to core");
        sizes
    }

    fn growth(&mut self, declared: &Stack<'_>) -> Growth {
        let PoolKeys { capacity, queue, .. } = declared.bind();
        let is_stated = capacity.is_some() && declared.written(CAPACITY.info).is_some();
        let (usual, reason) = if is_stated || queue == QueueKind::Synchronous {
            (Growth::QueueFirst, "default for a declared bound")
        } else {
            (Growth::ThreadsFirst, "default with no declared bound")
        };
        let growth = self.keys.growth.unwrap_or(usual);
        self.settle(GROWTH.info, growth, reason);
        growth
    }

    fn capacity(&mut self) -> usize {
        let PoolKeys { queue, capacity, .. } = self.keys;
        let needs = "a queue that holds tasks, which `synchronous` does not";
        if !self.applies(CAPACITY.info, *queue != QueueKind::Synchronous, KIND.info, needs) {
            return 0;
        }
        let most = if *queue == QueueKind::Array { MAX_ARRAY_CAPACITY } else { MAX_CAPACITY };
        self.limit(CAPACITY.info, capacity, 1..=most).unwrap_or(UNBOUNDED)
    }

    fn rejection(&mut self) -> Rejection {
        let PoolKeys { policy, block_timeout, overflow_to, .. } = self.keys;
        let blocks = matches!(policy, Rejection::Block { .. });
        let overflows = matches!(policy, Rejection::Overflow { .. });
        self.applies(BLOCK_TIMEOUT.info, blocks, POLICY.info, "the policy `block`");
        self.applies(OVERFLOW_TO.info, overflows, POLICY.info, "the policy `overflow`");
        match overflow_to {
            _ if blocks => Rejection::Block { timeout: *block_timeout },
            Some(to) if overflows => Rejection::Overflow { to: to.clone() },
            // That is among the conflicts.
            None if overflows => Rejection::Abort,
            _ => policy.clone(),
        }
    }

    fn sharing(&mut self) -> Sharing {
        let keys = self.keys;
        self.applies(BURST.info, keys.rate.is_some(), RATE.info, "a pool with a rate");
        let mut limit = |key, count| self.limit(key, count, 1..=MAX_CAPACITY);
        Sharing {
            running_per_tenant: limit(TENANT_RUNNING.info, &keys.running_per_tenant),
            queued_per_tenant: limit(TENANT_QUEUED.info, &keys.queued_per_tenant),
            queued_per_key: limit(KEY_QUEUED.info, &keys.queued_per_key),
            rate: keys.rate.map(|Pace { tasks, per }| Rate {
                // Rounded up, so that tasks start no faster.
                interval: Duration::from_nanos_u128(per.as_nanos().div_ceil(tasks.into())),
                burst: keys.burst,
            }),
        }
    }

    /// An end that is not set gives way to the one that is.
    fn backoff(&mut self) -> Backoff {
        let (usual, max) = (Backoff::default(), self.keys.max_backoff);
        let first = self.keys.first_backoff.unwrap_or(usual.first.min(max.unwrap_or(usual.max)));
        let max = max.unwrap_or(usual.max.max(first));
        self.settle(FIRST_BACKOFF.info, show_duration(first), "default");
        self.settle(MAX_BACKOFF.info, show_duration(max), "default");
        Backoff { first, max }
    }

    fn limit(
        &mut self,
        key: KeyInfo,
        count: &Option<Count>,
        range: RangeInclusive<usize>,
    ) -> Option<usize> {
        let (value, note) = count.as_ref()?.value(self.cpus, range);
        let place = self.stack.origin(key);
        let note =
            note.map(|note| format!("{place}: `{}` of pool `{}`: {note}", key.path, self.name));
        self.problems.notes.extend(note);
        self.settle(key, value, "default").formula = formula(count.as_ref());
        Some(value)
    }

    /// Returns `fits`. A key that is set and does not fit is an error, unless a higher layer made
    /// the `choice` that leaves it out.
    fn applies(&mut self, key: KeyInfo, fits: bool, choice: KeyInfo, needs: &str) -> bool {
        let rank = |key| self.stack.written(key).map(|found| found.rank);
        if !fits {
            if rank(key).is_some() && rank(key) >= rank(choice) {
                let message = format!("`{}` applies only to {needs}", key.path);
                self.refuse((
                    vec![key, choice],
                    message,
                    format!("remove it, or change `{}`", choice.path),
                ));
            }
            self.settled.insert(key.path, None);
        }
        fits
    }

    fn settle(&mut self, key: KeyInfo, value: impl Display, unset: &str) -> &mut Setting {
        self.settled.entry(key.path).or_default().insert(self.stack.explain(
            key,
            value.to_string(),
            unset,
        ))
    }

    fn refuse(&mut self, (keys, message, help): Conflict) {
        if !self.stack.is_flawed() {
            let places = keys.into_iter().filter_map(|key| Some(self.stack.written(key)?.origin));
            let problem = Problem::new(format_args!("pool `{}`: {message}", self.name)).help(help);
            self.problems.add(places.fold(problem, Problem::at));
        }
    }
}

fn formula(count: Option<&Count>) -> Option<String> {
    count.filter(|count| !count.is_literal()).map(Count::to_string)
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
