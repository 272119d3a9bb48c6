//! Many tasks at once: all of them, the first to succeed, or each as it finishes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;
use std::{error, fmt};

use super::Task;
use crate::pool::engine::Pool;
use crate::pool::join::{self, Until};
use crate::queue::Linked;
use crate::sync::{Moment, Parker};
use crate::task::{Failure, Reason, TaskError};
use crate::unwind::lock;

const OUT_OF_TIME: &str = "its group ran out of time";

impl Pool {
    /// Runs every task and waits for all. The results are in the order of the tasks.
    ///
    /// ```
    /// let squares = pool_runtime::pool("cpu")?.invoke_all((1..=3).map(|n| move || n * n));
    /// assert_eq!(squares, [Ok(1), Ok(4), Ok(9)]);
    /// # Ok::<(), pool_runtime::ConfigError>(())
    /// ```
    pub fn invoke_all<F, T>(&self, tasks: impl IntoIterator<Item = F>) -> Vec<Result<T, TaskError>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let tasks: Vec<_> = tasks.into_iter().map(|task| self.submit(task)).collect();
        tasks.into_iter().map(Task::join).collect()
    }

    /// As [`invoke_all`](Self::invoke_all), but tasks unfinished after `timeout` are cancelled
    /// and given as [`TaskError::Expired`].
    pub fn invoke_all_timeout<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Vec<Result<T, TaskError>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let deadline = self.engine().clock.after(Some(timeout));
        let tasks: Vec<_> = tasks.into_iter().map(|task| self.submit_by(deadline, task)).collect();
        let in_time: Vec<_> = tasks.iter().map(|task| task.finishes_by(deadline)).collect();
        // Last first, so that a running task that stops does not let a queued one start.
        for task in tasks.iter().rev() {
            task.stop(&Reason::fixed(TaskError::Expired, OUT_OF_TIME));
        }
        let result = |(task, in_time): (Task<T>, bool)| {
            let late =
                TaskError::Expired(Failure::new(task.site(), &self.engine().name, OUT_OF_TIME));
            match task.is_finished().then(|| task.join()) {
                Some(result) if in_time || result.is_err() => result,
                _ => Err(late),
            }
        };
        tasks.into_iter().zip(in_time).map(result).collect()
    }

    /// Runs the tasks, returns the first `Ok`, and cancels the rest.
    ///
    /// # Errors
    ///
    /// If no task succeeds.
    ///
    /// ```
    /// let parse = |text: &'static str| move || text.parse::<u32>();
    /// assert_eq!(pool_runtime::pool("cpu")?.invoke_any(["x", "7"].map(parse))?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn invoke_any<F, T, E>(&self, tasks: impl IntoIterator<Item = F>) -> Result<T, AnyError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// As [`invoke_any`](Self::invoke_any), but gives up after `timeout`.
    ///
    /// # Errors
    ///
    /// If no task succeeds in time.
    pub fn invoke_any_timeout<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<T, AnyError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        let deadline = self.engine().clock.after(Some(timeout));
        let mut queue = self.completion_queue();
        let mut error = AnyError { returned: Vec::new(), failed: Vec::new(), timed_out: false };
        let (mut tasks, clock) = (tasks.into_iter().fuse(), &self.engine().clock);
        let winner = loop {
            // A full pool holds up each submission, and meanwhile an earlier task may succeed.
            let mut result = queue.take_finished();
            if result.is_none() {
                if let Some(task) = (!clock.has_reached(deadline)).then(|| tasks.next()).flatten() {
                    queue.push(self.submit_by(deadline, task));
                    continue;
                }
                result = queue.next_by(deadline);
            }
            match result {
                Some(Ok(Ok(value))) => break Some(value),
                Some(Ok(Err(returned))) => error.returned.push(returned),
                Some(Err(failed)) => error.failed.push(failed),
                None => break None,
            }
        };
        error.timed_out = winner.is_none() && clock.has_reached(deadline);
        let losers: Vec<_> = std::iter::from_fn(|| queue.tasks.pop_front()).collect();
        for loser in losers.into_iter().rev() {
            loser.cancel();
            // An expiry is the caller's own timeout, not a failure to report.
            if error.timed_out && loser.is_finished() {
                error.failed.extend(loser.join().err());
            }
        }
        winner.ok_or(error)
    }

    /// An empty [`CompletionQueue`] that submits to this pool.
    pub fn completion_queue<T: Send + 'static>(&self) -> CompletionQueue<T> {
        CompletionQueue { pool: self.clone(), tasks: Linked::default(), inbox: Arc::default() }
    }

    /// Submits a task that is of no use after `deadline`, so that a full pool cannot hold the
    /// caller past it.
    fn submit_by<T: Send + 'static>(
        &self,
        deadline: Moment,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Task<T> {
        if deadline == Moment::NEVER {
            return self.submit(task);
        }
        let left = deadline - self.engine().clock.now();
        let timeout = self.engine().signals.queue_timeout.get().map_or(left, |own| own.min(left));
        self.task().queue_timeout(timeout).submit(task)
    }
}

/// No task of [`Pool::invoke_any`] succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AnyError<E> {
    /// The errors that tasks returned.
    pub returned: Vec<E>,
    /// The tasks that panicked or never ran.
    pub failed: Vec<TaskError>,
    /// Whether the time ran out.
    pub timed_out: bool,
}

impl<E: fmt::Display> fmt::Display for AnyError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.timed_out {
            "no task succeeded in time"
        } else {
            "no task succeeded"
        })?;
        match (self.returned.first(), self.failed.first()) {
            (Some(error), _) => write!(f, "; one returned: {error}"),
            (None, Some(error)) => write!(f, "; {error}"),
            (None, None) => Ok(()),
        }
    }
}

impl<E: fmt::Display + fmt::Debug> error::Error for AnyError<E> {}

/// Gives the results of tasks in the order in which they finish. As an iterator, it waits for each.
///
/// ```
/// let mut queue = pool_runtime::pool("io")?.completion_queue();
/// for n in 1..=4 {
///     queue.submit(move || n * 10);
/// }
/// assert_eq!(queue.sum::<Result<u32, _>>()?, 100);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct CompletionQueue<T> {
    pool: Pool,
    tasks: Linked<Task<T>>,
    inbox: Arc<Mutex<Inbox>>,
}

#[derive(Default)]
struct Inbox {
    /// The slots of tasks that are worth a look.
    woken: VecDeque<u32>,
    reader: Option<Waker>,
}

struct Notice(Arc<Mutex<Inbox>>, u32);

impl Wake for Notice {
    fn wake(self: Arc<Self>) {
        let mut inbox = lock(&self.0);
        inbox.woken.push_back(self.1);
        let reader = inbox.reader.take();
        drop(inbox);
        reader.into_iter().for_each(Waker::wake);
    }
}

impl<T: Send + 'static> CompletionQueue<T> {
    /// Submits a task to the pool, and adds it.
    pub fn submit(&mut self, task: impl FnOnce() -> T + Send + 'static) {
        self.push(self.pool.submit(task));
    }

    /// Adds a task of any pool, such as one that a `#[pooled]` function returned.
    pub fn push(&mut self, task: Task<T>) {
        task.set_alarm();
        let slot = self.tasks.push_back(task);
        if self.watch(slot) {
            lock(&self.inbox).woken.push_back(slot);
        }
    }

    /// The tasks whose results have not been taken.
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Whether every result has been taken.
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// The next result, if there is one within `timeout`, which may be zero.
    pub fn next_timeout(&mut self, timeout: Duration) -> Option<Result<T, TaskError>> {
        self.next_by(self.pool.engine().clock.after(Some(timeout)))
    }

    fn take_finished(&mut self) -> Option<Result<T, TaskError>> {
        let woken = || lock(&self.inbox).woken.pop_front();
        let slot = std::iter::from_fn(woken).find(|&slot| self.watch(slot))?;
        Some(self.tasks.remove(slot)?.join())
    }

    fn next_by(&mut self, deadline: Moment) -> Option<Result<T, TaskError>> {
        /// A wait for more tasks than this goes by the oldest, and is not checked for deadlock.
        const CHECKED: usize = 64;
        let (parker, mut sleep) = (Parker::new(), join::Sleep::new(Until::Answered));
        let clock = self.pool.engine().clock.clone();
        loop {
            self.tasks.first()?;
            let last_try = clock.has_reached(deadline);
            lock(&self.inbox).reader = Some(parker.waker());
            match self.take_finished() {
                None if last_try => return None,
                None if deadline != Moment::NEVER => clock.park_until(&parker, deadline),
                None => {
                    let awaited: Vec<_> =
                        self.tasks.iter().take(CHECKED).map(|(_, it)| it.awaited()).collect();
                    sleep.once_for_any(
                        &awaited,
                        &parker,
                        self.tasks.len() <= CHECKED,
                        Moment::NEVER,
                    );
                }
                result => return result,
            }
        }
    }

    /// Whether the task in `slot` has finished. If not, the inbox will hear when it has.
    fn watch(&self, slot: u32) -> bool {
        let notice = || Waker::from(Arc::new(Notice(self.inbox.clone(), slot)));
        self.tasks.get(slot).is_some_and(|task| task.is_finished() || task.watch(&notice()))
    }
}

impl<T: Send + 'static> Iterator for CompletionQueue<T> {
    type Item = Result<T, TaskError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_by(Moment::NEVER)
    }
}

impl<T> fmt::Debug for CompletionQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompletionQueue")
            .field("pool", &self.pool)
            .field("len", &self.tasks.len())
            .finish()
    }
}
