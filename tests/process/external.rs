//! Against a real Prometheus and a real browser. `.ci/run` installs them and runs these.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::examples::service;
use crate::program::{Running, TOKEN, http, program, tool};
use crate::support::*;

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_scrapes_the_right_counts() {
    let (_service, admin, address) = service(|setup| setup);
    (0..25).for_each(|_| {
        assert_eq!(http(&format!("{address}/notes"), &[], Some("text")).unwrap().0, 200)
    });
    let hostile = program("managed").with_admin().start();
    let targets = [admin, hostile.admin_address()];
    hostile.ask("hostile");
    let config = json!({ "scrape_configs": [{ "job_name": "pools", "scrape_interval": "1s", "static_configs": [{ "targets": targets }] }] });
    let listen = format!("127.0.0.1:{}", free_port());
    let arguments = format!(
        "--config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address={listen}"
    );
    let _prometheus =
        tool("prometheus").file("prometheus.yml", &config.to_string()).args(&arguments).start();
    let query = |query: &str| {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let answer: Value = serde_json::from_str(
            &http(&format!("{listen}/api/v1/query?query={encoded}"), &[], None).ok()?.1,
        )
        .ok()?;
        answer["data"]["result"][0]["value"][1].as_str()?.parse::<f64>().ok()
    };
    settles_to(Some(25.0), || query(r#"sum(executor_completed_tasks_total{name="db"})"#));
    settles_to(Some(25.0), || {
        query(r#"executor_function_seconds_bucket{function="service::stretch",le="+Inf"}"#)
    });
    settles_to(Some(1.0), || {
        query(r#"executor_function_outcome_tasks_total{function=~"<img.*\n",outcome="panicked"}"#)
    });
}

struct Browser {
    _driver: Running,
    session: String,
}

impl Browser {
    fn open(page: &str) -> Self {
        let port = free_port();
        let driver = tool("chromedriver").args(&format!("--port={port}")).start();
        settles_to(true, || http(&format!("127.0.0.1:{port}/status"), &[], None).is_ok());
        let quiet = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ];
        // Chromium will not run as root with its sandbox on.
        let as_root = tool("id").args("-u").run().stdout == "0\n";
        let arguments: Vec<_> =
            quiet.into_iter().chain(as_root.then_some("--no-sandbox")).collect();
        let mut browser = Self { _driver: driver, session: format!("127.0.0.1:{port}/session") };
        let session = browser.call("", json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": arguments } } } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.call("/url", json!({ "url": format!("http://{page}/") }));
        browser
    }

    fn call(&self, path: &str, body: Value) -> Value {
        let (status, text) =
            http(&format!("{}{path}", self.session), &[], Some(&body.to_string())).unwrap();
        assert_eq!(status, 200, "{text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    /// Does `action` to an element, as a user would: `click`, `clear`, or `value` to type `text`.
    fn act(&self, selector: &str, action: &str, text: &str) {
        let element = self.call("/element", json!({ "using": "css selector", "value": selector }));
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{id}/{action}"), json!({ "text": text }));
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    #[track_caller]
    fn await_text(&self, selector: &str, wanted: &str) {
        let text = || {
            self.evaluate(&format!("document.querySelector('{selector}')?.textContent"))
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        settles_to(None, || Some(text()).filter(|text| !text.contains(wanted)));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build())
            .delete(format!("http://{}", self.session))
            .call();
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_dashboard_retunes_a_pool_and_keeps_names_as_text() {
    let running = program("managed").env("POOLS_IO__CORE", "2").with_admin().start();
    let address = running.admin_address();
    ["hostile", "stuck"].iter().for_each(|command| drop(running.ask(command)));
    let browser = Browser::open(&address);
    browser.await_text("#pool-name", "io");
    browser.await_text("#running", "managed::stuck");
    browser.await_text("#functions", "<script>document.title = 'hacked'</script>");
    assert_eq!(
        browser.evaluate(
            "[document.title, document.images.length, document.querySelectorAll('polyline').length]"
        ),
        json!(["Pools", 0, 10])
    );

    browser.act("[name=max]", "clear", "");
    browser.act("[name=max]", "value", "77");
    browser.act("#apply", "click", "");
    browser.await_text("#answer", "needs the token");
    browser.act("#token", "value", TOKEN);
    browser.act("#dry-run", "click", "");
    browser.await_text("#answer", "Would change:\npools.io.max: 64 → 77");
    assert_eq!(running.ask("max"), "64");
    browser.act("#apply", "click", "");
    browser.await_text("#pools", "2 – 77");
    browser.await_text("#fields", "live override");
    assert_eq!(running.ask("max"), "77");
    browser.act("#clear", "click", "");
    browser.await_text("#pools", "2 – 64");
}
