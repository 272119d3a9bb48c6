use pool_runtime::pooled;

#[pooled(pool = "io")]
struct NotAFunction;

#[pooled(pool = "io")]
const fn constant() {}

#[pooled(pool = "io")]
extern "C" fn foreign() {}

#[pooled(pool = "io", wait)]
fn nowhere_for_the_error() {}

trait Declares {
    #[pooled(pool = "io", key = id)]
    fn keyed(id: u32);
}

fn main() {}
