//! Exits from tasks, blocked output, limits, forks, and a container's first process.

use crate::program::{Running, Setup, program};
use crate::support::*;

fn ending(scenario: &str) -> Setup {
    program("ending").file("pools.yaml", "").args(scenario)
}

/// The scenario without `#[main]`, and with it.
fn both_ways(scenario: &str) -> [Setup; 2] {
    [ending(scenario), ending("managed").args(scenario)]
}

#[track_caller]
fn ready(setup: Setup) -> Running {
    let running = setup.start();
    assert_eq!(running.stdout.recv_timeout(PATIENCE).unwrap(), "ready");
    running
}

#[track_caller]
fn ends_quietly(setup: Setup, code: i32, stdout: &str) {
    let ended = setup.run().expect(code, &[]);
    assert_eq!((ended.stdout.as_str(), ended.stderr.as_str()), (stdout, ""));
}

#[test]
fn the_portable_exit_finishes_other_work_and_keeps_its_code() {
    let scenarios = [
        ("portable-exit", "finished\n"),
        ("portable-exit-after-main", "queued\n"),
        ("portable-exit-in-two-tasks", "queued\nqueued\n"),
    ];
    for (scenario, stdout) in scenarios {
        both_ways(scenario).into_iter().for_each(|setup| ends_quietly(setup, 7, stdout));
    }
}

#[test]
fn a_task_or_a_panic_hook_that_exits_after_main_sets_the_code() {
    for scenario in ["exit-after-main", "exit-in-panic-hook"] {
        let [plain, managed] = both_ways(scenario);
        ends_quietly(managed, 7, "queued\n");
        let ended = plain.run();
        assert_eq!(ended.stdout, "queued\n");
        // Elsewhere, the code of a thread that std has parked may be out of reach.
        if cfg!(target_arch = "x86_64") || ended.code == Some(7) {
            assert_eq!(ended.expect(7, &[]).stderr, "");
        } else {
            ended.expect(1, &["call `pool_runtime::exit`"]);
        }
    }
}

#[test]
fn a_task_that_joins_one_that_exits_is_told_so() {
    let ended = ending("managed exit-in-joined-task").run().expect(7, &[]);
    assert_mentions(ended.stdout, &["that task is ending the process"]);
}

#[test]
fn a_task_that_must_outlast_one_that_exits_does_not_hold_up_the_exit() {
    for scenario in ["exit-in-stolen-half", "exit-in-scoped-task"] {
        both_ways(scenario).into_iter().for_each(|setup| ends_quietly(setup, 7, "queued\n"));
    }
    both_ways("exit-in-mapped-items").into_iter().for_each(|setup| ends_quietly(setup, 7, ""));
}

#[test]
fn two_tasks_may_exit_together() {
    for setup in both_ways("exit-in-two-tasks") {
        ends_quietly(setup, 7, "queued\nqueued\n");
    }
}

#[test]
fn a_task_may_call_the_c_librarys_exit() {
    ends_quietly(ending("managed c-exit-after-main"), 7, "queued\n");
}

#[test]
fn shutdown_is_requested_when_main_returns() {
    both_ways("outlast").into_iter().for_each(|setup| ends_quietly(setup, 0, "finished\n"));
}

#[test]
fn asking_for_the_request_handles_signals() {
    for (setup, signal) in both_ways("await-signal").into_iter().zip(["TERM", "INT"]) {
        let running = ready(setup);
        running.signal(signal);
        assert_eq!(running.await_end().expect(0, &[]).stdout, "finished\n");
    }
}

#[test]
fn queued_work_is_finished_when_no_thread_can_be_started() {
    for setup in both_ways("thread-limit") {
        let ended = setup.env("RUST_MIN_STACK", &(usize::MAX / 16 * 15).to_string()).run();
        assert_eq!(ended.expect(0, &[]).stdout, "queued\n");
    }
}

#[test]
fn tasks_are_told_to_stop_before_a_limit_abandons_them() {
    let limited = |setup: Setup| setup.env("POOLS_SHUTDOWN_TIMEOUT", "6s");
    let signalled = ready(limited(ending("until-cancelled-after-signal")));
    signalled.signal("TERM");
    for running in both_ways("until-cancelled").map(|setup| limited(setup).start()) {
        assert_eq!(running.end().expect(0, &[]).stdout, "told to stop\n");
    }
    assert_eq!(signalled.await_end().expect(1, &["`main` to return"]).stdout, "told to stop\n");
}

#[test]
fn the_limit_ends_the_process_although_stderr_is_blocked() {
    let start = || {
        both_ways("stderr-blocked").map(|setup| ready(setup.env("POOLS_SHUTDOWN_TIMEOUT", "50ms")))
    };
    let signalled = start();
    signalled.iter().for_each(|running| running.signal("TERM"));
    start().into_iter().for_each(|running| drop(running.end().expect(1, &[])));
    signalled.into_iter().for_each(|running| drop(running.await_end().expect(1, &[])));
}

#[test]
fn a_second_signal_ends_the_process_although_stderr_is_blocked() {
    let running = ready(ending("stderr-blocked").env("POOLS_SHUTDOWN_TIMEOUT", "1h"));
    running.signal("TERM");
    assert_eq!(running.stdout.recv_timeout(PATIENCE).unwrap(), "signalled");
    running.signal("INT");
    running.await_end().expect(130, &[]);
}

#[test]
fn the_limit_ends_the_process_although_a_destructor_is_blocked() {
    let start = |setup: Setup| setup.env("POOLS_SHUTDOWN_TIMEOUT", "50ms").start();
    for running in both_ways("destructor-blocked").map(start) {
        running.end().expect(1, &["gave up waiting for"]);
    }
}

#[test]
fn the_error_of_main_is_shown_before_a_drain_that_has_to_wait() {
    let running = ending("managed fail").env("POOLS_SHUTDOWN_TIMEOUT", "1h").start();
    assert_eq!(running.await_log("`main` failed: "), "\"as asked\"");
    running.end().expect(1, &[]);
    let ended = ending("managed fail-when-idle").run().expect(1, &[]);
    assert_eq!(ended.stderr, "Error: \"as asked\"\n");
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_c_library_that_was_set_up_late_outlives_the_drain() {
    ends_quietly(ending("c-library"), 0, "finished\ntorn down\n");
    ends_quietly(ending("c-library-exit-in-task"), 7, "finished\ntorn down\n");
}

#[test]
fn a_forked_child_does_not_wait_for_its_parents_tasks() {
    for setup in both_ways("fork-exit") {
        ends_quietly(setup, 0, "exit status: 3\nfinished\n");
    }
}

#[test]
fn pools_work_in_a_forked_child_and_its_exit_waits_for_its_own_tasks() {
    let child = "configured\nbuilt\nexit status: 3\n";
    for setup in both_ways("fork-pools") {
        ends_quietly(setup, 0, &format!("{child}queued in the parent\n"));
    }
}

#[test]
fn a_fork_amid_other_threads_work_leaves_no_lock_held() {
    ends_quietly(ending("fork-under-load"), 0, "");
}

#[test]
fn a_forked_child_handles_signals_only_if_it_asks_and_its_parent_is_left_alone() {
    ends_quietly(ending("fork-signal"), 0, "signal: 15 (SIGTERM)\nexit status: 3\nfalse\n");
}

#[cfg(target_os = "linux")]
mod as_process_one {
    use std::process::Command;

    use super::*;
    use crate::program::tool;

    /// Starts the scenario under `#[main]` in a PID namespace, and sends it SIGTERM.
    fn terminated(scenario: &str) -> Running {
        let unshare = tool("unshare").args("--map-root-user --pid --fork --kill-child");
        let running =
            ready(unshare.args(env!("CARGO_BIN_EXE_ending")).args("managed").args(scenario));
        let children = format!("/proc/{0}/task/{0}/children", running.id());
        let kill = format!("kill -TERM {}", std::fs::read_to_string(children).unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        running
    }

    #[test]
    #[ignore = "needs the right to make a PID namespace"]
    fn plain_main_drains_on_sigterm() {
        assert_eq!(terminated("init").await_end().expect(143, &[]).stdout, "finished\n");
    }

    #[test]
    #[ignore = "needs the right to make a PID namespace"]
    fn a_handler_of_the_programs_own_wins() {
        terminated("init-with-own-handler").end().expect(0, &[]);
    }
}
