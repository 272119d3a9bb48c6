//! A program in which every kind of annotation is wrong.

use pool_runtime::{Pool, Ticket, pooled, rejection_handler, scheduled};

#[pooled(pool = "oi")]
fn misspelt() {}

#[pooled(pool = "io", priority = 1, delay = std::time::Duration::ZERO, queue_timeout = "5")]
fn demanding() {}

#[scheduled(cron = "at noon", name = "twin")]
fn first() {}

#[scheduled(every = "30", name = "twin")]
fn second() {}

#[rejection_handler(name = "same")]
fn one(_: Ticket, _: &Pool) {}

#[rejection_handler(name = "same")]
fn other(_: Ticket, _: &Pool) {}

#[rejection_handler]
fn abort(_: Ticket, _: &Pool) {}

pub trait Declares {
    #[pooled(pool = "nowhere")]
    fn declared();
}

#[pool_runtime::main]
fn main() {
    println!("main began");
    drop((misspelt(), demanding(), test_library::locked(7.into())));
}
