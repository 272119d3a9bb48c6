//! Chromium, driven through WebDriver as a user would drive it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::free_port;
use crate::program::{Running, http, tool};
use crate::support::*;

pub struct Browser {
    session: String,
    _driver: Running,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    /// Waits until no other test has a browser: two at once overwhelm a small machine.
    pub fn turn() -> MutexGuard<'static, ()> {
        static TURN: Mutex<()> = Mutex::new(());
        TURN.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start() -> Self {
        let (turn, port) = (Self::turn(), free_port());
        let driver = tool("chromedriver").args(&format!("--port={port}")).start();
        settles_to(true, || http(&format!("127.0.0.1:{port}/status"), &[], None).is_ok());
        let quiet = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server \
            --disable-background-networking --disable-component-update --disable-sync \
            --window-size=1300,900";
        // Chromium will not run as root with its sandbox on.
        let as_root = tool("id").args("-u").run().stdout == "0\n";
        let arguments: Vec<_> = quiet.split(' ').chain(as_root.then_some("--no-sandbox")).collect();
        let wanted =
            json!({ "acceptInsecureCerts": true, "goog:chromeOptions": { "args": arguments } });
        let mut browser =
            Self { session: format!("127.0.0.1:{port}/session"), _driver: driver, _turn: turn };
        let session = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        let (status, text) =
            http(&format!("{}{path}", self.session), &[], Some(&body.to_string())).unwrap();
        assert_eq!(status, 200, "{body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    pub fn reload(&self) {
        self.call("/refresh", json!({}));
    }

    pub fn become_a_phone(&self) {
        let screen = json!({ "width": 375, "height": 667, "deviceScaleFactor": 1, "mobile": true });
        let command = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen });
        self.call("/goog/cdp/execute", command);
    }

    /// Scrolls to an element, and gives WebDriver's handle of it.
    #[track_caller]
    fn find(&self, selector: &str) -> Value {
        let scroll =
            format!("$('{selector}')?.scrollIntoView({{ block: 'nearest' }}), $('{selector}')");
        settles_to(true, || self.evaluate(&scroll).is_object());
        self.evaluate(&scroll)
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, text: &str) {
        let element = self.find(selector);
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{id}/{action}"), json!({ "text": text }));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", "");
    }

    /// A click that is held for long enough to span a poll.
    pub fn click_slowly(&self, selector: &str) {
        let steps = json!([
            { "type": "pointerMove", "origin": self.find(selector), "x": 0, "y": 0 },
            { "type": "pointerDown", "button": 0 },
            { "type": "pause", "duration": 1500 },
            { "type": "pointerUp", "button": 0 },
        ]);
        self.call(
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": steps }] }),
        );
    }

    pub fn confirm(&self) {
        self.call("/alert/accept", json!({}));
    }

    /// Types over what a field holds.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        let select_all_and_delete = "\u{e009}a\u{e000}\u{e003}";
        self.act(selector, "value", &format!("{select_all_and_delete}{text}"));
    }

    /// In `expression`, `$` finds an element.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("const $ = (it) => document.querySelector(it); return ({expression})");
        self.call("/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// The text that an element shows, which is none if it is hidden.
    pub fn text(&self, selector: &str) -> String {
        let shown = format!("$('{selector}')?.checkVisibility() ? $('{selector}').innerText : ''");
        self.evaluate(&shown).as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn await_that(&self, selector: &str, is_right: impl Fn(&str) -> bool) {
        let started = Instant::now();
        while let text = self.text(selector)
            && !is_right(&text)
        {
            assert!(
                started.elapsed() < PATIENCE,
                "{selector} stays at `{text}`, in:\n{}",
                self.text("body")
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    #[track_caller]
    pub fn await_text(&self, selector: &str, wanted: &str) {
        self.await_that(selector, |text| text.contains(wanted));
    }

    /// Waits until the page has drawn a later reply.
    #[track_caller]
    pub fn await_poll(&self) {
        let before = self.text(".axis");
        self.await_that(".axis", |now| now != before);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build())
            .delete(format!("http://{}", self.session))
            .call();
    }
}
