use pool_runtime::pooled;

#[pooled(pool = "io", detach)]
fn unread() -> u32 {
//~ u32 => nobody would receive the `u32` that this task returns
    7
}

#[pooled(pool = "io", wait)]
fn infallible() -> u32 {
//~ u32 => a `wait` function has no way to return a `TaskError`
    7
}

#[pooled(pool = "io", wait)]
fn unconvertible() -> Result<u32, std::fmt::Error> {
//~ Result => a `wait` function has no way to return a `TaskError`
    Ok(7)
}

#[pooled(pool = "io", priority = "high")]
//~ "high" => `priority` is a number, and higher runs first, as in `priority = 5`
fn priority_as_text() {}

#[pooled(pool = "io")]
fn wrong_body() -> u32 {
    "seven"
    //~ "seven" => E0308
}
