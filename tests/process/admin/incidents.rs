//! Seeing an incident through the endpoint, also afterwards, and ending it.

use serde_json::{Value, json};

use super::bearer;
use crate::program::{Running, Setup, TOKEN, http, program};
use crate::support::*;

/// A file in which `io` has one thread, and these keys.
pub fn one_thread(keys: &str) -> String {
    format!("watch: true\npools:\n  io: {{ core: 1, max: 1, {keys} }}\n")
}

/// The program `troubled`, and its endpoint.
pub struct Troubled {
    pub running: Running,
    pub address: String,
}

impl Troubled {
    pub fn start(file: &str) -> Self {
        Self::start_with(program("troubled").file("pools.yaml", file).with_admin())
    }

    pub fn start_with(setup: Setup) -> Self {
        let running = setup.start();
        Self { address: running.admin_address(), running }
    }

    /// Gives it these commands, which semicolons divide.
    pub fn tell(&self, commands: &str) {
        commands.split("; ").for_each(|command| assert_eq!(self.running.ask(command), "done"));
    }

    pub fn save(&self, file: &str) {
        let [draft, path] = ["draft", "pools.yaml"].map(|name| self.running.path().join(name));
        std::fs::write(&draft, file).and_then(|()| std::fs::rename(draft, path)).unwrap();
    }

    fn ask(&self, path: &str, token: Option<&str>, body: Option<&Value>) -> (u16, String) {
        let header = token.map(|token| ("Authorization", token));
        let body = body.map(Value::to_string);
        http(&format!("{}/{path}", self.address), header.as_slice(), body.as_deref()).unwrap()
    }

    #[track_caller]
    pub fn api(&self, path: &str, body: Option<Value>) -> Value {
        let (status, text) = self.ask(&format!("api/{path}"), Some(&bearer()), body.as_ref());
        assert_eq!(status, 200, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    fn list(&self, path: &str, name: &str) -> Vec<Value> {
        serde_json::from_value(self.api(path, None)[name].take()).unwrap()
    }

    fn incident(&self, trouble: &str) -> Option<Value> {
        self.list("status", "incidents").into_iter().rfind(|it| it["trouble"] == trouble)
    }

    #[track_caller]
    pub fn await_incident(&self, trouble: &str) -> Value {
        settles_to(true, || self.incident(trouble).is_some());
        self.incident(trouble).unwrap()
    }

    #[track_caller]
    pub fn await_end_of(&self, trouble: &str) {
        settles_to(true, || self.incident(trouble).is_some_and(|it| it["until"].is_number()));
    }
}

#[test]
fn each_kind_of_overload_names_the_function_that_holds_the_threads() {
    let policies =
        [("abort", "turning_away"), ("block", "blocked"), ("caller_runs", "caller_runs")];
    let apps = policies.map(|(policy, trouble)| {
        let app =
            Troubled::start(&one_thread(&format!("queue: {{ capacity: 1 }}, rejection: {policy}")));
        app.tell("hang 1");
        settles_to(json!(true), || app.api("tasks?pool=io", None)["tasks"][0]["running"].take());
        app.tell("send 1; send-from-a-thread 1");
        (app, trouble)
    });
    for (app, trouble) in &apps {
        let incident = app.await_incident(trouble);
        assert_eq!([&incident["pool"], &incident["function"]], ["io", "troubled::fetch_invoice"]);
    }
    assert_eq!(apps[0].0.await_incident("backlog")["function"], "troubled::fetch_invoice");
}

#[test]
fn every_action_needs_the_token_and_is_an_event() {
    let app = Troubled::start(&one_thread(""));
    app.tell("hang 1");
    let actions = [
        ("pause", json!({ "pool": "io" })),
        ("resume", json!({ "pool": "io" })),
        ("cancel", json!({ "pool": "io", "function": "troubled::fetch_invoice" })),
        ("run", json!({ "schedule": "sweep" })),
        ("change", json!({ "pool": "io", "set": { "max": 2 } })),
        ("change", json!({ "pool": "io", "set": { "max": 2 } })),
    ];
    let recorded = || {
        let events = app.list("events", "events");
        events.iter().filter(|it| it["kind"] == "action" || it["kind"] == "changed").count()
    };
    for (done, (path, body)) in actions.into_iter().enumerate() {
        let ask = |token| app.ask(&format!("api/{path}"), token, Some(&body));
        assert_mentions(ask(None).1, &["needs the token"]);
        assert_eq!(ask(Some("Bearer another-token")), (401, "wrong token".to_owned()));
        assert_eq!(recorded(), done, "{path}");
        app.api(path, Some(body));
        assert_eq!(recorded(), done + 1, "{path}");
    }
}

#[test]
fn a_wrong_request_says_what_is_wrong() {
    let app = Troubled::start(&one_thread(""));
    for (path, body, mention) in [
        ("pause", Some(json!({ "pool": "oi" })), "did you mean `io`?"),
        ("cancel", Some(json!({ "pool": "io" })), "either `task` or `function`"),
        ("cancel", Some(json!({ "pool": "io", "task": "first" })), "not a task's id"),
        ("run", Some(json!({ "schedule": "swep" })), "no schedule `swep`"),
        ("tasks", None, "?pool=io"),
    ] {
        let (status, text) = app.ask(&format!("api/{path}"), Some(&bearer()), body.as_ref());
        assert!(status == 422 && text.contains(mention), "{path}: {status} {text}");
    }
}

#[test]
fn keys_are_shown_only_with_the_token() {
    let app = Troubled::start(&one_thread("stuck_after: 100ms"));
    app.tell("hang 2");
    app.await_incident("stuck");
    for path in
        ["api/tasks?pool=io", "api/dashboard?pool=io", "api/status", "api/events", "metrics"]
    {
        let shows_keys = |token| {
            let (status, text) = app.ask(path, token, None);
            assert_eq!(status, 200);
            text.contains("customer-")
        };
        assert!(!shows_keys(None) && !shows_keys(Some("Bearer another-token")), "{path}");
        assert_eq!(shows_keys(Some(&bearer())), path.contains("pool=io"), "{path}");
    }
}

#[test]
fn a_refused_reload_is_told_until_it_is_mended_and_keeps_the_token_secret() {
    let app = Troubled::start(&one_thread(""));
    let refusal = || app.api("status", None)["refused_reload"].take();
    app.save(&format!("watch: true\nadmin: {{ token: {TOKEN}, hots: a }}"));
    settles_to(true, || refusal().is_string());
    assert_mentions(refusal(), &["hots"]);
    assert!(!refusal().to_string().contains(TOKEN));
    let metrics = app.ask("metrics", None, None).1;
    assert_mentions(metrics, &["executor_refused_reloads_total", "executor_last_reload_refused 1"]);
    assert!(app.list("events", "events").iter().any(|it| it["kind"] == "reload_refused"));
    app.save(&one_thread(""));
    settles_to(Value::Null, refusal);
}

/// No request is made until the sampler has slept again, so it alone can have kept the figures.
#[test]
#[cfg(target_os = "linux")]
fn history_is_kept_with_no_one_watching_and_its_thread_sleeps_when_idle() {
    let app = Troubled::start(&one_thread(""));
    let wakeups = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", app.running.id())).unwrap();
        let status = |it: std::fs::DirEntry| std::fs::read_to_string(it.path().join("status")).ok();
        let sampler =
            threads.filter_map(|it| status(it.ok()?)).find(|it| it.contains("pool-history"));
        sampler?.lines().find(|line| line.starts_with("voluntary_ctxt")).map(str::to_owned)
    };
    let await_sleep = || {
        settles_to(true, || {
            let before = wakeups();
            // It would tick every second.
            std::thread::sleep(secs(2));
            before.is_some() && wakeups() == before
        })
    };
    await_sleep();
    app.tell("fail 7");
    await_sleep();

    let reply = app.api("dashboard?pool=cpu", None);
    let points = reply["selected"]["history"].as_array().unwrap();
    let number = |value: &Value| value.as_f64().unwrap();
    assert_eq!(points.iter().map(|point| number(&point["failed"])).sum::<f64>(), 7.0);
    assert!(points.iter().all(|point| number(&point["at"]) < number(&reply["time"])));
    assert_eq!(reply["incidents"][0]["error"], "the bank said <b>no</b>");
    let after = format!("history?pool=cpu&after={}", points.last().unwrap()["at"]);
    assert_eq!(app.list(&after, "history"), [] as [Value; 0]);
}
