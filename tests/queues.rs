//! The seven public queues: one contract for all, and a model to compare each against.

mod support;

use std::thread;
use std::time::{Duration, Instant};

use pool_runtime::queue::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use support::*;

/// Ranks by `rank` alone, so that ties can be told apart by `id`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Item {
    rank: u8,
    id: usize,
}

/// Ranks below 4 are due, the highest longest ago; the others are far in the future.
impl Delayed for Item {
    fn due(&self) -> Instant {
        static ORIGIN: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
        let rank = u64::from(self.rank);
        if rank < 4 { *ORIGIN - Duration::from_micros(rank) } else { *ORIGIN + secs(3600 * rank) }
    }
}

const fn item(id: usize) -> Item {
    Item { rank: 0, id }
}

fn by_rank(capacity: usize) -> PriorityQueue<Item> {
    PriorityQueue::with_comparator(capacity, |a: &Item, b| a.rank.cmp(&b.rank))
}

/// What every kind promises. `make` gets a capacity, which a synchronous queue ignores.
fn contract<K: Sync>(make: impl Fn(usize) -> BlockingQueue<Item, K>) {
    let (queue, brief) = (make(2), Duration::from_millis(5));
    let room = queue.remaining_capacity();
    let started = Instant::now();
    assert_eq!((queue.poll(), queue.peek(), queue.poll_timeout(brief)), (None, None, None));
    (0..room).for_each(|id| queue.offer(item(id)).unwrap());
    assert_eq!(queue.offer(item(8)), Err(InsertError::Full(item(8))));
    assert_eq!(queue.offer_timeout(item(8), brief), Err(InsertError::Full(item(8))));
    assert!(started.elapsed() >= 2 * brief);
    assert_eq!((queue.len(), queue.remaining_capacity()), (room, 0));

    thread::scope(|scope| {
        scope.spawn(|| queue.put(item(room)).unwrap());
        (0..=room).for_each(|id| assert_eq!(queue.take(), Some(item(id))));
        let taker = scope.spawn(|| queue.poll_timeout(Duration::MAX));
        settles_to(1, || queue.waiting_takers());
        queue.offer(item(7)).unwrap();
        assert_eq!(taker.join().unwrap(), Some(item(7)));
    });

    // Closing wakes both sides, and keeps what is already in.
    let empty = make(2);
    (0..room).for_each(|id| queue.offer(item(id)).unwrap());
    thread::scope(|scope| {
        let putters = [(); 2].map(|()| spawn_blocked(scope, || queue.put(item(9))));
        let takers = [(); 2].map(|()| scope.spawn(|| empty.take()));
        settles_to(2, || empty.waiting_takers());
        [&queue, &empty].iter().for_each(|queue| queue.close());
        putters
            .into_iter()
            .for_each(|it| assert_eq!(it.join().unwrap(), Err(InsertError::Closed(item(9)))));
        takers.into_iter().for_each(|it| assert_eq!(it.join().unwrap(), None));
    });
    assert_eq!(queue.drain(), (0..room).map(item).collect::<Vec<_>>());
    assert!(queue.is_closed() && queue.take().is_none());

    // Under contention and timeouts, each value arrives once, in its sender's order.
    let queue = make(3);
    let mut received = thread::scope(|scope| {
        let send = |first: usize| {
            (first..first + 1000)
                .for_each(|id| while queue.offer_timeout(item(id), brief / 100).is_err() {})
        };
        let receive = || {
            let ids: Vec<_> =
                std::iter::from_fn(|| queue.poll_timeout(brief / 100).or_else(|| queue.take()))
                    .map(|it| it.id)
                    .collect();
            assert!((0..3).all(|sender| ids.iter().filter(|id| *id / 1000 == sender).is_sorted()));
            ids
        };
        let receivers = [(); 3].map(|()| scope.spawn(receive));
        [0, 1000, 2000]
            .map(|first| scope.spawn(move || send(first)))
            .into_iter()
            .for_each(|it| it.join().unwrap());
        queue.close();
        receivers.into_iter().flat_map(|it| it.join().unwrap()).collect::<Vec<_>>()
    });
    received.sort_unstable();
    assert_eq!(received, (0..3000).collect::<Vec<_>>());
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// This many offers, so that sequences cross segments.
    Offer(u8, usize),
    Poll(usize),
    Peek,
    /// Every value whose id leaves this remainder of 3.
    Remove(usize),
    Drain,
}

/// Compares a queue with a sorted list. `order` is its sort key, and `ready` what may be taken.
fn against_model<K>(
    make: impl Fn(usize) -> BlockingQueue<Item, K>,
    order: fn(&Item) -> i32,
    ready: fn(&Item) -> bool,
) {
    let count = || prop_oneof![1..4_usize, 1..400_usize];
    let step = prop_oneof![
        4 => (0..6_u8, count()).prop_map(|(rank, count)| Step::Offer(rank, count)),
        3 => count().prop_map(Step::Poll),
        1 => Just(Step::Peek),
        2 => (0..3_usize).prop_map(Step::Remove),
        1 => Just(Step::Drain),
    ];
    let config = Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let check = |(capacity, steps): (usize, Vec<Step>)| {
        let (queue, mut model, mut ids) = (make(capacity), Vec::new(), 0..);
        let capacity = queue.remaining_capacity();
        let pop = |model: &mut Vec<Item>| model.first().is_some_and(ready).then(|| model.remove(0));
        for step in steps {
            match step {
                Step::Offer(rank, count) => {
                    for item in ids.by_ref().take(count).map(|id| Item { rank, id }) {
                        let expected = (model.len() < capacity)
                            .then(|| model.push(item))
                            .ok_or(InsertError::Full(item));
                        prop_assert_eq!(queue.offer(item), expected);
                    }
                    model.sort_by_key(order);
                }
                Step::Poll(count) => {
                    for _ in 0..count {
                        prop_assert_eq!(queue.poll(), pop(&mut model));
                    }
                }
                Step::Peek => prop_assert_eq!(queue.peek(), model.first().copied()),
                Step::Remove(remainder) => {
                    let matches = |item: &Item| item.id % 3 == remainder;
                    let removed: Vec<_> = std::iter::from_fn(|| queue.remove(matches)).collect();
                    prop_assert_eq!(
                        removed,
                        model.extract_if(.., |item| matches(item)).collect::<Vec<_>>()
                    );
                }
                Step::Drain => prop_assert_eq!(
                    queue.drain(),
                    std::iter::from_fn(|| pop(&mut model)).collect::<Vec<_>>()
                ),
            }
            prop_assert_eq!(
                (queue.len(), queue.remaining_capacity()),
                (model.len(), capacity - model.len())
            );
        }
        Ok(())
    };
    TestRunner::new(config)
        .run(&(prop_oneof![1..5_usize, 500..900_usize], prop::collection::vec(step, 0..30)), check)
        .unwrap();
}

macro_rules! kinds {
    ($($name:ident: $make:expr, $order:expr, $ready:expr;)+) => {$(
        mod $name {
            use super::*;

            #[test]
            fn keeps_the_contract() {
                contract($make);
            }

            #[test]
            fn matches_its_model() {
                against_model($make, $order, $ready);
            }
        }
    )+};
}

kinds! {
    array: ArrayQueue::new, |_| 0, |_| true;
    fair_array: ArrayQueue::fair, |_| 0, |_| true;
    linked: LinkedQueue::new, |_| 0, |_| true;
    priority: by_rank, |item| -i32::from(item.rank), |_| true;
    delay: DelayQueue::new, |item| i32::from(item.rank) * if item.rank < 4 { -1 } else { 1 }, |item| item.rank < 4;
    synchronous: |_| SynchronousQueue::new(), |_| 0, |_| true;
    fair_synchronous: |_| SynchronousQueue::fair(), |_| 0, |_| true;
    transfer: TransferQueue::new, |_| 0, |_| true;
    deque: Deque::new, |_| 0, |_| true;
}

#[test]
fn a_fair_queue_serves_waiting_takers_in_order_and_before_newcomers() {
    fn check<K: Sync>(queue: &BlockingQueue<usize, K>) {
        thread::scope(|scope| {
            let wait =
                |n| (scope.spawn(|| queue.take()), settles_to(n, || queue.waiting_takers())).0;
            let takers = [1, 2, 3].map(wait);
            for n in 0..3 {
                queue.put(n).unwrap();
                assert_eq!(queue.poll(), None);
            }
            assert_eq!(takers.map(|taker| taker.join().unwrap()), [Some(0), Some(1), Some(2)]);
        });
    }
    check(&ArrayQueue::fair(3));
    check(&SynchronousQueue::fair());
}

#[test]
fn a_transfer_waits_for_receipt_and_takes_its_value_back_otherwise() {
    let queue = TransferQueue::new(8);
    assert_eq!(queue.try_transfer(1), Err(InsertError::Full(1)));
    assert_eq!(queue.try_transfer_timeout(2, Duration::from_millis(2)), Err(InsertError::Full(2)));
    assert!(queue.is_empty());
    thread::scope(|scope| {
        queue.put(3).unwrap();
        let sender = spawn_blocked(scope, || (queue.transfer(4), queue.len()));
        settles_to(2, || queue.len());
        assert_eq!(queue.take(), Some(3));
        assert_eq!((queue.take(), sender.join().unwrap()), (Some(4), (Ok(()), 0)));

        let taker = scope.spawn(|| queue.take());
        settles_to(1, || queue.waiting_takers());
        assert_eq!((queue.try_transfer(5), taker.join().unwrap()), (Ok(()), Some(5)));
    });
}

#[test]
fn an_earlier_value_wakes_a_taker_that_waits_for_a_later_one() {
    let queue = DelayQueue::new(8);
    queue.put((Instant::now() + secs(3600), "later")).unwrap();
    thread::scope(|scope| {
        let _close = OnDrop(Some(|| queue.close()));
        let taker = scope.spawn(|| queue.poll_timeout(2 * PATIENCE).unwrap());
        settles_to(1, || queue.waiting_takers());
        queue.put((Instant::now() + Duration::from_millis(5), "sooner")).unwrap();
        settles_to(true, || taker.is_finished());
        let (due, value) = taker.join().unwrap();
        assert!(value == "sooner" && Instant::now() >= due);
    });
}

#[test]
fn a_deque_works_from_both_ends() {
    let deque = Deque::new(3);
    deque.put(2).unwrap();
    deque.offer_front(1).unwrap();
    deque.put_front(0).unwrap();
    assert_eq!(deque.offer_front_timeout(9, Duration::from_millis(1)), Err(InsertError::Full(9)));
    assert_eq!((deque.peek(), deque.peek_back()), (Some(0), Some(2)));
    assert_eq!(
        [deque.poll_back(), deque.take_back(), deque.poll_back_timeout(PATIENCE)],
        [Some(2), Some(1), Some(0)]
    );
}

#[test]
fn values_are_dropped_once_and_a_panicking_comparator_loses_none() {
    let drops = Counter::default();
    let queue = LinkedQueue::new(usize::MAX);
    (0..1000).for_each(|_| queue.put(drops.on_drop()).unwrap());
    (0..300).for_each(|_| drop(queue.take()));
    drop(queue.remove(|_| true));
    drop(queue);
    assert_eq!(drops.get(), 1000);

    let queue = PriorityQueue::with_comparator(8, |_: &u8, _| panic!("cannot compare"));
    (0..3).for_each(|n| queue.put(n).unwrap());
    assert_eq!(queue.drain(), [0, 1, 2]);
}
