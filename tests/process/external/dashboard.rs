//! The dashboard, as someone on call uses it.

use std::mem::DropGuard;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;

use super::browser::Browser;
use super::free_port;
use crate::admin::incidents::{Troubled, one_thread};
use crate::examples::service;
use crate::program::{TOKEN, http};
use crate::support::*;

/// Posts notes to the service, faster than it can mail them, for as long as `test` takes.
fn under_load(address: &str, test: impl FnOnce()) {
    let is_over = &AtomicBool::new(false);
    let post = move || {
        while !is_over.load(Relaxed) {
            let _ = http(&format!("{address}/notes"), &[], Some("text"));
            std::thread::sleep(Duration::from_millis(50));
        }
    };
    std::thread::scope(|scope| {
        let _end = DropGuard::new(is_over, |is_over| is_over.store(true, Relaxed));
        (0..2).for_each(|_| drop(scope.spawn(post)));
        test();
    });
}

#[test]
#[ignore = "needs chromium"]
fn it_stays_true_through_load_a_hang_and_a_restart() {
    let (browser, listen) = (Browser::start(), format!("127.0.0.1:{}", free_port()));
    let start = || {
        service(|setup| {
            let small = setup.env("POOLS_MAIL__MAX", "1").env("POOLS_MAIL__QUEUE__CAPACITY", "1");
            small.env("POOLS_ADMIN__LISTEN", &listen)
        })
    };
    let await_work_on_db = || {
        browser.await_that("#pools .selected", |row| {
            let done = row.split('\t').nth(7).and_then(|cell| cell.parse::<f64>().ok());
            assert!(done.is_none_or(|rate| rate >= 0.0), "{row}");
            done > Some(0.0)
        })
    };

    let (running, _, address) = start();
    under_load(&address, || {
        browser.open(&format!("http://{listen}/#pool=db"));
        browser.await_text("#troubles", "service::announce");
        browser.await_text("#pools tbody tr", "mail\tturning away");
        await_work_on_db();
        running.signal("STOP");
        browser.await_text("#connection", "Stale since");
        running.signal("CONT");
        browser.await_text("#connection", "Live");
    });
    assert_eq!(browser.text("#restart"), "");

    drop(running);
    browser.await_text("#connection", "Stale since");
    let (_running, _, address) = start();
    browser.await_text("#restart", "The process restarted");
    under_load(&address, await_work_on_db);
    assert_eq!(browser.evaluate("$('path.start').getAttribute('d').match(/M/g).length"), 2);
}

#[test]
#[ignore = "needs chromium"]
fn an_incident_is_seen_ended_and_still_there_afterwards() {
    let browser = Browser::start();
    let app = Troubled::start(&one_thread("stuck_after: 100ms"));
    app.tell("hang 1; send 3; fail 2");
    app.await_incident("stuck");
    browser.open(&format!("http://{}/", app.address));
    browser.await_text("#troubles li", "troubled::fetch_invoice");
    browser.await_text("#pool-name", "io");
    browser.await_text("#tasks", "troubled::send_receipt");
    browser.await_text("#functions", "troubled::send_receipt");
    assert!(!browser.text("body").contains("customer"));

    browser.click("#pause");
    browser.await_text("#pause-answer", "needs the token");
    browser.fill("#token", "ünknown €");
    browser.await_text("#access", "Wrong token");
    browser.click("#pause");
    browser.await_text("#pause-answer", "Wrong token");
    browser.fill("#token", TOKEN);
    browser.await_text("#tasks", "<i>customer-0</i>");

    browser.click("#pause");
    browser.await_text("#troubles", "Paused");
    browser.click("#tasks tbody button");
    browser.confirm();
    browser.await_text("#task-answer", "Cancelled 1 task");
    browser.await_text("#task-count", "0 running, 3 waiting");
    browser.click("#pause");
    browser.await_text("#tasks", "No task");
    app.await_end_of("failing");

    browser.reload();
    browser.await_text("#verdict", "Nothing is wrong now");
    browser.await_text("#access", "Token accepted");
    let past =
        ["Stuck", "troubled::fetch_invoice", "Paused", "2 tasks failed", "the bank said <b>no</b>"];
    assert_mentions(browser.text("#past"), &past);
    assert_mentions(browser.text("#charts figure:nth-child(4)"), &["peak 3", "queued 0"]);
    assert_mentions(browser.text("#events"), &["stuck", "action"]);

    browser.await_text("#schedules tbody tr", "report");
    browser.click("#schedules tbody button");
    browser.await_text("#schedules", "no printer");
    browser.await_text("#verdict", "1 schedule failing");
}

#[test]
#[ignore = "needs chromium"]
fn two_hundred_pools_can_be_searched_while_it_polls_and_on_a_phone() {
    let browser = Browser::start();
    let pools: String = (0..200).map(|n| format!("  a{n}: {{ max: 1 }}\n")).collect();
    let app = Troubled::start(&(one_thread("stuck_after: 100ms") + &pools));
    app.tell("hang 1; steps 20; hostile 1");
    browser.open(&format!("http://{}/#pool=cpu", app.address));
    browser.await_text("#pools tbody tr", "io\tstuck");

    browser.await_text("#functions", "<script>document.title = 'hacked'</script>");
    assert_eq!(browser.evaluate("[document.title, document.images.length]"), json!(["⚠ Pools", 0]));
    assert_eq!(browser.evaluate("$('#functions tbody').rows.length"), 13);
    browser.click("#functions th:nth-child(2) button");
    browser.await_text("#functions tbody tr", "troubled::step12\t9");
    browser.fill("#function-filter", "STEP7");
    browser.await_text("#functions tbody tr", "troubled::step7\t1");

    browser.fill("[name=keep_alive]", "77s");
    browser.evaluate("$('#pools').scrollTop = 2000");
    app.api("change", Some(json!({ "pool": "cpu", "set": { "stuck_after": "9s" } })));
    browser.await_text("#fields", "live override");
    browser.await_poll();
    let state = "[scrollY > 0, $('#pools').scrollTop, document.activeElement.value]";
    assert_eq!(browser.evaluate(state), json!([true, 2000, "77s"]));

    browser.fill("#pool-filter", "a137");
    browser.click_slowly("#pools tbody td:nth-child(3)");
    browser.await_text("#pool-name", "a137");
    browser.become_a_phone();
    browser.reload();
    browser.await_text("#pool-name", "a137");
    browser.click("#troubles a");
    browser.await_text("#tasks", "troubled::fetch_invoice");
    let widths = "[innerWidth, document.documentElement.scrollWidth, \
        ...['#pools', '#tasks', '#functions'].map((it) => $(it).scrollWidth - $(it).clientWidth)]";
    assert_eq!(browser.evaluate(widths), json!([375, 375, 0, 0, 0]));
}

#[test]
#[ignore = "needs chromium"]
fn a_change_gets_a_true_answer_and_a_refused_file_is_shown_until_it_is_mended() {
    let browser = Browser::start();
    let app = Troubled::start(&one_thread(""));
    browser.open(&format!("http://{}/#pool=io", app.address));
    browser.await_text("#pool-name", "io");
    browser.fill("#token", TOKEN);
    let max = || app.api("status?pool=io", None)["pools"][0]["max"].take();

    browser.fill("[name=max]", "lots");
    browser.click("#apply");
    browser.await_text("#answer", "not a count");
    let is_in_view = "$('#answer').getBoundingClientRect().bottom <= innerHeight";
    assert_eq!(browser.evaluate(is_in_view), true);
    browser.fill("[name=max]", "77");
    browser.click("#dry-run");
    browser.await_text("#answer", "Would change:\npools.io.max: 1 → 77");
    assert_eq!(max(), 1);
    browser.click("#apply");
    browser.click("#apply");
    browser.await_text("#pools", "1 – 77");
    assert_eq!(browser.text("#answer"), "Changed:\npools.io.max: 1 → 77");

    app.save(&one_thread("rejection: caler_runs"));
    browser.await_text("#refusal", "did you mean `caller_runs`?");
    browser.click("#clear");
    browser.await_text("#answer", "not those of the refused file");
    assert_eq!(max(), 1);
    browser.await_poll();
    assert_mentions(browser.text("#refusal"), &["A reload was refused at"]);
    app.save(&one_thread(""));
    browser.await_that("#refusal", str::is_empty);
}
