//! A first-in, first-out queue whose two ends work at the same time.
//!
//! Values live in chained segments of slots. The writing end is `Fifo` itself, behind `&mut`.
//! Any number of `Reader`s share the other end through a lock of their own, and touch nothing of
//! the writer's but the slots. That lock also guards a value `S`, for the readers' own use.
//!
//! # Protocol
//!
//! 1. Each value has a *stamp*, greater than every stamp before it. The writer fills a slot and
//!    then stores its stamp, releasing.
//! 2. The slot at the head is full exactly if its stamp is greater than the last stamp passed.
//!    A reused segment holds only older stamps, so readers never need to empty a slot, and
//!    the writer may zero the stamp of any that it has yet to fill.
//! 3. A full slot belongs to whoever holds the head lock. Passing it moves its value out. A reader
//!    that has seen it full may store its stamp again; the lock orders later readers after that.
//! 4. The writer reuses a segment only when it has the last reference, so the head has left it.
//! 5. Removal needs both ends. It leaves a hole, which readers skip; when holes outnumber
//!    values, the queue is rebuilt without them.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::platform;
use crate::sync::atomic::{AtomicU64, Ordering::*};
use crate::sync::{CheckedArc, Guard, Lock, MODELLED, UnsafeCell};

const SLOTS: usize = if MODELLED { 2 } else { 256 };
/// How far ahead the writer fetches slots: enough to cover a trip to another core's cache.
const AHEAD: usize = 2 * RUN;
/// How many slots either end fetches at a time.
const RUN: usize = if MODELLED { 1 } else { 16 };
/// Segments kept for reuse by an idle queue that has reserved none.
const SPARE_WHEN_IDLE: usize = 4;

#[repr(C, align(64))]
struct Slot<T> {
    stamp: AtomicU64,
    /// Initialised while the slot is full. `None` is a hole.
    value: UnsafeCell<MaybeUninit<Option<T>>>,
}

impl<T> Slot<T> {
    #[inline(always)]
    fn prefetch(&self) {
        platform::prefetch_for_write(self);
    }
}

/// Aligned, so that readers who count references do not take from the writer the line that it reads.
#[repr(align(128))]
struct Segment<T> {
    slots: Box<[Slot<T>; SLOTS]>,
    next: Lock<Option<CheckedArc<Segment<T>>>>,
}

// SAFETY: by rules 1 to 4 one thread at a time touches a slot's value.
unsafe impl<T: Send> Sync for Segment<T> {}

impl<T> Segment<T> {
    fn new() -> CheckedArc<Self> {
        let slot =
            |_| Slot { stamp: AtomicU64::new(0), value: UnsafeCell::new(MaybeUninit::uninit()) };
        let slots = (0..SLOTS).map(slot).collect::<Box<[_]>>().try_into();
        let slots = slots.unwrap_or_else(|_| unreachable!("there are `SLOTS` of them"));
        CheckedArc::new(Self { slots, next: Lock::new(None) })
    }
}

struct Head<T> {
    /// `None` until the first push.
    segment: Option<CheckedArc<Segment<T>>>,
    index: usize,
    /// The stamp of the last slot passed.
    passed: u64,
    /// Values popped or removed.
    gone: u64,
    holes: usize,
}

impl<T> Head<T> {
    const fn new() -> Self {
        Self { segment: None, index: 0, passed: 0, gone: 0, holes: 0 }
    }

    #[inline(always)]
    fn front(&mut self) -> Option<Front<'_, T>> {
        if self.index >= SLOTS || self.holes > 0 {
            self.pass_gaps();
        }
        let (stamp, slot) = self.full_slot()?;
        Some(Front { stamp, slot, head: self })
    }

    #[inline(always)]
    fn full_slot(&self) -> Option<(u64, &Slot<T>)> {
        let slot = self.segment.as_ref()?.slots.get(self.index)?;
        let stamp = slot.stamp.load(Acquire);
        (stamp > self.passed).then_some((stamp, slot))
    }

    /// Moves on past holes and the ends of segments. A slot that is filled later is no hole, since
    /// making one needs the head.
    #[cold]
    fn pass_gaps(&mut self) {
        loop {
            if self.index >= SLOTS {
                let next = self.segment.as_ref().and_then(|it| it.next.lock().take());
                let Some(next) = next else { return };
                (self.segment, self.index) = (Some(next), 0);
            }
            // SAFETY: the slot is full (rule 2), and we hold the head (rule 3).
            let is_hole =
                |slot: &Slot<T>| slot.value.with(|it| unsafe { (*it).assume_init_ref().is_none() });
            let Some((stamp, _)) = self.full_slot().filter(|(_, slot)| is_hole(slot)) else {
                return;
            };
            (self.passed, self.index, self.holes) = (stamp, self.index + 1, self.holes - 1);
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<(u64, T)> {
        self.front().map(|front| (front.stamp, front.take()))
    }

    /// Fetches the run of slots after next; takes over the next run, and shows `warm` its values.
    /// Fetching a slot that is about to be written would stall the writer, so the last is checked
    /// first.
    #[inline(never)]
    fn look_ahead(&self, mut warm: impl FnMut(&T)) {
        let (Some(segment), Some(_)) = (&self.segment, self.full_slot()) else { return };
        let next = (self.index + 3 * RUN > SLOTS).then(|| segment.next.lock().clone()).flatten();
        let run = |runs: usize| {
            let start = self.index + runs * RUN;
            let (segment, start) =
                if start < SLOTS { (segment, start) } else { (next.as_ref()?, start - SLOTS) };
            segment.slots.get(start..start + RUN)
        };
        let full = |slots: &&[Slot<T>]| slots[RUN - 1].stamp.load(Acquire) > self.passed;
        let Some(near) = run(1).filter(full) else { return };
        run(3).inspect(|slots| slots[RUN - 1].prefetch());
        run(2).filter(full).into_iter().flatten().for_each(Slot::prefetch);
        for slot in near {
            // The write takes the line from the writer's cache. One left in both is not fetched by
            // the writer's next prefetch, and costs it three times as much to get back.
            slot.stamp.store(slot.stamp.load(Relaxed), Relaxed);
            // SAFETY: the last slot of the run is full, so all are; and we hold the head.
            slot.value.with(|value| unsafe { (*value).assume_init_ref() }.as_ref().map(&mut warm));
        }
    }
}

/// The first value in a queue, still in its slot.
pub(crate) struct Front<'a, T> {
    stamp: u64,
    /// Full and no hole, in the segment that `head` keeps alive.
    slot: *const Slot<T>,
    head: &'a mut Head<T>,
}

impl<T> Front<'_, T> {
    #[inline(always)]
    pub fn stamp(&self) -> u64 {
        self.stamp
    }

    #[inline(always)]
    pub fn value(&self) -> &T {
        // SAFETY: the slot has a value, and we hold the head (rule 3).
        unsafe { (*self.slot).value.with(|it| (*it).assume_init_ref().as_ref().unwrap_unchecked()) }
    }

    #[inline(always)]
    pub fn take(self) -> T {
        // SAFETY: the slot is passed, so it is not read again.
        let value = unsafe { std::ptr::read(self.value()) };
        self.pass();
        value
    }

    #[inline(always)]
    fn pass(self) {
        let head = self.head;
        (head.passed, head.index, head.gone) = (self.stamp, head.index + 1, head.gone + 1);
    }
}

/// The reading end of a [`Fifo`].
pub(crate) struct Reader<T, S>(Arc<HeadLock<T, S>>);

type HeadLock<T, S> = CachePadded<Lock<(Head<T>, S)>>;

impl<T, S> Reader<T, S> {
    /// Keeps other readers out until the result is dropped.
    #[inline(always)]
    pub fn lock(&self) -> Reading<'_, T, S> {
        Reading(self.0.lock())
    }
}

pub(crate) struct Reading<'a, T, S>(Guard<'a, (Head<T>, S)>);

impl<T, S> Reading<'_, T, S> {
    #[inline(always)]
    pub fn front(&mut self) -> Option<Front<'_, T>> {
        self.0.0.front()
    }

    /// Takes the `next` value and its stamp.
    #[inline(always)]
    pub fn pop(&mut self, warm: impl FnMut(&T)) -> Option<(u64, T)> {
        self.next(warm).map(|front| (front.stamp, front.take()))
    }

    /// As `front`, for a reader that will take it. Now and then, if the queue is long, this also
    /// calls `warm` on values further back.
    #[inline(always)]
    pub fn next(&mut self, warm: impl FnMut(&T)) -> Option<Front<'_, T>> {
        let head = &mut self.0.0;
        if head.index >= SLOTS {
            head.pass_gaps();
        }
        if head.index.is_multiple_of(RUN) {
            head.look_ahead(warm);
        }
        head.front()
    }

    #[inline(always)]
    pub fn state(&mut self) -> &mut S {
        &mut self.0.1
    }

    /// The first `most` values, each with its stamp.
    pub fn inspect(&mut self, most: usize, mut visit: impl FnMut(u64, &T)) {
        let head = &self.0.0;
        let (mut segment, mut index, mut left) = (head.segment.clone(), head.index, most);
        while let Some(current) = segment {
            for slot in &current.slots[index..] {
                let stamp = slot.stamp.load(Acquire);
                if stamp <= head.passed || left == 0 {
                    return;
                }
                // SAFETY: the slot is full (rule 2), and we hold the head (rule 3).
                let value = slot.value.with(|value| unsafe { (*value).assume_init_ref() });
                left -= value.iter().map(|value| visit(stamp, value)).count();
            }
            (segment, index) = (current.next.lock().clone(), 0);
        }
    }

    /// Where the next value will arrive, if the queue is empty and that is known.
    pub fn next_slot(&self) -> Option<NextSlot<T>> {
        let Head { segment, index, passed, .. } = &self.0.0;
        let segment = segment.clone().filter(|_| *index < SLOTS)?;
        Some(NextSlot { segment, index: *index, passed: *passed })
    }
}

/// Lets an idle reader poll for an arrival without touching the lock that busy readers use.
pub(crate) struct NextSlot<T> {
    segment: CheckedArc<Segment<T>>,
    index: usize,
    passed: u64,
}

impl<T> NextSlot<T> {
    #[inline]
    pub fn has_been_filled(&self) -> bool {
        self.segment.slots[self.index].stamp.load(Relaxed) > self.passed
    }
}

#[repr(C)] // What `push` uses comes first.
pub(crate) struct Fifo<T, S = ()> {
    /// The last of `segments`.
    tail: Option<CheckedArc<Segment<T>>>,
    /// Slots filled in `tail`; `SLOTS` if there is no tail.
    filled: usize,
    last_stamp: u64,
    segments_begun: u64,
    /// Oldest first. The head may have left some at the front.
    segments: VecDeque<CheckedArc<Segment<T>>>,
    spare: Vec<CheckedArc<Segment<T>>>,
    /// Segments to allocate at the first push.
    reserved: usize,
    /// Spare segments that `trim` leaves.
    kept: usize,
    head: Reader<T, S>,
}

impl<T> Fifo<T> {
    pub fn new() -> Self {
        Self::with_state(())
    }
}

impl<T, S> Fifo<T, S> {
    pub fn with_state(state: S) -> Self {
        Self {
            tail: None,
            filled: SLOTS,
            last_stamp: 0,
            segments_begun: 0,
            segments: VecDeque::new(),
            spare: Vec::new(),
            reserved: 0,
            kept: SPARE_WHEN_IDLE,
            head: Reader(Arc::new(CachePadded::new(Lock::new((Head::new(), state))))),
        }
    }

    /// Keeps room for `capacity` values from the first push on, so that later ones never allocate.
    pub fn reserve(&mut self, capacity: usize) {
        self.keep(capacity);
        self.reserved = capacity.div_ceil(SLOTS) + 1;
    }

    /// Keeps room for up to `capacity` values, once it has been needed.
    pub fn keep(&mut self, capacity: usize) {
        self.kept = SPARE_WHEN_IDLE.max(capacity.div_ceil(SLOTS) + 1);
    }

    pub fn reader(&self) -> Reader<T, S> {
        Reader(self.head.0.clone())
    }

    pub fn lock_head(&self) -> Reading<'_, T, S> {
        self.head.lock()
    }

    pub fn len(&self) -> usize {
        (self.pushed() - self.head.0.lock().0.gone) as usize
    }

    pub fn last_stamp(&self) -> u64 {
        self.last_stamp
    }

    pub fn push(&mut self, stamp: u64, value: T) {
        self.push_with(stamp, || value);
    }

    /// Makes the value where it will lie. A copy would stall on the stores that made it, which
    /// costs more than the lock.
    #[inline(always)]
    pub fn push_with(&mut self, stamp: u64, make: impl FnOnce() -> T) {
        assert!(stamp > self.last_stamp, "stamps must increase");
        if self.filled.is_multiple_of(RUN) {
            self.begin_run();
        }
        let filled = self.filled % SLOTS;
        let slot = &self.tail.as_ref().expect("a run has a segment").slots[filled];
        // SAFETY: readers take the slot to be empty until its stamp is stored (rules 2 and 4).
        slot.value.with_mut(|it| unsafe { it.cast::<Option<T>>().write(Some(make())) });
        slot.stamp.store(stamp, Release);
        (self.filled, self.last_stamp) = (filled + 1, stamp);
    }

    /// Takes the next slots from other cores, and asks for those of a later run.
    #[inline(never)]
    fn begin_run(&mut self) {
        if self.filled == SLOTS {
            self.extend();
        }
        let slots = &self.tail.as_ref().expect("`extend` leaves a tail").slots;
        // A prefetch does nothing for a line that a reader shares. These stores miss together.
        slots[self.filled..][..RUN].iter().for_each(|slot| slot.stamp.store(0, Relaxed));
        let ahead = self.filled + AHEAD;
        let later = if ahead < SLOTS { Some(slots) } else { self.spare.last().map(|it| &it.slots) };
        let later = later.into_iter().flat_map(|slots| &slots[ahead % SLOTS..][..RUN]);
        later.for_each(Slot::prefetch);
    }

    fn pushed(&self) -> u64 {
        (self.segments_begun * SLOTS as u64 + self.filled as u64) - SLOTS as u64
    }

    #[cold]
    fn extend(&mut self) {
        // The last spare stays last: its first slots have been prefetched.
        let next = self.spare.pop();
        self.reclaim();
        self.spare.extend(next);
        let missing = self.reserved.saturating_sub(self.segments.len() + self.spare.len());
        self.spare.extend((0..missing).map(|_| Segment::new()));
        let segment = self.spare.pop().unwrap_or_else(Segment::new);
        segment.slots.iter().take(AHEAD).for_each(Slot::prefetch);
        match self.tail.replace(segment.clone()) {
            Some(full) => *full.next.lock() = Some(segment.clone()),
            None => self.head.0.lock().0.segment = Some(segment.clone()),
        }
        self.segments.push_back(segment);
        (self.filled, self.segments_begun) = (0, self.segments_begun + 1);
    }

    /// Moves the segments that the head has left to `spare`.
    fn reclaim(&mut self) {
        while self.segments.front_mut().is_some_and(|it| CheckedArc::get_mut(it).is_some()) {
            self.spare.extend(self.segments.pop_front());
        }
    }

    pub fn has_excess(&self) -> bool {
        self.segments.len() + self.spare.len() > self.kept + 1
    }

    /// Gives back the memory that a burst took.
    pub fn trim(&mut self) {
        if self.has_excess() {
            self.reclaim();
            self.spare.truncate(self.kept);
            self.spare.shrink_to_fit();
            self.segments.shrink_to_fit();
        }
    }

    pub fn trim_if_empty(&mut self) {
        if self.has_excess() && self.len() == 0 {
            self.trim();
        }
    }

    pub fn pop(&mut self) -> Option<(u64, T)> {
        self.head.0.lock().0.pop()
    }

    pub fn peek<R>(&mut self, read: impl FnOnce(u64, &T) -> R) -> Option<R> {
        self.head.lock().front().map(|front| read(front.stamp, front.value()))
    }

    /// Removes the first value with a stamp of at least `from` for which `decide` gives
    /// `Some(true)`. The search ends when it gives `None`.
    pub fn remove(
        &mut self,
        from: u64,
        mut decide: impl FnMut(u64, &T) -> Option<bool>,
    ) -> Option<(u64, T)> {
        let mut guard = self.head.0.lock();
        let head = &mut guard.0;
        let from = from.max(head.passed + 1);
        // Every slot up to `end` has been written since its segment was last taken, in order.
        let end = (self.segments.len() * SLOTS + self.filled) - SLOTS;
        let slot = |index: usize| &self.segments[index / SLOTS].slots[index % SLOTS];
        let (mut low, mut high) = (0, end);
        while low < high {
            let middle = low.midpoint(high);
            if slot(middle).stamp.load(Relaxed) < from { low = middle + 1 } else { high = middle }
        }
        let mut removed = None;
        for slot in (low..end).map(slot) {
            // SAFETY: the stamp is past the head's, so the slot is full, and we hold the head.
            let value = slot.value.with_mut(|value| unsafe { (*value).assume_init_mut() });
            let stamp = slot.stamp.load(Relaxed);
            if value.as_ref().map_or(Some(false), |value| decide(stamp, value))? {
                removed = value.take().map(|value| (stamp, value));
                break;
            }
        }
        let removed = removed?;
        (head.holes, head.gone) = (head.holes + 1, head.gone + 1);
        let sparse = head.holes as u64 > self.pushed() - head.gone + SLOTS as u64;
        drop(guard);
        if sparse {
            self.close_holes();
        }
        Some(removed)
    }

    #[cold]
    fn close_holes(&mut self) {
        let mut guard = self.head.0.lock();
        let head = &mut guard.0;
        let values: Vec<_> = std::iter::from_fn(|| head.pop()).collect();
        *head = Head::new();
        drop(guard);
        // Old segments hold stamps that would look new again, so none is kept.
        self.segments.clear();
        self.spare.clear();
        let last_stamp = std::mem::take(&mut self.last_stamp);
        (self.tail, self.filled, self.segments_begun) = (None, SLOTS, 0);
        values.into_iter().for_each(|(stamp, value)| self.push(stamp, value));
        self.last_stamp = last_stamp;
    }
}

impl<T, S> Drop for Fifo<T, S> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
