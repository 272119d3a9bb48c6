//! The four forms of `#[pooled]` with `retry`.

use std::ops::ControlFlow;
use std::pin::Pin;

use super::Pooled;
use crate::pool::{Options, Retry, Task, block_on_body};
use crate::task::{Body, Detached, Report, TaskError, WaitResult};

/// A `Result`. The trait is there for its message.
#[diagnostic::on_unimplemented(
    message = "`retry` runs a body again when it returns `Err`, but `{Self}` is not a `Result`",
    label = "return a `Result`, or remove `retry`"
)]
pub trait Fallible: Send + Sized {
    type Value;
    type Error;

    fn error(&self) -> Option<&Self::Error>;
    fn into_result(self) -> ResultOf<Self>;
    fn from_result(result: ResultOf<Self>) -> Self;
}

type ResultOf<R> = Result<<R as Fallible>::Value, <R as Fallible>::Error>;

impl<T: Send, E: Send> Fallible for Result<T, E> {
    type Value = T;
    type Error = E;

    fn error(&self) -> Option<&E> {
        self.as_ref().err()
    }

    fn into_result(self) -> Self {
        self
    }

    fn from_result(result: Self) -> Self {
        result
    }
}

/// `Clone`. The trait is there for its message.
#[diagnostic::on_unimplemented(
    message = "`retry` gives each attempt a clone of its arguments, but `{Self}` is not `Clone`",
    label = "derive `Clone`, or take an `Arc`"
)]
pub trait Repeatable {
    fn repeat(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Repeatable for T {
    fn repeat(&self) -> Self {
        self.clone()
    }
}

impl Pooled {
    pub fn clone_for_attempt<T: Repeatable>(argument: &T) -> T {
        argument.repeat()
    }

    pub fn submit_retried<R: Fallible + 'static>(
        &'static self,
        (options, retries): (Options, u32),
        task: impl FnMut() -> R + Send + 'static,
        retry_if: impl Fn(&R::Error) -> bool + Send + 'static,
        failure: impl Fn(&R) -> Option<String> + Send + 'static,
    ) -> Task<R> {
        self.submit_body(Some(&mut options.retries()), retry(retries, task, retry_if, failure))
    }

    pub fn execute_retried<R: Fallible + 'static>(
        &'static self,
        (options, retries): (Options, u32),
        task: impl FnMut() -> R + Send + 'static,
        retry_if: impl Fn(&R::Error) -> bool + Send + 'static,
        failure: impl Fn(&R) -> Option<String> + Send + 'static,
    ) -> Result<(), TaskError>
    where
        ResultOf<R>: Detached,
    {
        let body = retry(retries, task, retry_if, failure);
        self.pool(&mut None).0.execute_body(&self.site, Some(&mut options.retries()), body)
    }

    pub fn wait_retried<R: Fallible>(
        &'static self,
        (options, retries): (Options, u32),
        task: impl FnMut() -> R + Send,
        retry_if: impl Fn(&R::Error) -> bool + Send,
        failure: impl Fn(&R) -> Option<String> + Send,
    ) -> R
    where
        ResultOf<R>: WaitResult,
    {
        let body = retry(retries, task, retry_if, failure);
        let outcome =
            self.pool(&mut None).0.wait_as(&self.site, Some(&mut options.retries()), body);
        R::from_result(WaitResult::flatten(outcome.map(R::into_result)))
    }

    /// The future is boxed, since an opaque type would repeat the error about an `R` that is wrong.
    pub fn offload_retried<R: Fallible + 'static>(
        &'static self,
        (options, retries): (Options, u32),
        mut task: impl AsyncFnMut() -> R + Send + 'static,
        retry_if: impl Fn(&R::Error) -> bool + Send + 'static,
        failure: impl Fn(&R) -> Option<String> + Send + 'static,
    ) -> Pin<Box<dyn Future<Output = Result<R, TaskError>> + Send>> {
        let attempt = move |report: &mut Report| match block_on_body(task()) {
            Some(value) => {
                judge(value, report, &retry_if, &failure).map_break(Some).map_continue(Some)
            }
            None => ControlFlow::Break(None),
        };
        Box::pin(self.await_body(Some(options.retries()), Retry::new(retries, attempt)))
    }
}

fn retry<R: Fallible>(
    retries: u32,
    mut task: impl FnMut() -> R + Send,
    retry_if: impl Fn(&R::Error) -> bool + Send,
    failure: impl Fn(&R) -> Option<String> + Send,
) -> impl Body<Output = R> {
    Retry::new(retries, move |report: &mut Report| judge(task(), report, &retry_if, &failure))
}

/// Continues with a value that is worth another attempt.
fn judge<R: Fallible>(
    value: R,
    report: &mut Report,
    retry_if: impl Fn(&R::Error) -> bool,
    failure: impl Fn(&R) -> Option<String>,
) -> ControlFlow<R, R> {
    report.failure = failure(&value);
    match value.error().is_some_and(retry_if) {
        true => ControlFlow::Continue(value),
        false => ControlFlow::Break(value),
    }
}
