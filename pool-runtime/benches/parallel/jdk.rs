//! `ForkJoinPool`, in a warm JVM that runs a workload when asked.

use std::io::{BufRead, BufReader, Write};
use std::mem::DropGuard;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::table::Contender;

/// `None` if there is no `java` on `PATH`.
pub fn fork_join_pool(workload: &str, size: u64, workers: usize) -> Option<Contender<'static>> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/parallel/ForkJoin.java");
    let mut java = Command::new("java");
    java.args(["-XX:+UseParallelGC", "-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch", source]);
    java.args([workload, &size.to_string(), &workers.to_string()]);
    let mut child = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
    let mut lines = BufReader::new(child.stdout.take()?).lines();
    lines.next().expect("ForkJoin.java compiles and warms up").unwrap();
    // Waiting closes its input, which ends it.
    let child = DropGuard::new(child, |mut child| drop(child.wait()));
    let run = move || {
        writeln!(child.stdin.as_ref().unwrap()).unwrap();
        let [answer, nanos] = [(); 2].map(|()| lines.next().unwrap().unwrap().parse().unwrap());
        (answer, Duration::from_nanos(nanos))
    };
    Some(Contender("ForkJoinPool", Box::new(run)))
}
