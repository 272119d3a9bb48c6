//! `join`, scopes and maps.

#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
mod compress;
mod join;
mod map;
mod scope;
#[cfg(target_os = "linux")]
mod seccomp;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use pool_runtime::{Pool, Preset, Rejection};

fn fixed(size: usize) -> Pool {
    Pool::builder("test").core(size).max(size).build().unwrap()
}

/// Runs `test` from outside and from a worker, on pools of each preset and of few threads or slots.
fn everywhere(test: fn(&Pool)) {
    let builder = || Pool::builder("test");
    let builders = [
        builder().core(1).max(1),
        builder().core(3).max(3),
        builder().core(0).max(2),
        builder().core(2).max(2).capacity(1).rejection(Rejection::Block { timeout: None }),
        builder().preset(Preset::Single),
        builder().preset(Preset::Cached),
        builder().preset(Preset::Scheduled).size(2),
        builder().preset(Preset::WorkStealing).size(2),
    ];
    for pool in builders.map(|builder| builder.build().unwrap()) {
        test(&pool);
        inside(&pool, test);
        support::finish(&pool);
    }
}

/// Runs `body` as a task of `pool`. A hang fails the test.
#[track_caller]
fn inside<T: Send + 'static>(pool: &Pool, body: impl FnOnce(&Pool) -> T + Send + 'static) -> T {
    let own = pool.clone();
    support::result(pool.submit(move || body(&own))).unwrap()
}

/// Returns only when `count` threads have called it.
#[track_caller]
fn meet(gate: &support::Gate, count: usize) {
    gate.open();
    gate.pass();
    gate.await_arrivals(count);
}

/// Panics without the noise of the panic hook.
fn fail(message: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(message))
}

#[track_caller]
fn panic_of<T>(body: impl FnOnce() -> T) -> &'static str {
    *catch_unwind(AssertUnwindSafe(body)).err().expect("it panics").downcast().unwrap()
}

/// As `mem::forget`, but a leak checker can still reach the value.
fn forget<T>(value: T) {
    static FORGOTTEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    FORGOTTEN.lock().unwrap().push(Box::into_raw(Box::new(value)).addr());
}

fn until_cancelled() {
    support::settles_to(true, pool_runtime::cancelled);
}

fn fibonacci(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = pool_runtime::join(|| fibonacci(n - 1), || fibonacci(n - 2));
    a + b
}
