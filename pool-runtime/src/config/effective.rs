//! A pool's spec, written back as keys and values.

use super::keys::*;
use super::stack::Stack;
use super::values::{show_duration, show_limit};
use crate::spec::{Growth, QueueKind, Rejection, Spec, UNBOUNDED};

/// Each key that applies, its value, and its source if no layer sets it.
pub(super) fn effective(spec: &Spec, stack: &Stack<'_>) -> Vec<(KeyInfo, String, &'static str)> {
    let text = |value: &dyn std::fmt::Display| Some(value.to_string());
    let limit = |time| Some(show_limit(time));
    let share = |tasks: Option<usize>| tasks.map_or(text(&"none"), |tasks| text(&tasks));
    let list = |items: Vec<String>| (!items.is_empty()).then(|| items.join(","));
    let (threads, default) = (&spec.threads, "default");
    let capacity =
        if spec.capacity == UNBOUNDED { text(&"unbounded") } else { text(&spec.capacity) };
    let growth = if spec.growth == Growth::QueueFirst {
        "default for a declared bound"
    } else {
        "default with no declared bound"
    };
    let values = [
        (PRESET.info, stack.value(&PRESET).and_then(|preset| text(&preset)), default),
        (CORE.info, text(&spec.core), "default: cpus"),
        (MAX.info, text(&spec.max), "default: core"),
        (GROWTH.info, text(&spec.growth), growth),
        (KEEP_ALIVE.info, Some(show_duration(spec.keep_alive)), default),
        (CORE_TIMEOUT.info, text(&spec.core_timeout), default),
        (PRESTART.info, text(&spec.prestart), default),
        (KIND.info, text(&spec.queue), default),
        (CAPACITY.info, capacity.filter(|_| spec.capacity > 0), default),
        (FAIR.info, text(&spec.fair).filter(|_| spec.queue.can_be_fair()), default),
        (ORDER.info, text(&spec.order).filter(|_| spec.queue == QueueKind::Deque), default),
        (POLICY.info, text(&spec.rejection), default),
        (
            BLOCK_TIMEOUT.info,
            if let Rejection::Block { timeout } = spec.rejection { limit(timeout) } else { None },
            default,
        ),
        (
            OVERFLOW_TO.info,
            if let Rejection::Overflow { to } = &spec.rejection { text(to) } else { None },
            default,
        ),
        (THREAD_NAME.info, text(&threads.name), default),
        (
            STACK_SIZE.info,
            threads.stack_size.and_then(|size| text(&bytesize::ByteSize(size as u64))),
            default,
        ),
        (PRIORITY.info, threads.priority.and_then(|level| text(&level)), default),
        (
            AFFINITY.info,
            list(threads.affinity.iter().flatten().map(usize::to_string).collect()),
            default,
        ),
        (DAEMON.info, text(&threads.daemon), default),
        (FACTORY.info, threads.factory.clone(), default),
        (QUEUE_TIMEOUT.info, limit(spec.queue_timeout), default),
        (TIMEOUT.info, limit(spec.timeout), default),
        (TENANT_RUNNING.info, share(spec.sharing.running_per_tenant), default),
        (TENANT_QUEUED.info, share(spec.sharing.queued_per_tenant), default),
        (KEY_QUEUED.info, share(spec.sharing.queued_per_key), default),
        (RATE.info, stack.written(RATE.info).map(|it| it.value).or(text(&"none")), default),
        (BURST.info, spec.sharing.rate.and_then(|rate| text(&rate.burst)), default),
        (FIRST_BACKOFF.info, Some(show_duration(spec.backoff.first)), default),
        (MAX_BACKOFF.info, Some(show_duration(spec.backoff.max)), default),
        (STUCK_AFTER.info, limit(spec.stuck_after), default),
        (TIMINGS.info, text(&spec.timings), default),
        (HOOKS.info, list(spec.hooks.clone()), default),
    ];
    values.into_iter().filter_map(|(key, value, unset)| Some((key, value?, unset))).collect()
}
