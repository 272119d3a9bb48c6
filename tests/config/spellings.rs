use crate::{check, load, values};

const CLEAN: &str = "\
pools:
  io:
    core: 2
    max: 1000
    keep_alive: 90s
    queue:
      kind: array
      capacity: 10
    rejection: caller_runs
    threads:
      stack_size: 512KiB
      daemon: true
";

#[test]
fn a_file_as_people_save_it_loads_as_a_clean_one() {
    let edits = [
        ("pools:", "\u{feff}pools:"),
        ("\n", "\r\n"),
        ("\n", "   # a comment: with a colon\n\n"),
        ("pools:", "---\n$schema: x\nPools:"),
        ("true\n", "true"),
        ("true\n", "Yes\n...\n"),
        (
            "pools:\n  io:\n    core: 2",
            "x-base: &base { core: 2, max: 5 }\npools:\n  io:\n    <<: *base",
        ),
        ("1000", "\"1000\""),
        ("1000", "1_000"),
        ("1000", "' 1000 '"),
        ("1000", "1000.0"),
        ("core: 2", "core: CPUs / 2"),
        ("core: 2", "core:\t2"),
        ("keep_alive", "keep-alive"),
        ("keep_alive", "KEEP_ALIVE"),
        ("90s", "90 s"),
        ("90s", "1m30s"),
        ("90s", "1.5 Minutes"),
        ("90s", "90_000ms"),
        ("90s", "PT1M30S"),
        ("caller_runs", "CallerRuns"),
        ("caller_runs", "caller-runs"),
        ("caller_runs", "CallerRunsPolicy"),
        ("caller_runs", "{ policy: CALLER_RUNS }"),
        ("kind: array", "kind: ArrayBlockingQueue"),
        ("queue:\n      kind: array\n      capacity", "queue: array\n    queue.capacity"),
        ("512KiB", "512 kib"),
        ("512KiB", "524288"),
        ("    core: 2", "    core: 2\n    hooks: []"),
    ];
    let clean = values(&load(CLEAN, &[]).unwrap());
    assert_eq!((clean["io.keep_alive"].as_str(), clean["io.max"].as_str()), ("1m30s", "1000"));
    for (from, to) in edits {
        assert!(CLEAN.contains(from));
        assert_eq!(
            values(
                &load(&CLEAN.replace(from, to), &[])
                    .unwrap_or_else(|error| panic!("{to}: {error}"))
            ),
            clean,
            "{to}"
        );
    }
}

#[test]
fn empty_files_and_entries() {
    for text in [
        "",
        "\n",
        "# nothing\n",
        "\u{feff}",
        "---\n",
        "pools:\n",
        "pools: {}",
        "defaults:\nprofiles:\nschedules:\nadmin:\n",
    ] {
        check(text, &[], "io.max=64");
    }
    check("pools:\n  a:\n  b: {}\n  c: { queue: , threads: }", &[], "a.max=4 b.max=4 c.max=4");
}

#[test]
fn names_stay_as_they_are_written() {
    let text = "pools: { größe: { max: 3 }, 邮件: { max: 5 }, 007: { max: 7 }, no: { threads: { name: 1.50 } }, a.b: { max: 2 } }";
    check(
        text,
        &[("POOLS_邮件__MAX", "6"), ("POOLS_A_B__MAX", "9")],
        "größe.max=3 邮件.max=6 007.max=7 no.threads.name=1.50 a.b.max=9",
    );
}
