use pool_runtime::pooled;

#[pooled(pool = "io", detach)]
fn unread() -> u32 {
    7
}

#[pooled(pool = "io", wait)]
fn infallible() -> u32 {
    7
}

#[pooled(pool = "io", wait)]
fn unconvertible() -> Result<u32, std::fmt::Error> {
    Ok(7)
}

#[pooled(pool = "io", priority = "high")]
fn priority_as_text() {}

#[pooled(pool = "io")]
fn wrong_body() -> u32 {
    "seven"
}

fn main() {}
