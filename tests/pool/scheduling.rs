use std::sync::mpsc;
use std::time::Duration;

use pool_runtime::{ManualClock, Missed, Pool, Preset, QueueKind, Rejection, Task, Ticket, Timing};
use pool_runtime::{RunOutcome, Schedule};

use crate::support::*;
use crate::{assert_fails, narrow};

fn timers(size: usize) -> (Pool, ManualClock) {
    let clock = ManualClock::new();
    (
        Pool::builder("timers").preset(Preset::Scheduled).size(size).clock(&clock).build().unwrap(),
        clock,
    )
}

/// Waits until everything due has run. It relies on timers firing in order on one thread.
fn catch_up(pool: &Pool, clock: &ManualClock) {
    loop {
        let before = pool.stats().completed;
        let marker = pool.schedule(Duration::from_nanos(1), || ());
        settles_to(true, || (clock.advance(Duration::from_nanos(1)), marker.is_finished()).1);
        if pool.stats().completed == before + 1 {
            return;
        }
    }
}

/// The seconds at which a schedule runs while the clock moves by `steps`. The first run takes
/// `first_takes`.
fn runs(
    timing: Timing,
    start: Duration,
    first_takes: u64,
    steps: impl IntoIterator<Item = u64>,
) -> Vec<u64> {
    let ((pool, clock), log) = (timers(1), Log::default());
    clock.advance(start);
    let (own_clock, own_log, mut takes) = (clock.clone(), log.clone(), first_takes);
    let record = move || {
        own_log.push((own_clock.elapsed() - start).as_secs());
        own_clock.advance(secs(std::mem::take(&mut takes)));
    };
    pool.schedule_with(timing, record).unwrap();
    for step in steps {
        clock.advance(secs(step));
        catch_up(&pool, &clock);
    }
    finish(&pool);
    log.read()
}

#[test]
fn a_rate_counts_from_starts_and_a_delay_from_ends() {
    assert_eq!(runs(Timing::every(secs(10)), secs(0), 3, [1; 30]), [10, 20, 30]);
    assert_eq!(runs(Timing::fixed_delay(secs(10)), secs(0), 3, [1; 31]), [10, 23, 33]);
    assert_eq!(
        runs(Timing::every(secs(10)).initial_delay(secs(2)), secs(0), 0, [1; 22]),
        [2, 12, 22]
    );
}

#[test]
fn missed_decides_what_follows_a_slow_run() {
    let after_slow_run =
        |missed| runs(Timing::every(secs(10)).missed(missed), secs(0), 35, [10, 5]);
    assert_eq!(after_slow_run(Missed::Skip), [10, 50]);
    assert_eq!(after_slow_run(Missed::Once), [10, 45, 50]);
    assert_eq!(after_slow_run(Missed::Burst), [10, 45, 45, 45, 50]);
}

#[test]
fn a_suspension_brings_no_burst() {
    assert_eq!(runs(Timing::every(secs(10)), secs(0), 0, [10, 1005, 5]), [10, 1015, 1020]);
    assert_eq!(
        runs(Timing::every(secs(10)).missed(Missed::Once), secs(0), 0, [10, 1005, 5]),
        [10, 1015, 1020]
    );
}

#[test]
fn cron_runs_once_across_each_daylight_saving_change() {
    let minutes = |expression, start| {
        let runs =
            runs(Timing::cron(expression, "Europe/Berlin").unwrap(), secs(start), 0, [1800; 56]);
        runs.into_iter().map(|second| second / 60).collect::<Vec<_>>()
    };
    // From midnight UTC on 29 March 2026. There is no 02:30 that day, so it runs at 03:00.
    assert_eq!(minutes("30 2 * * *", 1_774_742_400), [60, 24 * 60 + 30]);
    // From midnight UTC on 25 October 2026, when 02:30 comes twice.
    assert_eq!(minutes("30 2 * * *", 1_792_886_400), [30, 25 * 60 + 30]);
    assert_eq!(minutes("30 2,14 * * *", 1_792_886_400), [30, 13 * 60 + 30, 25 * 60 + 30]);
}

#[test]
fn bad_cron_text_and_zones_are_explained() {
    assert_mentions(Timing::cron("every day", "UTC").unwrap_err(), &["five fields"]);
    assert_mentions(Timing::cron("0 0 31 2 *", "UTC").unwrap_err(), &["no date matches"]);
    assert_mentions(
        Timing::cron("0 0 * * *", "Mars/Olympus").unwrap_err(),
        &["Mars/Olympus", "tzdata"],
    );
}

#[test]
fn a_zone_may_be_an_offset_with_east_positive() {
    let noon_in_minutes = |zone| {
        let (pool, _clock) = timers(1);
        let schedule = pool.schedule_with(Timing::cron("0 12 * * *", zone).unwrap(), || ());
        next_second(&schedule.unwrap()).unwrap() / 60
    };
    for zone in ["GMT+8", "gmt+08", "UTC+8:00", "UT+0800", "+08:00", "+800", "+8", "Etc/GMT-8"] {
        assert_eq!(noon_in_minutes(zone), 4 * 60, "{zone}");
    }
    assert_eq!(["-03:30", "GMT-0", "Z"].map(noon_in_minutes), [15 * 60 + 30, 12 * 60, 12 * 60]);
    for zone in ["GMT+19", "+08:60", "+8:5", "+", "++8", "+8é", "+-8", "+08:00:00"] {
        assert_mentions(Timing::cron("0 0 * * *", zone).unwrap_err(), &[zone, "`+18:00`"]);
    }
}

fn next_second(schedule: &Schedule) -> Option<u64> {
    Some(schedule.status().next_run?.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs())
}

#[test]
fn status_has_the_next_run_and_how_the_last_one_went() {
    let ((pool, clock), runs) = (timers(1), Counter::default());
    let own = clock.clone();
    let body = move || match (own.advance(secs(2)), runs.add()).1 {
        0 => Ok(()),
        1 => Err("no disk"),
        _ => panic!("no luck"),
    };
    let schedule = pool.schedule_with(Timing::every(secs(10)), body).unwrap();
    assert_eq!((next_second(&schedule), schedule.status().outcome), (Some(10), None));
    let run_at = |second| {
        clock.advance(secs(second) - clock.elapsed());
        settles_to(Some(second + 10), || next_second(&schedule));
        schedule.status()
    };
    assert_eq!(run_at(10).outcome, Some(RunOutcome::Succeeded));
    let expected = serde_json::json!({
        "name": schedule.name(), "pool": "timers", "timing": "every 10s", "running": false,
        "next_run": 30.0, "last_run": 20.0, "outcome": "failed", "error": "no disk",
        "duration": 2.0, "last_success": 12.0,
    });
    assert_eq!(serde_json::to_value(run_at(20)).unwrap(), expected);
    let status = run_at(30);
    assert_eq!(status.outcome, Some(RunOutcome::Panicked));
    assert_eq!(status.error.as_deref(), Some("no luck"));
    finish(&pool);
    assert_eq!(next_second(&schedule), None);
}

#[test]
fn run_now_keeps_a_rate_in_step_and_restarts_a_delay() {
    let hourly = Timing::cron("@hourly", "UTC").unwrap();
    for (timing, next) in
        [(Timing::every(secs(10)), 10), (hourly, 3600), (Timing::fixed_delay(secs(10)), 14)]
    {
        let (pool, clock) = timers(1);
        let schedule = pool.schedule_with(timing, || ()).unwrap();
        clock.advance(secs(4));
        schedule.run_now().unwrap();
        settles_to(true, || schedule.status().outcome.is_some());
        assert_eq!(next_second(&schedule), Some(next));
        assert_eq!(finish(&pool).completed, 1);
        assert_fails!(schedule.run_now(), ShutDown);
    }
}

#[test]
fn requests_during_a_run_bring_one_more_after_it() {
    let ((pool, _clock), gate, runs) = (timers(3), Gate::default(), Counter::default());
    let (own_gate, own_runs) = (gate.clone(), runs.clone());
    let body = move || (own_runs.add(), own_gate.pass()).1;
    let schedule = pool.schedule_with(Timing::every(secs(10)), body).unwrap();
    schedule.run_now().unwrap();
    gate.await_arrivals(1);
    (0..5).for_each(|_| schedule.run_now().unwrap());
    assert_eq!((schedule.status().running, pool.stats().queued, runs.get()), (true, 0, 1));
    gate.open();
    settles_to(Some(10), || next_second(&schedule));
    assert_eq!(runs.get(), 2);
    schedule.cancel();
    assert_fails!(schedule.run_now(), Cancelled);
    finish(&pool);
}

#[test]
fn a_run_that_passes_its_timeout_is_told_and_fails_and_the_series_goes_on() {
    let ((pool, clock), gate, log) = (timers(1), Gate::default(), Log::default());
    let (own_gate, own_log) = (gate.clone(), log.clone());
    let body = move || {
        own_log.push(pool_runtime::TaskContext::current().remaining());
        own_gate.pass();
        pool_runtime::sleep(secs(3600))
    };
    let schedule = pool.schedule_with(Timing::every(secs(10)).timeout(secs(3)), body).unwrap();
    gate.open();
    for (run, wait) in [(1, 10), (2, 7)] {
        clock.advance(secs(wait));
        gate.await_arrivals(run);
        clock.advance(secs(3));
        settles_to(Some(10 * run as u64 + 10), || next_second(&schedule));
        assert_eq!(schedule.status().outcome, Some(RunOutcome::TimedOut));
    }
    assert_eq!((finish(&pool).failed, log.read()), (2, vec![Some(secs(3)); 2]));
}

#[test]
fn jitter_puts_each_run_off_within_its_bound() {
    let times = runs(Timing::every(secs(10)).jitter(secs(8)), secs(0), 0, [1; 209]);
    let delays: Vec<_> = times.iter().zip(1..).map(|(time, run)| time - run * 10).collect();
    assert!(delays.len() == 20 && delays.iter().all(|&delay| delay <= 8), "{times:?}");
    assert!(delays.iter().any(|&delay| delay != delays[0]), "{times:?}");
}

#[test]
fn a_series_outlives_panics_and_errors() {
    let ((pool, clock), runs) = (timers(1), Counter::default());
    let own = runs.clone();
    pool.schedule_with(Timing::every(secs(1)), move || {
        if own.add() % 2 == 0 { panic!("odd") } else { Err("even") }
    })
    .unwrap();
    for _ in 0..4 {
        clock.advance(secs(1));
        catch_up(&pool, &clock);
    }
    let stats = finish(&pool);
    assert_eq!((runs.get(), stats.panicked, stats.failed), (4, 2, 2));
}

#[test]
fn a_series_outlives_an_evicted_run() {
    let (clock, runs) = (ManualClock::new(), Counter::default());
    let pool = narrow(1).rejection(Rejection::DiscardOldest).clock(&clock).build().unwrap();
    let (gate, own) = (occupy(&pool, 1), runs.clone());
    pool.schedule_with(Timing::every(secs(1)), move || _ = own.add()).unwrap();
    clock.advance(secs(1));
    settles_to(1, || pool.stats().queued);
    pool.execute(|| ()).unwrap();
    gate.open();
    clock.advance(secs(1));
    settles_to(1, || runs.get());
    assert_eq!(finish(&pool).discarded, 1);
}

#[test]
fn a_slow_job_neither_overlaps_itself_nor_delays_others() {
    let ((pool, clock), gate, (sender, ticks)) = (timers(3), Gate::default(), mpsc::channel());
    let own = gate.clone();
    pool.schedule_with(Timing::every(secs(1)).missed(Missed::Burst), move || own.pass()).unwrap();
    pool.schedule_with(Timing::every(secs(1)).missed(Missed::Burst), move || sender.send(()))
        .unwrap();
    clock.advance(secs(5));
    (0..5).for_each(|_| ticks.recv_timeout(PATIENCE).unwrap());
    settles_to((1, 1, 0), || (pool.stats().active, pool.stats().scheduled, pool.stats().queued));
    pool.shutdown();
    gate.open();
    assert_eq!(finish(&pool).completed, 6);
}

#[test]
fn equal_times_run_in_order_and_a_huge_delay_blocks_nothing() {
    let ((pool, clock), log, runs) = (timers(1), Log::default(), Counter::default());
    // From zero, none of these would overflow.
    clock.advance(secs(1000));
    let huge = [Duration::MAX, Duration::from_nanos(u64::MAX - 1)];
    let never = huge.map(|delay| pool.schedule(delay, log.task(usize::MAX)));
    for huge in huge {
        for timing in [Timing::every, Timing::fixed_delay] {
            pool.schedule_with(timing(huge), || unreachable!()).unwrap();
            pool.schedule_with(timing(secs(1)).initial_delay(huge), || unreachable!()).unwrap();
            let own = runs.clone();
            pool.schedule_with(timing(huge).initial_delay(secs(1)), move || _ = own.add()).unwrap();
        }
    }
    (0..600).for_each(|n| pool.task().delay(secs(5)).execute(log.task(n)).unwrap());
    clock.advance(secs(5));
    settles_to((600, 4), || (log.read().len(), runs.get()));
    clock.advance(secs(1_000_000_000));
    catch_up(&pool, &clock);
    assert_eq!((finish(&pool).panicked, runs.get()), (0, 4));
    assert_eq!(log.read(), (0..600).collect::<Vec<_>>());
    never.into_iter().for_each(|task| drop(assert_fails!(task.join(), ShutDown)));
}

/// Timers on one worker, beside a list of what they should do.
struct Crowd {
    pool: Pool,
    clock: ManualClock,
    dice: Dice,
    /// In order of arrival, each with its due time and number.
    pending: Vec<(Duration, u64, Task<()>)>,
    /// Each timer that has run, and when.
    log: Log<(u64, Duration)>,
}

impl Crowd {
    fn add(&mut self, count: usize) {
        for _ in 0..count {
            // Coarse, so that timers set at different times fall due together.
            let most = self.dice.pick([8, 40, 2000]);
            let delay = Duration::from_millis(250) * (1 + self.dice.below(most) as u32);
            let (number, log, clock) =
                (self.pool.stats().submitted, self.log.clone(), self.clock.clone());
            let run = move || log.push((number, clock.elapsed()));
            // A timer with another option is sorted at once, wherever it lies.
            let task = match self.dice.below(10) {
                0 => self.pool.task().delay(delay).queue_timeout(secs(1 << 20)).submit(run),
                _ => self.pool.schedule(delay, run),
            };
            self.pending.push((self.clock.elapsed() + delay, number, task));
        }
    }

    fn cancel_some(&mut self) {
        let (odds, latest) = (self.dice.pick([5, 50]), self.dice.pick([0, 0, 1, 60]));
        let kept = self.pending.len().saturating_sub(latest);
        let mut cancelled = self.pending.split_off(kept);
        cancelled.extend(self.pending.extract_if(.., |_| self.dice.below(odds) == 0));
        assert!(cancelled.iter().all(|(.., task)| task.cancel()));
    }

    /// Checks that `act` runs just those due by `time`, in order.
    fn expect(&mut self, time: Duration, act: impl FnOnce(&Self)) {
        let mut due: Vec<_> = self.pending.extract_if(.., |(due, ..)| *due <= time).collect();
        due.sort_by_key(|&(due, number, _)| (due, number));
        let before = self.log.read().len();
        act(self);
        settles_to(true, || due.iter().all(|(.., task)| task.is_finished()));
        let expected: Vec<_> = due.iter().map(|it| (it.1, self.clock.elapsed())).collect();
        assert_eq!(self.log.read()[before..], expected);
        assert_eq!(self.pool.stats().queued, self.pending.len());
    }

    fn jump(&mut self, step: Duration) {
        self.expect(self.clock.elapsed() + step, |crowd| crowd.clock.advance(step));
    }
}

#[test]
fn a_crowd_of_timers_runs_and_is_handed_back_by_due_time_and_then_arrival() {
    let tick = Duration::from_nanos(1);
    for seed in 0..4 {
        let ((pool, clock), (pending, log)) = (timers(1), Default::default());
        let mut crowd = Crowd { pool, clock, dice: Dice(seed), pending, log };
        for round in 0..60 {
            let count = if round % 30 == 0 { 1200 } else { crowd.dice.pick([0, 1, 3, 100]) };
            crowd.add(count);
            crowd.cancel_some();
            let quarters = if round == 29 { 4000 } else { crowd.dice.pick([1, 1, 3, 4, 8, 40]) };
            crowd.jump(Duration::from_millis(250) * quarters - tick);
            crowd.jump(tick);
        }
        crowd.add(500);
        crowd.expect(Duration::MAX, |it| it.pool.shutdown_now().into_iter().for_each(Ticket::run));
        let stats = finish(&crowd.pool);
        assert_eq!(crowd.log.read().len() as u64, stats.submitted - stats.cancelled);
    }
}

#[test]
fn timers_with_and_without_handles_keep_one_order() {
    let ((pool, clock), mut dice, log) = (timers(1), Dice(1), Log::default());
    let mut expected = Vec::new();
    for number in 0..2000 {
        // Mostly one delay, which is only queued, among others that have to be sorted.
        let delay = secs(dice.pick([5, 5, 5, 1, 3, 9, 400]));
        let (task, run) = (pool.task().delay(delay), log.task(number));
        match dice.below(2) {
            0 => task.execute(run).unwrap(),
            _ => drop(task.submit(run)),
        }
        expected.push((clock.elapsed() + delay, number));
        clock.advance(secs(dice.pick([0, 0, 0, 1])));
    }
    clock.advance(secs(400));
    finish(&pool);
    expected.sort();
    assert_eq!(log.read(), expected.into_iter().map(|(_, number)| number).collect::<Vec<_>>());
}

#[test]
fn a_timer_behind_a_far_off_crowd_needs_no_other_to_wake_the_pool() {
    let (pool, clock) = timers(1);
    let crowd: Vec<_> = (0..300).map(|_| pool.schedule(secs(3600), || ())).collect();
    for delay in [60, 2] {
        let task = pool.schedule(secs(delay), || ());
        clock.advance(secs(delay));
        settles_to(true, || task.is_finished());
    }
    assert!(crowd.iter().all(Task::cancel));
    assert_eq!(finish(&pool).completed, 2);
}

#[test]
fn any_pool_takes_scheduled_work() {
    let pool = Pool::builder("handoff").queue(QueueKind::Synchronous).build().unwrap();
    let started = std::time::Instant::now();
    assert!(
        result(pool.schedule(Duration::from_millis(3), move || started.elapsed())).unwrap()
            >= Duration::from_millis(3)
    );
    finish(&pool);
}

#[test]
fn cancelling_drops_the_closure_and_leaves_no_timer() {
    let ((pool, clock), drops) = (timers(1), Counter::default());
    let guard = drops.on_drop();
    let schedule = pool.schedule_with(Timing::every(secs(1)), move || _ = &guard).unwrap();
    clock.advance(secs(1));
    catch_up(&pool, &clock);
    schedule.cancel();
    assert!(schedule.is_cancelled());
    assert_eq!((drops.get(), pool.stats().scheduled), (1, 0));
    finish(&pool);
}

#[test]
fn at_shutdown_a_delay_runs_only_if_it_is_due_within_the_timeout() {
    let (pool, clock) = timers(1);
    let [soon, late] = [20, 21].map(|delay| pool.schedule(secs(delay), move || delay));
    pool.schedule_with(Timing::every(secs(1)), || unreachable!()).unwrap();
    pool.shutdown();
    assert_mentions(assert_fails!(late.join(), ShutDown), &["shutdown_timeout"]);
    assert_fails!(pool.schedule_with(Timing::every(secs(1)), || ()), ShutDown);
    assert!(!pool.await_termination(Duration::ZERO));
    clock.advance(secs(20));
    assert_eq!(soon.join(), Ok(20));
    assert_eq!(finish(&pool).panicked, 0);
}

#[test]
fn shutdown_now_ends_a_series_that_waits_or_runs_and_refuses_another() {
    let ((pool, clock), gate) = (timers(1), Gate::default());
    let own = gate.clone();
    pool.schedule_with(Timing::every(secs(1)), move || own.pass()).unwrap();
    pool.schedule_with(Timing::every(secs(60)), || ()).unwrap();
    clock.advance(secs(1));
    gate.await_arrivals(1);
    assert!(pool.shutdown_now().is_empty());
    assert_fails!(pool.schedule_with(Timing::every(secs(1)), || ()), ShutDown);
    gate.open();
    assert_eq!(finish(&pool).completed, 1);
}

#[test]
fn a_task_that_falls_due_in_a_full_pool_gets_a_new_thread() {
    let pool = Pool::builder("cached").preset(Preset::Cached).build().unwrap();
    let gate = occupy(&pool, 1);
    assert_eq!(result(pool.schedule(Duration::from_nanos(1), || 7)), Ok(7));
    gate.open();
    finish(&pool);
}
