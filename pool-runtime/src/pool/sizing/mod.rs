//! `growth: auto`: measures a pool, and applies what the controller decides.

mod controller;
#[cfg(all(test, not(any(pool_loom, pool_shuttle))))]
mod simulation;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub(super) use controller::estimate;
use controller::{Bounds, Controller, Sample};

use super::activity::Usage;
use super::{Engine, EventKind, Resize};
use crate::sync::Moment;

pub(super) const TICK: Duration = Duration::from_millis(100);
/// The workers whose times are read. Each costs a few system calls.
pub(super) const WORKERS_READ: usize = 16;
const RESIZES_KEPT: usize = 32;

/// The controller, and the pool's counts at the last tick.
pub(super) struct Sizer {
    controller: Controller,
    at: Moment,
    completed: u64,
    turned_away: u64,
}

impl Engine {
    /// One tick. Returns false if the pool has been idle since the last, and ticks may stop.
    pub(super) fn resize(self: &Arc<Self>, sizer: &mut Option<Sizer>) -> bool {
        let (stats, now) = (self.stats(), self.clock.now());
        let turned_away = stats.outcomes().ended() - stats.completed - stats.cancelled;
        let state = self.state.lock();
        let seats: Vec<_> = state.seats.iter().take(WORKERS_READ).cloned().collect();
        let bounds = Bounds { min: stats.core.max(1), max: stats.max, cpus: state.spec().cpus };
        let (size, backlog) = (state.ceiling, state.backlog() + stats.blocked);
        drop(state);
        let wait_ratio = Usage::ratio(seats.iter().filter_map(|seat| seat.recent_usage()));
        let current = Sizer {
            controller: Controller::default(),
            at: now,
            completed: stats.completed,
            turned_away,
        };
        let Some(last) = sizer.replace(current) else { return true };
        let sample = Sample {
            size,
            elapsed: now - last.at,
            completed: stats.completed - last.completed,
            active: stats.active,
            backlogged: backlog > 0 || turned_away > last.turned_away,
            wait_ratio,
        };
        if sample.completed == 0 && sample.active == 0 {
            *sizer = None;
            self.set_ceiling(size, bounds.min, "the pool is idle".to_owned());
            return false;
        }
        let (controller, decision) = last.controller.next(bounds, sample);
        sizer.iter_mut().for_each(|sizer| sizer.controller = controller);
        if let Some(decision) = decision {
            self.set_ceiling(size, decision.size, decision.reason.to_string());
        }
        true
    }

    fn set_ceiling(self: &Arc<Self>, from: usize, to: usize, reason: String) {
        let mut state = self.state.lock();
        let spec = state.spec();
        // The pool may have been reconfigured since it was measured.
        let allowed =
            spec.growth == crate::spec::Growth::Auto && (spec.core..=spec.max).contains(&to);
        if from == to || state.ceiling != from || !allowed {
            return;
        }
        state.ceiling = to;
        if state.resizes.len() == RESIZES_KEPT {
            state.resizes.remove(0);
        }
        let message = format!("{from} -> {to} threads: {reason}");
        state.resizes.push(Resize { at: SystemTime::now(), from, to, reason });
        self.review(state);
        self.emit(EventKind::Resized, None, message);
    }
}
