use crate::{check, load, refused};

#[test]
fn three_pools_are_built_in_and_a_declaration_replaces_one_whole() {
    check(
        "",
        &[],
        "cpu.core=4 cpu.max=4 cpu.rejection.policy=block io.core=8 io.max=64 io.growth=threads_first io.rejection.policy=block timers.queue.kind=delay",
    );
    check(
        "pools: { io: { core: 3 } }",
        &[],
        "io.max=3 io.rejection.policy=abort io.queue.capacity=65536 io.keep_alive=1m",
    );
    check(
        "profiles: { prod: { pools: { io: { max: 9 } } } }",
        &[("POOLS_PROFILE", "prod")],
        "io.max=9 io.rejection.policy=block",
    );
}

#[test]
fn each_layer_outranks_the_one_below_and_says_so() {
    let text = "\
defaults: { keep_alive: 1s, core: 9, prestart: false }
pools:
  a: { preset: fixed, size: cpus + 1, max: 20, keep_alive: 2s, stuck_after: 1h }
profiles:
  prod: { pools: { a: { max: 30, keep_alive: 3s } } }
";
    let registry = load(text, &[("POOLS_PROFILE", "Prod"), ("POOLS_A__MAX", "40")]).unwrap();
    registry.set("a", [("stuck_after", Some("none"))], false).unwrap();
    let settings = &registry.explain().pools["a"];
    let line = |key| {
        settings
            .iter()
            .find(|it| it.key == key)
            .unwrap()
            .to_string()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(line("prestart"), "prestart false pools.yaml:1:48");
    assert_eq!(line("core"), "core 5 (cpus + 1) pools.yaml:3:29");
    assert_eq!(line("keep_alive"), "keep_alive 3s pools.yaml:5:46, profile prod");
    assert_eq!(line("max"), "max 40 POOLS_A__MAX");
    assert_eq!(line("stuck_after"), "stuck_after none live override");
    assert_eq!(line("timings"), "timings true default");
}

#[test]
fn formulas_round_down_and_no_machine_breaks_a_file() {
    check(
        "pools: { a: { core: cpus * (1 + 2 / 1), max: 'max(cpus / 3 * 3, 100)' } }",
        &[],
        "a.core=12 a.max=100",
    );
    let text = "pools: { a: { core: cpus * 2, max: 6 }, b: { core: 6, max: cpus }, c: { core: cpus * 2, max: cpus - 1 }, d: { max: 2 }, e: { core: cpus / 2 } }";
    check(
        text,
        &[("POOLS_CPUS", "1")],
        "a.core=2 a.max=6 b.core=6 b.max=6 c.core=1 c.max=1 d.core=1 e.core=0 e.max=1",
    );
    check(
        text,
        &[("POOLS_CPUS", "128")],
        "a.core=6 a.max=6 b.core=6 b.max=128 c.core=127 c.max=127 d.core=2 e.max=64",
    );
    refused(
        "pools: { a: { core: 8 } }",
        &[("POOLS_A__MAX", "4")],
        &["`core` (8) is greater than `max` (4)", "pools.yaml:1:21", "POOLS_A__MAX"],
    );
}

#[test]
fn max_always_means_something() {
    let text = "pools: { stated: { max: 9, queue: { capacity: 5 } }, unstated: { max: 9 }, handoff: { queue: synchronous }, open: { max: 9, queue: { capacity: unbounded } } }";
    check(
        text,
        &[],
        "stated.growth=queue_first unstated.growth=threads_first handoff.growth=queue_first open.growth=threads_first",
    );
    check(
        text,
        &[("POOLS_UNSTATED__QUEUE__CAPACITY", "5"), ("POOLS_DEFAULTS__QUEUE__CAPACITY", "5")],
        "unstated.growth=threads_first",
    );
    check(
        "defaults: { queue: { capacity: 5 } }\npools: { a: }",
        &[],
        "a.growth=queue_first io.growth=threads_first",
    );
    refused(
        "pools: { a: { max: 4, growth: queue_first, queue: { capacity: unbounded } } }",
        &[],
        &["`max` can never be reached"],
    );
    check(
        "pools: { a: { preset: fixed, growth: queue_first, queue: { capacity: unbounded } } }",
        &[],
        "a.max=4",
    );
}

#[test]
fn a_key_that_does_not_fit_is_an_error_unless_a_lower_layer_set_it() {
    let text = "pools: { a: { queue: { kind: array, capacity: 5, fair: true }, rejection: { policy: block, timeout: 1s } } }";
    check(
        text,
        &[("POOLS_A__QUEUE", "synchronous"), ("POOLS_A__REJECTION", "abort")],
        "a.queue.capacity= a.queue.fair=true a.rejection.timeout=",
    );
    check(
        "defaults: { queue: { capacity: 5 } }\npools: { a: { preset: cached } }",
        &[],
        "a.queue.capacity=",
    );
    refused(
        text,
        &[("POOLS_A__QUEUE__ORDER", "lifo")],
        &["`queue.order` applies only to a `deque`", "POOLS_A__QUEUE__ORDER"],
    );
}

#[test]
fn a_default_that_the_defaults_own_preset_outranks_is_pointed_out() {
    let notes = |text| load(text, &[]).unwrap().explain().notes.join("\n");
    let outranked = notes("defaults: { preset: cached, max: 64 }");
    crate::support::assert_mentions(outranked, &["pools.yaml:1:34", "outranks this `max`"]);
    assert_eq!(notes("defaults: { preset: fixed, size: 3, queue: array }"), "");
}

#[test]
fn none_switches_a_part_off_in_any_letter_case() {
    check(
        "pools: { a: { hooks: None, threads: { factory: NONE } } }",
        &[],
        "a.hooks= a.threads.factory=",
    );
}
