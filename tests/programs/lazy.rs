//! A program with no `#[main]`, whose pools start at their first use. Its argument is a scenario.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use pool_runtime::{Pool, PoolHooks, WorkerThread, pool_hooks, pooled, scheduled};

/// Outlasts `main`, and then submits to another pool.
#[pooled(pool = "io", detach)]
fn late(line: &'static str) -> Result<(), pool_runtime::TaskError> {
    std::thread::sleep(Duration::from_millis(50));
    say(line)
}

#[pooled(pool = "cpu", detach)]
fn say(line: &'static str) {
    println!("{line}");
}

#[pooled(pool = "io", detach)]
fn stuck(started: std::sync::mpsc::Sender<()>) {
    started.send(()).unwrap();
    std::thread::sleep(Duration::from_secs(60));
}

#[scheduled(every = "1ms")]
fn never_started() {
    println!("a schedule ran");
}

struct Impatient;

impl PoolHooks for Impatient {}

#[pool_hooks]
fn impatient() -> Impatient {
    println!("{}", pool_runtime::pool("cpu").unwrap_err());
    Impatient
}

#[pool_runtime::main]
fn never() -> ! {
    late("finished").unwrap();
    std::process::exit(5)
}

#[tokio::main(flavor = "current_thread")]
#[pool_runtime::main]
async fn never_async() -> ! {
    late("finished").unwrap();
    std::process::exit(6)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "return" => late("finished")?,
        "exit" => {
            late("finished")?;
            std::process::exit(3);
        }
        "exit-in-task" => {
            let pool = Pool::builder("one").core(1).build()?;
            let own = pool.clone();
            let exiting = pool.submit(move || {
                own.execute(|| println!("finished")).unwrap();
                std::process::exit(4)
            });
            exiting.join()?;
        }
        "exit-before-start-returns" => {
            // The first start returns only once the exit hook has had a second worker started.
            let [second_runs, first_returned] = [(); 2].map(|()| Arc::new(Barrier::new(2)));
            let (in_factory, in_main) = (second_runs.clone(), first_returned.clone());
            let factory = move |worker: WorkerThread| {
                let is_first = worker.name() == "one-1";
                let handle = worker.builder().spawn(|| worker.run());
                is_first.then(|| in_factory.wait());
                handle
            };
            let pool = Pool::builder("one").core(1).thread_factory(factory).build()?;
            let own = pool.clone();
            let exiting = pool.submit(move || {
                let last = move || {
                    second_runs.wait();
                    first_returned.wait();
                    println!("finished");
                };
                own.execute(last).unwrap();
                std::process::exit(4)
            });
            in_main.wait();
            exiting.join()?;
        }
        "built" => {
            let pool = Box::leak(Box::new(Pool::builder("built").build()?));
            pool.execute(|| late("finished"))?;
        }
        "delayed" => {
            let timers = pool_runtime::pool("timers")?;
            timers.task().delay(Duration::from_millis(50)).execute(|| println!("finished"))?;
            timers.task().delay(Duration::from_secs(3600)).execute(|| println!("far too late"))?;
        }
        "built-delayed" => {
            pool_runtime::pool("io")?;
            let pool = Box::leak(Box::new(Pool::builder("built").build()?));
            let later = pool.schedule(Duration::from_secs(3600), || ());
            drop(pool.schedule(Duration::from_secs(1800), || ()));
            // Resolves when the drain has decided which timers it will wait for.
            std::thread::spawn(|| pool_runtime::drain(None));
            assert!(later.join().is_err());
            println!("{} kept", pool.stats().queued);
            pool.shutdown_now();
        }
        "no-timer-thread" => {
            let pool = Pool::builder("one").stack_size(1 << 20).build()?;
            pool.schedule(Duration::from_millis(10), || println!("finished")).join()?;
            pool.submit(|| ()).join()?;
            pool.shutdown();
            assert!(pool.await_termination(Duration::MAX));
        }
        "never" => never(),
        "never-async" => never_async(),
        "stuck" => {
            let (started, has_started) = std::sync::mpsc::channel();
            stuck(started)?;
            has_started.recv()?;
        }
        "unread" => {
            let pool = Pool::builder("one").core(1).build()?;
            std::panic::set_hook(Box::new(|_| ()));
            drop(pool.submit(|| panic!("unread \u{1b}[2J")));
            assert!(pool.submit(|| panic!("seen")).join().is_err());
            (0..1000).try_for_each(|_| pool.execute(|| Err::<(), _>("flood")))?;
        }
        "refused-setting" => {
            Pool::builder("pinned").affinity(&[1023]).build()?.execute(|| println!("finished"))?
        }
        "figment" => {
            pool_runtime::init_with(
                pool_runtime::figment::Figment::new()
                    .merge(("pools.io.core", 2))
                    .merge(("schedules.never_started.enabled", false)),
            )?;
            let stats = pool_runtime::pool("io")?.stats();
            println!(
                "{} {} {}",
                stats.core,
                stats.max,
                pool_runtime::init_with(pool_runtime::figment::Figment::new()).is_err()
            );
        }
        other => panic!("no scenario `{other}`"),
    }
    Ok(())
}
