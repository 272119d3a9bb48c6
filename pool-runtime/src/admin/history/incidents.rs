//! Tells from a pool's readings what is wrong, since when, and which function is at fault.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::Serialize;

use super::figures::{Count, FAILED, Interval, RAN_ON_CALLER, TIMED_OUT, TURNED_AWAY};
use crate::pool::Status;

const KEPT: usize = 128;
/// A task that has waited this long for a thread is a backlog.
const LONG_WAIT: Duration = Duration::from_secs(5);
/// Trouble that comes and goes is over after this many seconds without it.
const CALM_AFTER: f64 = 5.0;
/// If it is back within this many, the same incident goes on.
const RELAPSE_WITHIN: f64 = 30.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Trouble {
    Stuck,
    TurningAway,
    Failing,
    TimingOut,
    Blocked,
    Backlog,
    CallerRuns,
    Paused,
}

impl Trouble {
    fn comes_and_goes(self) -> bool {
        !matches!(self, Self::Stuck | Self::Backlog | Self::Paused)
    }

    /// Whether its count is of tasks that ended so, and not of how many there are at a time.
    fn adds_up(self) -> bool {
        matches!(self, Self::TurningAway | Self::Failing | Self::TimingOut | Self::CallerRuns)
    }
}

/// One trouble, from the first reading that showed it to the last.
struct Episode {
    trouble: Trouble,
    since: f64,
    last_seen: f64,
    /// Whether the latest reading showed it.
    is_present: bool,
    count: u64,
    culprit: Option<&'static str>,
    /// The function whose tasks bore most of it.
    victim: Option<&'static str>,
    error: Option<String>,
}

/// An episode, as the endpoint tells it.
#[derive(Serialize)]
pub(in crate::admin) struct Incident {
    pub pool: String,
    trouble: Trouble,
    pub since: f64,
    pub until: Option<f64>,
    /// A sentence that `function`, if there is one, completes.
    summary: String,
    function: Option<&'static str>,
    error: Option<String>,
}

/// The troubles that one interval shows.
fn diagnose(interval: &Interval<'_>) -> impl Iterator<Item = Episode> {
    let Interval { at, seconds, status, .. } = *interval;
    let stats = &status.stats;
    let holder = holder_of_most_threads(status);
    let level = |trouble, count: usize, lasted: f64, culprit| Episode {
        trouble,
        since: at - lasted,
        last_seen: at,
        is_present: count > 0,
        count: count as u64,
        culprit,
        victim: None,
        error: None,
    };
    let overload = |trouble, count: Count| Episode {
        victim: interval.leader(count).map(|it| it.name),
        ..level(trouble, interval.count(count) as usize, seconds, holder)
    };

    let longest = status.workers.iter().filter_map(|it| it.running).max_by_key(|(_, time)| *time);
    let (slowest, running_for) = longest.unzip();
    let failing = interval.leader(FAILED);
    let waited = status.oldest_queued.filter(|time| *time >= LONG_WAIT && !stats.paused);
    let episodes = [
        level(Trouble::Stuck, stats.stuck, running_for.unwrap_or_default().as_secs_f64(), slowest),
        overload(Trouble::TurningAway, TURNED_AWAY),
        Episode {
            error: failing.and_then(|it| it.last_failure.clone()),
            ..level(
                Trouble::Failing,
                interval.count(FAILED) as usize,
                seconds,
                failing.map(|it| it.name),
            )
        },
        level(
            Trouble::TimingOut,
            interval.count(TIMED_OUT) as usize,
            seconds,
            interval.leader(TIMED_OUT).map(|it| it.name),
        ),
        level(Trouble::Blocked, stats.blocked, seconds, holder),
        level(
            Trouble::Backlog,
            waited.map_or(0, |_| stats.queued),
            waited.unwrap_or_default().as_secs_f64(),
            holder,
        ),
        overload(Trouble::CallerRuns, RAN_ON_CALLER),
        level(Trouble::Paused, stats.paused.into(), seconds, None),
    ];
    episodes.into_iter().filter(|episode| episode.is_present)
}

fn holder_of_most_threads(status: &Status) -> Option<&'static str> {
    let mut held = BTreeMap::<_, (usize, Duration)>::new();
    for (function, time) in status.workers.iter().filter_map(|worker| worker.running) {
        let (threads, total) = held.entry(function).or_default();
        (*threads, *total) = (*threads + 1, *total + time);
    }
    held.into_iter().max_by_key(|(_, held)| *held).map(|(function, _)| function)
}

impl Episode {
    fn is_continued_by(&self, next: &Self) -> bool {
        let relapses =
            self.trouble.comes_and_goes() && next.since - self.last_seen < RELAPSE_WITHIN;
        self.trouble == next.trouble && (self.is_present || relapses)
    }

    fn follow(&mut self, earlier: &Self) {
        self.since = earlier.since;
        self.count = if self.trouble.adds_up() {
            self.count + earlier.count
        } else {
            self.count.max(earlier.count)
        };
        self.culprit = self.culprit.or(earlier.culprit);
        self.victim = self.victim.or(earlier.victim);
    }

    fn summary(&self) -> String {
        let some =
            |noun| format!("{} {noun}{}", self.count, if self.count == 1 { "" } else { "s" });
        let held = "; threads held by";
        let (what, blame) = match self.trouble {
            Trouble::Stuck => {
                (format!("{} ran past stuck_after", some("task")), "; the longest is")
            }
            Trouble::TurningAway => {
                (format!("{} rejected, discarded or expired", some("task")), held)
            }
            Trouble::Failing => (format!("{} failed", some("task")), ", mostly in"),
            Trouble::TimingOut => {
                (format!("{} ran past the deadline", some("task")), ", mostly in")
            }
            Trouble::Blocked => (format!("{} at a time waited for room", some("submitter")), held),
            Trouble::Backlog => {
                (format!("{} queued, the oldest for over {LONG_WAIT:?}", some("task")), held)
            }
            Trouble::CallerRuns => (format!("{} ran on the caller's thread", some("task")), held),
            Trouble::Paused => ("no task starts while it is paused".to_owned(), ""),
        };
        let victim = self.victim.filter(|victim| Some(*victim) != self.culprit);
        let victim = victim.map(|name| format!(", mostly {name}")).unwrap_or_default();
        format!("{what}{victim}{}", self.culprit.map_or("", |_| blame))
    }
}

/// One pool's episodes, in the order in which they were last seen.
#[derive(Default)]
pub(super) struct Incidents(VecDeque<Episode>);

impl Incidents {
    pub fn observe(&mut self, interval: &Interval<'_>) {
        self.record(diagnose(interval), interval.at);
    }

    fn record(&mut self, present: impl Iterator<Item = Episode>, at: f64) {
        let mut present: Vec<_> = present.collect();
        for next in &mut present {
            let earlier = self.0.iter().rposition(|episode| episode.is_continued_by(next));
            if let Some(earlier) = earlier.and_then(|index| self.0.remove(index)) {
                next.follow(&earlier);
            }
        }
        for ended in self.0.iter_mut().filter(|episode| episode.is_present) {
            ended.is_present = false;
            // A state lasts until the reading that no longer shows it, however long that takes.
            if !ended.trouble.adds_up() {
                ended.last_seen = at;
            }
        }
        self.0.extend(present);
        self.0.drain(..self.0.len().saturating_sub(KEPT));
    }

    pub fn any_present(&self) -> bool {
        self.0.back().is_some_and(|episode| episode.is_present)
    }

    pub fn list(&self, pool: &str, now: f64) -> impl Iterator<Item = Incident> {
        self.0.iter().map(move |it| {
            let may_return = it.trouble.comes_and_goes() && now - it.last_seen < CALM_AFTER;
            Incident {
                pool: pool.to_owned(),
                trouble: it.trouble,
                since: it.since,
                until: (!it.is_present && !may_return).then_some(it.last_seen),
                summary: it.summary(),
                function: it.culprit,
                error: it.error.clone(),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records one reading a second up to `end`, with two tasks in trouble at the seconds `seen`.
    fn spans(trouble: Trouble, seen: &[u32], end: u32) -> Vec<(f64, Option<f64>, u64)> {
        let mut incidents = Incidents::default();
        for second in 1..=end {
            let at = f64::from(second);
            let episode = seen.contains(&second).then_some(Episode {
                trouble,
                since: at - 1.0,
                last_seen: at,
                is_present: true,
                count: 2,
                culprit: None,
                victim: None,
                error: None,
            });
            incidents.record(episode.into_iter(), at);
        }
        let listed = incidents.list("io", end.into()).zip(&incidents.0);
        listed.map(|(incident, episode)| (incident.since, incident.until, episode.count)).collect()
    }

    #[test]
    fn failures_close_together_are_one_incident_that_ends_after_a_calm() {
        assert_eq!(spans(Trouble::Failing, &[1, 2, 20], 22), [(0.0, None, 6)]);
        assert_eq!(spans(Trouble::Failing, &[1, 2, 20], 25), [(0.0, Some(20.0), 6)]);
        assert_eq!(spans(Trouble::Failing, &[1, 60], 60), [(0.0, Some(1.0), 2), (59.0, None, 2)]);
    }

    #[test]
    fn a_state_ends_at_once_and_is_counted_by_its_peak() {
        assert_eq!(spans(Trouble::Stuck, &[1, 2, 4], 4), [(0.0, Some(3.0), 2), (3.0, None, 2)]);
    }

    #[test]
    fn only_the_latest_are_kept() {
        let seen: Vec<_> = (1..1000).step_by(2).collect();
        let kept = spans(Trouble::Stuck, &seen, 999);
        assert_eq!((kept.len(), kept.last()), (KEPT, Some(&(998.0, None, 2))));
    }
}
