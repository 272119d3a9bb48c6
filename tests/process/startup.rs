use crate::program::program;
use crate::support::*;

#[test]
fn every_wrong_annotation_is_reported_together_and_nothing_starts() {
    let mentions = [
        "`misconfigured::misspelt` names the pool `oi`",
        "tests/programs/misconfigured.rs:5",
        "did you mean `io`?",
        "`misconfigured::declared` names the pool `nowhere`",
        "give the pool `queue: priority`",
        "give the pool `queue: delay`",
        "`5` needs a unit",
        "`at noon` is not a cron expression",
        "`30` needs a unit",
        "two schedules are named `twin`",
        "`same` is registered twice",
        "`abort` is a built-in",
        "`test_library::fetch` names the pool `library`",
    ];
    assert_eq!(program("misconfigured").run().expect(2, &mentions).stdout, "");
    let ended = program("misconfigured").env("POOLS_OI__MAX", "2").run().expect(2, &[]);
    assert!(
        !ended.stderr.contains("names the pool `oi`"),
        "a variable declares a pool that an annotation names"
    );
}

#[test]
fn the_file_is_found_named_or_missed() {
    let max = |setup: crate::program::Setup| setup.start().ask("max");
    let file = |max| format!("pools: {{ io: {{ max: {max} }} }}");
    assert_eq!(max(program("managed")), "64");
    assert_eq!(max(program("managed").file("pools.yml", &file(5))), "5");
    assert_eq!(
        max(program("managed")
            .file("pools.yaml", &file(6))
            .file("other", &file(7))
            .env("POOLS_CONFIG", "other")),
        "7"
    );
    program("managed")
        .env("POOLS_CONFIG", "missing.yaml")
        .run()
        .expect(2, &["cannot read missing.yaml"]);
    program("managed")
        .file("pools.yaml", "")
        .file("pools.yml", "")
        .run()
        .expect(2, &["both pools.yaml and pools.yml"]);
    program("managed").env("POOLS_STRAY", "1").run().expect(0, &["POOLS_STRAY is not a setting"]);
}

#[test]
fn without_init_the_first_call_panics_with_the_report() {
    program("lazy")
        .args("return")
        .file("pools.yaml", "pools: { io: { mx: 1 } }")
        .run()
        .expect(101, &["pools.yaml:1:16", "did you mean `max`?"]);
}

#[test]
fn a_figment_replaces_the_file_under_the_environment() {
    let setup =
        program("lazy").args("figment").file("pools.yaml", "not read").env("POOLS_IO__MAX", "9");
    assert_eq!(setup.run().expect(0, &[]).stdout, "2 9 true\n");
}

#[test]
fn a_program_that_was_built_beside_a_file_says_when_it_finds_none() {
    program("configured").args("plain").run().expect(0, &["built beside a pools.yaml"]);
    let ended = program("configured").args("plain").file("pools.yaml", "").run();
    assert_eq!(ended.expect(0, &[]).stderr, "");
}

#[test]
fn main_takes_a_function_and_calls_it_again_at_a_reload() {
    for scenario in ["config", "config-async", "init-with"] {
        let ended = program("configured").args(scenario).file("pools.yaml", "not read").run();
        assert_eq!(ended.expect(0, &[]).stdout, "101 102\n", "{scenario}");
    }
}

#[test]
fn an_embedded_file_lies_under_the_one_that_is_found() {
    let alone = program("configured").args("embed").run().expect(0, &[]);
    assert_eq!((alone.stdout.as_str(), alone.stderr.as_str()), ("3 7\n", ""));
    let under = program("configured").args("embed").file("pools.yaml", "pools: { io: { max: 9 } }");
    assert_eq!(under.run().expect(0, &[]).stdout, "3 9\n");
}

#[test]
fn pools_check_explains_and_exits_before_anything_runs() {
    let ended = program("managed")
        .env("POOLS_CHECK", "1")
        .env("POOLS_IO__MAX", "9")
        .with_admin()
        .run()
        .expect(0, &[]);
    assert_mentions(
        &ended.stdout,
        &["pool io", "POOLS_IO__MAX", "schedule at_startup", "(hidden)"],
    );
    assert_eq!(ended.stderr, "");
    let broken_profile = "profiles: { prod: { pools: { io: { core: 9, max: 4 } } } }";
    program("managed")
        .file("pools.yaml", broken_profile)
        .env("POOLS_CHECK", "1")
        .run()
        .expect(2, &["under the profile `prod`"]);
    program("lazy")
        .args("return")
        .env("POOLS_CHECK", "1")
        .env("POOLS_IO__MAX", "x")
        .run()
        .expect(2, &["not a count"]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_process_makes_no_wake_ups() {
    let text = "watch: true\npools: { io: { max: 8, growth: auto, core: 2, prestart: true, stuck_after: 100ms, queue_timeout: 50ms } }";
    let running = program("managed").file("pools.yaml", text).with_admin().start();
    assert_eq!(
        crate::program::http(&format!("{}/", running.admin_address()), &[], None).unwrap().0,
        200
    );
    running.ask("late");
    let wake_ups = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", running.id())).unwrap();
        threads
            .map(|thread| {
                std::fs::read_to_string(thread.unwrap().path().join("schedstat"))
                    .unwrap_or_default()
            })
            .collect::<String>()
    };
    assert!(!wake_ups().is_empty());
    // Longer than the period of any tick in the program.
    settles_to(true, || wake_ups() == (std::thread::sleep(secs(2)), wake_ups()).1);
}

#[test]
fn a_program_that_never_calls_init_is_told_what_has_not_started() {
    let ended = program("lazy").args("return").file("pools.yaml", "watch: true").run();
    let ended = ended.expect(0, &["until `init()`", "the schedule `never_started`, `watch`"]);
    assert_eq!((ended.stdout.as_str(), ended.stderr.lines().count()), ("finished\n", 1));
}

#[test]
fn a_part_that_asks_for_a_pool_while_the_pools_are_made_gets_an_error() {
    let ended = program("lazy").args("return").env("POOLS_IO__HOOKS", "impatient").run();
    assert_mentions(ended.expect(0, &[]).stdout, &["while the pools are being made", "finished"]);
}
