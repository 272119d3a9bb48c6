mod facade;
pub mod incidents;

use std::io::{Read, Write};
use std::net::TcpStream;

use pool_runtime::Registry;
use serde_json::Value;

use crate::program::{TOKEN, http, program};
use crate::support::*;

const CHANGE: &str = r#"{ "pool": "io", "set": { "max": 9 } }"#;

fn bearer() -> String {
    format!("Bearer {TOKEN}")
}

#[test]
fn it_answers_and_retunes_while_the_pool_is_saturated() {
    let running = program("managed")
        .file("pools.yaml", "pools: { io: { core: 1, max: 1, queue: synchronous } }")
        .with_admin()
        .start();
    let address = running.admin_address();
    assert_eq!(running.ask("hostile"), "true");
    running.ask("stuck");
    let get = |path: &str| http(&format!("{address}{path}"), &[], None).unwrap().1;
    let change = |body: &str| {
        http(&format!("{address}/api/change"), &[("Authorization", &bearer())], Some(body)).unwrap()
    };
    let io = || serde_json::from_str::<Value>(&get("/api/status")).unwrap()["pools"][1].take();
    let overrides = || {
        io()["settings"].as_array().unwrap().iter().filter(|it| it["is_override"] == true).count()
    };

    let metrics = [
        "executor_completed_tasks_total{name=\"io\"} 1\n",
        "executor_active_threads{name=\"io\"} 1",
        "executor_outcome_tasks_total{name=\"io\",outcome=\"panicked\"} 1\n",
        "executor_seconds_count{name=\"io\"} 1\n",
        "executor_seconds_max{name=\"io\"} ",
        "executor_idle_seconds_max{name=\"io\"} ",
        "le=\"+Inf\"",
        r#"function="<img src=x onerror=\"document.title='hacked'\">\\\n""#,
    ];
    assert_mentions(get("/metrics"), &metrics);
    assert_eq!(io()["workers"][0]["function"], "managed::stuck");

    assert_mentions(change(&CHANGE.replace("} }", "}, \"dry_run\": true }")).1, &[r#""new":"9""#]);
    assert_eq!((running.ask("max"), overrides()), ("1".into(), 0));
    assert_eq!(change(CHANGE).0, 200);
    assert_eq!(
        (running.await_log("pools.io.max: "), running.ask("late"), overrides()),
        ("1 -> 9".into(), "finished".into(), 1)
    );
    for (body, mention) in [
        (CHANGE.replace('9', "\"lots\""), "not a count"),
        (CHANGE.replace("set", "sett"), "unknown field"),
        (r#"{ "pool": "io" }"#.into(), "`clear: true`"),
    ] {
        let (status, text) = change(&body);
        assert!(status == 422 && text.contains(mention), "{status} {text}");
    }
    assert_eq!(change(r#"{ "pool": "io", "clear": true }"#).0, 200);
    assert_eq!((running.ask("max"), overrides()), ("1".into(), 0));
    assert!(!get("/api/status").contains(TOKEN));
}

#[test]
fn changes_need_the_token_and_other_sites_are_refused() {
    let running = program("managed")
        .env("POOLS_ADMIN__HOSTS", "pools.example, ops.example:8443")
        .with_admin()
        .start();
    let address = running.admin_address();
    let status = |headers: &[(&str, &str)], body| {
        http(
            &format!("{address}/api/{}", if body == Some(CHANGE) { "change" } else { "status" }),
            headers,
            body,
        )
        .unwrap()
        .0
    };
    let (token, own) = (bearer(), format!("http://{address}"));
    assert_eq!(status(&[], Some(CHANGE)), 401);
    assert_eq!(status(&[("Authorization", &token[..token.len() - 1])], Some(CHANGE)), 401);
    assert_eq!(
        status(&[("Authorization", &token), ("Origin", "http://other.example")], Some(CHANGE)),
        403
    );
    assert_eq!(status(&[("Origin", "null")], None), 403);
    let through_proxy = |site| [("Origin", "https://ops.example"), ("Sec-Fetch-Site", site)];
    assert_eq!(status(&through_proxy("same-origin"), None), 200);
    assert_eq!(status(&through_proxy("same-site"), None), 403);
    assert_eq!(status(&[("Host", "other.example")], None), 403);
    assert_eq!(running.ask("max"), "64");
    for host in ["pools.example:80", "ops.example:8443", "localhost"] {
        assert_eq!(status(&[("Host", host)], None), 200, "{host}");
    }
    assert_eq!(status(&[("Authorization", &token), ("Origin", &own)], Some(CHANGE)), 200);
    assert!(!running.end().stderr.contains(TOKEN));

    let tokenless = program("managed").env("POOLS_ADMIN__LISTEN", "0").start();
    let (status, text) = http(
        &format!("{}/api/change", tokenless.admin_address()),
        &[("Authorization", "Bearer ")],
        Some(CHANGE),
    )
    .unwrap();
    assert!(status == 403 && text.contains("POOLS_ADMIN__TOKEN"));
}

#[test]
fn large_bodies_and_slow_clients_are_cut_off() {
    let running = program("managed").with_admin().start();
    let address = running.admin_address();
    let head = |length| {
        format!(
            "POST /api/change HTTP/1.1\r\nHost: localhost\r\nAuthorization: {}\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n",
            bearer()
        )
    };
    let send = |text: String| {
        let mut stream = TcpStream::connect(&address).unwrap();
        stream
            .set_read_timeout(Some(PATIENCE))
            .and_then(|()| stream.write_all(text.as_bytes()))
            .unwrap();
        stream
    };
    let slow = [send("GET /metr".into()), send(head(100) + "{")];
    let mut status_line = [0; 12];
    send(head(1 << 30) + &" ".repeat((16 << 10) + 1)).read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");
    assert_eq!(http(&format!("{address}/metrics"), &[], None).unwrap().0, 200);
    slow.into_iter().for_each(|mut stream| assert!(stream.read_to_end(&mut Vec::new()).is_ok()));
}

#[test]
fn a_port_in_use_stops_the_program_before_it_starts() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ended = program("managed")
        .env("POOLS_ADMIN__LISTEN", &taken.local_addr().unwrap().to_string())
        .run()
        .expect(2, &["cannot listen on"]);
    assert!(!ended.stderr.contains("main began") && !ended.stderr.contains("a schedule ran"));
}

/// Mounted routes follow the rules for an endpoint that listens beyond loopback.
#[test]
fn mounted_routes_need_the_token_for_reads_too() {
    assert_mentions(
        pool_runtime::admin::router(&Registry::from_yaml("").unwrap()).unwrap_err(),
        &["POOLS_ADMIN__TOKEN"],
    );
    let registry = Registry::builder().env("POOLS_ADMIN__TOKEN", TOKEN).build().unwrap();
    let app =
        axum::Router::new().nest_service("/pools", pool_runtime::admin::router(&registry).unwrap());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(async { axum::serve(listener, app).await });
    let status =
        |path, headers: &[_]| http(&format!("{address}/pools{path}"), headers, None).unwrap().0;
    assert_eq!(
        ["", "/", "/assets/main.js", "/metrics", "/api/status"].map(|path| status(path, &[])),
        [200, 200, 200, 401, 401]
    );
    assert_eq!(status("/metrics", &[("Authorization", &bearer())]), 200);
}

#[test]
fn a_client_that_closes_its_write_side_is_answered() {
    let running = program("managed").with_admin().start();
    let mut stream = TcpStream::connect(running.admin_address()).unwrap();
    stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert_mentions(std::io::read_to_string(stream).unwrap(), &["200 OK", "# EOF"]);
}
