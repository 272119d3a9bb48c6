use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{load, refused};

fn many_pools(count: usize) -> String {
    format!(
        "x-base: &base {{ max: 64, queue: array }}\npools:\n{}",
        (0..count).map(|n| format!("  p{n}: {{ <<: *base }}\n")).collect::<String>()
    )
}

#[test]
fn a_thousand_pools_load_and_start_no_threads() {
    let pools = load(&many_pools(1000), &[("POOLS_P999__MAX", "7")]).unwrap().pools();
    assert_eq!(
        (pools.len(), pools.iter().map(|pool| pool.stats().threads).sum::<usize>()),
        (1003, 0)
    );
    assert_eq!(pools.iter().filter(|pool| pool.stats().max == 7).count(), 1);
}

#[test]
fn input_past_a_limit_is_refused() {
    let aliases: String = (1..12)
        .map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect();
    refused(&format!("x-0: &a0 [lol]\n{aliases}"), &[], &["too deep or too large"]);
    refused(
        &format!("pools: {}{}", "[".repeat(100_000), "]".repeat(100_000)),
        &[],
        &["too deep or too large"],
    );
    refused(&"#".repeat(5 << 20), &[], &["4 MiB"]);
    refused(
        &format!("pools:\n{}", (0..10_001).map(|n| format!("  p{n}:\n")).collect::<String>()),
        &[],
        &["limit of 10000"],
    );
    refused("pools: { a: { max: 10001 } }", &[], &["limit of 10000 threads"]);
    refused(
        "pools: { a: { queue: { kind: array, capacity: 5_000_000 } } }",
        &[],
        &["at most 4194304"],
    );
    refused(
        "pools: { a: { queue: { kind: array, capacity: unbounded } } }",
        &[],
        &["use `linked`"],
    );
    refused(
        &format!("pools: {{ a: {{ max: {}1 }} }}", "(".repeat(10_000)),
        &[],
        &["200 characters"],
    );
    let mistakes = load(&many_pools(300).replace("<<: *base", "mx: 1"), &[]).unwrap_err();
    assert_eq!(mistakes.problems().last(), Some("and 250 more"));
}

/// A formula, and its value for four CPUs.
fn formula() -> impl Strategy<Value = (String, i64)> {
    let leaf =
        prop_oneof![Just(("cpus".to_owned(), 4)), (0..9_i64).prop_map(|n| (n.to_string(), n))];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (inner.clone(), 0..4, inner).prop_map(|((a, x), operator, (b, y))| match operator {
            0 => (format!("({a} + {b})"), x + y),
            1 => (format!("({a}-{b})"), x - y),
            2 => (format!("{a} * {b}"), x * y),
            _ => (format!("min({a}, {b})"), x.min(y)),
        })
    })
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_formula_has_its_arithmetic_value((text, value) in formula()) {
        let registry = load("pools: { a: }", &[("POOLS_A__CORE", &format!("{text} + 0 * cpus"))]).unwrap();
        prop_assert_eq!(registry.pool("a").unwrap().stats().core as i64, value.clamp(0, 10_000));
    }

    #[test]
    fn any_count_is_refused_or_in_range(text in "(cpus|min\\(|[-+*/()., _0-9]|\\PC){1,12}") {
        match load("", &[("POOLS_IO__MAX", &text)]) {
            Ok(registry) => prop_assert!((1..=10_000).contains(&registry.pool("io").unwrap().stats().max)),
            Err(error) => prop_assert!(error.to_string().contains("POOLS_IO__MAX")),
        }
    }

    #[test]
    fn any_variable_loads_or_is_explained(name in "(_|__|-|IO|MAX|QUEUE|PRESET|SCHEDULES|DEFAULTS|ADMIN|EVERY|PORT|İ|.){0,7}", value in "fixed|8|.{0,5}") {
        if let Err(error) = load("", &[(&format!("POOLS_{name}"), &value)]) {
            prop_assert!(error.problems().all(|problem| problem.starts_with("error: ")));
        }
    }

    #[test]
    fn any_text_loads_or_is_explained_in_plain_text(text in "(pools:|\n|\r|  |\t|io: |max: |[{}\\[\\],'\"&*!|>#-]|token:|é|\u{1b}|.){0,24}") {
        if let Err(error) = load(&text, &[]) {
            prop_assert!(!error.to_string().contains(|c: char| c.is_control() && c != '\n'), "{:?}", error.to_string());
        }
    }
}
