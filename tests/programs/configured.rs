//! The arguments of `#[main]`.

fn main() {}
