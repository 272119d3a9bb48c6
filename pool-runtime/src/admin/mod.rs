//! An HTTP endpoint for metrics, status, live changes and a dashboard.
//!
//! [`init`](crate::init) starts it if `admin.listen` is set. It has a thread of its own, so it
//! answers while every pool is saturated. [`router`] mounts it in your own server instead.

mod guard;
mod routes;
mod server;
mod status;

pub use routes::router;
pub(crate) use server::{Endpoint, bind};
