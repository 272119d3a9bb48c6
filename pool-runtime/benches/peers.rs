//! The Rust pools that we are measured against, each in every setting that might be its best.

use std::marker::PhantomData;

use qubit_executor::service::ExecutorService;

use crate::race::Contender;
use crate::work::{Work, tally};
use crate::workloads::{Executor, entry, entry_for_each_turn};

/// A way to get a result out of a pool that has no handles.
trait Reply: 'static {
    type Handle;
    fn pair() -> (impl FnOnce(u64) + Send + 'static, Self::Handle);
    fn receive(handle: Self::Handle) -> u64;
}

/// Spins before it sleeps.
enum Channel {}

impl Reply for Channel {
    type Handle = crossbeam_channel::Receiver<u64>;

    fn pair() -> (impl FnOnce(u64) + Send + 'static, Self::Handle) {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        (move |value| sender.send(value).unwrap(), receiver)
    }

    fn receive(handle: Self::Handle) -> u64 {
        handle.recv().unwrap()
    }
}

/// One small allocation.
enum Oneshot {}

impl Reply for Oneshot {
    type Handle = oneshot::Receiver<u64>;

    fn pair() -> (impl FnOnce(u64) + Send + 'static, Self::Handle) {
        let (sender, receiver) = oneshot::channel();
        (move |value| sender.send(value).unwrap(), receiver)
    }

    fn receive(handle: Self::Handle) -> u64 {
        handle.recv().unwrap()
    }
}

pub trait Spawn: Send + Sync + 'static {
    fn spawn(&self, task: impl FnOnce() + Send + 'static);
}

struct With<P, R>(P, PhantomData<fn(R)>);

impl<P: Spawn, R: Reply> Executor for With<P, R> {
    type Handle = R::Handle;

    fn detach(&self, work: Work, index: u64) {
        self.0.spawn(move || tally(work.run(index)));
    }

    fn submit(&self, work: Work, index: u64) -> R::Handle {
        let (reply, handle) = R::pair();
        self.0.spawn(move || reply(work.run(index)));
        handle
    }

    fn join(&self, handle: R::Handle) -> u64 {
        R::receive(handle)
    }
}

type Boxed = Box<dyn FnOnce() + Send>;

pub struct ChannelPool(crossbeam_channel::Sender<Boxed>);

impl ChannelPool {
    pub fn new(workers: usize, capacity: Option<usize>) -> Self {
        let (sender, receiver) =
            capacity.map_or_else(crossbeam_channel::unbounded::<Boxed>, crossbeam_channel::bounded);
        for receiver in std::iter::repeat_n(receiver, workers) {
            std::thread::spawn(move || receiver.into_iter().for_each(|task| task()));
        }
        Self(sender)
    }
}

impl Spawn for ChannelPool {
    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(task)).unwrap();
    }
}

impl Spawn for threadpool::ThreadPool {
    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

impl Spawn for rayon::ThreadPool {
    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        Self::spawn(self, task);
    }
}

impl Spawn for std::sync::Arc<tokio::runtime::Runtime> {
    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }
}

impl Executor for tokio::runtime::Runtime {
    type Handle = tokio::task::JoinHandle<u64>;

    fn detach(&self, work: Work, index: u64) {
        self.spawn_blocking(move || tally(work.run(index)));
    }

    fn submit(&self, work: Work, index: u64) -> Self::Handle {
        self.spawn_blocking(move || work.run(index))
    }

    fn join(&self, handle: Self::Handle) -> u64 {
        self.handle().block_on(handle).unwrap()
    }
}

impl Executor for qubit_thread_pool::FixedThreadPool {
    type Handle = <Self as ExecutorService>::ResultHandle<u64, std::io::Error>;

    fn detach(&self, work: Work, index: u64) {
        let task = move || {
            tally(work.run(index));
            Ok::<(), std::io::Error>(())
        };
        ExecutorService::submit(self, task).unwrap();
    }

    fn submit(&self, work: Work, index: u64) -> Self::Handle {
        self.submit_callable(move || Ok(work.run(index))).unwrap()
    }

    fn join(&self, handle: Self::Handle) -> u64 {
        handle.get().unwrap()
    }
}

fn with_replies<P: Spawn>(column: &'static str, pool: impl Fn() -> P) -> [Contender; 2] {
    [
        entry(column, With::<_, Channel>(pool(), PhantomData)),
        entry(column, With::<_, Oneshot>(pool(), PhantomData)),
    ]
}

pub fn rayon_pool(workers: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(workers).build().unwrap()
}

pub fn crossbeam(workers: usize, capacity: Option<usize>) -> [Contender; 2] {
    with_replies("crossbeam", || ChannelPool::new(workers, capacity))
}

pub fn all(workers: usize) -> Vec<Contender> {
    let tokio = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(workers)
        .build()
        .unwrap();
    // With more than four workers, its idle ones can spin until the pool is dropped.
    let qubit = entry_for_each_turn("qubit", move || {
        let builder = qubit_thread_pool::FixedThreadPool::builder();
        builder.pool_size(workers).unbounded_queue().build().unwrap()
    });
    let spawners = [
        crossbeam(workers, Some(65_536)),
        crossbeam(workers, None),
        with_replies("threadpool", || threadpool::ThreadPool::new(workers)),
        with_replies("rayon", || rayon_pool(workers)),
    ];
    spawners.into_iter().flatten().chain([entry("tokio", tokio), qubit]).collect()
}
