//! The metrics, the alert rules and the Grafana dashboard, against Prometheus.

use serde_json::{Value, json};

use super::free_port;
use crate::admin::incidents::{Troubled, one_thread};
use crate::examples::service;
use crate::program::{Running, http, program, tool};
use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Prometheus {
    address: String,
    _running: Running,
}

impl Prometheus {
    fn scrape(targets: &[&str]) -> Self {
        let job = json!({ "job_name": "pools", "scrape_interval": "1s", "static_configs": [{ "targets": targets }] });
        let config =
            json!({ "scrape_configs": [job], "rule_files": [format!("{ROOT}/docs/alerts.yml")] });
        let address = format!("127.0.0.1:{}", free_port());
        let arguments =
            format!("--config.file=config --storage.tsdb.path=data --web.listen-address={address}");
        let running =
            tool("prometheus").file("config", &config.to_string()).args(&arguments).start();
        Self { address, _running: running }
    }

    fn api(&self, path: &str) -> Option<Value> {
        let text = http(&format!("{}/api/v1/{path}", self.address), &[], None).ok()?.1;
        Some(serde_json::from_str::<Value>(&text).ok()?["data"].take())
    }

    /// The highest value among the query's series.
    fn query(&self, query: &str) -> Option<f64> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let data = self.api(&format!("query?query={encoded}"))?;
        let values = data["result"]
            .as_array()?
            .iter()
            .filter_map(|it| it["value"][1].as_str()?.parse().ok());
        values.reduce(f64::max).filter(|value| !value.is_nan())
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_scrapes_the_right_counts() {
    let (_service, admin, address) = service(|setup| setup);
    (0..25).for_each(|_| {
        assert_eq!(http(&format!("{address}/notes"), &[], Some("text")).unwrap().0, 200)
    });
    let hostile = program("managed").with_admin().start();
    let prometheus = Prometheus::scrape(&[&admin, &hostile.admin_address()]);
    hostile.ask("hostile");
    for (count, query) in [
        (25.0, r#"sum(executor_completed_tasks_total{name="db"})"#),
        (25.0, r#"executor_function_seconds_bucket{function="service::stretch",le="+Inf"}"#),
        (1.0, r#"executor_function_outcome_tasks_total{function=~"<img.*\n",outcome="panicked"}"#),
    ] {
        settles_to(Some(count), || prometheus.query(query));
    }
}

#[test]
#[ignore = "needs promtool"]
fn each_alert_fires_when_it_should_and_only_then() {
    let mut promtool = tool("promtool").args("test rules");
    promtool.command.arg(format!("{ROOT}/tests/process/external/alerts.test.yml"));
    assert_mentions(promtool.run().expect(0, &[]).stdout, &["SUCCESS"]);
}

#[test]
#[ignore = "needs prometheus"]
fn every_panel_and_rule_finds_the_trouble_in_a_real_program() {
    let small = "stuck_after: 100ms, queue: { capacity: 1 }";
    let turning_away = Troubled::start(&one_thread(&format!("{small}, rejection: abort")));
    let blocking = Troubled::start(&one_thread(&format!("{small}, rejection: block")));
    let prometheus = Prometheus::scrape(&[&turning_away.address, &blocking.address]);
    turning_away.tell("hang 1");
    turning_away.api("run", Some(json!({ "schedule": "report" })));
    blocking.tell("hang 1; send 1; send-from-a-thread 1");
    blocking.save("pools: [");
    blocking.api("pause", Some(json!({ "pool": "cpu" })));
    // This task waits for seconds, until Prometheus has seen it waiting.
    blocking.tell("fail 1");
    let paused = format!(
        r#"count_over_time(executor_queued_tasks{{name="cpu",instance="{}"}}[1m])"#,
        blocking.address
    );
    settles_to(true, || prometheus.query(&paused) >= Some(3.0));
    blocking.api("resume", Some(json!({ "pool": "cpu" })));
    blocking.api("pause", Some(json!({ "pool": "timers" })));

    let grafana: Value = serde_json::from_str(include_str!("../../../docs/grafana.json")).unwrap();
    let panels = items(&grafana["panels"]).flat_map(|panel| items(&panel["targets"]));
    settles_to(true, || prometheus.api("rules").is_some_and(|it| it["groups"][0].is_object()));
    let rules = prometheus.api("rules").unwrap();
    let rules = items(&rules["groups"][0]["rules"]).map(|rule| &rule["query"]);
    let queries: Vec<_> = panels.map(|target| &target["expr"]).chain(rules).collect();
    assert!(queries.len() > 25);
    for query in queries {
        let variables = [("$instance", ".*"), ("$pool", ".*"), ("$__rate_interval", "1m")];
        let query = query.as_str().unwrap().to_owned();
        let query = variables.iter().fold(query, |query, (name, value)| query.replace(name, value));
        settles_to(None, || {
            turning_away.tell("send 2; fail 1");
            std::thread::sleep(std::time::Duration::from_millis(50));
            Some(&query).filter(|query| prometheus.query(query).is_none_or(|value| value <= 0.0))
        });
    }
}
