//! Code that must not compile. `misuse.rs` checks the errors.

#[rustfmt::skip]
mod arguments;
#[rustfmt::skip]
mod borrows;
#[rustfmt::skip]
mod fallback;
#[rustfmt::skip]
mod items;
#[rustfmt::skip]
mod parts;
#[rustfmt::skip]
mod retries;
#[rustfmt::skip]
mod scheduled;
#[rustfmt::skip]
mod types;
