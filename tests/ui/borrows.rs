use pool_runtime::pooled;

#[pooled(pool = "io")]
fn text(name: &str) -> &str {
//~ &str => the task may outlive this borrow; take `String`, or use `wait`
    name
}

#[pooled(pool = "io", detach)]
fn nested(path: Option<&std::path::Path>) {
//~ &std::path::Path => the task may outlive this borrow; take `PathBuf`, or use `wait`
    println!("{path:?}");
}

#[pooled(pool = "io")]
async fn slice(bytes: &[u8]) -> usize {
//~ &[u8] => the task may outlive this borrow; take a `Vec`
    bytes.len()
}

struct Service;

impl Service {
    #[pooled(pool = "io")]
    fn method(&self) {}
    //~ &self => the task may outlive this borrow; take `self: &Arc<Self>` or `self`, or use `wait`
}

#[async_trait::async_trait]
trait Boxed {
    #[pooled(pool = "io")]
    async fn method(&self);
    //~ &self => the task may outlive this borrow; take `self: &Arc<Self>` or `self`
}
