//! What the attributes register through inventory, and what their functions call.
#![allow(missing_docs)] // Only generated code uses these.

use std::borrow::Cow;
use std::io;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use super::Registry;
use crate::config::{self, Origin, PartKind, PoolUse, Problems, Program, ScheduleUse};
use crate::pool::{Options, Pool, PoolHooks, Task, Ticket, WorkQueue, WorkerThread};
use crate::task::{Detached, Once, Report, Scope, Site, TaskError, WaitResult};

/// A `#[pooled]` function.
pub struct Pooled {
    site: Site,
    pool: &'static str,
    file: &'static str,
    line: u32,
    priority: bool,
    delay: bool,
    queue_timeout: Option<&'static str>,
    /// Its pool in the process's registry, which never replaces a pool in use.
    bound: OnceLock<Pool>,
    parsed_timeout: OnceLock<Duration>,
}

pub struct PooledRef(pub &'static Pooled);

/// A `#[scheduled]` function.
pub struct Scheduled {
    pub site: Site,
    pub name: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub arguments: &'static [(&'static str, &'static str)],
    pub run: fn() -> Option<String>,
}

/// A user's part, for configuration to select by name.
pub struct Part {
    pub name: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub make: Make,
}

#[derive(Clone, Copy)]
pub enum Make {
    Handler(fn(Ticket, &Pool)),
    Factory(fn(WorkerThread) -> io::Result<JoinHandle<()>>),
    Queue(fn() -> Box<dyn WorkQueue>),
    Hooks(fn() -> Arc<dyn PoolHooks>),
}

inventory::collect!(PooledRef);
inventory::collect!(Scheduled);
inventory::collect!(Part);

impl Pooled {
    pub const fn new(
        name: &'static str,
        pool: &'static str,
        (file, line): (&'static str, u32),
        (priority, delay): (bool, bool),
        queue_timeout: Option<&'static str>,
    ) -> Self {
        Self {
            site: Site::named(name),
            pool,
            file,
            line,
            priority,
            delay,
            queue_timeout,
            bound: OnceLock::new(),
            parsed_timeout: OnceLock::new(),
        }
    }

    #[inline]
    pub fn submit<T: Send + 'static>(
        &'static self,
        options: Option<&mut Options>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Task<T> {
        let mut entered = None;
        let (pool, lasting) = self.pool(&mut entered);
        pool.submit_as(&self.site, options, lasting, Once(move |_: &mut Report| task()))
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
    ) -> R {
        R::flatten(self.pool(&mut None).0.wait_as(
            &self.site,
            options,
            Once(move |_: &mut Report| task()),
        ))
    }

    /// `body` makes the future on the pool's thread, so the future itself need not be `Send`.
    pub fn offload<T: Send + 'static, F: Future<Output = T>>(
        &'static self,
        options: Options,
        body: impl FnOnce() -> F + Send + 'static,
    ) -> impl Future<Output = Result<T, TaskError>> + Send {
        self.await_erased(options, move |_: &mut Report| crate::pool::block_on_body(body()))
    }

    async fn await_erased<T: Send + 'static>(
        &'static self,
        options: Options,
        task: impl FnOnce(&mut Report) -> Option<T> + Send + 'static,
    ) -> Result<T, TaskError> {
        let mut entered = None;
        let (pool, lasting) = self.pool(&mut entered);
        pool.await_as(&self.site, Some(options), lasting, Once(task)).await
    }

    pub fn queue_timeout(&self) -> Duration {
        // Text that does not parse is reported when the function is bound to its pool.
        *self.parsed_timeout.get_or_init(|| {
            self.queue_timeout.and_then(|text| config::duration(text).ok()).unwrap_or(Duration::MAX)
        })
    }

    /// The pool, and the same again if it is the process's. One from an entered registry is
    /// kept in `entered`.
    #[inline(always)]
    fn pool<'a>(&'static self, entered: &'a mut Option<Pool>) -> (&'a Pool, Option<&'static Pool>) {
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
        let pool = entered.clone().map_or_else(Registry::current, Ok).and_then(|registry| {
            let usage = self.usage();
            let pool = registry.pool_for(
                format_args!("`{}`", usage.function),
                self.pool,
                Some(&usage.origin),
            )?;
            let mut problems = Problems::default();
            usage.check(&pool.engine().setup().spec, &mut problems);
            problems.check().map(|_| pool)
        });
        let pool = pool.unwrap_or_else(|error| panic!("{error:?}"));
        if entered.is_some() {
            Cow::Owned(pool)
        } else {
            Cow::Borrowed(self.bound.get_or_init(|| pool))
        }
    }

    fn usage(&self) -> PoolUse {
        let Self { pool, file, line, priority, delay, queue_timeout, .. } = *self;
        PoolUse {
            function: self.site.name(),
            pool,
            fallback: None,
            timeout: None,
            origin: Origin::Attribute { file, line },
            priority,
            delay,
            queue_timeout,
        }
    }
}

impl Part {
    fn kind(&self) -> PartKind {
        match self.make {
            Make::Handler(_) => PartKind::Handler,
            Make::Factory(_) => PartKind::Factory,
            Make::Queue(_) => PartKind::Queue,
            Make::Hooks(_) => PartKind::Hooks,
        }
    }

    pub(super) fn find(kind: PartKind, name: &str) -> Option<Make> {
        let mut parts = inventory::iter::<Self>();
        parts
            .find(|part| part.kind() == kind && config::fold(part.name) == config::fold(name))
            .map(|part| part.make)
    }
}

/// This program's registered parts and, as asked, its annotated functions, in source order.
pub(super) fn program(with_uses: bool, with_schedules: bool) -> Program {
    fn sorted<T: inventory::Collect>(
        place: fn(&T) -> (&'static str, u32),
    ) -> impl Iterator<Item = (&'static T, Origin)> {
        let mut all: Vec<_> = inventory::iter::<T>().collect();
        all.sort_by_key(|item| place(item));
        all.into_iter()
            .map(move |item| (item, Origin::Attribute { file: place(item).0, line: place(item).1 }))
    }
    let schedule = |(it, origin): (&Scheduled, _)| ScheduleUse {
        name: it.name,
        origin,
        arguments: it.arguments,
    };
    Program {
        uses: with_uses.then(|| {
            sorted::<PooledRef>(|it| (it.0.file, it.0.line)).map(|(it, _)| it.0.usage()).collect()
        }),
        schedules: with_schedules
            .then(|| sorted::<Scheduled>(|it| (it.file, it.line)).map(schedule).collect()),
        parts: Some(
            sorted::<Part>(|it| (it.file, it.line))
                .map(|(it, origin)| (it.kind(), it.name, origin))
                .collect(),
        ),
    }
}
