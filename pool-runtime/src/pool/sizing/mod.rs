//! `growth: auto`: from a pool's counts, tick by tick, to the threads that it should be allowed.

mod controller;
#[cfg(all(test, not(any(pool_loom, pool_shuttle))))]
mod simulation;

use std::time::Duration;

pub(crate) use controller::{Bounds, estimate};
use controller::{Controller, Sample};

use super::metrics::Stats;
use crate::sync::Moment;

pub(crate) const TICK: Duration = Duration::from_millis(100);
/// The workers whose times are read. Each costs a few system calls.
pub(crate) const WORKERS_READ: usize = 16;

/// A pool as it is at one tick.
pub(crate) struct Reading<'a> {
    pub at: Moment,
    pub stats: &'a Stats,
    /// The threads allowed.
    pub size: usize,
    /// Whether tasks could start if there were a thread for them.
    pub is_backlogged: bool,
    pub wait_ratio: Option<f64>,
}

/// The controller, and what it needs of the last tick. That is `None` while the pool is idle.
#[derive(Default)]
pub(crate) struct Sizer {
    controller: Controller,
    last: Option<Tick>,
}

struct Tick {
    at: Moment,
    completed: u64,
    turned_away: u64,
}

impl Sizer {
    /// Whether it wants another tick.
    pub fn is_active(&self) -> bool {
        self.last.is_some()
    }

    /// A new size and the reason for it, if there should be one.
    pub fn tick(&mut self, bounds: Bounds, reading: &Reading<'_>) -> Option<(usize, String)> {
        let Reading { at, stats, size, is_backlogged, wait_ratio } = *reading;
        let turned_away = stats.outcomes().ended() - stats.completed - stats.cancelled;
        let last = self.last.replace(Tick { at, completed: stats.completed, turned_away })?;
        let sample = Sample {
            size,
            elapsed: at - last.at,
            completed: stats.completed - last.completed,
            active: stats.active,
            backlogged: is_backlogged || turned_away > last.turned_away,
            wait_ratio,
        };
        if sample.completed == 0 && sample.active == 0 {
            *self = Self::default();
            return Some((bounds.min, "the pool is idle".to_owned()));
        }
        let decision;
        (self.controller, decision) = self.controller.next(bounds, sample);
        decision.map(|decision| (decision.size, decision.reason.to_string()))
    }
}
