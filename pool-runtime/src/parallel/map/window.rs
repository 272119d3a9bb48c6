//! The items that a map has read and not yet yielded, in the order of its input.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::Reader;
use super::pace::{BATCH_TIME, OVERTIME, Pace};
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
    /// The batch whose task ended last. Its results come before any others.
    pub finished: Option<Results<T, R>>,
    pace: Pace,
}

/// Items that were neighbours in the input.
enum Part<'scope, T, R> {
    Sent(Sent<'scope, T, R>),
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
            Self::Failed(..) => true,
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
        Self { scope, function, order, parts, unsent: 0, finished: None, pace }
    }

    pub fn len(&self) -> usize {
        self.parts.len()
    }

    /// How many parts should be under way. It leaves half of the pool's queue to other tasks.
    pub fn limit(&self) -> usize {
        // In order, the others must have work for as long as the first is in a slow item.
        let each = if self.order == Order::Input { 16 } else { 4 };
        let (workers, slots) = self.scope.pool().workers_and_slots();
        workers.saturating_mul(each).min(workers.saturating_add(slots / 2)).max(1)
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
            Part::Sent(sent) => self.collect(index, sent),
            Part::Failed(count, error) => {
                if count > 1 {
                    self.parts.insert(index, Part::Failed(count - 1, error.clone()));
                }
                Some(Err(error))
            }
            Part::Unsent(_) => unreachable!("it is not ready"),
        }
    }

    /// Deals with the end of a batch's task, and returns its first result.
    fn collect(&mut self, index: usize, sent: Sent<T, R>) -> Option<Result<R, TaskError>> {
        let Sent { mut results, task, is_split, .. } = sent;
        let has_started = results.has_started();
        let left = results.close();
        match task.join() {
            Err(error) if !has_started => self.parts.insert(index, Part::Failed(left.len(), error)),
            _ if !left.is_empty() => self.put_back(index, left),
            Ok(time) if !is_split => self.pace.record(results.len(), time),
            _ => {}
        }
        self.finished.insert(results).take()
    }

    /// Items have turned out slower than the pace said, so they go one at a time until it knows.
    fn put_back(&mut self, index: usize, items: VecDeque<T>) {
        self.parts.insert(index, Part::Unsent(items));
        self.unsent += 1;
        self.pace = Pace::default();
    }

    /// Takes back every item that has not been started.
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

    /// Waits until a part is ready, or there are items to resend.
    pub fn wait(&mut self) {
        if self.function.is_read_by_worker && self.sent().any(|sent| sent.task.help()) {
            return;
        }
        let (parker, mut nap) = (Parker::new(), 2 * BATCH_TIME);
        while self.ready_part().is_none() {
            let may_split = self.sent().any(Sent::can_split);
            let first = self.sent().next().expect("a part that is not ready has been sent");
            match self.order {
                _ if may_split => {}
                Order::Input => return first.task.wait(),
                Order::Completion => {
                    return wait_for_any(&Vec::from_iter(self.sent().map(|it| it.task.awaited())));
                }
            }
            // Batches are short, so one wake-up can serve for several.
            let middle = self.sent().nth(self.parts.len() / 2).filter(|it| it.can_split());
            let watch = |sent: &Sent<T, R>| sent.task.watch(&parker.waker());
            let has_ended = match self.order {
                Order::Input => watch(middle.filter(|_| first.can_split()).unwrap_or(first)),
                Order::Completion => self.sent().any(watch),
            };
            if has_ended || parker.park_briefly(Some(nap)) {
                continue;
            }
            nap = LONGEST_NAP.min(2 * nap);
            if nap == LONGEST_NAP || self.sent().any(Sent::is_overdue) {
                return self.split();
            }
        }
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
