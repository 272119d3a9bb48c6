//! The last drain: after `#[main]`, or in the C runtime's `exit`.
//!
//! Several threads may try to end the process together. The first one drains the pools. A task
//! among them is written off by its pool, because it never returns, and the first such task
//! decides the exit code.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use super::drain::Drain;
use super::limit::{Watchdog, abandon, configured_timeout, exit_limit};
use super::{all_pools, has_work, request};
use crate::platform::OsThread;
use crate::platform::exit::{self as os, Parked};
use crate::platform::fork::{self, PerProcess};
use crate::{pool, report, unwind};

/// How often the hook looks for tasks that are parked in `process::exit`.
const LOOK_EVERY: Duration = Duration::from_millis(100);

static EXIT: PerProcess<Exit> = PerProcess::new(Exit::default);

thread_local! {
    /// This thread has been let through, so the hook has no more to do with it.
    static MAY_EXIT: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct Exit {
    must_end: AtomicBool,
    has_begun: AtomicBool,
    drained: OnceLock<()>,
    code: OnceLock<Code>,
    is_setting_code: AtomicBool,
}

#[derive(Clone, Copy)]
enum Code {
    Known(i32),
    /// An exit hook is not told the code, so the thread that gave it must be the one to go on.
    WithCaller,
}

pub(super) fn install() {
    let _no_fork = fork::postpone();
    pool::on_new_engine(super::track);
    if !os::set_hook(at_exit, pool::is_worker) {
        report::warn("no exit hook could be installed; use `#[pool_runtime::main]` or `drain`");
    }
}

/// `#[main]` drains by itself, so the hook finds work only if `main` was cut short. Then tasks may
/// be waiting for something that `main` would have done, such as driving an async runtime.
pub(crate) fn limit_exit_hook() {
    EXIT.must_end.store(true, Relaxed);
}

/// Drains every pool after `#[main]`. If work has to be abandoned, the process ends with code 1.
pub(crate) fn finish(must_end: bool) {
    drain_all(Duration::MAX, || must_end);
}

/// Finishes accepted work, and ends the process with `code`.
///
/// On Unix, [`std::process::exit`] does the same through an exit hook. On Windows it runs no hook,
/// so portable programs call this. The wait is limited by `shutdown_timeout`, or to 20 s, and
/// abandoned work makes the code 1.
///
/// ```standalone_crate
/// pool_runtime::pool("io").unwrap().execute(|| println!("not lost")).unwrap();
/// pool_runtime::exit(0);
/// ```
pub fn exit(code: i32) -> ! {
    limit_exit_hook();
    let _ = EXIT.code.set(Code::Known(code));
    leave_pool();
    drain_once(|| ());
    MAY_EXIT.set(matches!(EXIT.code.get(), Some(&Code::Known(first)) if first == code));
    std::process::exit(code)
}

fn at_exit() {
    if MAY_EXIT.get() {
        return;
    }
    os::repeat_hook();
    let claim_code = || MAY_EXIT.set(MAY_EXIT.get() || EXIT.code.set(Code::WithCaller).is_ok());
    if pool::is_worker() {
        claim_code();
        leave_pool();
    }
    report::exiting();
    drain_once(claim_code);
    if let Some(&Code::Known(code)) = EXIT.code.get()
        && !EXIT.is_setting_code.swap(true, Relaxed)
    {
        MAY_EXIT.set(true);
        os::change_code(code);
    }
    while !MAY_EXIT.get() {
        thread::sleep(Duration::MAX);
    }
}

/// Has the pool carry on without this thread, if it is a worker.
fn leave_pool() {
    if pool::is_worker() {
        let thread = OsThread::current();
        aside(|| _ = write_off(thread));
    }
}

/// Has the pool carry on without `thread`, and says whether that was a worker.
fn write_off(thread: OsThread) -> bool {
    let was_worker = all_pools().iter().any(|engine| pool::write_off(engine, thread));
    if was_worker {
        // Others may be waiting for its task.
        limit_exit_hook();
    }
    was_worker
}

/// The first caller drains and then calls `first`. The others wait for that.
fn drain_once(first: impl FnOnce()) {
    if EXIT.has_begun.swap(true, Relaxed) {
        EXIT.drained.wait();
        return;
    }
    if has_work() || all_pools().iter().any(|engine| engine.has_threads()) {
        aside(|| {
            drain_all(LOOK_EVERY, || {
                write_off_parked_tasks();
                EXIT.must_end.load(Relaxed)
            });
        });
    }
    report::flush();
    first();
    EXIT.drained.get_or_init(|| ());
}

/// Runs `work` on a fresh thread, because an exiting one has lost its thread-locals. At the
/// system's thread limit, this one has to do.
fn aside(work: impl FnOnce() + Send) {
    let mut work = Some(work);
    let mut run = || {
        if let Some(Err(panic)) = work.take().map(unwind::catch) {
            abandon(format_args!("could not finish accepted work: {panic}"), 1);
        }
    };
    thread::scope(|scope| {
        drop(thread::Builder::new().name("pool-exit".into()).spawn_scoped(scope, &mut run));
    });
    run();
}

/// Asks `must_end` before each step whether the wait needs a limit.
fn drain_all(step: Duration, must_end: impl Fn() -> bool) {
    let timeout = configured_timeout();
    let mut drain = Drain::new(all_pools, timeout, timeout);
    let mut watchdog = timeout.map(Watchdog::start);
    request::announce();
    loop {
        if must_end() && watchdog.is_none() {
            drain.limit_to(exit_limit());
            watchdog = Some(Watchdog::start(exit_limit()));
        }
        if drain.step(step).unwrap_or_else(|abandoned| abandon(abandoned, 1)) {
            return;
        }
    }
}

/// A task that calls `process::exit` while the process is exiting never reaches the hook.
fn write_off_parked_tasks() {
    for parked in Parked::all().filter(|parked| write_off(parked.thread)) {
        EXIT.code.get_or_init(|| {
            Code::Known(parked.code().unwrap_or_else(|| {
                report::at_exit(
                    "a task seems to have called `process::exit` while the process was exiting, \
                     and its code cannot be read; call `pool_runtime::exit` instead",
                );
                1
            }))
        });
    }
}
