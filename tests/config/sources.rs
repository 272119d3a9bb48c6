//! Figments and embedded files.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pool_runtime::figment::Figment;
use pool_runtime::{ConfigErrorKind, Registry};

use crate::support::assert_mentions;
use crate::values;

#[test]
fn a_function_is_called_again_at_each_reload_and_its_panic_is_a_refusal() {
    let max = Arc::new(AtomicUsize::new(2));
    let figment = {
        let max = max.clone();
        move || Figment::new().merge(("pools.db.max", 12 / max.load(SeqCst)))
    };
    let registry = Registry::builder().figment(figment).build().unwrap();
    let db = registry.pool("db").unwrap();
    assert_eq!(db.stats().max, 6);
    max.store(0, SeqCst);
    assert_mentions(registry.reload().unwrap_err(), &["function panicked", "divide by zero"]);
    max.store(1, SeqCst);
    registry.reload().unwrap();
    assert_eq!(db.stats().max, 12);
}

#[test]
fn a_figment_that_cannot_be_read_again_cannot_be_watched() {
    let error = Registry::builder().figment(Figment::new().merge(("watch", true))).build();
    assert_mentions(error.unwrap_err(), &["the function that makes it"]);
}

const EMBEDDED: &str = "\
pools:
  io: { core: 1, max: 4, keep_alive: 5s }
  db: { max: 9, queue: { capacity: 10 } }
profiles:
  prod: { pools: { db: { max: 30 }, io: { max: 40 } } }
";

#[test]
fn an_embedded_file_stands_under_the_one_that_is_found() {
    let load = |text, profile| {
        let builder = Registry::builder().embed("pools.yaml", EMBEDDED).yaml(text);
        builder.env("POOLS_PROFILE", profile).build()
    };
    let registry = load("pools: { io: { max: 8 }, db: { core: 2 } }", "prod").unwrap();
    let found = values(&registry);
    let keys = ["io.max", "io.keep_alive", "io.rejection.policy", "db.max", "db.growth"];
    assert_eq!(keys.map(|key| &found[key]), ["8", "5s", "abort", "30", "queue_first"]);
    assert_mentions(registry.explain(), &["embedded: pools.yaml", "embedded pools.yaml:2:38"]);
    registry.reload_yaml("pools:").unwrap();
    assert_eq!(registry.pool("io").unwrap().stats().max, 40);

    for profile in ["", "prod"] {
        assert_eq!(values(&load(EMBEDDED, profile).unwrap()), values(&load("", profile).unwrap()));
    }
    let conflict = load("pools: { io: { core: 5 } }", "").unwrap_err();
    assert_mentions(conflict, &["--> pools.yaml:1:22", "embedded pools.yaml:2:23"]);
}

#[test]
fn a_refusal_has_a_kind_and_is_kept_until_a_reload_succeeds() {
    let registry = Registry::from_yaml("pools: { a: }").unwrap();
    registry.pool("a").unwrap();
    let cases = [
        ("pools: { a: { max: x } }", ConfigErrorKind::Invalid),
        ("", ConfigErrorKind::Unreadable),
        ("pools: { a: { rejection: { policy: overflow, to: b } } }", ConfigErrorKind::UnknownPool),
        ("pools: { a: { queue: priority } }", ConfigErrorKind::NeedsRestart),
        ("pools:", ConfigErrorKind::InUse),
    ];
    for (text, kind) in cases {
        let error = registry.reload_yaml(text).unwrap_err();
        assert_eq!((error.kind(), error.problems().len()), (kind, 1), "{error}");
        registry.set("a", [("max", Some("99"))], false).unwrap();
        assert_eq!(registry.refused_reload(), Some(error));
    }
    registry.reload_yaml("pools: { a: }").unwrap();
    registry.set("a", [("max", Some("x"))], false).unwrap_err();
    assert_eq!((registry.refused_reload(), registry.refused_reloads()), (None, 5));
}

#[test]
fn lowering_max_below_core_says_what_to_set() {
    let registry = Registry::from_yaml("pools: { a: { core: 8 }, b: { preset: fixed, size: 8 } }");
    for pool in ["a", "b"] {
        let error = registry.as_ref().unwrap().set(pool, [("max", Some("2"))], false).unwrap_err();
        assert_mentions(error, &["set `core=2` as well, or a `max` of at least 8"]);
    }
}
