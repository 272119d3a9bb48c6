//! The keys for deadlines, tenants, rates and retries.

use pool_runtime::{Pool, Settings};

use crate::support::{assert_mentions, secs};
use crate::{check, refused};

#[test]
fn they_come_from_the_file_and_the_environment_and_none_lifts_a_limit() {
    let text = "pools: { a: { timeout: 2s, per_tenant: { running: cpus / 2, queued: 100 }, per_key: { queued: 7 }, rate: { limit: 100/s, burst: 20 }, backoff: { first: 1m } }, b: { rate: 30/m, backoff: { max: 5ms } } }";
    check(
        text,
        &[],
        "a.timeout=2s a.per_tenant.running=2 a.per_tenant.queued=100 a.per_key.queued=7 a.rate.limit=100/s a.rate.burst=20 a.backoff.max=1m b.rate.limit=30/m b.rate.burst=1 b.backoff.first=5ms io.backoff.first=100ms io.backoff.max=10s",
    );
    check(
        text,
        &[
            ("POOLS_A__RATE", "none"),
            ("POOLS_A_TIMEOUT", "none"),
            ("POOLS_A__PER_KEY__QUEUED", "none"),
        ],
        "a.rate.limit=none a.rate.burst= a.timeout=none a.per_key.queued=none",
    );
}

#[test]
fn a_bad_value_gets_one_error() {
    let cases = [
        ("rate: 0/s", "no task would start"),
        ("rate: 100", "`100/s`"),
        ("rate: 100/0s", "longer than zero"),
        ("rate: 100/fortnight", "not a rate"),
        ("rate: { burst: 5 }", "only to a pool with a rate"),
        ("rate: { limit: 1/s, burst: 0 }", "from 1 to"),
        ("per_tenant: { running: 0 }", "write `none`"),
        ("per_key: { running: 2 }", "unknown key"),
        ("timeout: 0s", "write `none`"),
        (
            "backoff: { first: 2s, max: 1s }",
            "`backoff.first` (2s) is longer than `backoff.max` (1s)",
        ),
    ];
    for (keys, mention) in cases {
        refused(&format!("pools:\n  a: {{ {keys} }}"), &[], &[mention, "pools.yaml:2:"]);
    }
}

#[test]
fn a_variable_that_ends_in_timeout_or_max_means_the_plainer_key() {
    let text = "pools: { a: { rejection: block }, a_queue: , a_rejection: , a_backoff: }";
    for name in ["POOLS_A__QUEUE_TIMEOUT", "POOLS_A_QUEUE_TIMEOUT"] {
        check(text, &[(name, "2s")], "a.queue_timeout=2s a.timeout=none a_queue.timeout=none");
    }
    check(text, &[("POOLS_A_REJECTION_TIMEOUT", "2s")], "a.rejection.timeout=2s");
    check(text, &[("POOLS_A_BACKOFF_MAX", "9")], "a_backoff.max=9");
    check(text, &[("POOLS_A_QUEUE__TIMEOUT", "2s")], "a_queue.timeout=2s");
    check(text, &[("POOLS_A__BACKOFF_MAX", "2s")], "a.backoff.max=2s");
}

#[test]
fn they_are_set_and_changed_in_code() {
    let builder = Pool::builder("a").timeout(secs(2)).rate(10, secs(1)).running_per_tenant(2);
    let pool = builder.queued_per_tenant(3).queued_per_key(4).build().unwrap();
    let change = |settings| -> Vec<_> {
        pool.reconfigure(settings).unwrap().iter().map(ToString::to_string).collect()
    };
    assert_eq!(change(Settings::new().burst(5)), ["pools.a.rate.burst: 1 -> 5"]);
    let last = pool.events().pop().unwrap();
    assert_mentions(last, &["rate.burst: 1 -> 5"]);
    assert_eq!(
        change(Settings::new().timeout(None).queued_per_key(None).backoff(secs(1), secs(10))),
        [
            "pools.a.timeout: 2s -> none",
            "pools.a.per_key.queued: 4 -> none",
            "pools.a.backoff.first: 100ms -> 1s"
        ]
    );
    assert_eq!(change(Settings::new().no_rate()).len(), 2);
    assert_mentions(Pool::builder("a").rate(0, secs(1)).build().unwrap_err(), &["no task would"]);
}
