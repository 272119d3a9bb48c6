//! A program that gets into trouble when it is told to.

fn main() {}
