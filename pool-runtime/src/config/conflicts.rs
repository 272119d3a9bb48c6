//! The combinations of a pool's keys that make no sense.
//!
//! Counts are judged as they are written, so that the verdict is the same on every machine.

use super::formula::Count::{self, Literal};
use super::keys::*;
use super::presets::takes_size;
use super::stack::Stack;
use super::values::show_duration;
use crate::spec::*;

/// The keys to point at, what is wrong, and the fix.
pub(super) type Conflict = (Vec<KeyInfo>, String, String);

/// `preset_rank` is the position of the preset's layer in `stack`.
pub(super) fn conflicts(
    keys: &PoolKeys,
    spec: &Spec,
    stack: &Stack<'_>,
    preset_rank: usize,
) -> Vec<Conflict> {
    let mut found = Vec::new();
    let mut refuse = |keys: &[KeyInfo], message: &str, help: &str| {
        found.push((keys.to_vec(), message.to_owned(), help.to_owned()));
    };
    let rank = |key| stack.written(key).map(|found| found.rank);
    let is_preset = |key| rank(key) == Some(preset_rank);
    let (core, max) = (&keys.core.clone().unwrap_or_else(|| Count::formula("cpus")), &keys.max);
    let may_exceed_core = match (core, max) {
        (Literal(core), Some(Literal(max))) => *max > (*core).max(1),
        (core, max) => max.as_ref().is_some_and(|max| max != core && *max != Literal(1)),
    };

    if let (Literal(core), Some(Literal(max))) = (core, max)
        && core > max
    {
        let size =
            if is_preset(CORE.info) { "the preset sets `core`: change its `size`, " } else { "" };
        let message = format!("`core` ({core}) is greater than `max` ({max})");
        let help = format!("{size}set `core={max}` as well, or a `max` of at least {core}");
        refuse(&[CORE.info, MAX.info], &message, &help);
    }
    let hides_size = |key| rank(key) > Some(preset_rank) && rank(key) <= rank(SIZE.info);
    if keys.preset.is_some_and(takes_size) && hides_size(CORE.info) && hides_size(MAX.info) {
        let message = "`size` has no effect beside both `core` and `max`";
        refuse(
            &[SIZE.info, CORE.info, MAX.info],
            message,
            "set either `size`, or `core` and `max`",
        );
    }
    if spec.growth == Growth::QueueFirst && spec.capacity == UNBOUNDED && may_exceed_core {
        let message = "`max` can never be reached: `queue_first` grows when the queue is full, and it is unbounded";
        let help = "bound the queue, or set `growth: threads_first`";
        refuse(&[GROWTH.info, CAPACITY.info, MAX.info], message, help);
    }
    if spec.growth == Growth::Auto && (max.is_none() || (is_preset(MAX.info) && !may_exceed_core)) {
        let message = "`growth: auto` moves between `core` and `max`, and `max` is not set";
        refuse(&[GROWTH.info], message, "set `max`");
    }
    if spec.core_timeout && spec.keep_alive.is_zero() {
        let message = "with `core_timeout` and no `keep_alive`, no thread would be reused";
        refuse(&[CORE_TIMEOUT.info, KEEP_ALIVE.info], message, "set `keep_alive` above zero");
    }
    if spec.queue == QueueKind::Array && spec.capacity > MAX_ARRAY_CAPACITY {
        let message = format!(
            "an `array` is allocated whole, so its capacity is at most {MAX_ARRAY_CAPACITY}"
        );
        refuse(&[CAPACITY.info, KIND.info], &message, "lower the capacity, or use `linked`");
    }
    if spec.queue == QueueKind::Synchronous && spec.rejection == Rejection::DiscardOldest {
        let message = "a `synchronous` queue has no oldest task to discard";
        refuse(&[POLICY.info, KIND.info], message, "use `discard`, or a queue that holds tasks");
    }
    if matches!(keys.policy, Rejection::Overflow { .. }) && keys.overflow_to.is_none() {
        let help = "write `rejection: { policy: overflow, to: <pool> }`";
        refuse(&[POLICY.info], "`overflow` needs a pool to submit to", help);
    }
    if spec.backoff.first > spec.backoff.max {
        let [first, max] = [spec.backoff.first, spec.backoff.max].map(show_duration);
        let message = format!("`backoff.first` ({first}) is longer than `backoff.max` ({max})");
        refuse(&[FIRST_BACKOFF.info, MAX_BACKOFF.info], &message, "lower `first`, or raise `max`");
    }

    let breaches = [
        (CORE.info, !matches!(core, Literal(0 | 1))),
        (MAX.info, *max != Some(Literal(1))),
        (KIND.info, spec.honours_priority() || spec.order == Order::Lifo),
        (POLICY.info, matches!(spec.rejection, Rejection::Overflow { .. })),
    ];
    if spec.discipline == Discipline::Strict
        && let Some((key, _)) = breaches.into_iter().find(|(_, breached)| *breached)
    {
        let message = format!(
            "this `{}` would break the preset's promise of one task at a time, in order",
            key.path
        );
        refuse(&[key, PRESET.info], &message, "remove it, or use `preset: fixed`");
    }
    if spec.discipline == Discipline::Stealing
        && !matches!(spec.queue, QueueKind::Linked | QueueKind::Array)
    {
        let message =
            "`work_stealing` keeps no order among forks, so its queue is `linked` or `array`";
        refuse(&[KIND.info, PRESET.info], message, "remove the kind, or use `preset: fixed`");
    }
    found
}
