//! What a web service needs around its pools.

mod layer;
#[cfg(feature = "axum")]
mod response;

pub use layer::{ContextFuture, ContextLayer, ContextService};
