//! A [`TaskError`] as an HTTP response.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::report;
use crate::task::TaskError;

/// | Error | Status |
/// |---|---|
/// | `Rejected`, `Discarded`, `Expired`, `ShutDown` | 503 with `Retry-After: 1`: the task never started |
/// | `Cancelled` | 503 |
/// | `TimedOut` | 504 |
/// | `Panicked`, `Deadlock` | 500, and the error is logged |
///
/// The body is only the status's name. The error is in the response's extensions, for a logging
/// layer.
impl IntoResponse for TaskError {
    fn into_response(self) -> Response {
        let (status, may_repeat) = match self {
            Self::Rejected(_) | Self::Discarded(_) | Self::Expired(_) | Self::ShutDown(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, true)
            }
            Self::Cancelled(_) => (StatusCode::SERVICE_UNAVAILABLE, false),
            Self::TimedOut(_) => (StatusCode::GATEWAY_TIMEOUT, false),
            Self::Panicked(_) | Self::Deadlock(_) => {
                report::error(&self);
                (StatusCode::INTERNAL_SERVER_ERROR, false)
            }
        };
        let mut response = (status, status.canonical_reason().unwrap_or_default()).into_response();
        if may_repeat {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response.extensions_mut().insert(self);
        response
    }
}
