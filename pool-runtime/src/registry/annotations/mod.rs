//! What the attributes register through inventory, and what their functions call.
#![allow(missing_docs)] // Only generated code uses these.

mod pooled;
mod retried;
mod returned;

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use crate::config::{self, Origin, PartKind, Program, ScheduleUse};
use crate::pool::{Pool, PoolHooks, Ticket, WorkQueue, WorkerThread, block_on_body};
use crate::task::{Propagate, Propagator, Site};

pub use pooled::Pooled;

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

impl Scheduled {
    /// One run of an `async fn`. Returns its error, if it has one.
    pub fn run_async(run: impl Future<Output = Option<String>>) -> Option<String> {
        block_on_body(run).unwrap_or_else(|| Some("it was stopped at an `.await`".into()))
    }
}

impl Part {
    pub fn propagator(propagator: impl Propagator) -> Box<dyn Propagate> {
        Box::new(propagator)
    }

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
        uses: with_uses
            .then(|| sorted::<PooledRef>(|it| it.0.place).map(|(it, _)| it.0.usage()).collect()),
        schedules: with_schedules
            .then(|| sorted::<Scheduled>(|it| (it.file, it.line)).map(schedule).collect()),
        parts: Some(
            sorted::<Part>(|it| (it.file, it.line))
                .map(|(it, origin)| (it.kind(), it.name, origin))
                .collect(),
        ),
    }
}
