//! An HTTP endpoint for metrics, status, history, controls and a dashboard.
//!
//! [`init`](crate::init) starts it if `admin.listen` is set. It has a thread of its own, so it
//! answers while every pool is saturated. [`router`] mounts it in your own server instead.

mod actions;
mod dashboard;
mod guard;
mod history;
mod routes;
mod server;
mod service;
mod views;

pub use routes::router;
pub(crate) use server::{Endpoint, bind};
