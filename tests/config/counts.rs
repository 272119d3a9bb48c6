use std::time::Duration;

use pool_runtime::{Pool, QueueKind, Rejection};

use crate::support::assert_mentions;
use crate::{check, load, refused};

#[test]
fn a_formula_that_no_machine_can_use_is_an_error() {
    let cases = [
        ("max: cpus / 0", "divides by zero"),
        ("max: 4 / 0", "divides by zero"),
        ("core: 'min(4, 1 / (cpus - cpus))'", "divides by zero"),
        ("queue: { capacity: 0 * (cpus / 0) }", "divides by zero"),
        ("max: cpus * 100_000", "over the limit of 10000 threads"),
        ("queue: { capacity: cpus * 1e10 }", "write `unbounded`"),
        ("max: '1e999'", "not a count"),
    ];
    for (keys, mention) in cases {
        refused(&format!("pools:\n  a: {{ {keys} }}"), &[], &[mention, "pools.yaml:2:"]);
    }
}

#[test]
fn a_formula_that_fails_only_here_is_kept_in_range_with_a_note() {
    let cases = [
        ("max: cpus / 8", "`max` of pool `a`: `cpus / 8` is 0 where `cpus` is 4, so 1 is used"),
        ("core: cpus - 6", "is -2 where `cpus` is 4, so 0 is used"),
        ("max: cpus * 5000", "is 20000 where `cpus` is 4, so 10000 is used"),
        ("max: 8 / (cpus - 4)", "divides by zero where `cpus` is 4, so 1 is used"),
        ("queue: { kind: array, capacity: cpus * 2e6 }", "so 4194304 is used"),
        ("per_key: { queued: cpus - 4 }", "so 1 is used"),
    ];
    for (keys, note) in cases {
        let notes = load(&format!("pools:\n  a: {{ {keys} }}"), &[]).unwrap().explain().notes;
        assert_eq!(notes.len(), 1, "{notes:?}");
        assert_mentions(&notes[0], &["pools.yaml:2:", note]);
    }
}

#[test]
fn explain_shows_where_a_formula_has_given_way() {
    let text = "pools: { a: { core: cpus * 2, max: 6 }, b: { core: 6, max: cpus } }";
    let explanation = load(text, &[]).unwrap().explain();
    assert_eq!(explanation.notes, [""; 0]);
    assert_mentions(explanation, &["6 (cpus * 2, lowered to max)", "6 (cpus, raised to core)"]);
}

#[test]
fn whole_numbers_may_be_written_as_helm_writes_them() {
    check(
        "pools: { a: { core: 7.0, max: 1E3, queue: { capacity: 1e+06 }, rate: 1e+06/s, threads: { priority: 7.0, stack_size: 1.048576e+06, affinity: [0.0, 1.0] } } }",
        &[("POOLS_CPUS", "2.0")],
        "a.core=7 a.max=1000 a.queue.capacity=1000000 a.rate.limit=1000000/s a.threads.priority=7 a.threads.affinity=0,1 cpu.max=2",
    );
    refused("pools: { a: { max: 1e-1 } }", &[], &["whole number"]);
}

#[test]
fn the_built_in_io_pool_can_grow_on_any_machine() {
    for (cpus, sizes) in [
        ("1", "io.core=2 io.max=64"),
        ("16", "io.core=32 io.max=64"),
        ("32", "io.core=64 io.max=128"),
        ("192", "io.core=384 io.max=768"),
    ] {
        check("", &[("POOLS_CPUS", cpus)], sizes);
    }
}

#[test]
fn values_from_code_are_checked_as_the_files_are_and_never_read_as_text() {
    let builder = || Pool::builder("a");
    let error =
        builder().max(0).stack_size(1).thread_priority(11).affinity(&[]).build().unwrap_err();
    assert_eq!(error.problems().len(), 4);
    assert_mentions(error, &["at least 1 thread", "`64KiB`", "1 to 10", "CPUs", "the builder"]);
    let custom = builder().queue(QueueKind::Custom("array".into())).build();
    assert_mentions(custom.unwrap_err(), &["unknown queue kind"]);

    let builder = builder().max(0).max(1).thread_name(" a ").keep_alive(Duration::MAX);
    let pool =
        builder.rejection(Rejection::Block { timeout: Some(Duration::MAX) }).build().unwrap();
    assert_eq!(pool.submit(crate::support::thread_name).join().unwrap(), " a ");
}
