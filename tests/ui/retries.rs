use pool_runtime::pooled;

#[pooled(pool = "io", retry = 3)]
fn returns_nothing() {}
//~ returns_nothing => `retry` runs a body again when it returns `Err`; return a `Result`

#[pooled(pool = "io", retry = 3)]
fn infallible() -> u32 { 7 }
//~ u32 => `retry` runs a body again when it returns `Err`, but `u32` is not a `Result`

#[pooled(pool = "io", retry = 3)]
async fn infallible_async() -> u32 { 7 }
//~ u32 => `retry` runs a body again when it returns `Err`, but `u32` is not a `Result`

#[pooled(pool = "io", retry = 3, detach)]
fn infallible_detached() -> u32 { 7 }
//~ u32 => `retry` runs a body again when it returns `Err`, but `u32` is not a `Result`

#[pooled(pool = "io", retry = 3, wait)]
fn infallible_wait() -> u32 { 7 }
//~ u32 => `retry` runs a body again when it returns `Err`, but `u32` is not a `Result`

struct Permit;

#[pooled(pool = "io", retry = 3)]
fn not_clone(permit: Permit) -> Result<Permit, String> { Ok(permit) }
//~ permit => `retry` gives each attempt a clone of its arguments, but `Permit` is not `Clone`

impl Permit {
    #[pooled(pool = "io", retry = 3)]
    async fn not_clone(self) -> Result<(), String> { Ok(()) }
    //~ self => `retry` gives each attempt a clone of its arguments, but `Permit` is not `Clone`
}

#[pooled(pool = "io", retry = "3")]
//~ "3" => `retry` is a number of further attempts
fn quoted() -> Result<(), String> { Ok(()) }

#[pooled(pool = "io", retry_if = String::is_empty)]
//~ retry_if => add `retry = 3`
fn no_count() -> Result<(), String> { Ok(()) }

#[pooled(pool = "io", retry = 3, retry_if = "is_passing")]
//~ "is_passing" => `retry_if` is a `fn(&E) -> bool`
fn quoted_filter() -> Result<(), String> { Ok(()) }
