//! What every request works with.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::history::History;
use crate::config::ConfigError;
use crate::pool::Pool;
use crate::registry::Registry;

#[derive(Clone)]
pub(super) struct Service {
    pub registry: Registry,
    pub history: Arc<History>,
}

/// A request that is well formed, but cannot be carried out.
pub(super) struct Refusal(pub String);

impl From<ConfigError> for Refusal {
    fn from(error: ConfigError) -> Self {
        Self(error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, self.0).into_response()
    }
}

impl Service {
    pub fn new(registry: &Registry) -> Self {
        Self { registry: registry.clone(), history: Arc::new(History::new(registry)) }
    }

    /// Unlike `Registry::pool`, this does not put the pool in use, so a reload can still remove it.
    pub fn pool(&self, name: &str) -> Result<Pool, Refusal> {
        let pools = self.registry.pools();
        let found = pools.iter().find(|pool| pool.name() == name).cloned();
        found.ok_or_else(|| {
            let problem =
                crate::config::unknown_pool("the request", name, pools.iter().map(Pool::name));
            ConfigError::from(problem).into()
        })
    }

    /// Reading and changing pools takes locks, which an executor should not wait for.
    pub async fn answer<R: IntoResponse>(
        self,
        work: impl FnOnce(&Self) -> R + Send + 'static,
    ) -> Response {
        let response = tokio::task::spawn_blocking(move || work(&self).into_response()).await;
        response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }
}
