//! The ways in which a process ends. Its argument is a scenario, after `managed` for `#[main]`.
//!
//! A task that must outlast `main` waits for `shutdown_requested()`, which resolves only then.

use std::io::Read;
use std::process::exit;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use pool_runtime::{Pool, cancelled, join, pool, shutdown_requested};

const FOR_EVER: Duration = Duration::from_secs(600);

fn on(name: &str, task: impl FnOnce() + Send + 'static) {
    pool(name).unwrap().execute(task).unwrap();
}

/// Prints `finished` once the process has begun to end.
fn outlast() {
    let ending = shutdown_requested();
    on("io", || {
        ending.wait();
        on("cpu", || println!("finished"));
    });
}

/// Calls `end` in the only worker of a pool, and leaves a task queued behind it.
fn end_in_task(end: impl FnOnce() + Send + 'static) {
    let pool = Pool::builder("one").core(1).max(1).stack_size(1 << 20).build().unwrap();
    let own = pool.clone();
    let task = move || {
        own.execute(|| println!("queued")).unwrap();
        end();
    };
    pool.execute(task).unwrap();
    std::mem::forget(pool);
}

fn end_after_main(end: fn()) {
    end_in_task(move || {
        shutdown_requested().wait();
        end();
    });
}

fn end_in_two_tasks(end: fn()) {
    let both = Arc::new(Barrier::new(2));
    for both in [both.clone(), both] {
        end_in_task(move || {
            both.wait();
            end();
        });
    }
    thread::sleep(FOR_EVER);
}

type Half<'a> = &'a (dyn Fn() + Sync);

/// Has a task run two closures on different workers, and wait for the second, which exits.
fn end_in_borrower(fork: fn(&Pool, Half<'_>, Half<'_>)) {
    let pool = Pool::builder("two").core(2).max(2).build().unwrap();
    let (own, both) = (pool.clone(), Barrier::new(2));
    let task = move || {
        fork(&own, &|| _ = both.wait(), &|| {
            both.wait();
            own.execute(|| println!("queued")).unwrap();
            exit(7);
        });
    };
    pool.execute(task).unwrap();
    thread::sleep(FOR_EVER);
}

fn stop_when_cancelled() {
    on("io", || {
        while !cancelled() {
            thread::sleep(Duration::from_millis(1));
        }
        println!("told to stop");
    });
}

/// Keeps the lock of stderr for ever, as a thread does whose write is blocked.
fn block_stderr() {
    thread::spawn(|| std::mem::forget(std::io::stderr().lock())).join().unwrap();
}

fn ready() {
    println!("ready");
}

fn await_end_of_input() {
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

#[pool_runtime::main]
fn managed() -> Result<(), String> {
    run(&std::env::args().nth(2).unwrap())
}

fn main() -> Result<(), String> {
    match std::env::args().nth(1).unwrap().as_str() {
        "managed" => managed(),
        scenario => run(scenario),
    }
}

fn run(scenario: &str) -> Result<(), String> {
    match scenario {
        "exit-after-main" => end_after_main(|| exit(7)),
        "portable-exit-after-main" => end_after_main(|| pool_runtime::exit(7)),
        "exit-in-panic-hook" => {
            std::panic::set_hook(Box::new(|_| exit(7)));
            end_after_main(|| panic!());
        }
        "exit-in-joined-task" => {
            let (started, has_started) = std::sync::mpsc::channel();
            let exiting = pool("cpu").unwrap().submit(move || {
                started.send(()).unwrap();
                shutdown_requested().wait();
                exit(7)
            });
            has_started.recv().unwrap();
            on("io", || println!("{}", exiting.join().unwrap_err()));
        }
        "exit-in-stolen-half" => end_in_borrower(|_, first, second| _ = join(first, second)),
        "exit-in-scoped-task" => end_in_borrower(|pool, first, second| {
            pool.scope(|scope| (scope.spawn(second), first()).1);
        }),
        "exit-in-mapped-items" => {
            let (pool, both) =
                (Pool::builder("two").core(2).max(2).build().unwrap(), Barrier::new(2));
            let item = move |_| -> u8 {
                both.wait();
                pool_runtime::exit(7)
            };
            on("io", move || pool.scope(|scope| scope.map(0..2, item).for_each(drop)));
            thread::sleep(FOR_EVER);
        }
        "exit-in-two-tasks" => end_in_two_tasks(|| exit(7)),
        "portable-exit-in-two-tasks" => end_in_two_tasks(|| pool_runtime::exit(7)),
        "portable-exit" => {
            outlast();
            pool_runtime::exit(7);
        }
        "outlast" => outlast(),
        "thread-limit" => {
            let pool = Pool::builder("one").core(1).max(1).stack_size(1 << 20).build().unwrap();
            let ending = shutdown_requested();
            pool.execute(|| ending.wait()).unwrap();
            pool.execute(|| println!("queued")).unwrap();
            assert!(thread::Builder::new().spawn(|| ()).is_err());
        }
        "await-signal" => {
            outlast();
            ready();
            shutdown_requested().wait();
        }
        "until-cancelled" => stop_when_cancelled(),
        "until-cancelled-after-signal" => {
            stop_when_cancelled();
            let _handled = shutdown_requested();
            ready();
            thread::sleep(FOR_EVER);
        }
        "stderr-blocked" => {
            let signalled = shutdown_requested();
            on("io", || thread::sleep(FOR_EVER));
            block_stderr();
            ready();
            thread::spawn(|| (signalled.wait(), println!("signalled")));
            await_end_of_input();
        }
        "destructor-blocked" => {
            struct Stuck;
            impl Drop for Stuck {
                fn drop(&mut self) {
                    thread::sleep(FOR_EVER);
                }
            }
            thread_local!(static STUCK: Stuck = const { Stuck });
            on("io", || STUCK.with(|_| ()));
        }
        "fail" => {
            on("io", await_end_of_input);
            return Err("as asked".to_owned());
        }
        "fail-when-idle" => return Err("as asked".to_owned()),
        #[cfg(unix)]
        other => unix::run(other),
        #[cfg(not(unix))]
        other => panic!("no scenario `{other}`"),
    }
    Ok(())
}

#[cfg(unix)]
mod unix {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use super::*;

    pub fn run(scenario: &str) {
        match scenario {
            "c-library" => {
                outlast();
                set_up_c_library();
            }
            "c-library-exit-in-task" => {
                outlast();
                set_up_c_library();
                on("io", || exit(7));
                thread::sleep(FOR_EVER);
            }
            "fork-exit" => {
                outlast();
                println!("{}", in_child(|| ()));
            }
            // SAFETY: no other thread is exiting.
            "c-exit-after-main" => end_after_main(|| unsafe { libc::exit(7) }),
            "fork-pools" => {
                let built = Pool::builder("one").core(1).max(1).thread_priority(1).build().unwrap();
                built.submit(|| ()).join().unwrap();
                let ending = shutdown_requested();
                built.execute(|| ending.wait()).unwrap();
                built.execute(|| println!("queued in the parent")).unwrap();
                pool("io").unwrap().submit(|| ()).join().unwrap();
                let child = || {
                    // A thread of low priority has another start the next pool's threads.
                    let io = || pool("io").unwrap().submit(|| println!("configured")).join();
                    built.submit(io).join().unwrap().unwrap();
                    let ending = shutdown_requested();
                    built.execute(|| (ending.wait(), println!("built")).1).unwrap();
                };
                println!("{}", in_child(child));
            }
            "fork-under-load" => {
                static DONE: AtomicBool = AtomicBool::new(false);
                let work = || {
                    let built = Pool::builder("brief").build().unwrap();
                    let inner = || pool("cpu").unwrap().submit(|| ()).join();
                    built.submit(inner).join().unwrap().unwrap();
                };
                work();
                let others = [(); 2].map(|()| {
                    thread::spawn(move || {
                        while !DONE.load(SeqCst) {
                            work();
                        }
                    })
                });
                (0..100).for_each(|_| assert_eq!(in_child(work).code(), Some(3)));
                DONE.store(true, SeqCst);
                others.into_iter().for_each(|other| other.join().unwrap());
            }
            "fork-signal" => {
                let _handled = shutdown_requested();
                // SAFETY: `raise` has no precondition.
                let terminate = || _ = unsafe { libc::raise(libc::SIGTERM) };
                println!("{}", in_child(terminate));
                let await_signal = || {
                    let requested = shutdown_requested();
                    terminate();
                    requested.wait();
                };
                println!("{}", in_child(await_signal));
                println!("{}", shutdown_requested().is_ready());
            }
            "init" => {
                // It ends only once the drain has stopped the schedules.
                let timer = pool("timers").unwrap().schedule(FOR_EVER, || ());
                on("io", || {
                    assert!(timer.join().is_err());
                    println!("finished");
                });
                ready();
                thread::sleep(FOR_EVER);
            }
            "init-with-own-handler" => {
                static SIGNALLED: AtomicBool = AtomicBool::new(false);
                static REPLACED: std::sync::OnceLock<extern "C" fn(i32)> =
                    std::sync::OnceLock::new();
                // It calls the handler that it replaced, as tokio's does.
                extern "C" fn handle(signal: i32) {
                    REPLACED.get().unwrap()(signal);
                    SIGNALLED.store(true, SeqCst);
                }
                // SAFETY: the handler only touches atomics, and replaces one of the same type.
                REPLACED.get_or_init(|| unsafe {
                    let replaced = libc::signal(libc::SIGTERM, handle as *const () as usize);
                    assert_ne!(replaced, libc::SIG_DFL);
                    std::mem::transmute::<usize, extern "C" fn(i32)>(replaced)
                });
                ready();
                while !SIGNALLED.load(SeqCst) {
                    thread::sleep(Duration::from_millis(1));
                }
                await_end_of_input();
            }
            other => panic!("no scenario `{other}`"),
        }
    }

    fn set_up_c_library() {
        extern "C" fn tear_down() {
            println!("torn down");
        }
        // SAFETY: it has no precondition.
        unsafe { libc::atexit(tear_down) };
    }

    /// Runs `body` and then exits in a forked child, and says how that ended.
    fn in_child(body: impl FnOnce()) -> std::process::ExitStatus {
        // SAFETY: a child of this program may allocate, and takes no lock of another thread's.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // SAFETY: it has no precondition. It ends a child that hangs.
            unsafe { libc::alarm(20) };
            body();
            exit(3);
        }
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        assert_eq!(unsafe { libc::waitpid(child, &raw mut status, 0) }, child);
        std::os::unix::process::ExitStatusExt::from_raw(status)
    }
}
