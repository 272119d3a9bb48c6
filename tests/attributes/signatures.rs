use std::fmt::Display;
use std::num::ParseIntError;
use std::sync::{Arc, Mutex};

use pool_runtime::{Pool, Registry, TaskError, pooled};

use crate::support::*;
use crate::{assert_fails, enter};

/// Docs and other attributes stay.
#[pooled(pool = "test")]
#[allow(clippy::needless_return)]
fn whereabouts() -> String {
    return thread_name();
}

#[pooled(pool = "test", detach)]
fn record(log: Log<u8>, entry: u8) -> Result<(), &'static str> {
    log.push(entry);
    if entry == 0 { Err("zero") } else { Ok(()) }
}

#[test]
fn the_handle_and_detached_forms() {
    let (_entered, pool) = enter("max: 1");
    assert_eq!(whereabouts().join().unwrap(), "test-1");
    let log = Log::default();
    assert_eq!([1, 0].map(|entry| record(log.clone(), entry)), [Ok(()), Ok(())]);
    assert_eq!((finish(&pool).failed, log.read()), (1, vec![1, 0]));
    assert_mentions(
        assert_fails!(record(log, 2), ShutDown),
        &["`attributes::signatures::record` on pool `test`"],
    );
}

struct Account(u32);

impl Account {
    #[pooled(pool = "test")]
    fn open(balance: u32) -> Self {
        Self(balance)
    }

    #[pooled(pool = "test")]
    fn deposit(mut self, amount: u32) -> Self {
        self.0 += amount;
        self
    }

    #[pooled(pool = "test")]
    fn shared(self: Arc<Self>) -> u32 {
        self.0
    }

    #[pooled(pool = "test", key = self.0)]
    fn borrowed(self: &Arc<Self>) -> String {
        use std::fmt::{self};
        struct Inner(u32);
        impl Display for Inner {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
        format!(
            "{} {} {}",
            Inner(self.0),
            self.clone().shared().join().unwrap(),
            self::thread_name().len()
        )
    }

    #[pooled(pool = "test")]
    fn lasting(&'static self) -> &'static u32 {
        &self.0
    }
}

#[test]
fn every_receiver() {
    static LASTING: Account = Account(9);
    let (_entered, _) = enter("max: 1");
    let account = Arc::new(Account::open(1).join().unwrap().deposit(2).join().unwrap());
    assert_eq!(account.borrowed().join().unwrap(), "3 3 6");
    assert_eq!((account.shared().join(), LASTING.lasting().join()), (Ok(3), Ok(&9)));
}

trait Store: Send + Sync + 'static {
    #[pooled(pool = "test")]
    fn load(self: Arc<Self>, id: u32) -> u32;

    #[pooled(pool = "test", wait)]
    fn name(&self) -> Result<&str, TaskError> {
        Ok("a store")
    }
}

impl Store for Account {
    #[pooled(pool = "test")]
    fn load(self: Arc<Self>, id: u32) -> u32 {
        self.0 + id
    }
}

#[test]
fn a_trait_stays_usable_as_dyn() {
    let (_entered, pool) = enter("");
    let store: Arc<dyn Store> = Arc::new(Account(1));
    assert_eq!(store.name(), Ok("a store"));
    assert_eq!(store.load(2).join(), Ok(3));
    assert_eq!(finish(&pool).completed, 2);
}

#[pooled(pool = "test")]
fn generic<T, const N: usize>(
    items: [T; N],
    show: impl Fn(&T) -> String + Send + 'static,
) -> Result<impl Display, ParseIntError>
where
    T: Send + 'static,
{
    items.iter().map(show).collect::<String>().parse::<u32>()?.to_string().parse::<u64>()
}

struct Point {
    x: i32,
    y: i32,
}

#[pooled(pool = "test", key = x)]
fn patterns(
    (a, mut b): (i32, i32),
    Point { x, y }: Point,
    [first, ..]: [i32; 2],
    mut total: i32,
    #[cfg(any())] absent: Missing,
    #[cfg(test)] r#in: i32,
) -> Box<dyn Display + Send> {
    #![allow(clippy::needless_return)]
    b *= 2;
    total += a + b + x + y + first + r#in;
    if total < 0 {
        return Box::new("negative");
    }
    Box::new(total)
}

#[pooled(pool = "test")]
fn factorial(n: u64) -> u64 {
    if n == 0 { 1 } else { n * factorial(n - 1).join().unwrap() }
}

#[pooled(pool = "test")]
fn diverges(check: fn(&str) -> bool) -> ! {
    panic!("{}", check(""))
}

macro_rules! generate {
    ($name:ident, $pool:expr, $input:ident: $type:ty, $body:block) => {
        #[pooled(pool = $pool)]
        fn $name($input: $type) -> $type $body
    };
}

generate!(generated, "test", input: u8, { input + 1 });

#[test]
fn generics_patterns_recursion_and_macros() {
    let (_entered, _) = enter("max: 1");
    assert_eq!(generic([1, 2], u8::to_string).join().unwrap().unwrap().to_string(), "12");
    assert!(generic(['x'], char::to_string).join().unwrap().is_err());
    let call = |total| {
        patterns((1, 2), Point { x: 3, y: 4 }, [5, 0], total, 6).join().unwrap().to_string()
    };
    assert_eq!((call(0).as_str(), call(-99).as_str()), ("23", "negative"));
    assert_eq!((factorial(10).join(), generated(1).join()), (Ok(3_628_800), Ok(2)));
    assert_fails!(diverges(str::is_empty).join(), Panicked);
}

struct Noisy(&'static str, Log<String>);

impl Drop for Noisy {
    fn drop(&mut self) {
        self.1.push(format!("{} on {}", self.0, thread_name()));
    }
}

struct Owner {
    log: Log<String>,
    _unused: Noisy,
}

impl Owner {
    #[pooled(pool = "test")]
    fn guarded(self, _: Noisy, _permit: Noisy, (_, count): (Noisy, u8)) {
        self.log.push(format!("body {count}"));
    }

    #[pooled(pool = "test", detach)]
    fn detached(self, _: Noisy, _permit: Noisy, (_, count): (Noisy, u8)) {
        self.log.push(format!("body {count}"));
    }

    #[pooled(pool = "test")]
    async fn awaited(self, _: Noisy, _permit: Noisy, (_, count): (Noisy, u8)) {
        smol::future::yield_now().await;
        self.log.push(format!("body {count}"));
    }

    #[pooled(pool = "test")]
    fn shared(self: &Arc<Self>, _: Noisy, _permit: Noisy, (_, count): (Noisy, u8)) {
        self.log.push(format!("body {count}"));
    }
}

#[test]
fn unused_arguments_are_dropped_after_the_body_as_in_a_plain_call() {
    let forms: [fn(Owner, [Noisy; 3], &Pool); 4] = [
        |owner, [a, b, c], _| owner.guarded(a, b, (c, 1)).join().unwrap(),
        |owner, [a, b, c], _| owner.detached(a, b, (c, 1)).unwrap(),
        |owner, [a, b, c], _| smol::block_on(owner.awaited(a, b, (c, 1))).unwrap(),
        |owner, [a, b, c], pool| {
            // The caller's `Arc` must go first, so that the task's is the last.
            let gate = occupy(pool, 1);
            let task = Arc::new(owner).shared(a, b, (c, 1));
            gate.open();
            task.join().unwrap();
        },
    ];
    for call in forms {
        let ((_entered, pool), log) = (enter("max: 1"), Log::default());
        let noisy = |name| Noisy(name, log.clone());
        let owner = Owner { log: log.clone(), _unused: noisy("self") };
        call(owner, ["first", "second", "third"].map(noisy), &pool);
        finish(&pool);
        assert_eq!(
            log.read(),
            ["body 1", "third on test-1", "second on test-1", "first on test-1", "self on test-1"]
        );
    }
}

#[test]
fn an_application_configures_a_librarys_pools() {
    let _entered =
        Registry::from_yaml("pools: { library: { threads: { name: ours } } }").unwrap().enter();
    assert_eq!(test_library::Shelf(7).fetch().join(), Ok((7, "ours".to_owned())));
    assert_eq!(test_library::locked(Mutex::new(3)).join(), Ok(3));
    let (sender, sent) = std::sync::mpsc::channel();
    test_library::detached(sender).unwrap();
    assert_eq!(sent.recv_timeout(PATIENCE).unwrap(), "ours");
    assert_eq!(test_library::borrowing("on ").unwrap(), "on ours");
    assert_eq!(smol::block_on(test_library::awaited()).unwrap(), "ours");
}

#[test]
fn a_registry_follows_tasks_onto_any_pool_and_is_left_on_drop() {
    let (_outer, _) = enter("threads: { name: outer }");
    {
        let (_inner, _) = enter("threads: { name: inner }");
        let elsewhere = Pool::builder("elsewhere").build().unwrap();
        assert_eq!(elsewhere.submit(|| whereabouts().join()).join(), Ok(Ok("inner".to_owned())));
    }
    assert_eq!(whereabouts().join().unwrap(), "outer");
}

#[test]
#[should_panic(
    expected = "`attributes::signatures::whereabouts` names the pool `test`, which is not declared"
)]
fn a_test_registry_checks_what_is_called() {
    let _entered = Registry::from_yaml("").unwrap().enter();
    drop(whereabouts());
}
