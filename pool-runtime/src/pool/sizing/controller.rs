//! Chooses a pool's size from measurements. It is a pure function: no clock, no pool.
//!
//! It measures throughput at the present size, tries another, and keeps it only if throughput
//! agrees. The wait-to-compute ratio says how far a step up may go; it cannot tell waiting on a
//! saturated database from waiting on a fast one, which is why every step is confirmed.

use std::fmt;
use std::time::Duration;

/// The largest step, as a factor.
const BOLD: f64 = 4.0;
/// The step of a routine probe.
const CAUTIOUS: f64 = 1.34;
/// A step up is kept whole if it gives this share of the throughput it could have.
const CONFIRMING: f64 = 0.7;
/// Differences in throughput below this share are noise.
const NOISE: f64 = 0.05;
/// A change by this factor at one size means that the load or the machine has changed.
const SHIFT: f64 = 1.3;
/// Spare threads over the fewest that measurement says will do.
const HEADROOM: f64 = 1.15;
/// Ticks between probes double up to this.
const MAX_PATIENCE: u32 = 32;
/// A window has at least this many tasks, and four for each thread.
const MIN_TASKS: u64 = 16;
/// Ticks with no backlog before threads are given back.
const SLACK_TICKS: u32 = 10;
/// Ticks in which no task finishes before that counts as a stall. One may be the host's.
const STALL_TICKS: u32 = 2;

/// The threads that keep `cpus` busy when tasks wait `wait_ratio` times as long as they compute.
pub(crate) fn estimate(cpus: usize, wait_ratio: f64) -> usize {
    (cpus as f64 * (1.0 + wait_ratio)).round() as usize
}

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub min: usize,
    pub max: usize,
    pub cpus: usize,
}

/// One tick of a pool.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    /// The threads allowed.
    pub size: usize,
    pub elapsed: Duration,
    pub completed: u64,
    pub active: usize,
    /// Whether tasks were waiting or turned away.
    pub backlogged: bool,
    pub wait_ratio: Option<f64>,
}

pub(crate) struct Decision {
    pub size: usize,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    TryMore {
        estimate: Option<usize>,
    },
    TryFewer,
    /// Tasks wait, none finishes, and the CPUs have time to spare.
    Stalled,
    /// A trial gave this factor of the earlier throughput, which did not justify it.
    Unconfirmed {
        gain: f64,
    },
    /// Tasks compute too much for the CPUs to feed this many threads.
    CpuBound {
        estimate: usize,
    },
    Slack {
        busy: usize,
    },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TryMore { estimate: Some(estimate) } => {
                write!(f, "tasks are waiting, and cpus * (1 + wait / compute) is {estimate}")
            }
            Self::TryMore { estimate: None } => f.write_str("tasks are waiting"),
            Self::Stalled => f.write_str("tasks are waiting, none has finished, and CPUs are idle"),
            Self::TryFewer => f.write_str("checking whether fewer threads do as well"),
            Self::Unconfirmed { gain } => {
                write!(f, "the last step changed throughput by {:+.0}%", (gain - 1.0) * 100.0)
            }
            Self::CpuBound { estimate } => write!(f, "{estimate} threads keep the CPUs busy"),
            Self::Slack { busy } => {
                write!(f, "nothing is waiting, and at most {busy} threads were busy")
            }
        }
    }
}

/// A size, and the tasks a second that it gave.
#[derive(Clone, Copy)]
struct Point {
    size: usize,
    rate: f64,
}

#[derive(Clone, Copy, Default)]
struct Window {
    elapsed: Duration,
    completed: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Controller {
    window: Window,
    /// Tasks to leave out, with the rest of their tick, because they straddle a change of size.
    settling: u64,
    /// Where the trial in progress started.
    trial_from: Option<Point>,
    /// The last measurement outside a trial.
    steady: Option<Point>,
    /// Ticks to wait before the next probe, and how many were waited for the last.
    countdown: u32,
    patience: u32,
    last_probe_was_up: bool,
    wait_ratio: Option<f64>,
    /// From the wait ratio of the last window.
    estimate: Option<usize>,
    slack_ticks: u32,
    stalled_ticks: u32,
    busiest: usize,
}

impl Controller {
    /// The state after `sample`, and a new size if there should be one.
    pub fn next(mut self, bounds: Bounds, sample: Sample) -> (Self, Option<Decision>) {
        self.wait_ratio = sample.wait_ratio.or(self.wait_ratio);
        let decision = if sample.backlogged {
            self.under_load(bounds, sample)
        } else {
            self.with_slack(sample)
        };
        let decision = decision
            .map(|it| Decision { size: it.size.clamp(bounds.min, bounds.max), ..it })
            .filter(|decision| decision.size != sample.size);
        self.settling =
            decision.as_ref().map_or(self.settling, |it| it.size.max(sample.size) as u64);
        (self, decision)
    }

    /// With no backlog, throughput is set by arrivals and says nothing about size.
    fn with_slack(&mut self, sample: Sample) -> Option<Decision> {
        let (ticks, busy) = (self.slack_ticks + 1, self.busiest.max(sample.active));
        *self = Self { wait_ratio: self.wait_ratio, ..Self::default() };
        if ticks < SLACK_TICKS {
            (self.slack_ticks, self.busiest) = (ticks, busy);
            return None;
        }
        (sample.size > 2 * busy)
            .then(|| Decision { size: scale(busy, 1.5), reason: Reason::Slack { busy } })
    }

    fn under_load(&mut self, bounds: Bounds, sample: Sample) -> Option<Decision> {
        (self.slack_ticks, self.busiest) = (0, 0);
        if let Some(decision) = self.when_stalled(bounds, sample) {
            return Some(decision);
        }
        if self.settling > 0 {
            self.settling = self.settling.saturating_sub(sample.completed);
            return None;
        }
        self.countdown = self.countdown.saturating_sub(1);
        self.window.elapsed += sample.elapsed;
        self.window.completed += sample.completed;
        if self.window.completed < MIN_TASKS.max(4 * sample.size as u64) {
            return None;
        }
        let Window { elapsed, completed } = std::mem::take(&mut self.window);
        let now = Point { size: sample.size, rate: completed as f64 / elapsed.as_secs_f64() };
        let estimate = self.wait_ratio.map(|ratio| estimate(bounds.cpus, ratio));
        // A stalled host looks like tasks that suddenly compute more, but only for one window.
        let earlier = std::mem::replace(&mut self.estimate, estimate);
        if earlier.zip(estimate).is_some_and(|(was, is)| was as f64 > SHIFT * is as f64) {
            return None;
        }
        match self.trial_from.take() {
            Some(from) if now.size != from.size => self.judge(from, now, bounds),
            _ => self.hold(now, bounds),
        }
    }

    /// Threads that hang, or tasks that take many ticks, give no throughput to go by. But while the
    /// CPUs are idle, another thread costs little and may be all that the queue needs.
    fn when_stalled(&mut self, bounds: Bounds, sample: Sample) -> Option<Decision> {
        self.stalled_ticks = if sample.completed == 0 { self.stalled_ticks + 1 } else { 0 };
        let useful = sample.wait_ratio.map_or(bounds.max, |ratio| estimate(bounds.cpus, ratio));
        let size = (2 * sample.size).min(useful).min(bounds.max);
        if self.stalled_ticks < STALL_TICKS || sample.active < sample.size || size <= sample.size {
            return None;
        }
        *self = Self { wait_ratio: self.wait_ratio, ..Self::default() };
        Some(Decision { size, reason: Reason::Stalled })
    }

    fn hold(&mut self, now: Point, bounds: Bounds) -> Option<Decision> {
        if let Some(estimate) =
            self.estimate.filter(|&estimate| now.size > 2 * estimate && now.size > bounds.min)
        {
            self.start_over();
            return Some(Decision {
                size: scale(estimate, HEADROOM).max(now.size / 4),
                reason: Reason::CpuBound { estimate },
            });
        }
        let steady = self.steady.replace(now).filter(|steady| steady.size == now.size);
        let shifted = steady.is_some_and(|steady| (now.rate / steady.rate).ln().abs() > SHIFT.ln());
        if shifted {
            return self.start_over();
        }
        if self.countdown > 0 {
            return None;
        }
        // Only the first step is bold: a fall in throughput may be a downstream in trouble.
        let step = if self.patience == 0 { BOLD } else { CAUTIOUS };
        let up = (!self.last_probe_was_up).then(|| self.try_more(now, step, bounds));
        up.flatten().or_else(|| self.try_fewer(now, CAUTIOUS, bounds)).or_else(|| self.rest())
    }

    fn judge(&mut self, from: Point, now: Point, bounds: Bounds) -> Option<Decision> {
        let (gain, growth) = (now.rate / from.rate, now.size as f64 / from.size as f64);
        if !(growth.min(1.0) / SHIFT..growth.max(1.0) * SHIFT).contains(&gain) {
            self.start_over();
            return Some(Decision { size: from.size, reason: Reason::Unconfirmed { gain } });
        }
        let next = if growth > 1.0 {
            if gain >= 1.0 + CONFIRMING * (growth - 1.0) {
                return self.try_more(now, BOLD, bounds).or_else(|| self.rest());
            }
            // By Little's law, this many threads at the earlier pace give the new throughput.
            if gain > 1.0 + NOISE {
                scale(from.size, gain * HEADROOM).min(now.size)
            } else {
                from.size
            }
        } else {
            if gain >= 1.0 - NOISE {
                return self.try_fewer(now, 2.0, bounds).or_else(|| self.rest());
            }
            scale(now.size, HEADROOM / gain).min(from.size)
        };
        self.rest();
        // If more threads were no use, there may be too many already.
        if growth > 1.0 && gain <= 1.0 + NOISE {
            self.countdown = 0;
        }
        Some(Decision { size: next, reason: Reason::Unconfirmed { gain } })
    }

    fn try_more(&mut self, now: Point, step: f64, bounds: Bounds) -> Option<Decision> {
        let estimate = self.estimate;
        let useful =
            estimate.map_or(bounds.max, |estimate| (estimate as f64 * HEADROOM).round() as usize);
        let size = scale(now.size, step).min(useful).min(bounds.max);
        self.last_probe_was_up = true;
        self.begin_trial(
            now,
            size > now.size,
            Decision { size, reason: Reason::TryMore { estimate } },
        )
    }

    fn try_fewer(&mut self, now: Point, step: f64, bounds: Bounds) -> Option<Decision> {
        let size = ((now.size as f64 / step) as usize).max(bounds.min);
        self.last_probe_was_up = false;
        self.begin_trial(now, size < now.size, Decision { size, reason: Reason::TryFewer })
    }

    fn begin_trial(&mut self, from: Point, possible: bool, decision: Decision) -> Option<Decision> {
        self.trial_from = possible.then_some(from);
        possible.then_some(decision)
    }

    /// The load has changed. The last window straddles that, so the next is the one to go by.
    fn start_over(&mut self) -> Option<Decision> {
        (self.countdown, self.patience, self.last_probe_was_up, self.steady) = (0, 1, false, None);
        None
    }

    /// Stays at the present size, for longer each time.
    fn rest(&mut self) -> Option<Decision> {
        self.patience = (2 * self.patience).clamp(4, MAX_PATIENCE);
        self.countdown = self.patience;
        None
    }
}

fn scale(size: usize, factor: f64) -> usize {
    (size as f64 * factor).ceil() as usize
}
