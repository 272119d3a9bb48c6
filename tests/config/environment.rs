use crate::{check, load, refused};

#[test]
fn case_dashes_and_single_underscores_are_folded() {
    for name in [
        "POOLS_MY_POOL__QUEUE__CAPACITY",
        "POOLS_MY_POOL_QUEUE_CAPACITY",
        "pools_my-pool__queue_capacity",
        "POOLS__MY_POOL__QUEUE__CAPACITY",
    ] {
        check(
            "pools: { my-pool: , my: }",
            &[(name, " 1_000\r")],
            "my-pool.queue.capacity=1000 my.queue.capacity=65536",
        );
    }
    check(
        "",
        &[("POOLS_IO__QUEUE_TIMEOUT", "2s"), ("POOLS_IO__THREADS__AFFINITY", "0-2, 5")],
        "io.queue_timeout=2s io.threads.affinity=0,1,2,5",
    );
}

#[test]
fn an_empty_variable_is_unset() {
    check(
        "",
        &[("POOLS_IO__MAX", ""), ("POOLS_PROFILE", " "), ("POOLS_TYPO__MAX", "")],
        "io.max=64",
    );
}

#[test]
fn ambiguity_is_an_error_unless_two_underscores_settle_it() {
    let text = "pools: { io: , io_threads_stack: { preset: fixed } }";
    refused(text, &[("POOLS_IO_THREADS_STACK_SIZE", "3")], &["could set", "two underscores"]);
    check(text, &[("POOLS_IO_THREADS_STACK__SIZE", "3")], "io_threads_stack.max=3");
    refused("pools: { a-b: , a_b: }", &[("POOLS_A_B__MAX", "3")], &["`a-b`", "`a_b`"]);
    refused(
        "",
        &[("POOLS_IO_MAX", "30"), ("POOLS_IO__MAX", "40")],
        &["set twice", "POOLS_IO_MAX", "POOLS_IO__MAX"],
    );
}

#[test]
fn a_preset_or_an_overflow_declares_a_pool_and_anything_else_is_a_typo() {
    check("", &[("POOLS_MAIL__PRESET", "fixed"), ("POOLS_MAIL__SIZE", "3")], "mail.max=3");
    check(
        "pools: { a: { rejection: { policy: overflow, to: Spare } } }",
        &[("POOLS_SPARE__MAX", "3")],
        "Spare.max=3",
    );
    check(
        "",
        &[
            ("POOLS_IO__REJECTION", "overflow"),
            ("POOLS_IO__REJECTION__TO", "spare"),
            ("POOLS_SPARE__MAX", "3"),
        ],
        "spare.max=3",
    );
    refused(
        "",
        &[("POOLS_OI__MAX", "3")],
        &["there is no pool `oi`", "did you mean `io`?", "POOLS_OI__MAX"],
    );
    refused("", &[("POOLS_IO_BULK__MAX", "3")], &["there is no pool `io_bulk`"]);
    refused("", &[("POOLS_IO__MXA", "3")], &["`io` has no key `mxa`", "did you mean `MAX`?"]);
    refused("", &[("POOLS_IO__CORE_POOL_SIZE", "3")], &["the key for that is `core`"]);
    refused("", &[("POOLS_ADMIN__PORT", "3")], &["`admin.listen`"]);
    refused("", &[("POOLS_POOLS__IO__MAX", "3")], &["did you mean POOLS_IO_MAX?"]);
    refused("", &[("POOLS_CPUS", "0")], &["POOLS_CPUS"]);
}

#[test]
fn service_links_are_ignored_and_other_strays_warn() {
    let links = [
        "SERVICE_HOST",
        "SERVICE_PORT",
        "PORT",
        "IO_SERVICE_PORT_HTTP",
        "ADMIN_PORT",
        "ADMIN_PORT_80_TCP_ADDR",
        "API_PORT_8080_TCP",
    ]
    .map(|name| format!("POOLS_{name}"));
    let variables: Vec<_> = links
        .iter()
        .map(|name| (name.as_str(), "tcp://localhost:80"))
        .chain([("POOLS_PROFIL", "prod")])
        .collect();
    assert_eq!(
        load("", &variables).unwrap().explain().notes,
        ["POOLS_PROFIL is not a setting, and is ignored; did you mean POOLS_PROFILE?"]
    );
}
