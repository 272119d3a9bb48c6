use crate::support::assert_mentions;
use crate::{load, refused};

#[test]
fn problems_come_together_each_with_its_line() {
    let error = load(
        "pools:\n  größe:\n    keep_alive: 60\n    qeue: array\n",
        &[("POOLS_IO__MAX", "many")],
    )
    .unwrap_err();
    let expected = "\
error: `keep_alive`: `60` needs a unit, as in `60s` or `60ms`
 --> pools.yaml:3:17
  |
3 |     keep_alive: 60
  |                 ^^

error: unknown key `qeue`
 --> pools.yaml:4:5
  |
4 |     qeue: array
  |     ^^^^
";
    assert!(error.to_string().starts_with(expected), "{error}");
    assert_eq!(error.problems().len(), 3);
    assert_mentions(
        error,
        &["did you mean `queue`?", "`many` is not a count", "--> POOLS_IO__MAX"],
    );
}

#[test]
fn each_mistake_in_a_pool_is_named_with_its_fix() {
    let cases = [
        ("corePoolSize: 4", "the key for that is `core`"),
        ("keepAlive: 4s", "the key for that is `keep_alive`"),
        ("queue-capacity: 4", "`queue: { capacity: ... }`"),
        ("capacity: 4", "`queue: { capacity: ... }`"),
        ("threads: 4", "use `core` and `max`"),
        ("max: 1, max: 2", "duplicate"),
        ("keep_alive: 1s, keep-alive: 2s", "`keep_alive` is set twice"),
        ("max: 0", "at least 1 thread"),
        ("core: -1", "whole number"),
        ("core: 2.5", "whole number"),
        ("max: 1.000", "not a count"),
        ("max: '1,000'", "not a count"),
        ("core: cpu * 2", "`cpus * 2`"),
        ("max: [1]", "a single value"),
        ("max: ''", "is empty"),
        ("max: ", "is empty"),
        ("queue: 100", "`queue: { capacity: 100 }`"),
        ("preset: fixed, growth: auto", "set `max`"),
        ("preset: fixed, size: 4, max: 2", "change its `size`"),
        ("threads: { name: io-{n} }", "in quotes"),
        ("keep_alive: -5s", "not a duration"),
        ("keep_alive: '1,000ms'", "not a duration"),
        ("keep_alive: 0s, core_timeout: true", "above zero"),
        ("queue_timeout: 0s", "write `none`"),
        ("prestart: maybe", "`true` or `false`"),
        ("growth: thread_first", "did you mean `threads_first`?"),
        ("growth: auto", "set `max`"),
        ("rejection: caler_runs", "did you mean `caller_runs`?"),
        ("rejection: overflow", "to: <pool>"),
        ("rejection: { policy: overflow, to: oi }", "did you mean `io`?"),
        ("rejection: { policy: overflow, to: a }", "a -> a"),
        ("rejection: { policy: abort, timeout: 1s }", "only to the policy `block`"),
        ("queue: synchronous, rejection: discard_oldest", "no oldest task"),
        ("queue: { kind: synchronous, capacity: 5 }", "`synchronous` does not"),
        ("queue: { capacity: 0 }", "`queue: synchronous`"),
        ("queue: { fair: true }", "`array` and `synchronous`"),
        ("size: 4", "only to the presets"),
        ("preset: fixed, size: 4, core: 1, max: 2", "`size` has no effect"),
        ("preset: single, max: 2", "one task at a time"),
        ("preset: single, queue: priority", "one task at a time"),
        ("preset: work_stealing, queue: priority", "keeps no order"),
        ("threads: { name: 'io-%d' }", "`{pool}` and `{n}`"),
        ("threads: { name: {pool} }", "needs quotes"),
        ("threads: { stack_size: 512 }", "`64KiB`"),
        ("threads: { priority: 11 }", "1 to 10"),
        ("threads: { affinity: 3-1 }", "list of CPUs"),
    ];
    for (keys, mention) in cases {
        refused(&format!("pools:\n  a: {{ {keys} }}"), &[], &[mention, "pools.yaml:2:"]);
    }
}

#[test]
fn each_mistake_in_a_file_is_named_with_its_fix() {
    let cases = [
        ("pools:\n\tio:\n\t\tmax: 4\n", "indented with a tab", 2),
        ("pools:\n  io:\n    core: 1\n\tmax: 4\n", "indented with a tab", 4),
        ("pools:\n\u{a0}\u{a0}io:\n    max: 4\n", "no-break space", 2),
        ("pools:\n  io:\n    max:4\n", "a colon and a space", 3),
        ("pools:\n  io:\n  max: 8\n", "indent this line further", 3),
        ("pools:\n  IO: { max: 1 }\n", "only in letter case", 2),
        ("schedules:\n  sweep: false\n", "`{ enabled: false }`", 2),
        ("schedules:\n  sweep:\n    cron: */5 * * * *\n", "in quotes", 3),
        ("schedules:\n  sweep: { cron: '0 0 0 * * * 2020' }\n", "six with seconds first", 2),
        ("pools:\n  - io\n", "without a leading `-`", 2),
        ("pools: { io: { max: 4 }\n", "unclosed", 1),
        ("pools:\n  io:\n  io:\n", "duplicate", 3),
        ("pool:\n  io:\n", "did you mean `pools`?", 1),
        ("io:\n  max: 4\n", "put it under `pools:`", 1),
        ("pools:\n  defaults:\n", "reserved", 2),
        ("pools:\n  cpus:\n", "reserved", 2),
        ("pools:\n  \"a\\u001b[2J\":\n", "`a\\u{1b}[2J` cannot name a pool", 2),
        ("profiles:\n  unused:\n    pools: { io: { max: x } }\n", "not a count", 3),
        (
            "pools:\n  a: { rejection: { policy: overflow, to: b } }\n  b: { rejection: { policy: overflow, to: a } }\n",
            "a -> b -> a",
            2,
        ),
    ];
    for (text, mention, line) in cases {
        refused(text, &[], &[mention, &format!("pools.yaml:{line}:")]);
    }
    refused("pools:\n---\npools: { a: }\n", &[], &["document"]);
    refused(
        "profiles: { prod: }",
        &[("POOLS_PROFILE", "prd")],
        &["no profile `prd`", "did you mean `prod`?", "POOLS_PROFILE"],
    );
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("pools.yaml");
    let error = || pool_runtime::Registry::builder().file(&path).build().unwrap_err();
    assert_mentions(error(), &["cannot read", "pools.yaml"]);
    std::fs::write(&path, b"\xff\xfep\0o\0").unwrap();
    assert_mentions(error(), &["save it as UTF-8"]);
}

#[test]
fn the_token_is_never_shown() {
    const SECRET: &str = "s3cret-s3cret-s3cret";
    let texts = [
        "admin: { token: @, listen: x }",
        "admin: { tokn: @ }",
        "admin:\n  token: @ : [",
        "admin: { token: @ with space }",
        "{ admin: { token: @ }, wach: 1 }",
        "admin:\n  token:@",
    ];
    for text in texts {
        let error = load(&text.replace('@', SECRET), &[]).unwrap_err().to_string();
        assert!(!error.contains("s3cret"), "{error}");
    }
    let registry = load("", &[("POOLS_ADMIN__TOKEN", SECRET)]).unwrap();
    assert!(!format!("{0} {0:?} {registry:?}", registry.explain()).contains("s3cret"));
    assert!(
        !load("", &[("POOLS_ADMIN__TOKN", SECRET)]).unwrap_err().to_string().contains("s3cret")
    );
    refused("", &[("POOLS_ADMIN__TOKEN", "short")], &["at least 16"]);
    assert_mentions(
        load("admin: { listen: 0.0.0.0:9100 }", &[]).unwrap_err(),
        &["beyond loopback, which needs a token"],
    );
}
