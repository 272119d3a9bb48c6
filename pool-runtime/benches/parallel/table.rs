//! Runs contenders in turn, round after round, and prints their medians as a Markdown table.

use std::time::{Duration, Instant};

const ROUNDS: usize = 9;
/// Lets the last contender's threads stop spinning.
const PAUSE: Duration = Duration::from_millis(5);

/// A column's name, and a run that returns its answer and its time. The best of the contenders that
/// share a name is shown.
pub struct Contender<'a>(pub &'static str, pub Box<dyn FnMut() -> (u64, Duration) + 'a>);

impl<'a> Contender<'a> {
    pub fn new(name: &'static str, mut run: impl FnMut() -> u64 + 'a) -> Self {
        let timed = move || {
            let started = Instant::now();
            (run(), started.elapsed())
        };
        Self(name, Box::new(timed))
    }
}

#[derive(Default)]
pub struct Table {
    has_heading: bool,
}

impl Table {
    /// The first contender is the plain loop, and the second is ours. Times are divided by `units`.
    pub fn row<'a>(
        &mut self,
        (label, workers): (&str, usize),
        units: u64,
        contenders: impl FnOnce() -> Vec<Contender<'a>>,
    ) {
        let label = format!("{label}, {workers} worker{}", if workers == 1 { "" } else { "s" });
        if !std::env::args().skip(1).all(|word| word == "--bench" || label.contains(&word)) {
            return;
        }
        let mut columns: Vec<(&str, f64)> = Vec::new();
        for (name, time) in medians(&mut contenders()) {
            let nanos = time.as_nanos() as f64 / units as f64;
            match columns.iter_mut().find(|(other, _)| *other == name) {
                Some((_, best)) => *best = best.min(nanos),
                None => columns.push((name, nanos)),
            }
        }
        if !std::mem::replace(&mut self.has_heading, true) {
            let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
            println!("\n| ns | {} | best peer / ours |", names.join(" | "));
            println!("|---{}|", "|--:".repeat(names.len() + 1));
        }
        let show = |&(_, nanos): &(_, f64)| format!("{nanos:.*}", usize::from(nanos < 99.95));
        let cells: Vec<_> = columns.iter().map(show).collect();
        let best = columns[2..].iter().map(|(_, nanos)| *nanos).fold(f64::MAX, f64::min);
        println!("| {label} | {} | {:.2} |", cells.join(" | "), best / columns[1].1);
    }
}

fn medians(contenders: &mut [Contender]) -> Vec<(&'static str, Duration)> {
    let (expected, _) = contenders[0].1();
    let mut times = vec![Vec::new(); contenders.len()];
    // The first round is a warm-up, and each starts with a different contender.
    for round in 0..=ROUNDS {
        for index in
            (0..contenders.len()).map(|turn| (turn + round) % times.len()).collect::<Vec<_>>()
        {
            std::thread::sleep(PAUSE);
            let Contender(name, run) = &mut contenders[index];
            let (answer, time) = run();
            assert_eq!(answer, expected, "{name} gave a wrong answer");
            times[index].extend((round > 0).then_some(time));
        }
    }
    times.iter_mut().for_each(|times| times.sort());
    contenders.iter().zip(times).map(|(it, times)| (it.0, times[ROUNDS / 2])).collect()
}
