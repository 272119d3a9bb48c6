//! The protocols of `engine`, `task::cell`, `task::context` and `queue::fifo`, on the real code, one race a model.
//!
//! Loom tries every schedule and weak-memory outcome within a bound on preemptions; shuttle tries
//! random schedules, and also of larger pools. A lost wake-up shows as a deadlock. Timeouts fire
//! from a thread that advances a manual clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use super::{Fixtures, Pool, PoolHooks, QueuedTask, Setup, Stats, WorkQueue, WorkerThread};
use crate::spec::*;
use crate::sync::{Clock, ManualClock, UnsafeCell, thread};
use crate::task::{Once, Report, Site, TaskContext, TaskError};

const MINUTE: Duration = Duration::from_secs(60);
const STACK: usize = 1 << 18;

#[cfg(pool_loom)]
fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) =
        (builder.preemption_bound.or(Some(preemptions)), 20_000);
    builder.check(body);
}

#[cfg(pool_shuttle)]
fn model(_: usize, body: impl Fn() + Send + Sync + 'static) {
    let (body, mut config) = (Arc::new(body), shuttle::Config::new());
    (config.stack_size, config.silence_warnings) = (STACK, true);
    let again = body.clone();
    shuttle::Runner::new(
        shuttle::scheduler::RandomScheduler::new_from_seed(7, 3000),
        config.clone(),
    )
    .run(move || body());
    shuttle::Runner::new(shuttle::scheduler::PctScheduler::new_from_seed(7, 4, 3000), config)
        .run(move || again());
}

fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(STACK).spawn(body).unwrap()
}

fn setup(core: usize, max: usize, capacity: usize, rejection: Rejection) -> Setup {
    let threads = ThreadSpec {
        name: String::new(),
        stack_size: Some(STACK),
        priority: None,
        affinity: None,
        daemon: false,
        factory: None,
    };
    let spec = Spec {
        core,
        max,
        growth: Growth::QueueFirst,
        keep_alive: MINUTE,
        core_timeout: false,
        prestart: false,
        queue: QueueKind::Linked,
        capacity,
        fair: false,
        order: Order::Fifo,
        rejection,
        threads,
        queue_timeout: None,
        timeout: None,
        sharing: Sharing::default(),
        backoff: Backoff::default(),
        stuck_after: None,
        timings: false,
        hooks: Vec::new(),
        discipline: Discipline::Shared,
        shutdown_timeout: MINUTE,
        cpus: 2,
    };
    Setup { spec, handler: None, overflow: None, factory: None }
}

/// A count that orders nothing as far as a checker can see.
#[derive(Clone, Default)]
struct Count(Arc<AtomicUsize>);

impl Count {
    fn task(&self) -> impl FnOnce() + Send + use<> {
        let count = self.clone();
        move || _ = count.0.fetch_add(1, SeqCst)
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

struct Hooks {
    started: Count,
    terminated: Count,
}

impl PoolHooks for Hooks {
    fn thread_start(&self, _: &str) {
        self.started.task()();
    }

    fn terminated(&self, _: &str) {
        self.terminated.task()();
    }
}

/// Counts its drop.
struct Token(Count);

impl Drop for Token {
    fn drop(&mut self) {
        self.0.task()();
    }
}

struct Rig {
    pool: Pool,
    clock: ManualClock,
    started: Count,
    terminated: Count,
}

impl Rig {
    fn new(setup: Setup) -> Self {
        Self::with_queue(setup, None)
    }

    fn with_queue(setup: Setup, queue: Option<Box<dyn WorkQueue>>) -> Self {
        let (clock, started, terminated) = (ManualClock::new(), Count::default(), Count::default());
        let fixtures = Fixtures {
            queue,
            make_queue: None,
            hooks: vec![Arc::new(Hooks {
                started: started.clone(),
                terminated: terminated.clone(),
            })],
            clock: Clock::Manual(clock.clone()),
        };
        Self { pool: Pool::new("model", setup, fixtures, Box::new(())), clock, started, terminated }
    }

    /// With its core threads started, so that tasks go through the queue.
    fn warm(core: usize, capacity: usize, rejection: Rejection) -> Self {
        let rig = Self::new(setup(core, core, capacity, rejection));
        while rig.pool.prestart() {}
        rig
    }

    fn advance_soon(&self) -> thread::JoinHandle<()> {
        let clock = self.clock.clone();
        spawn(move || clock.advance(MINUTE))
    }

    fn finish(self) -> Stats {
        self.pool.shutdown();
        assert!(self.pool.await_termination(Duration::MAX));
        let stats = self.pool.stats();
        assert_eq!(
            (self.terminated.get(), stats.threads, stats.submitted),
            (1, 0, stats.outcomes().ended())
        );
        stats
    }
}

const BLOCK: Rejection = Rejection::Block { timeout: None };

#[test]
fn a_worker_on_its_way_to_sleep_misses_no_task() {
    model(2, || {
        let rig = Rig::warm(1, 4, Rejection::Abort);
        (0..2).for_each(|n| assert_eq!(rig.pool.submit(move || n).join(), Ok(n)));
        rig.finish();
    });
}

#[test]
fn a_woken_worker_that_takes_a_task_wakes_the_next_sleeper() {
    model(2, || {
        let rig = Rig::warm(2, 4, Rejection::Abort);
        // The first task ends only if the second runs beside it.
        let (pool, parker) = (rig.pool.clone(), Arc::new(crate::queue::LinkedQueue::new(1)));
        let signal = parker.clone();
        let first = pool.submit(move || parker.take());
        pool.execute(move || signal.put(7).unwrap()).unwrap();
        assert_eq!(first.join(), Ok(Some(7)));
        rig.finish();
    });
}

#[test]
fn a_worker_is_free_once_its_result_is_seen() {
    model(2, || {
        let rig = Rig::warm(1, 0, Rejection::Abort);
        (0..2).for_each(|n| assert_eq!(rig.pool.submit(move || n).join(), Ok(n)));
        rig.finish();
    });
}

#[test]
fn a_blocked_submitter_hears_of_room() {
    for order in [Order::Fifo, Order::Lifo] {
        model(2, move || {
            let mut setup = setup(1, 1, 0, BLOCK);
            setup.spec.order = order;
            let rig = Rig::new(setup);
            (0..2).for_each(|_| rig.pool.execute(|| ()).unwrap());
            assert_eq!(rig.finish().completed, 2);
        });
    }
}

#[test]
fn a_blocked_submitter_hears_of_a_slot_while_the_worker_stays_busy() {
    model(2, || {
        let rig = Rig::new(setup(1, 1, 1, BLOCK));
        let gate = Arc::new(crate::queue::LinkedQueue::<()>::new(1));
        let held = gate.clone();
        rig.pool.execute(|| ()).unwrap();
        rig.pool.execute(move || _ = held.take()).unwrap();
        rig.pool.execute(|| ()).unwrap();
        gate.close();
        rig.finish();
    });
}

#[test]
fn a_submitter_that_times_out_leaves_no_trace() {
    model(1, || {
        let rig = Rig::new(setup(1, 1, 0, Rejection::Block { timeout: Some(MINUTE) }));
        let (ticker, ran) = (rig.advance_soon(), Count::default());
        let accepted = (0..2).filter(|_| rig.pool.execute(ran.task()).is_ok()).count();
        ticker.join().unwrap();
        rig.finish();
        assert_eq!(ran.get(), accepted);
    });
}

#[test]
fn a_task_survives_the_last_workers_retirement() {
    model(2, || {
        let rig = Rig::new(setup(0, 1, 4, Rejection::Abort));
        rig.pool.execute(|| ()).unwrap();
        let ticker = rig.advance_soon();
        assert_eq!(rig.pool.submit(|| 7).join(), Ok(7));
        ticker.join().unwrap();
        rig.finish();
    });
}

#[test]
fn workers_that_time_out_together_stop_at_core() {
    model(2, || {
        let rig = Rig::warm(2, 4, Rejection::Abort);
        rig.pool.engine().apply(setup(1, 2, 4, Rejection::Abort));
        rig.pool.engine().await_idle(Duration::MAX);
        rig.clock.advance(MINUTE);
        assert_eq!(rig.pool.submit(|| 7).join(), Ok(7));
        assert_eq!(rig.started.get(), 2, "a core thread retired and was replaced");
        rig.finish();
    });
}

#[test]
fn a_submission_that_races_with_shutdown_is_run_or_refused() {
    for now in [false, true] {
        model(1, move || {
            let rig = Rig::warm(1, 1, BLOCK);
            let (pool, ran) = (rig.pool.clone(), Count::default());
            let closer =
                spawn(move || if now { drop(pool.shutdown_now()) } else { pool.shutdown() });
            let tasks = [(); 2].map(|()| rig.pool.submit(ran.task()));
            let returned = tasks.into_iter().filter_map(|task| task.join().ok()).count();
            closer.join().unwrap();
            rig.finish();
            assert_eq!(ran.get(), returned);
        });
    }
}

#[test]
fn a_failed_start_strands_no_task() {
    model(2, || {
        let failing = |_: WorkerThread| Err(std::io::Error::other("no"));
        let rig = Rig::new(Setup {
            factory: Some(Arc::new(failing)),
            ..setup(1, 1, 4, Rejection::Abort)
        });
        let pool = rig.pool.clone();
        let other = spawn(move || pool.submit(|| ()).join());
        assert!(rig.pool.submit(|| ()).join().is_err() && other.join().unwrap().is_err());
        assert_eq!(rig.finish().rejected, 2);
    });
}

#[test]
fn cancel_and_a_worker_agree_on_who_has_the_task() {
    model(2, || {
        let (rig, drops) = (Rig::warm(1, 4, Rejection::Abort), Count::default());
        let token = Token(drops.clone());
        let task = rig.pool.submit(move || drop(token));
        let cancelled = task.cancel();
        assert_eq!(matches!(task.join(), Err(TaskError::Cancelled(_))), cancelled);
        assert_eq!((drops.get(), rig.finish().completed), (1, u64::from(!cancelled)));
    });
}

#[test]
fn a_context_is_cancelled_before_its_task_starts_or_the_waiter_is_answered() {
    model(2, || {
        let (rig, ran) = (Rig::warm(1, 4, Rejection::Abort), Count::default());
        let (request, gate) =
            (TaskContext::current(), Arc::new(crate::queue::LinkedQueue::<()>::new(1)));
        let (held, count) = (gate.clone(), ran.task());
        let task = request.run(|| rig.pool.submit(move || (count(), held.take())));
        request.cancel();
        assert!(matches!(task.join(), Err(TaskError::Cancelled(_))));
        gate.close();
        let stats = rig.finish();
        assert_eq!((ran.get() as u64, stats.completed + stats.cancelled), (stats.completed, 1));
    });
}

#[test]
fn a_task_finishes_in_time_or_is_counted_as_late_once() {
    model(1, || {
        let rig = Rig::warm(1, 4, Rejection::Abort);
        let task = rig.pool.task().timeout(MINUTE).submit(|| 7);
        rig.clock.advance(MINUTE);
        let (result, stats) = (task.join(), rig.finish());
        let counts = (stats.completed, stats.timed_out, stats.expired);
        match result {
            Err(TaskError::TimedOut(_)) => assert_eq!(counts, (1, 1, 0)),
            Err(TaskError::Expired(_)) => assert_eq!(counts, (0, 0, 1)),
            result => assert_eq!((result, counts), (Ok(7), (1, 0, 0))),
        }
    });
}

#[test]
fn cancelling_reaches_a_child_that_is_being_submitted() {
    model(2, || {
        // The pool is paused, so only the cancellation can end the task.
        let (rig, request) = (Rig::new(setup(1, 1, 4, Rejection::Abort)), TaskContext::current());
        rig.pool.engine().set_paused(true);
        let (pool, parent) = (rig.pool.clone(), request.clone());
        let submitter = spawn(move || parent.child().run(|| pool.submit(|| ())).join());
        request.cancel();
        assert!(matches!(submitter.join().unwrap(), Err(TaskError::Cancelled(_))));
        assert_eq!(rig.finish().cancelled, 1);
    });
}

#[test]
fn an_unread_result_is_dropped_once() {
    model(2, || {
        let (rig, drops) = (Rig::warm(1, 4, Rejection::Abort), Count::default());
        let token = Token(drops.clone());
        drop(rig.pool.submit(move || token));
        rig.finish();
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_timed_join_keeps_the_result() {
    model(2, || {
        let rig = Rig::warm(1, 4, Rejection::Abort);
        let ticker = rig.advance_soon();
        assert_eq!(
            rig.pool.submit(|| 7).join_timeout(MINUTE).unwrap_or_else(|task| task.join()),
            Ok(7)
        );
        ticker.join().unwrap();
        rig.finish();
    });
}

#[test]
fn a_task_expires_or_runs_and_never_both() {
    model(1, || {
        let (rig, ran) = (Rig::warm(1, 4, Rejection::Abort), Count::default());
        let task = rig.pool.task().queue_timeout(MINUTE).submit(ran.task());
        rig.clock.advance(MINUTE);
        let returned = task.join().is_ok();
        assert_eq!((ran.get(), rig.finish().expired), (returned.into(), (!returned).into()));
    });
}

#[test]
#[cfg(pool_shuttle)] // Loom would take minutes.
fn the_timekeeper_releases_a_task_once() {
    model(1, || {
        let (rig, count) = (Rig::warm(1, 2, Rejection::Abort), Count::default());
        let second = Duration::from_secs(1);
        rig.pool.task().delay(second).execute(count.task()).unwrap();
        let due = rig.pool.task().delay(second).submit(count.task());
        rig.clock.advance(second);
        let later = rig.pool.task().delay(second).submit(count.task());
        due.join().unwrap();
        assert!(count.get() == 2 && later.cancel());
        assert_eq!(rig.finish().cancelled, 1);
    });
}

#[test]
fn a_delayed_task_outlasts_shutdown() {
    model(2, || {
        let rig = Rig::new(setup(1, 1, 4, Rejection::Abort));
        let task = rig.pool.task().delay(MINUTE).submit(|| 7);
        rig.pool.shutdown();
        rig.clock.advance(MINUTE);
        assert_eq!(task.join(), Ok(7));
        rig.finish();
    });
}

/// Memory that a checker knows to be unsynchronised.
struct Plain(UnsafeCell<u8>);

#[allow(unsafe_code)]
mod plain {
    // SAFETY: the models assert that accesses are ordered, which loom checks at each one.
    unsafe impl Sync for super::Plain {}

    impl super::Plain {
        pub fn replace(&self, value: u8) -> u8 {
            // SAFETY: as above.
            self.0.with_mut(|it| unsafe { it.replace(value) })
        }
    }
}

#[test]
fn a_borrow_is_over_when_wait_returns() {
    model(2, || {
        let (rig, borrowed) = (Rig::warm(1, 0, Rejection::Abort), Plain(UnsafeCell::new(0)));
        let pool = rig.pool.clone();
        let closer = spawn(move || drop(pool.shutdown_now()));
        let body = Once(|_: &mut Report| borrowed.replace(1));
        let ran = rig.pool.wait_as(Site::of::<()>(), None, body).is_ok();
        assert_eq!(borrowed.replace(2), u8::from(ran));
        closer.join().unwrap();
        rig.finish();
    });
}

#[test]
fn tasks_with_one_key_see_each_other() {
    model(1, || {
        let (rig, shared) =
            (Rig::warm(2, 4, Rejection::Abort), Arc::new(Plain(UnsafeCell::new(0))));
        let tasks = [(1, shared.clone()), (2, shared)]
            .map(|(n, shared)| rig.pool.task().key(()).submit(move || shared.replace(n)));
        assert_eq!(tasks.map(|task| task.join()), [Ok(0), Ok(1)]);
        rig.finish();
    });
}

#[test]
fn a_nested_wait_raises_no_false_alarm() {
    model(1, || {
        let rig = Rig::warm(2, 4, Rejection::Abort);
        let pool = rig.pool.clone();
        assert_eq!(rig.pool.submit(move || pool.submit(|| 7).join()).join(), Ok(Ok(7)));
        rig.finish();
    });
}

#[test]
fn the_fifo_reuses_segments_and_closes_holes_beside_a_reader() {
    for removing in [false, true] {
        model(2, move || {
            let mut fifo = crate::queue::Fifo::new();
            let reader = fifo.reader();
            let pop = move |_| Some(reader.lock().pop(|_| ())?.1);
            let other = spawn(move || (0..4).filter_map(pop).collect::<Vec<u64>>());
            (1..=6).for_each(|n| fifo.push(n, n));
            let removed: Vec<_> = (3..=6)
                .filter(|_| removing)
                .filter_map(|n| fifo.remove(n, |_, it| Some(*it == n)))
                .collect();
            let mut seen = other.join().unwrap();
            seen.extend(std::iter::from_fn(|| fifo.pop()).map(|(_, value)| value));
            assert!(seen.is_sorted());
            seen.extend(removed.into_iter().map(|(_, value)| value));
            seen.sort_unstable();
            assert_eq!(seen, [1, 2, 3, 4, 5, 6]);
        });
    }
}

/// Too large to search exhaustively.
#[test]
#[cfg(pool_shuttle)]
fn a_whole_pool_loses_nothing() {
    let policies = [BLOCK, Rejection::CallerRuns, Rejection::DiscardOldest, Rejection::Abort];
    let shapes = [
        (QueueKind::Linked, Discipline::Shared),
        (QueueKind::Priority, Discipline::Shared),
        (QueueKind::Linked, Discipline::Stealing),
    ];
    for (policy, (queue, discipline)) in
        policies.into_iter().flat_map(|policy| shapes.clone().map(|shape| (policy.clone(), shape)))
    {
        model(0, move || {
            let sized = |core, max, capacity| {
                let mut setup = setup(core, max, capacity, policy.clone());
                (setup.spec.queue, setup.spec.discipline) = (queue.clone(), discipline);
                setup
            };
            let (rig, drops) = (Rig::new(sized(1, 3, 1)), Count::default());
            let client = |id: u8| {
                let (pool, drops) = (rig.pool.clone(), drops.clone());
                spawn(move || {
                    let ([a, b, c], own) = ([(); 3].map(|()| Token(drops.clone())), pool.clone());
                    let parent = pool.submit(move || drop((a, own.submit(|| ()).join())));
                    let keyed =
                        pool.task().key(id % 2).queue_timeout(MINUTE).submit(move || drop(b));
                    let cancelled = pool.submit(move || drop(c));
                    cancelled.cancel();
                    [parent, keyed, cancelled].map(|task| task.join())
                })
            };
            let clients = [0, 1, 2].map(client);
            rig.pool.engine().apply(sized(0, 2, 2));
            rig.clock.advance(MINUTE);
            if shuttle::rand::Rng::gen_bool(&mut shuttle::rand::thread_rng(), 0.3) {
                drop(rig.pool.shutdown_now());
            }
            let results = clients.into_iter().flat_map(|client| client.join().unwrap());
            assert!(
                !results
                    .collect::<Vec<_>>()
                    .iter()
                    .any(|it| matches!(it, Err(TaskError::Deadlock(_) | TaskError::Panicked(_))))
            );
            assert!(rig.finish().largest <= 3);
            assert_eq!(drops.get(), 9);
        });
    }
}

/// Newest first. The pool removes a ticket only if it has had to choose a task by itself.
struct Stack(Vec<QueuedTask>, Count);

impl WorkQueue for Stack {
    fn offer(&mut self, task: QueuedTask) -> bool {
        self.0.push(task);
        true
    }

    fn poll(&mut self) -> Option<QueuedTask> {
        self.0.pop()
    }

    fn remove(&mut self, _: QueuedTask) {
        self.1.task()();
    }
}

#[test]
fn a_custom_queue_never_holds_a_ticket_without_its_task() {
    model(2, || {
        let removals = Count::default();
        let queue = Box::new(Stack(Vec::new(), removals.clone()));
        let rig = Rig::with_queue(setup(1, 1, 4, Rejection::Abort), Some(queue));
        (0..3).for_each(|_| rig.pool.execute(|| ()).unwrap());
        assert_eq!((rig.finish().completed, removals.get()), (3, 0));
    });
}

#[test]
fn cancel_finds_a_task_that_is_leaving_the_inbox() {
    model(2, || {
        let mut setup = setup(1, 1, 4, Rejection::Abort);
        setup.spec.queue = QueueKind::Priority;
        let rig = Rig::new(setup);
        let tasks = [0, 1, 2].map(|priority| rig.pool.task().priority(priority).submit(|| ()));
        let cancelled = tasks[1].cancel();
        let ran = tasks.map(|task| task.join().is_ok());
        assert_eq!((ran, rig.finish().cancelled), ([true, !cancelled, true], cancelled.into()));
    });
}

fn stealing() -> Rig {
    let mut setup = setup(2, 2, 4, Rejection::Abort);
    setup.spec.discipline = Discipline::Stealing;
    let rig = Rig::new(setup);
    while rig.pool.prestart() {}
    rig
}

#[test]
fn a_fork_goes_to_its_joiner_or_to_a_thief() {
    model(2, || {
        let (rig, shared) = (stealing(), Arc::new(Plain(UnsafeCell::new(0))));
        let (pool, own) = (rig.pool.clone(), shared.clone());
        let parent = move || (pool.submit(move || own.replace(1)).join(), shared.replace(2));
        assert_eq!(rig.pool.submit(parent).join(), Ok((Ok(0), 1)));
        assert_eq!(rig.finish().completed, 2);
    });
}

#[test]
fn cancelling_reaches_a_fork_wherever_it_has_got_to() {
    model(1, || {
        let (rig, latch) = (stealing(), Arc::new(crate::queue::LinkedQueue::new(1)));
        let (pool, signal) = (rig.pool.clone(), latch.clone());
        let parent = rig.pool.submit(move || {
            let child = pool.submit(|| crate::sleep(Duration::MAX));
            signal.put(()).unwrap();
            child.join()
        });
        latch.take();
        parent.cancel();
        assert!(matches!(parent.join(), Ok(Ok(Err(_)) | Err(TaskError::Cancelled(_)))));
        rig.finish();
    });
}

#[test]
fn a_fork_wakes_a_thief_that_is_on_its_way_to_sleep() {
    model(1, || {
        let (rig, latch) = (stealing(), Arc::new(crate::queue::LinkedQueue::new(1)));
        let (pool, signal) = (rig.pool.clone(), latch.clone());
        let parent = move || (pool.execute(move || signal.put(7).unwrap()), latch.take());
        assert_eq!(rig.pool.submit(parent).join(), Ok((Ok(()), Some(7))));
        rig.finish();
    });
}
