use pool_runtime::pooled;

#[pooled]
fn no_pool() {}

#[pooled("io")]
fn unnamed() {}

#[pooled(pool = io)]
fn unquoted() {}

#[pooled(pool = "")]
fn empty() {}

#[pooled(pool = "io", pool = "cpu")]
fn twice() {}

#[pooled(pool = "io", detatch)]
fn misspelt() {}

#[pooled(pool = "io", detach = true)]
fn flag_with_value() {}

#[pooled(pool = "io", queue_timeout = 5)]
fn no_unit() {}

#[pooled(pool = "io", delay = "5s")]
fn delay_as_text() {}

#[pooled(pool = "io", detach, wait)]
fn both_forms() {}

#[pooled(pool = "io", key = 1, delay = std::time::Duration::ZERO)]
fn key_and_delay() {}

#[pooled(pool = "io", wait)]
async fn async_wait() {}

fn main() {}
