use serde_json::Value;

use crate::admin::incidents::{Troubled, one_thread};
use crate::program::{ROOT_FILE, TOKEN, program};
use crate::support::*;

#[test]
fn check_covers_every_profile_and_says_what_it_cannot_see() {
    let check = |text| program("poolctl").args("check").file("pools.yaml", text).run();
    assert_mentions(
        program("poolctl").args("check").env("POOLS_CONFIG", ROOT_FILE).run().expect(0, &[]).stdout,
        &["is right", "prod"],
    );
    check("pools: { a: { core: 4 } }\nprofiles: { small: { pools: { a: { max: 2 } } } }")
        .expect(1, &["under the profile `small`", "greater than `max`"]);
    check("pools: { a: { rejection: caler_runs } }").expect(1, &["did you mean `caller_runs`?"]);
    let unseen =
        check("pools: { a: { rejection: shed_load } }\nschedules: { sweep: { every: 5m } }")
            .expect(0, &[])
            .stdout;
    assert_mentions(
        unseen,
        &["`shed_load` is not checked", "`sweep` is not checked", "POOLS_CHECK=1"],
    );
    program("poolctl").args("check").run().expect(1, &["no pools.yaml"]);
    program("poolctl").args("check missing.yaml").run().expect(1, &["cannot read missing.yaml"]);
}

#[test]
fn explain_gives_each_source_as_text_or_json() {
    let explain = |words| {
        program("poolctl")
            .args(words)
            .env("POOLS_CONFIG", ROOT_FILE)
            .env("POOLS_IO__CORE", "3")
            .run()
            .expect(0, &[])
            .stdout
    };
    assert_mentions(
        explain("explain --profile prod"),
        &["pool io", "POOLS_IO__CORE", ", profile prod", "preset scheduled"],
    );
    let json: Value = serde_json::from_str(&explain("explain --json")).unwrap();
    let core = &json["pools"]["io"][0];
    assert_eq!([&core["key"], &core["value"], &core["source"]], ["core", "3", "POOLS_IO__CORE"]);
}

#[test]
fn the_schema_that_the_root_file_points_to_is_current() {
    let schema = program("poolctl").args("schema").run().expect(0, &[]).stdout;
    assert!(
        schema == include_str!("../../docs/pools.schema.json"),
        "run `poolctl schema > docs/pools.schema.json`"
    );
    assert_mentions(include_str!("../../pools.yaml"), &["$schema=docs/pools.schema.json"]);
}

#[test]
fn status_and_set_work_against_a_running_program() {
    let running = program("managed").with_admin().start();
    let address = running.admin_address();
    let poolctl = |words: &str| {
        program("poolctl")
            .args(words)
            .env("POOLS_ADMIN__LISTEN", &address)
            .env("POOLS_ADMIN__TOKEN", TOKEN)
    };
    let said = |words| poolctl(words).run().expect(0, &[]).stdout;
    assert_mentions(
        said("set io max=70 --dry-run"),
        &["pools.io.max: 64 -> 70", "nothing was changed"],
    );
    assert_eq!(
        said("set io max=80 keep-alive=5s"),
        "pools.io.max: 64 -> 80\npools.io.keep_alive: 1m -> 5s\n"
    );
    assert_eq!(running.ask("max"), "80");
    assert_mentions(said("status"), &["completed", "max=80 keep_alive=5s"]);
    assert_eq!(said("set io max="), "pools.io.max: 80 -> 64\n");
    assert_eq!(said("set io --clear"), "pools.io.keep_alive: 5s -> 1m\n");
    said("set io core=8");
    poolctl("set io max=2").run().expect(1, &["`core=2`"]);
    poolctl("set oi max=1").run().expect(1, &["did you mean `io`?"]);
    program("poolctl")
        .args(&format!("set io max=1 --url {address}"))
        .run()
        .expect(1, &["401", "POOLS_ADMIN__TOKEN"]);

    let watcher = poolctl("status --watch --json").start();
    let completed = || {
        serde_json::from_str::<Value>(&watcher.stdout.recv_timeout(PATIENCE).unwrap()).unwrap()["pools"][1]["outcomes"]["completed"].as_u64()
    };
    assert_eq!(completed(), Some(0));
    running.ask("late");
    settles_to(Some(1), completed);
}

#[test]
fn another_server_that_answers_200_is_an_error() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let other = axum::Router::new().fallback(async || r#"{ "ok": true }"#);
    runtime.spawn(async { axum::serve(listener, other).await });
    for command in [
        "set io max=1",
        "status",
        "status --json",
        "tasks io",
        "events",
        "schedules",
        "pause io",
        "cancel io --task 1",
        "run sweep",
    ] {
        let ended = program("poolctl").args(&format!("{command} --url {address}")).run();
        assert_eq!(ended.expect(1, &["not an admin endpoint"]).stdout, "", "{command}");
    }
}

#[test]
fn a_url_and_the_token_may_be_spelled_either_way() {
    let running = program("managed").with_admin().start();
    let address = running.admin_address();
    let set = |url: String, variable| {
        program("poolctl").args(&format!("set io max=70 --url {url}")).env(variable, TOKEN).run()
    };
    set(format!("HTTP://{address}/#pool=io"), "POOLS_ADMIN_TOKEN").expect(0, &[]);
    assert_eq!(running.ask("max"), "70");
    // The endpoint itself has no TLS, so the handshake fails.
    set(format!("HTTPS://{address}"), "POOLS_ADMIN__TOKEN")
        .expect(1, &[&format!("cannot reach https://{address}/api/change")]);
    set(format!("ftp://{address}"), "POOLS_ADMIN__TOKEN").expect(1, &["http:// or https://"]);
}

#[test]
fn an_incident_is_found_and_ended_from_a_terminal() {
    let app = Troubled::start(&one_thread("stuck_after: 100ms"));
    let poolctl = |words: &str| {
        let words = format!("{words} --url {}", app.address);
        program("poolctl").args(&words).env("POOLS_ADMIN__TOKEN", TOKEN).run()
    };
    let said = |words: &str| poolctl(words).expect(0, &[]).stdout;
    app.tell("hang 2; send 150; hostile 1");
    app.await_incident("stuck");
    app.await_incident("failing");
    let status = said("status");
    assert_mentions(&status, &["the longest is troubled::fetch_invoice", "\\u{1b}[2J"]);
    assert!(!status.contains('\x1b'));

    let tasks = said("tasks io");
    assert_mentions(&tasks, &["<i>customer-0</i>", "and 51 more that wait"]);
    let running = tasks.lines().find(|line| line.contains("running")).unwrap();
    let id = running.split(' ').next().unwrap();
    assert_eq!(said("pause io"), "io is paused\n");
    assert_eq!(said("cancel io --function troubled::send_receipt"), "cancelled 150 tasks\n");
    assert_eq!(said(&format!("cancel io --task {id}")), "cancelled 1 task\n");
    poolctl("cancel io --function troubled::nothing").expect(1, &["no such task"]);
    poolctl("cancel io").expect(2, &["--task", "--function"]);
    assert_eq!(said("resume io"), "io is not paused\n");

    assert_eq!(said("run report"), "asked report to run now\n");
    settles_to(true, || said("schedules").contains("no printer"));
    assert_mentions(said("events"), &["stuck", "action", "was asked to run now"]);
    assert!(!said("events io").contains("was asked to run now"));
}
