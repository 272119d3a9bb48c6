use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use pool_runtime::{Pool, Registry, Settings};

use crate::support::*;
use crate::{assert_fails, load, values};

const BEFORE: &str =
    "pools: { a: { core: 1, max: 1, queue: { capacity: 1 } }, b: { max: 2 }, unused: }";

#[test]
fn a_reload_reaches_the_running_pools_and_lists_its_changes() {
    let registry = load(BEFORE, &[]).unwrap();
    let a = registry.pool("a").unwrap();
    assert_eq!(a.submit(thread_name).join().unwrap(), "a-1");
    let after = "pools: { a: { core: 1, max: 1, queue: { capacity: 2 }, rejection: { policy: overflow, to: new }, threads: { name: renamed } }, b: { max: 2 }, new: }";
    let changes: Vec<_> =
        registry.reload_yaml(after).unwrap().iter().map(ToString::to_string).collect();
    let expected = [
        "pools.a.queue.capacity: 1 -> 2",
        "pools.a.rejection.policy: abort -> overflow",
        "pools.a.rejection.to: (unset) -> new",
        "pools.a.threads.name: {pool}-{n} -> renamed",
        "pools.new: (unset) -> declared",
        "pools.unused: declared -> (unset)",
    ];
    assert_eq!(changes, expected);
    settles_to("renamed".to_owned(), || a.submit(thread_name).join().unwrap());
    let gate = occupy(&a, 1);
    let tasks = [(); 3].map(|()| a.submit(thread_name));
    gate.open();
    assert_eq!(tasks.map(|task| task.join().unwrap()), ["renamed", "renamed", "new-1"]);
    assert_eq!(registry.reload_yaml(after).unwrap(), []);
}

#[test]
fn a_reload_that_cannot_be_whole_changes_nothing() {
    let registry = load(BEFORE, &[]).unwrap();
    let (before, b) = (values(&registry), registry.pool("b").unwrap());
    let cases = [
        ("pools: { a: { max: 9 }, b: { max: x } }", "not a count"),
        ("pools: { a: { max: 9 }, b: { ma", "pools.yaml:1:"),
        ("", "empty"),
        ("# only the comment so far", "empty"),
        (
            "pools: { a: { max: 9 }, b: { queue: priority } }",
            "`queue.kind` of pool `b` needs a restart",
        ),
        (
            "pools: { a: { max: 9 }, b: { preset: work_stealing } }",
            "`preset` of pool `b` needs a restart",
        ),
        ("pools: { a: { max: 9 }, b: }\nwatch: true", "`watch` needs a restart"),
        ("pools: { a: { max: 9 } }", "pool `b` is in use"),
    ];
    for (text, mention) in cases {
        assert_mentions(registry.reload_yaml(text).unwrap_err(), &[mention]);
        assert_eq!(
            (values(&registry), registry.pool("a").unwrap().stats().max, b.stats().max),
            (before.clone(), 1, 2)
        );
    }
}

#[test]
fn an_override_outlasts_reloads_until_it_is_cleared() {
    let registry = load(BEFORE, &[]).unwrap();
    let b = registry.pool("b").unwrap();
    assert_eq!(
        registry.set("b", [("max", Some("7"))], true).unwrap()[0].to_string(),
        "pools.b.core: 2 -> 4"
    );
    assert_eq!(b.stats().max, 2);
    b.reconfigure(Settings::new().max(8).capacity(5)).unwrap();
    registry.reload_yaml(&BEFORE.replace("max: 2", "max: 3")).unwrap();
    assert_eq!(b.stats().max, 8);
    registry.set("b", [("max", None)], false).unwrap();
    assert_eq!((b.stats().max, b.stats().capacity), (3, Some(5)));
    registry.clear_overrides("b", false).unwrap();
    assert_eq!(b.stats().capacity, Some(65_536));
    assert_mentions(
        registry.set("b", [("mxa", Some("1"))], false).unwrap_err(),
        &["did you mean `max`?"],
    );
    assert_mentions(
        registry.set("c", [("max", Some("1"))], false).unwrap_err(),
        &["`c`, which is not declared"],
    );
}

#[test]
fn a_thousand_reloads_under_load_lose_no_task() {
    let text = |round: usize| {
        let (core, more, capacity) = (round % 3, 1 + round % 5, 1 + round * 7 % 50);
        let growth = ["queue_first", "threads_first", "auto"][round / 2 % 3];
        let rejection =
            ["block", "caller_runs", "abort", "discard_oldest", "{ policy: overflow, to: cpu }"]
                [round / 3 % 5];
        let (max, name) = (core + more, round / 50);
        format!(
            "pools: {{ a: {{ core: {core}, max: {max}, growth: {growth}, keep_alive: 1ms, queue: {{ capacity: {capacity} }}, rejection: {rejection}, threads: {{ name: t{name} }} }} }}"
        )
    };
    let registry = Registry::from_yaml(&text(0)).unwrap();
    let (pool, stop, ran) =
        (registry.pool("a").unwrap(), AtomicBool::new(false), Counter::default());
    let produce = || {
        let (mut submitted, mut returned) = (0, 0);
        while !stop.load(SeqCst) {
            let tasks = [(); 64].map(|()| ran.clone()).map(|ran| pool.submit(move || ran.add()));
            (submitted, returned) = (
                submitted + 64,
                returned + tasks.into_iter().filter_map(|task| result(task).ok()).count(),
            );
        }
        (submitted, returned)
    };
    let [first, second] = std::thread::scope(|scope| {
        let producers = [scope.spawn(produce), scope.spawn(produce)];
        let _stop = OnDrop(Some(|| stop.store(true, SeqCst)));
        (1..=1000)
            .for_each(|round| assert!(!registry.reload_yaml(&text(round)).unwrap().is_empty()));
        drop(_stop);
        producers.map(|producer| producer.join().unwrap())
    });
    let (stats, spare) = (finish(&pool), finish(&registry.pool("cpu").unwrap()));
    assert_eq!((stats.submitted, ran.get()), (first.0 + second.0, first.1 + second.1));
    assert_eq!(
        (stats.completed + stats.ran_on_caller + spare.completed, stats.overflowed),
        (ran.get() as u64, spare.submitted)
    );
}

#[test]
fn drain_lets_tasks_submit_until_all_pools_are_idle_together() {
    fn relay(registry: Registry, hops: usize, arrived: Counter) {
        let pool = registry.pool(["a", "b"][hops % 2]).unwrap();
        pool.execute(move || {
            if hops == 0 { _ = arrived.add() } else { relay(registry, hops - 1, arrived) }
        })
        .unwrap();
    }
    let registry =
        load("pools: { a: , b: , background: { threads: { daemon: true } } }", &[]).unwrap();
    let (daemon, arrived) = (occupy(&registry.pool("background").unwrap(), 1), Counter::default());
    relay(registry.clone(), 2000, arrived.clone());
    assert_eq!((registry.drain(None), arrived.get()), (Ok(()), 1));
    assert_fails!(registry.pool("a").unwrap().execute(|| ()), ShutDown);
    daemon.open();
}

#[test]
fn a_drain_that_runs_out_of_time_names_what_is_left() {
    let registry = load("shutdown_timeout: 5ms\npools: { a: { max: 1 } }", &[]).unwrap();
    let gate = occupy(&registry.pool("a").unwrap(), 1);
    registry.pool("a").unwrap().execute(|| ()).unwrap();
    assert_mentions(
        registry.drain(None).unwrap_err(),
        &["pool `a` (1 running, 1 queued", "Gate::task"],
    );
    gate.open();
}

#[test]
fn reconfigure_refuses_a_pool_that_only_shares_a_name_with_a_configured_one() {
    let registry = load(BEFORE, &[]).unwrap();
    let (a, namesake) = (registry.pool("a").unwrap(), Pool::builder("b").build().unwrap());
    let refusal = a.reconfigure(Settings::new().overflow_to(&namesake)).unwrap_err();
    assert_mentions(refusal, &["`b` is not in the configuration"]);
    a.reconfigure(Settings::new().overflow_to(&registry.pool("b").unwrap())).unwrap();

    let unused = registry.pools().into_iter().find(|pool| pool.name() == "unused").unwrap();
    registry.reload_yaml(&BEFORE.replace(", unused:", "")).unwrap();
    assert_mentions(unused.reconfigure(Settings::new().max(9)).unwrap_err(), &["has removed it"]);
}

#[test]
fn a_schedule_does_not_keep_the_registry_that_it_was_started_in() {
    let (registry, drops) = (load("", &[]).unwrap(), Counter::default());
    let (entered, held) = (registry.enter(), drops.on_drop());
    let timers = registry.pool("timers").unwrap();
    drop(timers.schedule_at_fixed_rate(secs(3600), secs(3600), move || _ = &held).unwrap());
    drop((timers, entered, registry));
    settles_to(1, || drops.get());
}
