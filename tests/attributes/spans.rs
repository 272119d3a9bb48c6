use std::sync::{Arc, Mutex};

use pool_runtime::pooled;
use tracing::{Span, info_span, instrument};

use crate::enter;
use crate::support::*;

fn span_name() -> &'static str {
    Span::current().metadata().map_or("none", tracing::Metadata::name)
}

#[pooled(pool = "test")]
fn observed() -> &'static str {
    span_name()
}

#[pooled(pool = "test")]
#[instrument]
fn outside(id: u8) -> &'static str {
    span_name()
}

#[instrument]
#[pooled(pool = "test")]
fn inside(id: u8) -> &'static str {
    span_name()
}

#[pooled(pool = "test")]
#[instrument]
async fn awaited(id: u8) -> &'static str {
    span_name()
}

/// Subscribes on this thread, and returns a way to read what was logged.
fn subscribe() -> (tracing::subscriber::DefaultGuard, impl Fn() -> String) {
    struct Buffer(Arc<Mutex<Vec<u8>>>);
    impl std::io::Write for Buffer {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let bytes = Arc::<Mutex<Vec<u8>>>::default();
    let own = bytes.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_writer(move || Buffer(own.clone()))
        .finish();
    (tracing::subscriber::set_default(subscriber), move || {
        String::from_utf8(bytes.lock().unwrap().clone()).unwrap()
    })
}

#[test]
fn the_span_follows_the_task_and_stacks_with_instrument() {
    let ((_entered, _), _subscribed) = (enter("max: 1"), subscribe());
    assert_eq!(info_span!("request").in_scope(observed).join(), Ok("request"));
    assert_eq!(observed().join(), Ok("none"));
    assert_eq!(
        (
            outside(1).join(),
            info_span!("request").in_scope(|| inside(1)).join(),
            smol::block_on(awaited(1))
        ),
        (Ok("outside"), Ok("inside"), Ok("awaited"))
    );
}

#[test]
fn a_run_on_the_caller_leaves_its_span_as_it_was() {
    let ((_entered, pool), (_subscribed, logged)) =
        (enter("max: 1, queue: synchronous, rejection: caller_runs"), subscribe());
    let (gate, _request) = (occupy(&pool, 1), info_span!("request").entered());
    assert_eq!(outside(1).join(), Ok("outside"));
    drop(pool.submit(|| info_span!("inner").in_scope(|| panic!("line\nforged"))));
    assert_eq!(span_name(), "request");
    gate.open();
    assert_mentions(
        logged(),
        &["WARN", "the pool is full", "ERROR", "on pool `test` panicked: line\\nforged"],
    );
    assert_eq!(logged().matches("panicked").count(), 1);
}

#[test]
fn an_err_is_reported_only_if_nobody_reads_it() {
    #[pooled(pool = "test")]
    fn fails(text: &'static str) -> Result<(), &'static str> {
        Err(text)
    }
    let ((_entered, pool), (_subscribed, logged)) = (enter("max: 1"), subscribe());
    let _request = info_span!("request").entered();
    assert_eq!(fails("seen").join(), Ok(Err("seen")));
    let task = fails("ignored");
    assert_eq!(finish(&pool).failed, 2);
    drop(task);
    assert_mentions(logged(), &["fails` on pool `test` failed: ignored"]);
    assert!(!logged().contains("seen"));
}

/// Resubmits itself from a span of its own, and notes the names of the spans above that.
#[pooled(pool = "test", detach)]
fn again(left: u32, log: Log<Vec<&'static str>>) {
    use tracing_subscriber::registry::{LookupSpan, Registry};
    let _step = info_span!("step").entered();
    if left > 0 {
        return again(left - 1, log).unwrap();
    }
    Span::current().with_subscriber(|(id, subscriber)| {
        let span = subscriber.downcast_ref::<Registry>().unwrap().span(id).unwrap();
        log.push(span.scope().map(|span| span.name()).collect());
    });
}

#[test]
fn a_task_that_resubmits_itself_keeps_a_short_chain_of_spans_that_ends_at_the_request() {
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry());
    let ((_entered, pool), log) = (enter("max: 1"), Log::default());
    info_span!("request").in_scope(|| again(20_000, log.clone())).unwrap();
    assert!(pool.await_idle(PATIENCE));
    let chain = log.read().remove(0);
    assert!(chain.len() < 20 && chain.last() == Some(&"request"), "{chain:?}");
}
