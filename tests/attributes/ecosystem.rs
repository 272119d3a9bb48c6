//! `#[pooled]` beside other crates' attributes.

use std::sync::Arc;

use async_trait::async_trait;
use mockall::automock;
use pool_runtime::{TaskError, pooled};
use tracing::{Span, instrument};

use crate::enter;
use crate::support::*;

struct Disk(u32);

#[async_trait]
trait Boxed: Send + Sync + 'static {
    #[pooled(pool = "test")]
    async fn read(self: Arc<Self>, r#move: u32) -> (u32, String);

    #[pooled(pool = "test", key = id)]
    async fn by_default(self: Arc<Self>, id: u32, (low, _): (u32, u32)) -> Option<u32> {
        self.read(id).await.ok()?.0.checked_sub(low)
    }

    async fn plain(&self) -> String {
        thread_name()
    }
}

#[async_trait]
impl Boxed for Disk {
    #[pooled(pool = "test")]
    #[instrument(skip(self))]
    async fn read(self: Arc<Self>, r#move: u32) -> (u32, String) {
        let not_send = std::rc::Rc::new(r#move);
        smol::future::yield_now().await;
        (self.0 + *not_send, thread_name())
    }
}

#[test]
fn async_trait_makes_a_pooled_async_fn_usable_as_dyn() {
    let (_entered, pool) = enter("max: 1");
    let disk: Arc<dyn Boxed> = Arc::new(Disk(1));
    assert_eq!(smol::block_on(disk.clone().read(2)), Ok((3, "test-1".to_owned())));
    assert_eq!(smol::block_on(disk.clone().by_default(9, (4, 0))), Ok(Some(6)));
    assert_eq!(smol::block_on(disk.plain()), thread_name());
    assert_eq!(finish(&pool).completed, 3);
}

trait Native: Send + Sync + 'static {
    #[pooled(pool = "test")]
    async fn r#loop(self: &Arc<Self>, r#move: u32) -> u32;

    #[pooled(pool = "test")]
    async fn make() -> u32;

    #[pooled(pool = "test")]
    async fn by_default(self: Arc<Self>) -> String {
        thread_name()
    }
}

impl Native for Disk {
    #[pooled(pool = "test")]
    async fn r#loop(self: &Arc<Self>, r#move: u32) -> u32 {
        self.0 + r#move
    }

    #[pooled(pool = "test")]
    async fn make() -> u32 {
        7
    }
}

#[test]
fn generic_code_can_spawn_a_traits_pooled_async_fn() {
    async fn spawn<T: Native>(it: Arc<T>) -> Result<(u32, u32, String), TaskError> {
        let calls =
            async move { Ok((it.r#loop(2).await?, T::make().await?, it.by_default().await?)) };
        tokio::spawn(calls).await.unwrap()
    }
    let (_entered, _) = enter("max: 1");
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(spawn(Arc::new(Disk(1)))), Ok((3, 7, "test-1".to_owned())));
}

#[pooled]
#[automock]
trait Mocked {
    #[pooled(pool = "test")]
    fn load(self: Arc<Self>, id: u32) -> u32;

    #[pooled(pool = "test", detach)]
    fn audit(self: Arc<Self>, id: u32);

    #[pooled(pool = "test", wait)]
    fn find(&self, word: &str) -> Result<usize, TaskError>;

    #[pooled(pool = "test")]
    async fn count(self: Arc<Self>) -> u32;
}

#[pooled]
#[automock]
#[async_trait]
trait MockedAndBoxed: Send + Sync + 'static {
    #[pooled(pool = "test")]
    async fn count(self: Arc<Self>) -> u32 {
        1
    }
}

impl MockedAndBoxed for Disk {}

#[pooled]
#[automock]
impl Disk {
    #[pooled(pool = "test", wait)]
    fn size(&self) -> Result<u32, TaskError> {
        Ok(self.0)
    }
}

#[test]
fn a_mock_returns_what_the_caller_gets() {
    let ((_entered, pool), mut mock) = (enter(""), MockMocked::new());
    mock.expect_load().returning(move |id| pool.submit(move || id + 1));
    mock.expect_audit().return_const(Ok(()));
    mock.expect_find().returning(|word| Ok(word.len()));
    mock.expect_count().returning(|| Box::pin(async { Ok(4) }));
    let mock = Arc::new(mock);
    assert_eq!((mock.clone().load(1).join(), mock.clone().audit(1)), (Ok(2), Ok(())));
    assert_eq!((mock.find("abc"), smol::block_on(mock.count())), (Ok(3), Ok(4)));

    let mut boxed = MockMockedAndBoxed::new();
    boxed.expect_count().return_const(Ok(5));
    let both: [Arc<dyn MockedAndBoxed>; 2] = [Arc::new(boxed), Arc::new(Disk(0))];
    assert_eq!(both.map(|it| smol::block_on(it.count())), [Ok(5), Ok(1)]);

    let mut disk = MockDisk::new();
    disk.expect_size().return_const(Ok(6));
    assert_eq!((disk.size(), Disk(7).size()), (Ok(6), Ok(7)));
}

/// It is not `Debug`, so `#[instrument]` has to pass over it.
struct Permit;

fn recorded() -> Vec<&'static str> {
    Span::current().metadata().unwrap().fields().iter().map(|field| field.name()).collect()
}

#[pooled(pool = "test")]
#[instrument(skip(_permit))]
fn below(id: u8, _permit: Permit) -> Vec<&'static str> {
    recorded()
}

#[instrument(skip(_permit))]
#[pooled(pool = "test")]
async fn above(id: u8, _permit: Permit) -> Vec<&'static str> {
    recorded()
}

#[pooled(pool = "test")]
#[instrument(skip(_permit))]
fn with_patterns((id, _permit): (u8, Permit), _: Permit) -> Vec<&'static str> {
    recorded()
}

impl Disk {
    #[pooled(pool = "test")]
    #[instrument(skip(self, _permit))]
    async fn method(self: &Arc<Self>, id: u8, _permit: Permit) -> Vec<&'static str> {
        recorded()
    }
}

#[test]
fn instrument_sees_the_arguments_as_they_are_written() {
    let (_entered, _) = enter("");
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry());
    let _request = tracing::info_span!("request").entered();
    let fields = [
        below(1, Permit).join(),
        smol::block_on(above(1, Permit)),
        with_patterns((1, Permit), Permit).join(),
        smol::block_on(Arc::new(Disk(0)).method(1, Permit)),
    ];
    assert_eq!(fields.map(Result::unwrap), [["id"]; 4]);
}
