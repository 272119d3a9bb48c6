//! Shapes that tempt a lint. Compiling this, also with clippy, is the test.

use std::sync::Arc;

use pools::{pooled, TaskError};

/// A receiver.
pub struct Service(pub u8);

/// Its errors are ours, so it has none to document.
#[pooled(pool = "library", detach, crate = pools)]
pub fn detached(_permit: Service, _: Service) {}

/// Each argument is used only by the attribute, or by nothing.
#[pooled(pool = "library", key = (user, left), crate = pools)]
pub fn keyed(user: String, (left, _right): (u8, u8), [mut count, ..]: [u8; 2]) -> u8 {
    count += 1;
    count
}

/// The body is one expression that diverges.
#[pooled(pool = "library", crate = pools)]
pub fn unfinished(_text: String) -> u8 {
    unimplemented!()
}

/// It never returns.
#[pooled(pool = "library", crate = pools)]
pub async fn endless() -> ! {
    loop {
        std::thread::park();
    }
}

/// It only reads what it has to own.
#[pooled(pool = "library", crate = pools)]
pub async fn length(text: String) -> usize {
    text.len()
}

impl Service {
    /// It does not use its receiver.
    #[pooled(pool = "library", crate = pools)]
    pub fn constant(self: &Arc<Self>) -> u8 {
        1
    }

    /// It takes a `Copy` value as its key.
    #[pooled(pool = "library", key = self.0, priority = 0, crate = pools)]
    pub async fn awaited(self: Arc<Self>) -> u8 {
        self.0
    }
}

/// A public trait with every form.
pub trait Store: Send + Sync + 'static {
    /// A handle.
    #[pooled(pool = "library", crate = pools)]
    fn load(self: Arc<Self>, r#move: u8) -> u8;

    /// No handle.
    #[pooled(pool = "library", detach, crate = pools)]
    fn r#type(self: Arc<Self>);

    /// A future.
    #[pooled(pool = "library", crate = pools)]
    async fn count(self: &Arc<Self>) -> u8 {
        0
    }

    /// # Errors
    ///
    /// If the pool does not run it.
    #[pooled(pool = "library", wait, crate = pools)]
    fn find(&self, _word: &str) -> Result<(), TaskError> {
        Ok(())
    }
}

/// A trait that knows nothing of pools.
pub trait Plain {
    /// A future.
    fn run(self: Arc<Self>) -> impl std::future::Future<Output = Result<u8, TaskError>>;
}

impl Plain for Service {
    #[pooled(pool = "library", crate = pools)]
    async fn run(self: Arc<Self>) -> u8 {
        self.0
    }
}

impl Service {
    /// Each attempt clones what is `Copy`, and what is unused.
    #[pooled(pool = "library", retry = 2, tenant = id, timeout = "1s", crate = pools)]
    pub async fn retried(self: Arc<Self>, id: u8, _text: String) -> Result<u8, String> {
        Ok(id)
    }
}

#[pools::scheduled(pool = "cpu", every = "1000d", crate = pools)]
async fn rarely() {
    std::future::ready(()).await;
}
