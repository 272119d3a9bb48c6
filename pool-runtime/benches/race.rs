//! Runs contenders in turn, round after round, and prints one row of a table.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::workloads::Workload;
use crate::{probes, work};

pub const OURS: &str = "ours";
const ROUNDS: usize = 7;
/// Each contender gets as many tasks as it can do in about this time.
const RUN: Duration = Duration::from_millis(50);
/// A setting this many times slower than its pool's best in the trial runs is left out.
const HOPELESS: f64 = 3.0;

/// Who runs beside us. Fewer make a profile easier to read.
#[derive(PartialEq)]
pub enum Peers {
    All,
    Rust,
    None,
}

impl Peers {
    pub fn wanted() -> Self {
        match std::env::var("BENCH_PEERS").as_deref() {
            Err(_) => Self::All,
            Ok("rust") => Self::Rust,
            Ok("none") => Self::None,
            Ok(other) => panic!("`BENCH_PEERS` is `rust` or `none`, not `{other}`"),
        }
    }
}

/// Threads that never sleep, and share each CPU with a contender.
#[derive(Clone, Copy)]
pub enum Neighbours {
    /// One, which keeps the CPU for whole time slices.
    Computing,
    /// Eight that yield every 10 us, as the idle workers of a spinning pool do.
    Yielding,
}

impl Neighbours {
    fn count(self) -> usize {
        probes::cpus() * if matches!(self, Self::Yielding) { 8 } else { 1 }
    }

    fn run_until(self, over: &AtomicBool) {
        while !over.load(Relaxed) {
            work::Work::Compute(10).run(0);
            if matches!(self, Self::Yielding) {
                std::thread::yield_now();
            }
        }
    }
}

pub struct Contender {
    /// Contenders in one column are settings of one pool, and the best is shown.
    pub column: &'static str,
    /// Runs this many tasks, and returns nanoseconds.
    run: Box<dyn FnMut(Workload, u64) -> f64>,
    neighbours: Option<Neighbours>,
}

impl Contender {
    pub fn new(column: &'static str, run: impl FnMut(Workload, u64) -> f64 + 'static) -> Self {
        Self { column, run: Box::new(run), neighbours: None }
    }

    pub fn beside(self, neighbours: Neighbours) -> Self {
        Self { neighbours: Some(neighbours), ..self }
    }

    fn time(&mut self, workload: Workload, tasks: u64) -> f64 {
        if !probes::await_quiet() {
            eprintln!("warning: other threads were busy when {} began a turn", self.column);
        }
        let over = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            if let Some(neighbours) = self.neighbours {
                for _ in 0..neighbours.count() {
                    scope.spawn(move || neighbours.run_until(over));
                }
            }
            // A failed check must stop them too.
            let nanos = catch_unwind(AssertUnwindSafe(|| (self.run)(workload, tasks)));
            over.store(true, Relaxed);
            nanos.unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    /// Warms up, and returns a number of tasks and what each then took.
    fn calibrate(&mut self, workload: Workload) -> (u64, f64) {
        if let Some(tasks) = workload.fixed_size() {
            return (tasks, self.time(workload, tasks));
        }
        let (mut tasks, mut best) = (64_u64.next_multiple_of(workload.unit()), f64::MAX);
        for _ in 0..4 {
            let each = self.time(workload, tasks);
            best = best.min(each);
            tasks = ((RUN.as_nanos() as f64 / each) as u64)
                .clamp(64, 100 * tasks)
                .next_multiple_of(workload.unit());
        }
        (tasks, best)
    }
}

/// `BENCH_ROWS` picks rows by their label, for profiling.
pub fn is_wanted(label: &str) -> bool {
    std::env::var("BENCH_ROWS").ok().is_none_or(|wanted| label.contains(&wanted))
}

pub fn quantile(mut values: Vec<f64>, quantile: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * quantile).round() as usize]
}

pub fn show(nanos: f64) -> String {
    if nanos < 99.95 { format!("{nanos:.1}") } else { format!("{nanos:.0}") }
}

/// One column's figures: the median, lowest and highest of its best setting.
pub struct Figures {
    pub column: &'static str,
    pub median: f64,
    range: (f64, f64),
}

impl std::fmt::Display for Figures {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}-{})", show(self.median), show(self.range.0), show(self.range.1))
    }
}

/// The figures of each column, and the median time of a ping-pong between the rounds.
pub fn measure(workload: Workload, contenders: &mut [Contender]) -> (Vec<Figures>, Option<f64>) {
    let trials: Vec<_> =
        contenders.iter_mut().map(|it| (it.column, it.calibrate(workload))).collect();
    let hopeful = |index: usize| {
        let (column, (_, each)) = trials[index];
        trials.iter().all(|(other, (_, best))| *other != column || each < best * HOPELESS)
    };
    let mut order: Vec<_> = (0..contenders.len()).filter(|&index| hopeful(index)).collect();
    let (mut results, mut floors) = (vec![Vec::new(); contenders.len()], Vec::new());
    for _ in 0..ROUNDS {
        floors.extend(probes::ping_pong());
        for &index in &order {
            results[index].push(contenders[index].time(workload, trials[index].1.0));
        }
        order.rotate_left(1);
    }
    let mut columns: Vec<Figures> = Vec::new();
    for (contender, runs) in contenders.iter().zip(results).filter(|(_, runs)| !runs.is_empty()) {
        let at = |share| quantile(runs.clone(), share);
        let figures =
            Figures { column: contender.column, median: at(0.5), range: (at(0.0), at(1.0)) };
        match columns.iter_mut().find(|other| other.column == figures.column) {
            Some(other) if figures.median < other.median => *other = figures,
            Some(_) => {}
            None => columns.push(figures),
        }
    }
    (columns, (!floors.is_empty()).then(|| quantile(floors, 0.5)))
}

/// A Markdown table. Its first contender is ours.
#[derive(Default)]
pub struct Table {
    /// Those of the first row, unless they are given.
    names: Vec<&'static str>,
    has_heading: bool,
}

impl Table {
    pub fn with_columns(names: &[&'static str]) -> Self {
        Self { names: names.to_vec(), has_heading: false }
    }

    pub fn row(&mut self, label: &str, workload: Workload, contenders: &mut [Contender]) {
        if !is_wanted(label) {
            return;
        }
        let (columns, floor) = measure(workload, contenders);
        if self.names.is_empty() {
            self.names = columns.iter().map(|it| it.column).collect();
        }
        let names = &self.names;
        if !std::mem::replace(&mut self.has_heading, true) {
            println!(
                "| ns: median (range) | {} | best other / ours | ping-pong |",
                names.join(" | ")
            );
            println!("|---{}|", "|--:".repeat(names.len() + 2));
        }
        let best = columns[1..].iter().map(|it| it.median).fold(f64::NAN, f64::min);
        let ratio = if best.is_nan() {
            "-".to_owned()
        } else {
            format!("**{:.2}**", best / columns[0].median)
        };
        let figures = |name| columns.iter().find(|it| it.column == name).map(Figures::to_string);
        let cells: Vec<_> = names.iter().map(|&name| figures(name).unwrap_or("-".into())).collect();
        println!(
            "| {label} | {} | {ratio} | {} |",
            cells.join(" | "),
            floor.map_or_else(|| "-".to_owned(), show)
        );
    }
}
