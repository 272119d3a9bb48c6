//! Tiny tasks as a service submits them: with a timeout, a key, a context or a span, and from async
//! code. The peers are given the same job to do by hand.

use std::hint::black_box;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use pool_runtime::{Rejection, Settings, TaskContext, pooled};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span, info_span};

use crate::ours;
use crate::peers::{ChannelPool, Spawn};
use crate::race::{Contender, OURS, Peers, Table, is_wanted, quantile};
use crate::work::{self, Work::Nothing, tally};
use crate::workloads::Workload::{self, Batches, Detached, SlowestTrips};
use crate::workloads::per_task;

const SIZES: [usize; 2] = [3, 24];
const TIMEOUT: Duration = Duration::from_secs(30);
const CAPACITY: usize = 65_536;
const CALLERS: u64 = 48;

type Row = (&'static str, Workload, fn(usize) -> Vec<Contender>);

pub fn service() {
    const ONE_PRODUCER: Workload = Detached(Nothing, 1);
    // Spans come last: once a process has a subscriber, every task looks for one.
    let rows: [Row; 12] = [
        ("`queue_timeout`", ONE_PRODUCER, with_queue_timeout),
        ("a key, of 7", ONE_PRODUCER, |workers| with_keys(workers, 7)),
        ("a key, of 5,000", ONE_PRODUCER, |workers| with_keys(workers, 5000)),
        ("a tenant, of 40", ONE_PRODUCER, with_tenants),
        ("a context", Batches(Nothing, 200), with_context),
        ("1 async caller", Batches(Nothing, 1), awaited),
        ("1 async caller: p99", SlowestTrips, awaited),
        ("48 async callers", Batches(Nothing, CALLERS), awaited),
        ("a rejection", ONE_PRODUCER, rejected),
        ("a span", ONE_PRODUCER, in_a_span),
        ("1 async caller, span, timeout", Batches(Nothing, 1), awaited_in_a_span),
        ("48 async callers, span, timeout", Batches(Nothing, CALLERS), awaited_in_a_span),
    ];
    let mut table = Table::with_columns(&[OURS, "crossbeam", "tokio"]);
    for (label, workload, field) in rows {
        for workers in SIZES {
            let label = format!("{label}, {workers} workers");
            if is_wanted(&label) {
                ours::resize("linked", workers);
                let mut contenders = field(workers);
                contenders.retain(|it| it.column == OURS || Peers::wanted() != Peers::None);
                table.row(&label, workload, &mut contenders);
            }
        }
    }
}

fn runtime(blocking_threads: usize) -> Arc<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    Arc::new(builder.max_blocking_threads(blocking_threads).enable_time().build().unwrap())
}

/// A contender for each peer that takes closures. `$contender` is made with `$pool` as that peer.
macro_rules! spawners {
    ($workers:expr, |$column:ident, $pool:ident| $contender:expr) => {{
        let channel = |capacity| {
            let ($column, $pool) = ("crossbeam", ChannelPool::new($workers, capacity));
            $contender
        };
        let ($column, $pool) = ("tokio", runtime($workers));
        [channel(Some(CAPACITY)), channel(None), $contender]
    }};
}

fn field(ours: Contender, peers: impl IntoIterator<Item = Contender>) -> Vec<Contender> {
    [ours].into_iter().chain(peers).collect()
}

/// `submit` hands over a task that tallies its index.
fn detached(column: &'static str, submit: impl Fn(u64) + 'static) -> Contender {
    Contender::new(column, move |_, tasks| {
        per_task(work::time_detached(tasks, || (1..=tasks).for_each(&submit)), tasks)
    })
}

fn with_queue_timeout(workers: usize) -> Vec<Contender> {
    #[pooled(pool = "linked", detach, queue_timeout = "30s")]
    fn task(index: u64) {
        tally(index);
    }
    let peers = spawners!(workers, |column, pool| detached(column, move |index| {
        let start_by = Instant::now() + TIMEOUT;
        pool.spawn(move || tally(if Instant::now() < start_by { index } else { 0 }));
    }));
    field(detached(OURS, |index| task(index).unwrap()), peers)
}

/// One channel and one thread for each shard. tokio's pool cannot keep an order.
fn sharded(workers: usize, keys: u64) -> [Contender; 2] {
    [Some(CAPACITY / workers), None].map(|capacity| {
        let shards: Vec<_> = (0..workers).map(|_| ChannelPool::new(1, capacity)).collect();
        detached("crossbeam", move |index| {
            shards[(index % keys) as usize % workers].spawn(move || tally(index));
        })
    })
}

fn with_keys(workers: usize, keys: u64) -> Vec<Contender> {
    #[pooled(pool = "linked", detach, key = index % keys)]
    fn task(index: u64, keys: u64) {
        tally(index);
    }
    field(detached(OURS, move |index| task(index, keys).unwrap()), sharded(workers, keys))
}

fn with_tenants(workers: usize) -> Vec<Contender> {
    let pool = pool_runtime::pool("linked").unwrap();
    let submit = move |index| pool.task().tenant(index % 40).execute(move || tally(index)).unwrap();
    field(detached(OURS, submit), sharded(workers, 40))
}

/// Each request has a value, a deadline and a way to be cancelled, and joins a batch of tasks.
fn with_context(workers: usize) -> Vec<Contender> {
    struct User(u64);

    #[pooled(pool = "linked")]
    fn task(index: u64) -> u64 {
        index + TaskContext::current().value::<User>().map_or(0, |user| user.0)
    }
    fn requests(column: &'static str, request: impl Fn(u64) -> u64 + 'static) -> Contender {
        Contender::new(column, move |workload, tasks| {
            let (started, batch) = (Instant::now(), workload.unit());
            (0..tasks / batch).for_each(|_| assert_eq!(request(batch), batch * (batch + 1) / 2));
            per_task(started.elapsed(), tasks)
        })
    }
    let ours = requests(OURS, |batch| {
        let context = TaskContext::current().with_timeout(TIMEOUT).with_value(User(1));
        let tasks: Vec<_> = context.run(|| (0..batch).map(task).collect());
        tasks.into_iter().map(|task| task.join().unwrap()).sum()
    });
    let peers = spawners!(workers, |column, pool| requests(column, move |batch| {
        let (user, token) = (Arc::new(User(1)), CancellationToken::new());
        let deadline = Instant::now() + TIMEOUT;
        let submit = |index| {
            let (user, token, (reply, result)) = (user.clone(), token.clone(), oneshot::channel());
            pool.spawn(move || {
                if !token.is_cancelled() && Instant::now() < deadline {
                    reply.send(index + user.0).unwrap();
                }
            });
            result
        };
        let results: Vec<_> = (0..batch).map(submit).collect();
        results.into_iter().map(|result| result.recv_deadline(deadline).unwrap()).sum()
    }));
    field(ours, peers)
}

/// As many tokio tasks as the workload's unit, each of which awaits one call after another.
fn callers<F: Future<Output = u64> + Send>(
    column: &'static str,
    runtime: Arc<Runtime>,
    span: fn() -> Span,
    call: impl Fn(u64) -> F + Send + Sync + 'static,
) -> Contender {
    let call = Arc::new(call);
    Contender::new(column, move |workload, tasks| {
        let caller = |_| {
            let (call, calls) = (call.clone(), tasks / workload.unit());
            let repeat = async move {
                let mut times = Vec::new();
                for index in 0..calls {
                    let began = (workload == SlowestTrips).then(work::now);
                    assert_eq!(call(index).await, index);
                    times.extend(began.map(|began| (work::now() - began) as f64));
                }
                times
            };
            runtime.handle().spawn(repeat.instrument(span()))
        };
        let started = Instant::now();
        let callers: Vec<_> = (0..workload.unit()).map(caller).collect();
        let times: Vec<_> =
            callers.into_iter().flat_map(|it| runtime.block_on(it).unwrap()).collect();
        if times.is_empty() { per_task(started.elapsed(), tasks) } else { quantile(times, 0.99) }
    })
}

/// The peers of an async call. `body` makes the task.
fn async_peers<B: FnOnce() -> u64 + Send + 'static>(
    workers: usize,
    span: fn() -> Span,
    timeout: Option<Duration>,
    body: fn(u64) -> B,
) -> [Contender; 3] {
    async fn within<T>(timeout: Option<Duration>, result: impl Future<Output = T>) -> T {
        match timeout {
            Some(timeout) => tokio::time::timeout(timeout, result).await.unwrap(),
            None => result.await,
        }
    }
    let channel = |capacity| {
        let pool = ChannelPool::new(workers, capacity);
        callers("crossbeam", runtime(1), span, move |index| {
            let (body, (reply, result)) = (body(index), tokio::sync::oneshot::channel());
            pool.spawn(move || reply.send(body()).unwrap());
            async move { within(timeout, result).await.unwrap() }
        })
    };
    let blocking = callers("tokio", runtime(workers), span, move |index| {
        let result = tokio::task::spawn_blocking(body(index));
        async move { within(timeout, result).await.unwrap() }
    });
    [channel(Some(CAPACITY)), channel(None), blocking]
}

fn awaited(workers: usize) -> Vec<Contender> {
    #[pooled(pool = "linked")]
    async fn task(index: u64) -> u64 {
        index
    }
    let ours = callers(OURS, runtime(1), Span::none, async |index| task(index).await.unwrap());
    field(ours, async_peers(workers, Span::none, None, |index| move || index))
}

fn request_span() -> Span {
    static SUBSCRIBE: Once = Once::new();
    let subscribe = || tracing::subscriber::set_global_default(tracing_subscriber::registry());
    SUBSCRIBE.call_once(|| subscribe().unwrap());
    info_span!("request")
}

fn awaited_in_a_span(workers: usize) -> Vec<Contender> {
    #[pooled(pool = "limited")]
    async fn task(index: u64) -> u64 {
        index
    }
    ours::resize("limited", workers);
    let ours = callers(OURS, runtime(1), request_span, async |index| task(index).await.unwrap());
    let body = |index| {
        let span = Span::current();
        move || span.in_scope(|| index)
    };
    field(ours, async_peers(workers, request_span, Some(TIMEOUT), body))
}

fn in_a_span(workers: usize) -> Vec<Contender> {
    #[pooled(pool = "linked", detach)]
    fn task(index: u64) {
        tally(index);
    }
    fn traced(column: &'static str, submit: impl Fn(u64) + 'static) -> Contender {
        Contender::new(column, move |_, tasks| {
            let submit_all = || request_span().in_scope(|| (1..=tasks).for_each(&submit));
            per_task(work::time_detached(tasks, submit_all), tasks)
        })
    }
    let peers = spawners!(workers, |column, pool| traced(column, move |index| {
        let span = Span::current();
        pool.spawn(move || span.in_scope(|| tally(index)));
    }));
    field(traced(OURS, |index| task(index).unwrap()), peers)
}

/// Every worker is held up and the queue is full. The peer says only that: no count, no message.
fn rejected(workers: usize) -> Vec<Contender> {
    #[pooled(pool = "full", detach)]
    fn task(index: u64) {
        tally(index);
    }
    fn refusals(column: &'static str, is_refused: impl Fn(u64) -> bool + 'static) -> Contender {
        Contender::new(column, move |_, tasks| {
            let started = Instant::now();
            assert!((0..tasks).all(|index| is_refused(black_box(index))));
            per_task(started.elapsed(), tasks)
        })
    }
    let settings = Settings::new().core(workers).max(workers).rejection(Rejection::Abort);
    let pool = ours::retune("full", settings);
    pool.await_idle(TIMEOUT);
    let (release, held) = crossbeam_channel::bounded::<()>(0);
    let hold = |held: crossbeam_channel::Receiver<()>| pool.execute(move || _ = held.recv());
    while hold(held.clone()).is_ok() {}
    let (queue, unread) = crossbeam_channel::bounded::<Box<dyn FnOnce() + Send>>(1);
    queue.send(Box::new(|| ())).unwrap();
    let ours = refusals(OURS, move |index| black_box(&release).is_empty() && task(index).is_err());
    let peer = refusals("crossbeam", move |index| {
        black_box(&unread);
        queue.try_send(Box::new(move || tally(index))).is_err()
    });
    vec![ours, peer]
}
