use pool_runtime::pooled;

#[pooled]
//~ #[pooled] => name the pool: `#[pooled(pool = "io")]`
fn no_pool() {}

#[pooled("io")]
//~ "io" => expected an argument such as `pool = "io"`
fn unnamed() {}

#[pooled(pool = io)]
//~ io => write this as `pool = "io"`
fn unquoted() {}

#[pooled(pool = "")]
//~ "" => `pool` is empty
fn empty() {}

#[pooled(pool = "io", pool = "cpu")]
//~ pool => `pool` is given twice; keep one
fn twice() {}

#[pooled(pool = "io", detatch)]
//~ detatch => unknown argument `detatch`; expected one of `pool`
fn misspelt() {}

#[pooled(pool = "io", detach = true)]
//~ true => write this as `detach`
fn flag_with_value() {}

#[pooled(pool = "io", queue_timeout = 5)]
//~ 5 => write this as `queue_timeout = "2s"`
fn no_unit() {}

#[pooled(pool = "io", delay = "5s")]
//~ "5s" => `delay` is a `Duration`, as in `delay = Duration::from_secs(1)`
fn delay_as_text() {}

#[pooled(pool = "io", detach, wait)]
//~ wait => `detach` returns at once and `wait` blocks; keep one
fn both_forms() {}

#[pooled(pool = "io", key = 1, delay = std::time::Duration::ZERO)]
//~ delay => `delay` would let a later call overtake one with the same `key`; keep one
fn key_and_delay() {}

#[pooled(pool = "io", wait)]
//~ wait => an `async fn` is awaited; remove `wait`, or remove `async`
async fn async_wait() {}

#[pooled(pool = "io", crate = 1 + 2)]
//~ 1 + 2 => write this as `crate = my_name`
fn crate_is_no_path() {}

#[pooled(pool = "io", timeout = 5)]
//~ 5 => write this as `timeout = "2s"`
fn timeout_without_unit() {}

#[pooled(pool = "io", fallback = "io")]
//~ "io" => `fallback` is the pool itself
fn own_fallback() {}
