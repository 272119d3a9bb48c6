use pool_runtime::pooled;

#[pooled(pool = "io")]
//~ #[pooled(pool = "io")] => `#[pooled]` goes on a function
struct NotAFunction;

#[pooled(pool = "io")]
const fn constant() {}
//~ const => a pooled function runs on a thread, so it cannot be `const`; remove `const`

#[pooled(pool = "io")]
extern "C" fn foreign() {}
//~ extern "C" => a pooled function cannot be `extern`; call it from one that is

#[pooled(pool = "io", wait)]
fn nowhere_for_the_error() {}
//~ nowhere_for_the_error => `wait` needs a way to report a rejection or a panic; return `Result<(), TaskError>`

trait Declares {
    #[pooled(pool = "io", key = id)]
    //~ key => `key` does nothing on a declaration; move it to each implementation
    fn keyed(id: u32);
}

#[pooled(pool = "io")]
//~ pool = "io" => on a trait or an `impl`, write `#[pooled]` alone
trait Whole {}
