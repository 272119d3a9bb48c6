//! A filter lasts as long as its process, so each test runs in a process of its own.

use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::join::take_a_half_from_a_blocked_parent;
use crate::support::*;
use crate::*;

fn refuse_membarrier_in_all_threads() {
    let rules = [(libc::SYS_membarrier, Vec::new())].into();
    let (refuse, machine) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, refuse, machine.try_into().unwrap());
    seccompiler::apply_filter_all_threads(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

/// Runs the current test again, alone, and `body` there.
fn in_own_process(body: fn()) {
    const MARK: &str = "IS_OWN_PROCESS";
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--exact", &thread_name()]).env(MARK, "").output().unwrap();
    assert_mentions(String::from_utf8_lossy(&output.stdout), &["ok. 1 passed"]);
}

#[test]
fn join_shares_its_halves_where_membarrier_is_refused() {
    in_own_process(|| {
        refuse_membarrier_in_all_threads();
        assert_eq!(inside(&fixed(3), |_| fibonacci(23)), 28_657);
        (0..5).for_each(|_| take_a_half_from_a_blocked_parent());
    });
}

#[test]
fn join_is_right_when_membarrier_is_refused_in_the_middle() {
    in_own_process(|| {
        let pool = fixed(2);
        let busy = occupy(&pool, 1);
        let refuse_with_a_private_half = move || {
            fibonacci(12);
            let is_registering = |thread: std::fs::DirEntry| {
                std::fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"membarrier\n")
            };
            settles_to(false, || {
                std::fs::read_dir("/proc/self/task").unwrap().flatten().any(is_registering)
            });
            fibonacci(12);
            let first = || {
                refuse_membarrier_in_all_threads();
                busy.open();
                fibonacci(23)
            };
            pool_runtime::join(first, || fibonacci(20))
        };
        let (results, ()) =
            inside(&pool, |_| pool_runtime::join(refuse_with_a_private_half, || ()));
        assert_eq!(results, (28_657, 6765));
        take_a_half_from_a_blocked_parent();
    });
}
