//! `join`, and the pool that it uses.

use crate::{pool, registry, steal};

/// Runs two closures, perhaps in parallel, and returns both results.
///
/// This thread runs `first`. Any free worker of the running task's pool may take `second`; outside
/// a task, the pool is `cpu`. If none does, it runs here afterwards, so neither may wait for the
/// other. A call costs a few nanoseconds, and recursion through it needs no cut-off.
///
/// ```
/// fn sum(numbers: &[u64]) -> u64 {
///     if numbers.len() <= 2 {
///         return numbers.iter().sum();
///     }
///     let (left, right) = numbers.split_at(numbers.len() / 2);
///     let (left, right) = pool_runtime::join(|| sum(left), || sum(right));
///     left + right
/// }
/// assert_eq!(sum(&Vec::from_iter(1..=1000)), 500_500);
/// ```
///
/// The second closure and its result may cross to another thread:
///
/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(1);
/// pool_runtime::join(|| (), || *shared.clone());
/// ```
///
/// ```compile_fail,E0277
/// pool_runtime::join(|| (), || std::rc::Rc::new(1));
/// ```
///
/// The two cannot both change one thing:
///
/// ```compile_fail,E0499
/// let mut count = 0;
/// pool_runtime::join(|| count += 1, || count += 1);
/// ```
///
/// # Panics
///
/// If either closure does, once neither is running. After a panic in `first`, a `second` that has
/// not started never does.
#[inline(always)]
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    steal::join(first, second, find_pool)
}

fn find_pool(join: &mut dyn FnMut()) {
    if !pool::share_with_own_pool(join) {
        match registry::pool("cpu") {
            Ok(pool) => pool.share_with(join),
            // The configuration's error is for whoever needs a pool. This can do without one.
            Err(_) => join(),
        }
    }
}
