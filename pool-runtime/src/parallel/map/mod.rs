//! A function mapped over a stream.
//!
//! The caller reads the input and submits it in batches, each one task, whose size follows the time
//! that items have been taking. When items turn slow, the caller takes back those that have not been
//! started and submits them singly.

mod batch;
mod pace;
mod run;
mod window;

use std::fmt;
use std::iter::FusedIterator;
use std::time::Instant;

use self::batch::Reader;
use self::pace::{BATCH_TIME, ITEMS_PER_LOOK, Pace};
use self::run::Function;
use self::window::{Order, Results, Window};
use super::Scope;
use crate::task::{Site, TaskError};

/// The results of [`Scope::map`] or [`Scope::map_unordered`]. Dropping it cancels the rest.
#[must_use = "nothing runs until its results are read"]
pub struct Map<'scope, 'env, I: Iterator, R, F> {
    /// `None` once it has ended.
    input: Option<I>,
    /// The time that an item takes to read.
    input_pace: Pace,
    window: Window<'scope, 'env, I::Item, R, F>,
}

impl<'scope, 'env> Scope<'scope, 'env> {
    /// Calls `function` on the pool for each item, and yields the results in the input's order.
    ///
    /// The input is read on the calling thread, a bounded way ahead, and so may be endless. Quick
    /// items are batched. A full pool is waited for, whatever its rejection policy. An item gives
    /// an error if its call panics, or if the pool shuts down or the context ends before it starts.
    ///
    /// ```
    /// let text = "7\n8\nnine\n10";
    /// let numbers = pool_runtime::pool("cpu")?.scope(|scope| {
    ///     // The first error ends the loop, which cancels the lines after it.
    ///     let lines = scope.map(text.lines(), str::parse::<u32>);
    ///     lines.map(|line| Ok(line??)).collect::<Result<Vec<_>, Box<dyn std::error::Error>>>()
    /// });
    /// assert_eq!(numbers.unwrap_err().to_string(), "invalid digit found in string");
    /// # Ok::<(), pool_runtime::ConfigError>(())
    /// ```
    ///
    /// An item cannot borrow from inside the scope, since a forgotten map would still use it:
    ///
    /// ```compile_fail,E0597
    /// pool_runtime::pool("cpu").unwrap().scope(|scope| {
    ///     let words = vec![String::from("short-lived")];
    ///     scope.map(&words, String::len).count()
    /// });
    /// ```
    pub fn map<I, R, F>(&'scope self, input: I, function: F) -> Map<'scope, 'env, I::IntoIter, R, F>
    where
        I: IntoIterator<Item: Send + 'scope>,
        R: Send + 'scope,
        F: Fn(I::Item) -> R + Send + Sync + 'scope,
    {
        Map::new(self, input.into_iter(), function, Order::Input)
    }

    /// As [`map`](Self::map), but yields results as they are finished.
    ///
    /// ```
    /// let squares = pool_runtime::pool("cpu")?
    ///     .scope(|scope| scope.map_unordered(1..=3, |n| n * n).sum::<Result<u32, _>>())?;
    /// assert_eq!(squares, 14);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn map_unordered<I, R, F>(
        &'scope self,
        input: I,
        function: F,
    ) -> Map<'scope, 'env, I::IntoIter, R, F>
    where
        I: IntoIterator<Item: Send + 'scope>,
        R: Send + 'scope,
        F: Fn(I::Item) -> R + Send + Sync + 'scope,
    {
        Map::new(self, input.into_iter(), function, Order::Completion)
    }
}

impl<'scope, 'env, I, R, F> Map<'scope, 'env, I, R, F>
where
    I: Iterator<Item: Send + 'scope>,
    R: Send + 'scope,
    F: Fn(I::Item) -> R + Send + Sync + 'scope,
{
    fn new(scope: &'scope Scope<'scope, 'env>, input: I, call: F, order: Order) -> Self {
        let pool = scope.pool();
        let is_read_by_worker = pool.is_current();
        let function =
            Function { call, site: Site::of::<F>(), pool: pool.name().into(), is_read_by_worker };
        let window = Window::new(scope, function, order);
        Self { input: Some(input), input_pace: Pace::default(), window }
    }

    /// Reads as many items as make a batch, or as the input gives in the time of one.
    fn read_batch(&mut self) -> Option<Results<I::Item, R>> {
        let (input, mut has_ended) = (self.input.as_mut()?, false);
        let size = self.window.batch_size().min(self.input_pace.batch_size());
        let started = Instant::now();
        let items = (1..=size).map_while(|count| {
            let is_late = count % ITEMS_PER_LOOK == 0 && started.elapsed() > BATCH_TIME;
            let item = (!is_late).then(|| input.next())?;
            has_ended = item.is_none();
            item
        });
        let batch = Reader::new(items, size);
        self.input_pace.record(batch.len(), started.elapsed());
        self.input.take_if(|_| has_ended);
        (batch.len() > 0).then_some(batch)
    }

    #[inline(never)]
    fn next_from_window(&mut self) -> Option<Result<R, TaskError>> {
        loop {
            let limit = self.window.limit();
            self.window.resend(limit);
            // A result is not kept waiting for an input that takes its time.
            while self.window.len() < limit
                && !(self.input_pace.is_slow() && self.window.ready_part().is_some())
                && let Some(batch) = self.read_batch()
            {
                self.window.push(batch);
            }
            match self.window.ready_part().map(|index| self.window.take(index)) {
                Some(Some(result)) => return Some(result),
                Some(None) => {}
                None if self.window.len() == 0 => return None,
                None => self.window.wait(),
            }
        }
    }
}

impl<'scope, I, R, F> Iterator for Map<'scope, '_, I, R, F>
where
    I: Iterator<Item: Send + 'scope>,
    R: Send + 'scope,
    F: Fn(I::Item) -> R + Send + Sync + 'scope,
{
    type Item = Result<R, TaskError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.window.finished.as_mut().and_then(Reader::take).or_else(|| self.next_from_window())
    }
}

impl<I: Iterator, R, F> FusedIterator for Map<'_, '_, I, R, F> where Self: Iterator {}

impl<I: Iterator, R, F> fmt::Debug for Map<'_, '_, I, R, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").finish_non_exhaustive()
    }
}
