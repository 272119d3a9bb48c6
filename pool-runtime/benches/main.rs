//! `cargo bench` runs the main sections. `cargo bench -- all`, or a list of names, runs others.

mod jdk;
mod ours;
mod peers;
mod probes;
mod race;
mod work;
mod workloads;

mod sections {
    pub mod commands;
    pub mod features;
    pub mod forks;
    pub mod memory;
    pub mod operations;
    pub mod service;
    pub mod sizing;
    pub mod throughput;
    pub mod timers;
}

use sections::*;

/// Each section's name, and whether it runs by default.
const SECTIONS: &[(&str, bool, fn())] = &[
    ("core", true, throughput::core),
    ("light", true, throughput::light),
    ("memory", true, memory::memory),
    ("queues", true, throughput::queues),
    ("forks", true, forks::forks),
    ("timers", true, timers::timers),
    ("sized", false, throughput::sized),
    ("overhead", false, features::overhead),
    ("auto", false, sizing::auto),
    ("overload", false, sizing::overload),
    ("wide", false, throughput::wide),
    ("busy", false, throughput::busy),
    ("features", false, features::features),
    ("operations", false, operations::operations),
    ("commands", false, commands::commands),
    // Last, because it installs a `tracing` subscriber.
    ("service", true, service::service),
];

fn main() {
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names: Vec<_> = SECTIONS.iter().map(|(name, ..)| *name).collect();
    if let Some(unknown) =
        asked.iter().find(|word| *word != "all" && !names.contains(&word.as_str()))
    {
        eprintln!("there is no section `{unknown}`; choose from all, {}", names.join(", "));
        std::process::exit(2);
    }
    ours::configure();
    println!("{} CPUs; JDK: {}", probes::cpus(), jdk::version().unwrap_or("none on PATH"));
    for (name, by_default, run) in SECTIONS {
        if asked.iter().any(|word| word == name || word == "all")
            || (asked.is_empty() && *by_default)
        {
            println!("\n## {name}\n");
            run();
        }
    }
}
