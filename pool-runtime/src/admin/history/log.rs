//! The record of every pool, and the readings that add to it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use super::figures::{Figures, Interval, Point, Totals};
use super::incidents::{Incident, Incidents};
use super::journal::{Entry, Journal};
use super::{TICK, unix_time};
use crate::pool::{Engine, Pool, Stats};

pub(in crate::admin) struct Log {
    records: BTreeMap<String, Record>,
    /// When the interval that the next reading covers began.
    since: Instant,
    /// The Unix time of the latest reading.
    at: f64,
    sampler: Sampler,
}

#[derive(PartialEq)]
enum Sampler {
    Ticking,
    /// The latest reading found no work.
    Drowsy,
    Asleep,
}

#[derive(Default)]
struct Record {
    /// Tells the pool from a later one of the same name.
    engine: Weak<Engine>,
    stats: Option<Stats>,
    totals: Totals,
    figures: Figures,
    incidents: Incidents,
    journal: Journal,
}

impl Record {
    fn is_at_rest(&self, stats: &Stats) -> bool {
        // Tasks that pile up on a paused pool wake nothing, so that is watched.
        stats.active == 0 && !stats.paused && self.stats.as_ref() == Some(stats)
    }

    /// Returns whether the pool had any work in the interval.
    fn take_reading(&mut self, pool: &Pool, at: f64, seconds: f64) -> bool {
        if self.is_at_rest(&pool.stats()) && !self.incidents.any_present() {
            return false;
        }
        let status = pool.status();
        let had_work = !self.is_at_rest(&status.stats);
        let interval = Interval { at, seconds, before: &self.totals, status: &status };
        self.incidents.observe(&interval);
        if had_work {
            self.figures.push(interval.point());
        }
        self.totals = Totals::of(&status);
        self.stats = Some(status.stats);
        had_work
    }
}

impl Log {
    /// What the pools have done so far is in no interval.
    pub(super) fn new(pools: &[Pool]) -> Self {
        let record = |pool: &Pool| {
            let (engine, status) = (Arc::downgrade(pool.engine()), pool.status());
            let (totals, stats) = (Totals::of(&status), Some(status.stats));
            (status.name, Record { engine, totals, stats, ..Record::default() })
        };
        Self {
            records: pools.iter().map(record).collect(),
            since: Instant::now(),
            at: unix_time(SystemTime::now()),
            sampler: Sampler::Drowsy,
        }
    }

    /// Collects new events, and takes a reading if one is due.
    pub(super) fn catch_up(&mut self, pools: &[Pool]) {
        let mut known = std::mem::take(&mut self.records);
        for pool in pools {
            let engine = Arc::downgrade(pool.engine());
            let record = known.remove(pool.name()).filter(|record| record.engine.ptr_eq(&engine));
            let mut record = record.unwrap_or_else(|| Record { engine, ..Record::default() });
            record.journal.collect(pool.events());
            self.records.insert(pool.name().to_owned(), record);
        }

        let now = Instant::now();
        let elapsed = now - self.since;
        if elapsed < TICK {
            return;
        }
        // Work would have woken the sampler, so any that is found now has only just begun.
        let seconds = if self.sampler == Sampler::Asleep { TICK } else { elapsed }.as_secs_f64();
        (self.since, self.at) = (now, unix_time(SystemTime::now()));
        let mut had_work = false;
        for pool in pools {
            if let Some(record) = self.records.get_mut(pool.name()) {
                had_work |= record.take_reading(pool, self.at, seconds);
            }
        }
        if self.sampler != Sampler::Asleep {
            self.sampler = if had_work { Sampler::Ticking } else { Sampler::Drowsy };
        }
    }

    pub(super) fn until_next_reading(&self) -> Duration {
        TICK.saturating_sub(self.since.elapsed())
    }

    pub(super) fn was_at_rest(&self) -> bool {
        self.sampler == Sampler::Drowsy
    }

    /// Returns false if a pool has had work since the latest reading.
    pub(super) fn fall_asleep(&mut self, pools: &[Pool]) -> bool {
        let is_at_rest = |pool| self.record(pool).is_some_and(|it| it.is_at_rest(&pool.stats()));
        self.sampler =
            if pools.iter().all(is_at_rest) { Sampler::Asleep } else { Sampler::Ticking };
        self.sampler == Sampler::Asleep
    }

    /// After a sleep, begins a new interval.
    pub(super) fn wake(&mut self) {
        if self.sampler == Sampler::Asleep {
            (self.since, self.sampler) = (Instant::now(), Sampler::Ticking);
        }
    }

    fn record(&self, pool: &Pool) -> Option<&Record> {
        self.records.get(pool.name())
    }

    /// The pool's figures since the Unix time `after`, oldest first.
    pub fn points(&self, pool: &Pool, after: f64) -> Vec<Point> {
        let points = self.record(pool).into_iter().flat_map(|record| record.figures.iter());
        points.filter(|point| point.at > after).copied().collect()
    }

    /// The pool's figures at the latest reading, if it had any work then.
    pub fn latest(&self, pool: &Pool) -> Option<Point> {
        self.record(pool)?.figures.iter().next_back().filter(|point| point.at == self.at).copied()
    }

    /// In the order in which they began.
    pub fn incidents(&self, pools: &[Pool]) -> Vec<Incident> {
        let of = |pool| Some(self.record(pool)?.incidents.list(pool.name(), self.at));
        let mut incidents: Vec<_> = pools.iter().filter_map(of).flatten().collect();
        incidents.sort_by(|a, b| a.since.total_cmp(&b.since));
        incidents
    }

    /// Oldest first.
    pub fn events(&self, pools: &[Pool]) -> Vec<&Entry> {
        let records = pools.iter().filter_map(|pool| self.record(pool));
        let mut entries: Vec<_> = records.flat_map(|record| record.journal.iter()).collect();
        entries.sort_by(|a, b| a.at.total_cmp(&b.at));
        entries.dedup_by(|later, earlier| later.is_copy_of(earlier));
        entries
    }
}
