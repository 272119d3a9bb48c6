//! `timeout`, `tenant`, `fallback` and `#[propagator]`.

use std::thread;

use opentelemetry::trace::{Span, TraceContextExt, Tracer, TracerProvider};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter};
use pool_runtime::{Propagator, Registry, TaskContext, TaskError, pooled, propagator};

use crate::support::*;
use crate::{assert_fails, enter, enter_with_clock};

#[pooled(pool = "test", timeout = "2s")]
fn stuck(gate: Gate) {
    gate.pass();
}

#[pooled(pool = "test", timeout = "2s")]
async fn pending(gate: Gate, _guard: impl Send + 'static) {
    gate.pass();
    std::future::pending::<()>().await;
}

#[pooled(pool = "test", timeout = "2s", detach)]
fn sleeping(gate: Gate, log: Log<bool>) {
    gate.pass();
    log.push(pool_runtime::sleep(secs(3600)).is_err());
}

#[pooled(pool = "test", timeout = "2s", wait)]
fn remaining() -> Result<Option<std::time::Duration>, TaskError> {
    Ok(TaskContext::current().remaining())
}

#[test]
fn a_timeout_answers_a_handle_whether_or_not_its_task_started() {
    let ((_entered, pool, clock), gate) = (enter_with_clock("max: 1"), Gate::default());
    let (running, queued) = (stuck(gate.clone()), stuck(gate.clone()));
    gate.await_arrivals(1);
    clock.advance(secs(2));
    assert_fails!(result(running), TimedOut);
    assert_fails!(result(queued), Expired);
    gate.open();
    finish(&pool);
}

#[test]
fn a_timeout_reaches_the_body_in_the_other_forms() {
    let (_entered, pool, clock) = enter_with_clock("core: 2");
    assert_eq!(remaining(), Ok(Some(secs(2))));
    let (gate, log, drops) = (Gate::default(), Log::default(), Counter::default());
    gate.open();
    sleeping(gate.clone(), log.clone()).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| (gate.await_arrivals(2), clock.advance(secs(2))));
        assert_fails!(smol::block_on(pending(gate.clone(), drops.on_drop())), TimedOut);
    });
    finish(&pool);
    assert_eq!((log.read(), drops.get()), (vec![true], 1));
}

#[pooled(pool = "test", tenant = name)]
fn handle_for(name: String, log: Log<String>) {
    log.push(name);
}

#[pooled(pool = "test", tenant = name, detach)]
fn detached_for(name: String, log: Log<String>) {
    log.push(name);
}

#[pooled(pool = "test", tenant = name, wait)]
fn wait_for(name: &str) -> Result<(), TaskError> {
    Ok(())
}

#[pooled(pool = "test", tenant = name)]
async fn async_for(name: String) {}

#[test]
fn tenants_take_turns_and_have_one_limit_across_the_forms() {
    let (_entered, pool) = enter("max: 1, per_tenant: { queued: 10 }, rejection: abort");
    let (gate, log) = (occupy(&pool, 1), Log::default());
    for _ in 0..10 {
        detached_for("bob".into(), log.clone()).unwrap();
    }
    assert_fails!(handle_for("bob".into(), log.clone()).join(), Rejected);
    assert_fails!(wait_for("bob"), Rejected);
    assert_fails!(smol::block_on(async_for("bob".into())), Rejected);
    let quiet = handle_for("ann".into(), log.clone());
    gate.open();
    settles_to(11, || log.read().len());
    assert_eq!(quiet.join(), Ok(()));
    assert!(log.read()[..3].contains(&"ann".to_owned()), "{:?}", log.read());
}

#[pooled(pool = "thumbnails", fallback = "cpu")]
fn optional() -> String {
    thread_name()
}

#[test]
fn a_fallback_serves_until_the_application_declares_the_pool() {
    for (text, thread) in [("", "cpu-1"), ("pools: { thumbnails: }", "thumbnails-1")] {
        let _entered = Registry::from_yaml(text).unwrap().enter();
        assert_eq!(optional().join().unwrap(), thread);
    }
}

#[pooled(pool = "test")]
fn has_tokio() -> bool {
    tokio::runtime::Handle::try_current().is_ok()
}

#[pooled(pool = "test", detach)]
fn detached_has_tokio(log: Log<bool>) {
    log.push(tokio::runtime::Handle::try_current().is_ok());
}

#[pooled(pool = "test", wait)]
fn wait_has_tokio() -> Result<bool, TaskError> {
    Ok(tokio::runtime::Handle::try_current().is_ok())
}

#[test]
fn every_form_can_use_the_callers_tokio() {
    let ((_entered, pool), log) = (enter("max: 1"), Log::default());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        detached_has_tokio(log.clone()).unwrap();
        assert_eq!((has_tokio().await, wait_has_tokio()), (Ok(true), Ok(true)));
    });
    assert_eq!(has_tokio().join(), Ok(false));
    finish(&pool);
    assert_eq!(log.read(), [true]);
}

struct OpenTelemetry;

impl Propagator for OpenTelemetry {
    type Captured = opentelemetry::Context;

    fn capture(&self) -> Option<opentelemetry::Context> {
        opentelemetry::Context::map_current(|it| it.has_active_span().then(|| it.clone()))
    }

    fn restore(&self, context: &opentelemetry::Context) -> impl Sized {
        context.clone().attach()
    }
}

#[propagator]
fn open_telemetry() -> impl Propagator {
    OpenTelemetry
}

struct Exporter(Log<SpanData>);

impl std::fmt::Debug for Exporter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Exporter")
    }
}

impl SpanExporter for Exporter {
    fn export(&self, batch: Vec<SpanData>) -> impl Future<Output = OTelSdkResult> + Send {
        for span in batch {
            self.0.push(span);
        }
        std::future::ready(Ok(()))
    }
}

#[pooled(pool = "test")]
async fn traced(tracer: SdkTracer) {
    tracer.in_span("task", |_| traced_child(tracer.clone(), "child").join().unwrap());
}

#[pooled(pool = "io")]
fn traced_child(tracer: SdkTracer, name: &'static str) {
    tracer.start(name).end();
}

#[test]
fn a_tasks_opentelemetry_span_has_the_request_as_its_parent() {
    let ((_entered, _), spans) = (enter("max: 1"), Log::default());
    let provider = SdkTracerProvider::builder().with_simple_exporter(Exporter(spans.clone()));
    let provider = provider.build();
    let tracer = provider.tracer("test");
    tracer.in_span("request", |_| smol::block_on(traced(tracer.clone())).unwrap());
    smol::block_on(traced(tracer)).unwrap();

    let [child, task, request, _, later_task] = &spans.read()[..] else { panic!("five spans") };
    assert_eq!([&child.name, &task.name, &request.name], ["child", "task", "request"]);
    assert_eq!(task.parent_span_id, request.span_context.span_id());
    assert_eq!(child.parent_span_id, task.span_context.span_id());
    assert_eq!(child.span_context.trace_id(), request.span_context.trace_id());
    // The worker keeps nothing of the request.
    assert_eq!(later_task.parent_span_id, opentelemetry::SpanId::INVALID);
}
