//! The JDK's pools, each in a warm JVM of its own that runs a workload when asked.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use crate::probes;
use crate::race::{Contender, Peers};
use crate::work::Work;
use crate::workloads::{Workload, per_task};

/// The JDK on `PATH`, if there is one.
pub fn version() -> Option<&'static str> {
    static VERSION: LazyLock<Option<String>> = LazyLock::new(|| {
        let output = Command::new("java").arg("--version").output().ok()?;
        Some(String::from_utf8(output.stdout).ok()?.lines().next()?.to_owned())
    });
    VERSION.as_deref()
}

struct Jvm {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
    warm: Vec<Workload>,
}

impl Jvm {
    fn start(kind: &str, workers: usize) -> Self {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/Jdk.java");
        let mut child = Command::new("java")
            .args([
                "-XX:+UseParallelGC",
                "-Xms1g",
                "-Xmx1g",
                "-XX:+AlwaysPreTouch",
                source,
                kind,
                &workers.to_string(),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("java ran a moment ago");
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        answers.next().expect("Jdk.java compiles and starts").unwrap();
        Self { child, answers, warm: Vec::new() }
    }

    fn ask(&mut self, workload: Workload, tasks: u64) -> f64 {
        let (name, number, work) = match workload {
            Workload::Detached(work, producers) => ("DETACHED", producers, work),
            Workload::Batches(work, batch) => ("BATCHES", batch, work),
            Workload::SlowestTrips => ("TRIPS", 99, Work::Clock),
            Workload::WakeUp(percentile) => ("WAKE_UP", percentile.into(), Work::Clock),
            Workload::SparseTrips => ("SPARSE_TRIPS", 50, Work::Clock),
            Workload::LightCpu => ("LIGHT", 0, Work::Nothing),
            Workload::Fork(n) => ("FORK", n, Work::Nothing),
            Workload::Timers(_) => ("TIMERS", 0, Work::Nothing),
            Workload::Lateness => ("LATENESS", 50, Work::Clock),
        };
        writeln!(self.child.stdin.as_ref().unwrap(), "{name} {tasks} {number} {}", work.words())
            .unwrap();
        self.answers.next().expect("the JVM's checks pass").unwrap().parse().unwrap()
    }

    fn run(&mut self, workload: Workload, tasks: u64) -> f64 {
        if !self.warm.contains(&workload) {
            self.warm.push(workload);
            // Long enough for the optimising compiler, which a light load would never reach.
            let hot = match workload {
                Workload::WakeUp(_) | Workload::SlowestTrips | Workload::SparseTrips => {
                    Workload::Batches(Work::Nothing, 1000)
                }
                Workload::LightCpu => Workload::Detached(Work::Nothing, 1),
                other => other,
            };
            let (started, mut size) =
                (std::time::Instant::now(), tasks.next_multiple_of(hot.unit()));
            while started.elapsed().as_millis() < 500 {
                let each = self.ask(hot, size);
                size = hot
                    .fixed_size()
                    .unwrap_or((5e7 / each) as u64 + 1)
                    .next_multiple_of(hot.unit());
            }
        }
        let process = self.child.id().to_string();
        let before = (workload == Workload::LightCpu).then(|| probes::threads(&process, "").cpu);
        let answer = self.ask(workload, tasks);
        before.map_or(answer, |before| per_task(probes::cpu_since(&process, before), tasks))
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

/// One contender for each of these kinds of pool, if there is a JDK.
pub fn pools(kinds: &[&str], workers: usize) -> Vec<Contender> {
    let start = |kind: &&str| {
        let mut jvm = Jvm::start(kind, workers);
        Contender::new("JDK", move |workload, tasks| jvm.run(workload, tasks))
    };
    kinds
        .iter()
        .filter(|_| Peers::wanted() == Peers::All && version().is_some())
        .map(start)
        .collect()
}

pub fn all(workers: usize) -> Vec<Contender> {
    pools(&["LINKED", "ARRAY", "TRANSFER", "FORK_JOIN"], workers)
}
