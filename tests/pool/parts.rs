use std::collections::VecDeque;
use std::sync::mpsc;
use std::thread;

use pool_runtime::{
    Outcome, Pool, PoolHooks, QueuedTask, Settings, TaskInfo, Ticket, WorkQueue, WorkerThread,
};

use crate::support::*;
use crate::{assert_fails, narrow};

#[test]
fn a_handler_may_run_keep_drop_or_panic_and_can_be_swapped() {
    let pool = narrow(1).rejection_handler(|job: Ticket, _: &Pool| job.run()).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    assert_eq!(pool.submit(thread_name).join(), Ok(thread_name()));

    let (keep, kept) = mpsc::channel();
    pool.reconfigure(
        Settings::new().rejection_handler(move |job: Ticket, _: &Pool| keep.send(job).unwrap()),
    )
    .unwrap();
    let task = pool.submit(|| 7);
    assert!(!task.is_finished());
    kept.recv().unwrap().run();
    assert_eq!(task.join(), Ok(7));

    pool.reconfigure(Settings::new().rejection_handler(|_: Ticket, _: &Pool| ())).unwrap();
    assert_fails!(pool.execute(|| ()), Rejected);
    pool.reconfigure(Settings::new().rejection_handler(|_: Ticket, _: &Pool| panic!("handler")))
        .unwrap();
    assert_fails!(pool.submit(|| ()).join(), Rejected);
    gate.open();
    let stats = finish(&pool);
    assert_eq!((stats.ran_on_caller, stats.rejected), (2, 2));
}

#[test]
fn a_factory_can_be_swapped_and_its_workers_are_replaced() {
    let named = |name: &'static str| {
        move |worker: WorkerThread| thread::Builder::new().name(name.into()).spawn(|| worker.run())
    };
    let pool = narrow(8).thread_factory(named("old")).build().unwrap();
    let (gate, queued) = (occupy(&pool, 1), pool.submit(thread_name));
    pool.reconfigure(Settings::new().thread_factory(named("new"))).unwrap();
    gate.open();
    assert_eq!(result(queued).unwrap(), "new");
    finish(&pool);
}

#[test]
fn a_factory_that_panics_or_forgets_its_worker_strands_no_task() {
    let pool =
        narrow(8).thread_factory(|_: WorkerThread| panic!("no threads today")).build().unwrap();
    assert_mentions(assert_fails!(pool.submit(|| ()).join(), Rejected), &["no threads today"]);
    pool.reconfigure(
        Settings::new()
            .thread_factory(|worker: WorkerThread| worker.builder().spawn(|| drop(worker))),
    )
    .unwrap();
    assert_mentions(
        assert_fails!(result(pool.submit(|| ())), Rejected),
        &["did not run its worker"],
    );
    finish(&pool);
}

/// Newest first, at most three.
struct Stack(VecDeque<QueuedTask>, Log<&'static str>);

impl WorkQueue for Stack {
    fn offer(&mut self, task: QueuedTask) -> bool {
        self.1.push("offer");
        (self.0.len() < 3).then(|| self.0.push_back(task)).is_some()
    }

    fn poll(&mut self) -> Option<QueuedTask> {
        self.0.pop_back()
    }

    fn remove(&mut self, task: QueuedTask) {
        self.1.push("remove");
        self.0.retain(|other| *other != task);
    }
}

#[test]
fn a_custom_queue_orders_refuses_and_hears_of_cancellation() {
    let (calls, log) = (Log::default(), Log::default());
    let pool = narrow(100).work_queue(Stack(VecDeque::new(), calls.clone())).build().unwrap();
    let gate = occupy(&pool, 1);
    let [_first, second, _third, fourth] = [1, 2, 3, 4].map(|n| pool.submit(log.task(n)));
    assert_fails!(fourth.join(), Rejected);
    assert!(second.cancel());
    pool.execute(log.task(5)).unwrap();
    gate.open();
    finish(&pool);
    assert_eq!(log.read(), [5, 3, 1]);
    assert_eq!(calls.read(), ["offer", "offer", "offer", "offer", "remove", "offer"]);
}

/// Panics, loses tickets, and gives the same one again.
struct Broken(Counter, Option<QueuedTask>);

impl WorkQueue for Broken {
    fn offer(&mut self, task: QueuedTask) -> bool {
        assert!(!self.0.add().is_multiple_of(3), "offer");
        self.1.get_or_insert(task);
        true
    }

    fn poll(&mut self) -> Option<QueuedTask> {
        assert!(!self.0.add().is_multiple_of(3), "poll");
        self.1
    }

    fn remove(&mut self, _: QueuedTask) {
        panic!("remove");
    }
}

#[test]
fn a_broken_queue_loses_no_task() {
    let pool = narrow(100).work_queue(Broken(Counter::default(), None)).build().unwrap();
    let gate = occupy(&pool, 1);
    let tasks: Vec<_> = (0..12).map(|n| pool.submit(move || n)).collect();
    gate.open();
    assert_eq!(tasks.into_iter().map(|task| result(task).unwrap()).sum::<u32>(), 66);
    finish(&pool);
}

/// Records each call, and then panics if asked to.
struct Diary(Log<String>, bool);

impl Diary {
    fn note(&self, entry: String) {
        self.0.push(entry);
        assert!(!self.1, "hook");
    }
}

impl PoolHooks for Diary {
    fn thread_start(&self, pool: &str) {
        self.0.push(format!("start {pool} on {}", thread_name()));
    }

    fn before_task(&self, task: &TaskInfo<'_>) {
        self.note(format!("before {}", task.pool()));
    }

    fn after_task(&self, _: &TaskInfo<'_>, outcome: &Outcome) {
        self.note(format!("{outcome:?}"));
    }

    fn thread_stop(&self, _: &str) {
        self.note("stop".into());
    }

    fn terminated(&self, _: &str) {
        self.note("terminated".into());
    }
}

#[test]
fn hooks_see_everything_and_their_panics_cost_nothing() {
    for panics in [false, true] {
        let log = Log::default();
        let pool = narrow(8).hooks(Diary(log.clone(), panics)).build().unwrap();
        assert_eq!(pool.submit(|| 7).join(), Ok(7));
        pool.execute(|| Err::<(), _>("no")).unwrap();
        pool.execute(|| panic!("oops")).unwrap();
        assert_eq!(finish(&pool).completed, 3);
        let before = "before narrow";
        let expected = [
            "start narrow on narrow-1",
            before,
            "Returned",
            before,
            "Failed(\"no\")",
            before,
            "Panicked(\"oops\")",
            "stop",
            "terminated",
        ];
        assert_eq!(log.read(), expected);
    }
}

/// Panics in `thread_start` this many times.
struct BadStart(Counter, usize);

impl PoolHooks for BadStart {
    fn thread_start(&self, _: &str) {
        assert!(self.0.add() >= self.1, "no connection");
    }
}

#[test]
fn a_worker_whose_start_hook_panicked_runs_no_task() {
    let pool = narrow(8).hooks(BadStart(Counter::default(), 1)).build().unwrap();
    assert_eq!(result(pool.submit(thread_name)).unwrap(), "narrow-2");
    finish(&pool);

    let pool = narrow(8).hooks(BadStart(Counter::default(), usize::MAX)).build().unwrap();
    let error = crate::assert_fails!(result(pool.submit(|| ())), Rejected);
    assert_mentions(error, &["thread_start", "no connection"]);
    assert_eq!(finish(&pool).completed, 0);
}
