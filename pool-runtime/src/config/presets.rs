//! The layers that nobody writes: the built-in pools and the presets.

use super::formula::Count;
use super::keys::*;
use super::stack::Stack;
use super::{Layer, Origin, Problems};
use crate::spec::{Growth, Preset, QueueKind, Rejection};

/// The pools that a program has without a file.
pub(super) const BUILT_IN: [&str; 3] = ["cpu", "io", "timers"];

pub(super) fn built_in(name: &str) -> Option<Layer> {
    let origin = &Origin::BuiltIn;
    let blocking = || Layer::default().with(&POLICY, Rejection::Block { timeout: None }, origin);
    Some(match name {
        "cpu" => blocking().with(&PRESET, Preset::Fixed, origin),
        "io" => blocking()
            .with(&CORE, Count::formula("cpus * 2"), origin)
            .with(&MAX, Count::formula("max(64, cpus * 4)"), origin)
            .with(&GROWTH, Growth::ThreadsFirst, origin),
        "timers" => Layer::default().with(&PRESET, Preset::Scheduled, origin),
        _ => return None,
    })
}

pub(super) fn takes_size(preset: Preset) -> bool {
    matches!(preset, Preset::Fixed | Preset::Scheduled | Preset::WorkStealing)
}

/// What the preset that `stack` chooses sets.
pub(super) fn preset_layer(stack: &Stack<'_>) -> Layer {
    let PoolKeys { preset: Some(preset), size, .. } = stack.bind() else { return Layer::default() };
    let origin = &Origin::Preset(preset);
    let size = size.filter(|_| takes_size(preset));
    let size_origin = if size.is_some() { stack.origin(SIZE.info) } else { origin };
    let size = size.unwrap_or_else(|| Count::formula("cpus"));
    let (core, max, queue) = match preset {
        Preset::Fixed | Preset::WorkStealing => (size.clone(), size, None),
        Preset::Single => (1.into(), 1.into(), None),
        Preset::Cached => (0.into(), 512.into(), Some(QueueKind::Synchronous)),
        Preset::Scheduled => (size.clone(), size, Some(QueueKind::Delay)),
        Preset::SingleScheduled => (1.into(), 1.into(), Some(QueueKind::Delay)),
    };
    let sizes = Layer::default().with(&CORE, core, size_origin).with(&MAX, max, size_origin);
    queue.into_iter().fold(sizes, |layer, kind| layer.with(&KIND, kind, origin))
}

/// A preset outranks `defaults` even where they chose it, which is easy to miss.
pub(super) fn note_outranked_defaults(defaults: &Stack<'_>, problems: &mut Problems) {
    let preset = preset_layer(defaults);
    for key in POOL.iter().filter(|key| preset.values.contains_key(key.path)) {
        problems.notes.extend(defaults.written(*key).map(|found| {
            format!(
                "{}: the `preset` in `defaults` outranks this `{}`; set it on each pool, or remove the preset",
                found.origin, key.path
            )
        }));
    }
}
