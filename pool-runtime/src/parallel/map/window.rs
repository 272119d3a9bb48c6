//! The items that a map has read and not yet yielded, in the order of its input.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::Reader;
use super::pace::{BATCH_TIME, MAX_BATCH, OVERTIME, Pace, weight};
use super::run::Function;
use crate::parallel::{Scope, ScopedTask};
use crate::pool::wait_for_any;
use crate::sync::Parker;
use crate::task::TaskError;

/// Batches that still wait for a worker after this long are split, since their reader could
/// otherwise never stop looking at them.
const LONGEST_NAP: Duration = Duration::from_secs(1);

pub(super) type Results<T, R> = Reader<T, Result<R, TaskError>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Input,
    Completion,
}

pub(super) struct Window<'scope, 'env, T, R, F> {
    scope: &'scope Scope<'scope, 'env>,
    function: Arc<Function<F>>,
    order: Order,
    parts: VecDeque<Part<'scope, T, R>>,
    /// How many of the parts are `Unsent`.
    unsent: usize,
    /// By how many items the `Done` parts fall short of full batches.
    slack: usize,
    /// The batch whose task ended last. Its results come before any others.
    pub finished: Option<Results<T, R>>,
    pace: Pace,
}

/// Items that were neighbours in the input.
enum Part<'scope, T, R> {
    Sent(Sent<'scope, T, R>),
    /// Its task has ended. The number is its share of `slack`.
    Done(Results<T, R>, usize),
    /// Taken back from a batch.
    Unsent(VecDeque<T>),
    /// This many were in a batch that the pool did not run.
    Failed(usize, TaskError),
}

struct Sent<'scope, T, R> {
    results: Results<T, R>,
    task: ScopedTask<'scope, Duration>,
    /// It has been closed early, and its results are read as they come.
    is_split: bool,
    seen_running_at: OnceCell<Instant>,
}

impl<'scope, T, R> Part<'scope, T, R> {
    fn sent(&self) -> Option<&Sent<'scope, T, R>> {
        if let Self::Sent(sent) = self { Some(sent) } else { None }
    }

    fn is_ready(&self) -> bool {
        match self {
            // A look at the slots of a batch that runs well would take them from its worker's cache.
            Self::Sent(it) => it.task.is_finished() || (it.is_split && it.results.has_result()),
            Self::Unsent(_) => false,
            Self::Done(..) | Self::Failed(..) => true,
        }
    }
}

impl<T, R> Sent<'_, T, R> {
    fn can_split(&self) -> bool {
        !self.is_split && self.results.len() > 1 && !self.task.is_finished()
    }

    fn is_overdue(&self) -> bool {
        self.can_split()
            && self.results.has_started()
            && self.seen_running_at.get_or_init(Instant::now).elapsed() > OVERTIME
    }
}

impl<'scope, 'env, T, R, F> Window<'scope, 'env, T, R, F>
where
    T: Send + 'scope,
    R: Send + 'scope,
    F: Fn(T) -> R + Send + Sync + 'scope,
{
    pub fn new(scope: &'scope Scope<'scope, 'env>, function: Function<F>, order: Order) -> Self {
        let (function, parts, pace) = (Arc::new(function), VecDeque::new(), Pace::default());
        Self { scope, function, order, parts, unsent: 0, slack: 0, finished: None, pace }
    }

    pub fn len(&self) -> usize {
        self.parts.len()
    }

    /// How many parts there should be. It leaves half of the pool's queue to other tasks.
    pub fn limit(&self) -> usize {
        // In order, the others must have work for as long as the first is in a slow item. So small
        // batches that have ended behind it count for no more than they hold.
        let each = if self.order == Order::Input { 16 } else { 4 };
        let (workers, slots) = self.scope.pool().workers_and_slots();
        let batches = workers.saturating_mul(each).min(workers.saturating_add(slots / 2)).max(1);
        batches.saturating_add(self.slack / MAX_BATCH)
    }

    pub fn batch_size(&self) -> usize {
        self.pace.batch_size()
    }

    /// Submits a batch of new items.
    pub fn push(&mut self, results: Results<T, R>) {
        self.send(self.parts.len(), results);
    }

    fn send(&mut self, index: usize, results: Results<T, R>) {
        let (function, batch) = (self.function.clone(), results.batch().clone());
        let task = self.scope.spawn_batch(function.site, move || function.run(&batch));
        let sent = Sent { results, task, is_split: false, seen_running_at: OnceCell::new() };
        self.parts.insert(index, Part::Sent(sent));
    }

    /// Submits again the items that were taken back, as far as they lie within `limit`.
    pub fn resend(&mut self, limit: usize) {
        for index in 0..limit {
            let size = self.pace.batch_size();
            match self.parts.get_mut(index).filter(|_| self.unsent > 0) {
                Some(Part::Unsent(items)) => {
                    let size = size.min(items.len());
                    let results = Reader::new(items.drain(..size), size);
                    if items.is_empty() {
                        self.parts.remove(index);
                        self.unsent -= 1;
                    }
                    self.send(index, results);
                }
                Some(_) => {}
                None => break,
            }
        }
    }

    /// The part whose turn it is, if it has something to give.
    pub fn ready_part(&self) -> Option<usize> {
        let candidates = if self.order == Order::Input { 1 } else { usize::MAX };
        self.parts.iter().take(candidates).position(Part::is_ready)
    }

    /// The next result of a part that is ready, unless it turns out to have none.
    pub fn take(&mut self, index: usize) -> Option<Result<R, TaskError>> {
        if let Part::Sent(sent) = &mut self.parts[index]
            && !sent.task.is_finished()
        {
            return sent.results.take();
        }
        match self.parts.remove(index)? {
            Part::Sent(sent) => {
                self.collect(index, sent);
                None
            }
            Part::Done(results, slack) => {
                self.slack -= slack;
                self.finished.insert(results).take()
            }
            Part::Failed(count, error) => {
                if count > 1 {
                    self.parts.insert(index, Part::Failed(count - 1, error.clone()));
                }
                Some(Err(error))
            }
            Part::Unsent(_) => unreachable!("it is not ready"),
        }
    }

    /// Puts what a batch's task has left in its place.
    fn collect(&mut self, index: usize, sent: Sent<T, R>) {
        let Sent { mut results, task, is_split, .. } = sent;
        let has_started = results.has_started();
        let (left, mut slack) = (results.close(), 0);
        match task.join() {
            Err(error) if !has_started => self.parts.insert(index, Part::Failed(left.len(), error)),
            _ if !left.is_empty() => self.put_back(index, left),
            Ok(time) if !is_split => {
                self.pace.record(results.len(), time);
                slack = MAX_BATCH - weight(results.len(), time);
            }
            _ => {}
        }
        self.parts.insert(index, Part::Done(results, slack));
        self.slack += slack;
    }

    /// Collects every batch that has ended, in its turn or not. Returns whether there was one.
    fn collect_all(&mut self) -> bool {
        let has_ended = |part: &Part<T, R>| part.sent().is_some_and(|it| it.task.is_finished());
        let ended: Vec<_> = (0..self.len()).filter(|&it| has_ended(&self.parts[it])).collect();
        for &index in ended.iter().rev() {
            if let Some(Part::Sent(sent)) = self.parts.remove(index) {
                self.collect(index, sent);
            }
        }
        !ended.is_empty()
    }

    /// Items have turned out slower than the pace said, so they go one at a time until it knows.
    fn put_back(&mut self, index: usize, items: VecDeque<T>) {
        self.parts.insert(index, Part::Unsent(items));
        self.unsent += 1;
        self.pace = Pace::default();
    }

    /// Takes back every item that has not been started, so that they are sent again in order.
    fn split(&mut self) {
        for index in (0..self.parts.len()).rev() {
            if let Part::Sent(sent) = &mut self.parts[index]
                && sent.can_split()
            {
                sent.is_split = true;
                let left = sent.results.close();
                if !left.is_empty() {
                    self.put_back(index + 1, left);
                }
            }
        }
    }

    fn sent(&self) -> impl Iterator<Item = &Sent<'scope, T, R>> {
        self.parts.iter().filter_map(Part::sent)
    }

    /// Waits until a part is ready, or there may be more to send.
    pub fn wait(&mut self) {
        let helps = self.function.is_read_by_worker;
        if self.collect_all() || (helps && self.sent().any(|sent| sent.task.help())) {
            return;
        }
        let (parker, mut nap) = (Parker::new(), 2 * BATCH_TIME);
        while nap < LONGEST_NAP && !self.sent().any(Sent::is_overdue) {
            let mut awaited: Vec<_> = self.sent().collect();
            let may_split = awaited.iter().any(|sent| sent.can_split());
            if self.order == Order::Input {
                // When a later one has ended there may be room for more. Batches are short, so one
                // wake-up at the middle serves for all before it.
                let [first, middle, last] =
                    [0, awaited.len() / 2, awaited.len() - 1].map(|index| awaited[index]);
                let are_short = first.can_split() && middle.can_split();
                awaited = if are_short { vec![middle] } else { vec![first, middle, last] };
                awaited.dedup_by(|one, other| std::ptr::eq(*one, *other));
            }
            if !may_split {
                return wait_for_any(&Vec::from_iter(awaited.iter().map(|it| it.task.awaited())));
            }
            if awaited.iter().any(|sent| sent.task.watch(&parker.waker()))
                || parker.park_briefly(Some(nap))
                || self.ready_part().is_some()
            {
                return;
            }
            nap *= 2;
        }
        self.split();
    }
}

impl<T, R, F> Drop for Window<'_, '_, T, R, F> {
    fn drop(&mut self) {
        // The last go first, so that a worker that is freed finds none of them to start.
        while let Some(part) = self.parts.pop_back() {
            if let Part::Sent(mut sent) = part {
                let _unstarted = sent.results.close();
                sent.task.cancel();
            }
        }
    }
}
