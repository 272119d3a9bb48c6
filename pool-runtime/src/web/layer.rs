//! A context for each request of a tower service.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tower_layer::Layer;
use tower_service::Service;

use crate::task::{TaskContext, WithContext};

/// Gives each request a [`TaskContext`], and cancels it if the request is dropped before it has
/// its response. A server does that when the client goes away.
///
/// The deadline bounds the request's tasks, and so every wait for one. It does not interrupt a
/// handler that awaits something else. Tasks that are still going when the response is ready, as
/// for a streamed body, go on until the deadline.
///
/// ```
/// use pool_runtime::web::ContextLayer;
/// use std::time::Duration;
///
/// let routes: axum::Router = axum::Router::new()
///     .route("/", axum::routing::get(|| async { "hello" }))
///     .layer(ContextLayer::new().timeout(Duration::from_secs(2)));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct ContextLayer {
    timeout: Option<Duration>,
}

impl ContextLayer {
    /// A layer that cancels, but sets no deadline.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives each request a deadline, this long after it reaches the layer.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout) }
    }
}

impl<S> Layer<S> for ContextLayer {
    type Service = ContextService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        ContextService { inner, timeout: self.timeout }
    }
}

/// A service inside a [`ContextLayer`].
#[derive(Clone, Debug)]
pub struct ContextService<S> {
    inner: S,
    timeout: Option<Duration>,
}

impl<S: Service<Request>, Request> Service<Request> for ContextService<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = ContextFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let outer = TaskContext::current();
        let context = self.timeout.map_or_else(|| outer.child(), |it| outer.with_timeout(it));
        let unanswered = Unanswered(Some(context.clone()));
        ContextFuture { unanswered, inner: context.wrap(context.run(|| self.inner.call(request))) }
    }
}

pin_project_lite::pin_project! {
    /// The future of a [`ContextService`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct ContextFuture<F> {
        unanswered: Unanswered,
        #[pin]
        inner: WithContext<F>,
    }
}

impl<F: Future> Future for ContextFuture<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let response = ready!(this.inner.poll(cx));
        this.unanswered.0 = None;
        Poll::Ready(response)
    }
}

/// Cancels the context that it still holds when it is dropped.
#[derive(Debug)]
struct Unanswered(Option<TaskContext>);

impl Drop for Unanswered {
    fn drop(&mut self) {
        self.0.iter().for_each(TaskContext::cancel);
    }
}
