//! A `#[pooled]` function: what it asks for, its pool, and the four forms of calling it.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::time::Duration;

use super::returned::ByDisplay;
use crate::config::{self, Origin, PoolUse};
use crate::pool::{Options, Pool, Task, block_on_body};
use crate::registry::Registry;
use crate::task::{Body, Detached, Once, Report, Scope, Site, TaskError, WaitResult};

pub struct Pooled {
    pub(super) site: Site,
    pub(super) place: (&'static str, u32),
    pool: &'static str,
    fallback: Option<&'static str>,
    priority: bool,
    delay: bool,
    timeout: Limit,
    queue_timeout: Limit,
    /// Its pool in the process's registry, which never replaces a pool in use.
    bound: OnceLock<Pool>,
}

/// A duration in an attribute, which the parser of `pools.yaml` reads at its first use.
struct Limit {
    text: Option<&'static str>,
    parsed: OnceLock<Duration>,
}

impl Limit {
    const fn new(text: Option<&'static str>) -> Self {
        Self { text, parsed: OnceLock::new() }
    }

    #[inline]
    fn get(&self) -> Duration {
        // Text that does not parse is reported when the function is bound to its pool.
        let parse = || self.text.and_then(|text| config::duration(text).ok());
        *self.parsed.get_or_init(|| parse().unwrap_or(Duration::MAX))
    }
}

impl Pooled {
    pub const fn new(
        name: &'static str,
        place: (&'static str, u32),
        (pool, fallback): (&'static str, Option<&'static str>),
        (priority, delay): (bool, bool),
        (timeout, queue_timeout): (Option<&'static str>, Option<&'static str>),
    ) -> Self {
        Self {
            site: Site::named(name),
            place,
            pool,
            fallback,
            priority,
            delay,
            timeout: Limit::new(timeout),
            queue_timeout: Limit::new(queue_timeout),
            bound: OnceLock::new(),
        }
    }

    #[inline]
    pub fn timeout(&self) -> Duration {
        self.timeout.get()
    }

    #[inline]
    pub fn queue_timeout(&self) -> Duration {
        self.queue_timeout.get()
    }

    /// Its method `failure` gives the text of an `Err`.
    #[inline]
    pub fn returned<T>(value: &T) -> ByDisplay<'_, T> {
        ByDisplay::new(value)
    }

    #[inline]
    pub fn submit<T: Send + 'static>(
        &'static self,
        options: Option<&mut Options>,
        task: impl FnOnce() -> T + Send + 'static,
        failure: impl FnOnce(&T) -> Option<String> + Send + 'static,
    ) -> Task<T> {
        self.submit_body(options, once(task, failure))
    }

    #[inline]
    pub fn execute<R: Detached>(
        &'static self,
        options: Option<&mut Options>,
        task: impl FnOnce() -> R + Send + 'static,
    ) -> Result<(), TaskError> {
        self.pool(&mut None).0.execute_as(&self.site, options, task)
    }

    pub fn wait<R: WaitResult + Send>(
        &'static self,
        options: Option<&mut Options>,
        task: impl FnOnce() -> R + Send,
        failure: impl FnOnce(&R) -> Option<String> + Send,
    ) -> R {
        R::flatten(self.pool(&mut None).0.wait_as(&self.site, options, once(task, failure)))
    }

    /// `task` makes the future on the pool's thread, so the future itself need not be `Send`.
    pub fn offload<T: Send + 'static>(
        &'static self,
        options: Option<Options>,
        task: impl AsyncFnOnce() -> T + Send + 'static,
        failure: impl FnOnce(&T) -> Option<String> + Send + 'static,
    ) -> impl Future<Output = Result<T, TaskError>> + Send {
        let failure = move |value: &Option<T>| failure(value.as_ref()?);
        self.await_body(options, once(move || block_on_body(task()), failure))
    }

    #[inline]
    pub(super) fn submit_body<B: Body + 'static>(
        &'static self,
        options: Option<&mut Options>,
        body: B,
    ) -> Task<B::Output> {
        let mut entered = None;
        let (pool, lasting) = self.pool(&mut entered);
        pool.submit_as(&self.site, options, lasting, body)
    }

    pub(super) async fn await_body<T: Send + 'static>(
        &'static self,
        options: Option<Options>,
        body: impl Body<Output = Option<T>> + 'static,
    ) -> Result<T, TaskError> {
        let mut entered = None;
        let (pool, lasting) = self.pool(&mut entered);
        pool.await_as(&self.site, options, lasting, body).await
    }

    /// The pool, and the same again if it is the process's. One from an entered registry is
    /// kept in `entered`.
    #[inline(always)]
    pub(super) fn pool<'a>(
        &'static self,
        entered: &'a mut Option<Pool>,
    ) -> (&'a Pool, Option<&'static Pool>) {
        match self.bound.get() {
            Some(pool) if !Scope::is_possible() => (pool, Some(pool)),
            _ => match self.bind() {
                Cow::Borrowed(pool) => (pool, Some(pool)),
                Cow::Owned(pool) => (entered.insert(pool), None),
            },
        }
    }

    #[cold]
    fn bind(&'static self) -> Cow<'static, Pool> {
        let entered = Registry::entered();
        if let (None, Some(pool)) = (&entered, self.bound.get()) {
            return Cow::Borrowed(pool);
        }
        let registry = entered.clone().map_or_else(Registry::current, Ok);
        let pool = registry.and_then(|registry| registry.bind(&self.usage()));
        let pool = pool.unwrap_or_else(|error| panic!("{error:?}"));
        if entered.is_some() {
            Cow::Owned(pool)
        } else {
            Cow::Borrowed(self.bound.get_or_init(|| pool))
        }
    }

    pub(super) fn usage(&self) -> PoolUse {
        let Self { place: (file, line), pool, fallback, priority, delay, .. } = *self;
        PoolUse {
            function: self.site.name(),
            pool,
            fallback,
            timeout: self.timeout.text,
            origin: Origin::Attribute { file, line },
            priority,
            delay,
            queue_timeout: self.queue_timeout.text,
        }
    }
}

#[inline(always)]
fn once<T: Send>(
    task: impl FnOnce() -> T + Send,
    failure: impl FnOnce(&T) -> Option<String> + Send,
) -> impl Body<Output = T> {
    Once(move |report: &mut Report| {
        let value = task();
        report.failure = failure(&value);
        value
    })
}
