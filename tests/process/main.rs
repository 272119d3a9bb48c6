//! Whole programs: startup, exit, signals, the watcher, the admin endpoint, `poolctl`, the examples.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod admin;
mod ending;
mod examples;
mod exit;
mod external;
mod poolctl;
mod program;
mod startup;
mod watch;
