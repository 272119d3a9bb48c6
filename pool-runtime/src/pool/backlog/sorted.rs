//! The tasks that have left the inbox and have not started.
//!
//! Each is in one list: that of the lane whose permit it waits for, or the ready ones.

use super::WorkQueue;
use super::lanes::Lanes;
use super::order::Order;
use super::ring::{Entries, Entry};
use super::throttle::Throttle;
use crate::pool::metrics::Stamp;
use crate::queue::Heap;
use crate::spec::Spec;
use crate::sync::{Clock, Moment};
use crate::task::{CellRef, Extras, Job, Key, LaneKind, Place, Standing};

/// What keeps a sorted task from starting.
pub(crate) enum Blocker {
    Worker,
    /// All of this lane's permits are with tasks that have started.
    Lane {
        id: u32,
        permits: usize,
    },
}

#[repr(C)] // What every task uses comes first.
pub(crate) struct Sorted {
    /// Whether the next task is simply the first in the inbox, when no task is ready.
    is_in_arrival_order: bool,
    pub(super) is_watched: bool,
    /// Whether something has changed that the pool must be settled for.
    has_notice: bool,
    ready: usize,
    lanes: Lanes,
    entries: Entries,
    order: Order,
    throttle: Throttle,
    /// Lanes that have fewer tasks queued than when a blocked submitter last looked.
    eased: Vec<u32>,
    /// The lane that last had the most tasks queued.
    fullest: u32,
    /// Slots by the expiry of their tasks, up to the stamp `indexed`. Some have gone.
    expiries: Heap<Moment, u32>,
    indexed: Stamp,
}

impl Sorted {
    pub(super) fn new(spec: &Spec, custom: Option<Box<dyn WorkQueue>>, clock: &Clock) -> Self {
        Self {
            is_in_arrival_order: false,
            is_watched: false,
            has_notice: false,
            ready: 0,
            lanes: Lanes::new(),
            entries: Entries::default(),
            order: Order::new(spec, custom),
            throttle: Throttle::new(clock),
            eased: Vec::new(),
            fullest: 0,
            expiries: Heap::default(),
            indexed: Stamp::NONE,
        }
    }

    pub(super) fn adopt(&mut self, spec: &Spec, is_paused: bool) {
        self.throttle.adopt(spec.sharing.rate, is_paused);
        self.is_in_arrival_order = self.order.is_fifo() && !self.throttle.is_active();
        for lane in
            self.lanes.set_tenant_width(spec.sharing.running_per_tenant.unwrap_or(usize::MAX))
        {
            self.advance(lane);
            self.ease(lane);
        }
    }

    #[inline(always)]
    pub(super) fn is_plain(&self) -> bool {
        self.ready == 0 && self.is_in_arrival_order
    }

    /// Whether a later arrival may have to go first.
    #[inline]
    pub(super) fn must_see_all(&self) -> bool {
        !self.is_in_arrival_order || self.lanes.count(LaneKind::Tenant) > 0
    }

    #[inline]
    pub(super) fn has_ready(&self) -> bool {
        self.ready > 0
    }

    #[inline(always)]
    pub(super) fn take_notice(&mut self) -> bool {
        self.is_watched || (self.has_notice && std::mem::take(&mut self.has_notice))
    }

    #[inline(always)]
    pub(super) fn take_held_change(&mut self) -> Option<usize> {
        self.lanes.take_held_change()
    }

    /// The tasks that a lane or the throttle holds, and when the throttle will let one go.
    pub(super) fn held_now(&mut self) -> (usize, Moment) {
        let (permits, next) = self.throttle.permits(self.entries.len() - self.lanes.held());
        (self.entries.len() - permits, next)
    }

    /// Lets a task that has just left the inbox start without being sorted, if nothing is ahead of
    /// it. A tenant's never does, since another tenant's turn may have come.
    #[inline]
    pub(super) fn start_at_once(&mut self, extras: &mut Extras) -> bool {
        let (Some(key), None, Standing::Outside) =
            (extras.key(LaneKind::Key), extras.key(LaneKind::Tenant), extras.standing[0])
        else {
            return !extras.has_lane();
        };
        let lane = self.lanes.open(LaneKind::Key, key);
        let is_clear = self.lanes.is_clear(lane);
        if is_clear {
            self.lanes.edit(lane, |lane| lane.permits += 1);
            extras.standing[LaneKind::Key as usize] = Standing::Permitted(lane);
        }
        is_clear
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, stamp: Stamp, job: Job) {
        let slot = self.entries.push_back(Entry::new(stamp, job));
        self.enter_lanes(slot);
        self.route(slot);
    }

    #[inline]
    fn enter_lanes(&mut self, slot: u32) {
        let job = &mut self.entries[slot].job;
        job.set_place(Place::Sorted(slot));
        for kind in LaneKind::ALL {
            let Some(extras) = job.extras.as_deref_mut() else { break };
            let Some(key) = &extras.keys[kind as usize] else { continue };
            let standing = &mut extras.standing[kind as usize];
            let lane = standing.lane().unwrap_or_else(|| self.lanes.open(kind, key));
            // A task that is tried again comes back with its key's permit.
            let has_permit = matches!(standing, Standing::Permitted(_));
            if !has_permit {
                *standing = Standing::Waiting(lane);
            }
            let queued = self.lanes.edit(lane, |lane| {
                lane.offered = lane.offered.or(has_permit.then_some(slot));
                lane.queued += 1;
                lane.queued
            });
            if self.lanes.get(self.fullest).is_none_or(|fullest| fullest.queued < queued) {
                self.fullest = lane;
            }
        }
    }

    /// Takes a task that is in no list through its lanes, as far as they allow.
    #[inline]
    fn route(&mut self, slot: u32) {
        for kind in LaneKind::ALL {
            let Standing::Waiting(lane) = self.standing(slot)[kind as usize] else { continue };
            if !self.lanes.is_clear(lane) {
                self.entries[slot].lane = Some(lane);
                return self.lanes.edit(lane, |lane| lane.waiting.push(&mut self.entries, slot));
            }
            self.permit(lane, slot);
        }
        self.entries[slot].lane = None;
        self.order.push(&mut self.entries, slot);
        self.ready += 1;
    }

    #[inline]
    fn standing(&self, slot: u32) -> [Standing; 2] {
        self.entries[slot].job.extras.as_ref().map_or_else(Default::default, |it| it.standing)
    }

    #[inline]
    fn permit(&mut self, id: u32, slot: u32) {
        let kind = self.lanes.edit(id, |lane| {
            lane.permits += 1;
            lane.offered.get_or_insert(slot);
            lane.kind
        });
        let extras = self.entries[slot].job.extras.as_mut().expect("a task in a lane has extras");
        extras.standing[kind as usize] = Standing::Permitted(id);
    }

    /// Lets the lane's next task go on, if it may.
    #[inline]
    fn advance(&mut self, id: u32) {
        let first = self.lanes.get(id).and_then(|lane| lane.waiting.first());
        if let Some(slot) = first.filter(|_| self.lanes.is_clear(id)) {
            self.unlist(slot);
            self.route(slot);
        }
    }

    /// Takes a task out of the list that it is in.
    #[inline]
    fn unlist(&mut self, slot: u32) {
        if let Some(lane) = self.entries[slot].lane {
            self.lanes.edit(lane, |lane| lane.waiting.remove(&mut self.entries, slot));
        } else {
            self.order.remove(&mut self.entries, slot);
            self.ready -= 1;
        }
    }

    /// Takes out a task that is in no list. It keeps its permits.
    #[inline(always)]
    fn extract(&mut self, slot: u32) -> (Stamp, Job) {
        for id in self.standing(slot).map(Standing::lane).into_iter().flatten() {
            self.lanes.edit(id, |lane| {
                lane.queued -= 1;
                lane.offered.take_if(|offered| *offered == slot);
            });
            self.advance(id);
            self.ease(id);
        }
        let Entry { stamp, job, .. } = self.entries.remove(slot).expect("the slot has a task");
        (stamp, job)
    }

    #[inline]
    fn ease(&mut self, lane: u32) {
        if self.is_watched {
            self.eased.push(lane);
        }
    }

    /// Takes the next ready task, if the throttle allows.
    #[inline(always)]
    pub(super) fn take(&mut self, next: &mut Option<Job>) -> Option<Stamp> {
        // Whoever uses the last permit must have the timer set for the next.
        self.has_notice |= self.throttle.is_active();
        let (stamp, job) = self.throttle.acquire().then(|| self.pop())??;
        next.get_or_insert(job);
        Some(stamp)
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<(Stamp, Job)> {
        let slot = self.order.pop(&mut self.entries)?;
        self.ready -= 1;
        Some(self.extract(slot))
    }

    /// As `release`, for a worker that will look for its next task.
    #[inline]
    pub(super) fn finish(&mut self, extras: &mut Extras) {
        let held = self.lanes.held();
        self.release(extras, &LaneKind::ALL);
        // That worker takes one of those that were waiting. Any other needs another worker.
        self.has_notice |= self.lanes.held() + 1 < held;
    }

    /// Takes a task that is no longer here out of these lanes, and passes on its permits.
    #[inline]
    pub(super) fn release(&mut self, extras: &mut Extras, kinds: &[LaneKind]) {
        for &kind in kinds {
            let standing = std::mem::take(&mut extras.standing[kind as usize]);
            let Some(id) = standing.lane() else { continue };
            if let Standing::Permitted(_) = standing {
                self.lanes.edit(id, |lane| lane.permits -= 1);
                self.advance(id);
            }
            let closed = self.lanes.close_if_unused(id);
            if let Some(key) = closed.filter(|key| key.outlives(extras.key(kind))) {
                extras.spent_keys.get_or_insert_default().push(key);
            }
        }
    }

    fn slot_of(&self, cell: &CellRef) -> Option<u32> {
        let Place::Sorted(slot) = cell.place() else { return None };
        self.entries.get(slot).is_some_and(|entry| entry.job.is(cell)).then_some(slot)
    }

    /// Takes out a task that will not run.
    fn remove(&mut self, slot: u32) -> Job {
        self.unlist(slot);
        let (_, job) = self.extract(slot);
        self.released(job)
    }

    fn released(&mut self, mut job: Job) -> Job {
        job.extras.iter_mut().for_each(|extras| self.release(extras, &LaneKind::ALL));
        job
    }

    pub(super) fn remove_task(&mut self, cell: &CellRef) -> Option<Job> {
        Some(self.remove(self.slot_of(cell)?))
    }

    pub(super) fn remove_stamped(&mut self, stamp: Stamp) -> Option<Job> {
        let (slot, entry) = self.entries.iter().find(|(_, entry)| entry.stamp >= stamp)?;
        (entry.stamp == stamp).then(|| self.remove(slot))
    }

    pub(super) fn remove_oldest(&mut self, lane: Option<u32>) -> Option<Job> {
        let slot = match lane {
            None => self.entries.first()?,
            Some(id) => {
                self.lanes.get(id).and_then(|lane| lane.offered.or(lane.waiting.first()))?
            }
        };
        Some(self.remove(slot))
    }

    pub(super) fn remove_all(&mut self, is_it: impl Fn(&Job) -> bool) -> Vec<Job> {
        let slots =
            self.entries.iter().filter(|(_, entry)| is_it(&entry.job)).map(|(slot, _)| slot);
        slots.collect::<Vec<_>>().into_iter().map(|slot| self.remove(slot)).collect()
    }

    pub(super) fn drain(&mut self) -> Vec<Job> {
        let mut jobs = Vec::with_capacity(self.entries.len());
        while let Some((_, job)) = self.pop() {
            jobs.push(self.released(job));
        }
        jobs.extend(self.remove_all(|_| true));
        jobs
    }

    pub(super) fn take_refused(&mut self, stamp: Stamp) -> Option<Job> {
        let slot = self.entries.last().filter(|_| self.order.refused() > 0)?;
        let Entry { stamp: last, job, .. } = &self.entries[slot];
        (*last == stamp && !job.has_lane()).then(|| self.remove(slot))
    }

    /// Also sets `next` to the earliest expiry among those that stay.
    pub(super) fn remove_expired(&mut self, now: Moment, next: &mut Moment) -> Vec<Job> {
        let Self { entries, expiries, indexed, .. } = self;
        let newest_first = std::iter::successors(entries.last(), |&slot| entries.before(slot));
        let new: Vec<_> = newest_first.take_while(|&slot| entries[slot].stamp > *indexed).collect();
        for slot in new.into_iter().rev() {
            let Entry { stamp, job, .. } = &entries[slot];
            *indexed = *stamp;
            if job.start_by() != Moment::NEVER {
                expiries.push_arrived(job.start_by(), stamp.0, slot);
            }
        }
        let holds = |entries: &Entries, stamp, slot| {
            entries.get(slot).is_some_and(|it| it.stamp.0 == stamp)
        };
        expiries.sweep(entries.len(), |stamp, &slot| holds(entries, stamp, slot));
        let mut expired = Vec::new();
        loop {
            while self.expiries.pop_if(|stamp, &slot| !holds(&self.entries, stamp, slot)) {}
            match self.expiries.peek() {
                Some((&at, &slot)) if at <= now => expired.push(self.remove(slot)),
                first => {
                    *next = first.map_or(Moment::NEVER, |(&at, _)| at);
                    return expired;
                }
            }
        }
    }

    /// The task that must start before the one in `slot` can: itself, if it may. A waiting worker
    /// may lend it a tenant's permit, but never a key's, which would break the order.
    fn first_for(&self, slot: u32, lent: &[u32]) -> Result<u32, u32> {
        let Some(id) = self.entries[slot].lane else { return Ok(slot) };
        let lane = self.lanes.get(id).expect("a lane with a task is open");
        if lane.kind == LaneKind::Tenant
            && (self.lanes.free_permits(lane) > 0 || lent.contains(&id))
        {
            return Ok(slot);
        }
        self.first_for(lane.offered.ok_or(id)?, lent)
    }

    pub(super) fn take_for(
        &mut self,
        cell: &CellRef,
        last_resort: bool,
        lent: &[u32],
    ) -> Option<Job> {
        let own = self.slot_of(cell)?;
        let slot = self.first_for(own, if last_resort { lent } else { &[] }).ok()?;
        if (slot != own && !last_resort) || !self.throttle.acquire() {
            return None;
        }
        self.unlist(slot);
        if let Standing::Waiting(tenant) = self.standing(slot)[LaneKind::Tenant as usize] {
            self.permit(tenant, slot);
        }
        Some(self.extract(slot).1)
    }

    /// What keeps the task from starting, for a worker that has the permits `lent`. `None` if it
    /// is not among the sorted.
    pub fn blocker(&self, cell: &CellRef, lent: &[u32]) -> Option<Blocker> {
        Some(match self.first_for(self.slot_of(cell)?, lent) {
            Ok(_) => Blocker::Worker,
            Err(id) => Blocker::Lane { id, permits: self.lanes.get(id)?.permits },
        })
    }

    pub fn lane_count(&self, kind: LaneKind) -> usize {
        self.lanes.count(kind)
    }

    /// Whether a new task of this lane would have to wait for a permit.
    pub fn would_hold(&self, id: u32) -> bool {
        self.lanes.get(id).is_some_and(|lane| self.lanes.free_permits(lane) <= lane.waiting.len())
    }

    pub fn find_lane(&self, kind: LaneKind, key: &Key) -> Option<u32> {
        self.lanes.find(kind, key)
    }

    pub fn lane_key(&self, id: u32) -> Option<(LaneKind, &Key)> {
        self.lanes.get(id).map(|lane| (lane.kind, &lane.key))
    }

    /// The lane's tasks that count against its limit: all that have not started, but for those
    /// that a free worker is about to take.
    pub fn queued_in(&self, id: u32, has_free_worker: bool) -> usize {
        let Some(lane) = self.lanes.get(id) else { return 0 };
        let runnable =
            usize::from(lane.offered.is_some()) + lane.waiting.len() - self.lanes.held_in(lane);
        lane.queued - if has_free_worker { runnable } else { 0 }
    }

    /// The lane that has more than half of the `queued` tasks, as far as is known.
    pub fn dominant_lane(&self, queued: usize) -> Option<u32> {
        self.lanes.get(self.fullest).filter(|lane| 2 * lane.queued > queued).map(|_| self.fullest)
    }

    pub fn refused(&self) -> usize {
        self.order.refused()
    }

    pub fn take_eased(&mut self) -> Vec<u32> {
        std::mem::take(&mut self.eased)
    }

    /// In order of arrival, each with the kind of lane that holds it.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Stamp, &Job, Option<LaneKind>)> {
        self.entries.iter().map(|(_, Entry { stamp, job, lane, .. })| {
            let lane = lane.and_then(|id| self.lanes.get(id));
            (
                *stamp,
                job,
                lane.filter(|lane| self.lanes.free_permits(lane) == 0).map(|lane| lane.kind),
            )
        })
    }
}
