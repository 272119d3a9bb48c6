//! The controller against a model of a machine, from 2 to 128 cores.

use super::TICK;
use super::controller::{Bounds, Controller, Sample};

const MAX: usize = 4096;
const TICKS_A_SECOND: usize = 10;

/// Times are in seconds for each task.
#[derive(Clone, Copy, Debug)]
struct Load {
    computes: f64,
    waits: f64,
    /// How many tasks the thing that they wait for serves at once.
    permits: f64,
}

const COMPUTING: Load = Load { computes: 200e-6, waits: 0.0, permits: f64::INFINITY };
const SLEEPING: Load = Load { computes: 2e-6, waits: 1e-3, permits: f64::INFINITY };
const MIXED: Load = Load { computes: 200e-6, waits: 1e-3, permits: f64::INFINITY };

impl Load {
    fn limited(permits: usize) -> Self {
        Self { permits: permits as f64, ..SLEEPING }
    }

    fn rate(self, cpus: usize, threads: usize) -> f64 {
        (threads as f64 / (self.computes + self.waits))
            .min(cpus as f64 / self.computes)
            .min(self.permits / self.waits)
    }

    /// The fewest threads that give all the throughput there is.
    fn best_size(self, cpus: usize) -> usize {
        (cpus..=MAX)
            .find(|&threads| self.rate(cpus, threads) >= 0.99 * self.rate(cpus, MAX))
            .unwrap()
    }
}

struct Machine {
    controller: Controller,
    cpus: usize,
    size: usize,
    seed: u64,
    /// Whether the system says how threads spend their time.
    has_ratio: bool,
    /// Whether the host takes the CPUs for most of the next tick, and bills that as computing.
    stalls: bool,
}

impl Machine {
    fn new(cpus: usize, seed: u64) -> Self {
        let controller = Controller::default();
        Self { controller, cpus, size: cpus, seed, has_ratio: true, stalls: false }
    }

    fn tick(&mut self, sample: Sample) {
        let (controller, decision) =
            self.controller.next(Bounds { min: self.cpus, max: MAX, cpus: self.cpus }, sample);
        (self.controller, self.size) =
            (controller, decision.map_or(self.size, |decision| decision.size));
    }

    /// The share of the best throughput over these seconds, and the mean and most threads.
    fn run(&mut self, load: Load, seconds: usize) -> (f64, usize, usize) {
        let (ticks, mut rates, mut sizes) = (seconds * TICKS_A_SECOND, 0.0, Vec::new());
        for _ in 0..ticks {
            self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let noise = 0.98 + 0.04 * (self.seed >> 40) as f64 / f64::from(1 << 24);
            let noise = noise * if std::mem::take(&mut self.stalls) { 0.15 } else { 1.0 };
            let rate = load.rate(self.cpus, self.size);
            // A queue for a permit looks like waiting; a queue for a CPU does not.
            let queues = rate >= load.permits / load.waits;
            let waits = if queues { self.size as f64 / rate - load.computes } else { load.waits };
            rates += rate;
            sizes.push(self.size);
            let completed = (rate * noise * TICK.as_secs_f64()) as u64;
            let wait_ratio = self.has_ratio.then_some(noise * waits / load.computes);
            self.tick(Sample {
                size: self.size,
                elapsed: TICK,
                completed,
                active: self.size,
                backlogged: true,
                wait_ratio,
            });
        }
        (
            rates / ticks as f64 / load.rate(self.cpus, MAX),
            sizes.iter().sum::<usize>() / ticks,
            *sizes.iter().max().unwrap(),
        )
    }
}

fn machines() -> impl Iterator<Item = Machine> {
    [2, 3, 4, 8, 16, 48, 128]
        .into_iter()
        .flat_map(|cpus| (0..10).map(move |seed| Machine::new(cpus, seed)))
}

#[track_caller]
fn assert_settles(machine: &mut Machine, load: Load, within: usize) {
    machine.run(load, within);
    let ((share, _, most), best) = (machine.run(load, 60), load.best_size(machine.cpus));
    assert!(
        share >= 0.9 && most <= 2 * best,
        "{share} of the best with up to {most} threads for {best}, on {} CPUs: {load:?}",
        machine.cpus
    );
}

#[test]
fn it_finds_each_loads_size_in_three_seconds_and_stays() {
    for load in [
        |_| COMPUTING,
        |_| SLEEPING,
        |_| MIXED,
        |cpus| Load::limited(4 * cpus),
        |cpus| Load::limited(5 * cpus + 3),
    ] {
        machines().for_each(|mut machine| {
            let load = load(machine.cpus);
            assert_settles(&mut machine, load, 3);
        });
    }
}

#[test]
fn computing_never_attracts_threads() {
    machines().for_each(|mut machine| assert!(machine.run(COMPUTING, 600).2 <= 2 * machine.cpus));
}

#[test]
fn it_follows_a_changing_load_down_and_up() {
    for mut machine in machines() {
        for load in
            [SLEEPING, COMPUTING, MIXED, SLEEPING, Load::limited(4 * machine.cpus), SLEEPING, MIXED]
        {
            assert_settles(&mut machine, load, 10);
        }
    }
}

#[test]
fn a_stall_of_the_machine_costs_no_threads() {
    for load in [SLEEPING, MIXED] {
        for mut machine in machines() {
            machine.run(load, 3);
            for _ in 0..20 {
                machine.stalls = true;
                let (share, ..) = machine.run(load, 3);
                assert!(share >= 0.9, "{share} on {} CPUs: {load:?}", machine.cpus);
            }
        }
    }
}

#[test]
fn a_saturated_downstream_does_not_draw_it_up_in_an_hour() {
    let mut machine = Machine::new(2, 7);
    machine.run(Load::limited(8), 3);
    assert!(machine.run(Load::limited(8), 3600).2 <= 16);
}

#[test]
fn throughput_alone_is_enough_where_times_cannot_be_read() {
    for load in [COMPUTING, MIXED, SLEEPING] {
        assert_settles(&mut Machine { has_ratio: false, ..Machine::new(8, 7) }, load, 3);
    }
}

#[test]
fn threads_are_given_back_when_nothing_waits() {
    let mut machine = Machine::new(2, 7);
    machine.run(SLEEPING, 3);
    for _ in 0..2 * TICKS_A_SECOND {
        machine.tick(Sample {
            size: machine.size,
            elapsed: TICK,
            completed: 500,
            active: 6,
            backlogged: false,
            wait_ratio: Some(500.0),
        });
    }
    assert_eq!(machine.size, 9);
}
