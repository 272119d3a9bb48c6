use pool_runtime::pooled;

#[pooled(pool = "io")]
fn text(name: &str) -> &str {
    name
}

#[pooled(pool = "io", detach)]
fn nested(path: Option<&std::path::Path>) {
    println!("{path:?}");
}

#[pooled(pool = "io")]
async fn slice(bytes: &[u8]) -> usize {
    bytes.len()
}

struct Service;

impl Service {
    #[pooled(pool = "io")]
    fn method(&self) {}
}

fn main() {}
