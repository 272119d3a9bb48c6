use crate::program::{Setup, program};
use crate::support::*;

fn lazy() -> Setup {
    program("lazy").file("pools.yaml", "").env("POOLS_SCHEDULES__NEVER_STARTED__ENABLED", "false")
}

#[test]
fn accepted_work_is_finished_however_a_lazy_program_ends() {
    let endings = [
        ("return", 0),
        ("exit", 3),
        ("exit-in-task", 4),
        ("exit-before-start-returns", 4),
        ("built", 0),
        ("never", 5),
        ("never-async", 6),
    ];
    for (scenario, code) in endings {
        let ended = lazy().args(scenario).run().expect(code, &[]);
        assert_eq!(
            (ended.stdout.as_str(), ended.stderr.as_str()),
            ("finished\n", ""),
            "{scenario}"
        );
    }
}

#[test]
fn a_near_delay_runs_at_exit_and_a_far_one_is_reported() {
    assert_eq!(
        lazy().args("delayed").run().expect(0, &["did not run", "shutdown_timeout"]).stdout,
        "finished\n"
    );
}

#[test]
fn a_built_pool_keeps_the_delays_that_fit_in_the_shutdown_timeout() {
    let ended = lazy().args("built-delayed").env("POOLS_SHUTDOWN_TIMEOUT", "45m").run();
    assert_eq!(ended.expect(0, &[]).stdout, "1 kept\n");
}

#[test]
fn without_a_timer_thread_workers_keep_time() {
    let ended = lazy().args("no-timer-thread").env("RUST_MIN_STACK", "1000000000000000000").run();
    let stdout = ended.expect(0, &["could not start its timer thread"]).stdout;
    assert_eq!(stdout, "finished\n");
}

#[test]
fn abandoned_work_is_named_and_fails_the_program_unless_it_is_a_daemon() {
    let stuck = || lazy().args("stuck").env("POOLS_SHUTDOWN_TIMEOUT", "200ms");
    stuck().run().expect(1, &["gave up waiting for pool `io` (1 running", "`lazy::stuck`"]);
    assert_eq!(stuck().env("POOLS_IO__THREADS__DAEMON", "true").run().expect(0, &[]).stderr, "");
}

#[test]
fn a_wait_with_no_limit_says_what_it_is_waiting_for() {
    assert_mentions(
        lazy().args("stuck").start().await_log("still waiting, after 20 s, for"),
        &["`lazy::stuck`"],
    );
}

#[test]
fn unread_failures_reach_stderr_once_as_plain_text_and_a_flood_is_counted() {
    let stderr = lazy()
        .args("unread")
        .run()
        .expect(0, &["panicked: unread \\u{1b}[2J", "981 more messages"])
        .stderr;
    assert_eq!((stderr.matches("panicked").count(), stderr.lines().count()), (1, 21));
}

#[test]
fn a_thread_setting_that_is_refused_is_reported_and_the_task_runs() {
    assert_eq!(
        lazy()
            .args("refused-setting")
            .run()
            .expect(0, &["refused a thread's `threads.affinity`"])
            .stdout,
        "finished\n"
    );
}

#[test]
fn main_drains_after_a_return_a_failure_and_a_panic() {
    for (last, code) in [("late", 0), ("fail", 1), ("panic", 101)] {
        let running = program("managed").start();
        running.await_log("a schedule ran");
        ["late", last].iter().for_each(|command| running.tell(command));
        assert!(running.end().expect(code, &[]).stdout.starts_with("finished\n"));
    }
    let running = program("managed").env("POOLS_SHUTDOWN_TIMEOUT", "50ms").start();
    running.ask("stuck");
    running.end().expect(1, &["`managed::stuck`"]);
}

#[test]
fn pools_drain_while_tokio_is_alive_in_either_order() {
    for name in ["tokio_outer", "tokio_inner"] {
        assert_eq!(program(name).run().expect(0, &[]).stdout, "finished\n");
    }
}

#[test]
fn the_first_signal_stops_schedules_and_pools_still_take_work() {
    for signal in ["TERM", "INT"] {
        let running = program("managed").start();
        running.await_log("a schedule ran");
        settles_to("1".to_owned(), || running.ask("scheduled"));
        running.tell("await-signal");
        running.signal(signal);
        assert_eq!(
            (running.ask("scheduled"), running.ask("late")),
            ("0".into(), "finished".into())
        );
        running.end().expect(0, &[]);
    }
}

#[test]
fn a_second_signal_or_the_limit_ends_the_program() {
    let running = program("managed").start();
    running.ask("stuck");
    running.tell("await-signal");
    running.signal("TERM");
    running.ask("max");
    running.signal("TERM");
    running.end().expect(143, &["second signal", "`managed::stuck`"]);

    let running = program("managed").env("POOLS_SHUTDOWN_TIMEOUT", "50ms").start();
    running.await_log("a schedule ran");
    settles_to("1".to_owned(), || running.ask("scheduled"));
    running.signal("TERM");
    running.await_end().expect(1, &["gave up waiting for `main` to return"]);
}
