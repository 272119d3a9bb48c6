//! Finds waits that can never end, and ends them in the mildest way that will do.
//!
//! A thread that runs a task registers here just before an untimed sleep. While the graph is locked
//! no registered thread can move on, so what they hold is stable. A thread is *stuck* if everything
//! that could end its wait needs a stuck thread. Any doubt counts as not stuck, so there are no
//! false alarms.
//!
//! Among threads that are stuck together, the first of these that is possible is done:
//!
//! 1. A pool that they wait for starts another thread.
//! 2. One that waits for room is let through.
//! 3. One runs the task that it waits for, or one with the same key that must come first.
//! 4. One is told of the deadlock, unless a deadline will end it anyway.
//! 5. A worker that cannot be told, and waits only for tasks that end the process, is written off.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Wake;

use crate::platform::OsThread;
use crate::pool::backlog::{Blocker, Forks, Limit, Waiter};
use crate::pool::engine::{Engine, State};
use crate::pool::worker;
use crate::spec::Discipline;
use crate::steal::Theft;
use crate::sync::{Guard, Lock, Moment, Parker, per_process};
use crate::task::{CellRef, Place, Reason, Site, TaskError, ThreadToken};

/// The most links that an error spells out.
const LINKS_SHOWN: usize = 8;

type Graph = BTreeMap<ThreadToken, Wait>;

per_process! {
    static GRAPH: Lock<Graph> = Lock::new(BTreeMap::new());
}

#[derive(Clone)]
pub(crate) struct Awaited {
    pub engine: Arc<Engine>,
    pub site: &'static Site,
    pub cell: CellRef,
}

/// What a wait for a task is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    /// The pool has found room for it.
    Admitted,
    /// Its handle has something to give.
    Answered,
    /// Its body has returned or been dropped.
    Done,
}

impl Until {
    #[inline]
    pub(super) fn is_reached(self, cell: &CellRef) -> bool {
        match self {
            Self::Admitted => !cell.is_blocked() || cell.is_done(),
            Self::Answered => cell.is_answered(),
            Self::Done => cell.is_done(),
        }
    }
}

pub(super) enum Finding {
    Nothing,
    MustHelp,
    Deadlock(Reason),
}

/// A wait for any one of some tasks, or else for a stolen half of a `join`.
struct Wait {
    /// The pool that the waiting thread works for, and the permits that it holds there.
    employer: Option<Arc<Engine>>,
    permits: Vec<u32>,
    awaited: Vec<Awaited>,
    half: Option<Arc<Theft<Forks>>>,
    until: Until,
    may_fail: bool,
    parker: Arc<Parker>,
    /// What it has been told to do. It is then no longer stuck.
    finding: Option<Finding>,
}

/// What must happen for a wait to end, unless it is nothing that a registered thread holds up.
enum Need {
    Thread(ThreadToken),
    /// One of the pool's busy workers must come free, of which there are this many.
    Worker {
        busy: usize,
        may_grow: bool,
    },
    /// One of the tasks that hold this lane's permits must end.
    Permit {
        lane: u32,
        holders: usize,
    },
}

/// Threads that are stuck together, and what could free them.
#[derive(Default)]
struct Knot {
    threads: Vec<ThreadToken>,
    may_grow: Option<Arc<Engine>>,
    for_room: Option<(ThreadToken, Awaited)>,
    helper: Option<ThreadToken>,
    has_deadline: bool,
}

/// Parks a thread that waits for a stolen half. It can be told nothing, but others may be stuck
/// with it.
pub(super) fn wait_for_half(half: &Arc<Theft<Forks>>, parker: &Arc<Parker>) {
    wait(&[], Some(half.clone()), Until::Done, parker, false, || parker.park());
}

/// Registers this thread's wait, and calls `park` unless it would never end.
pub(super) fn wait(
    awaited: &[Awaited],
    half: Option<Arc<Theft<Forks>>>,
    until: Until,
    parker: &Arc<Parker>,
    may_fail: bool,
    park: impl FnOnce(),
) -> Finding {
    let (employer, permits) =
        worker::with_any(|it| it.map(|it| (it.engine.clone(), it.permits()))).unzip();
    let (thread, permits) = (ThreadToken::current(), permits.unwrap_or_default());
    let wait = Wait {
        employer,
        permits,
        awaited: awaited.to_vec(),
        half,
        until,
        may_fail,
        parker: parker.clone(),
        finding: None,
    };
    let mut graph = GRAPH.lock();
    graph.insert(thread, wait);
    let knot = knot_of(&graph, thread).unwrap_or_default();
    if let Some(engine) = knot.may_grow {
        drop(graph);
        let mut state = engine.lock();
        let threads = state.roster.threads();
        let count = usize::from(threads < state.spec().max);
        state.roster.ceiling = state.roster.ceiling.max(threads + count);
        engine.add_workers(state, count);
    } else if let Some((thread, awaited)) = knot.for_room {
        tell(graph, thread, Finding::Nothing);
        let_through(&awaited);
    } else if let Some(helper) = knot.helper {
        tell(graph, helper, Finding::MustHelp);
    } else if let Some(&victim) =
        knot.threads.iter().find(|it| !knot.has_deadline && graph[it].can_be_told())
    {
        let reason = Reason::new(TaskError::Deadlock, describe(&graph, &knot.threads));
        tell(graph, victim, Finding::Deadlock(reason));
    } else if knot.threads.len() > 1
        && knot.threads[1..].iter().all(|other| graph[other].is_written_off())
        && let Some(engine) = graph[&thread].employer.clone().filter(|_| !knot.has_deadline)
    {
        drop(graph);
        write_off(&engine, OsThread::current());
        loop {
            parker.park();
        }
    } else {
        drop(graph);
    }
    park();
    // Bound to a name, so that the wait is dropped after the graph is unlocked.
    let wait = GRAPH.lock().remove(&thread);
    wait.and_then(|wait| wait.finding).unwrap_or(Finding::Nothing)
}

/// As [`Engine::write_off`]. The worker then counts as stuck, so that a task that waits for it is
/// told so and does not hold up the exit.
pub(crate) fn write_off(engine: &Arc<Engine>, thread: OsThread) -> bool {
    let Some(token) = engine.write_off(thread) else { return false };
    let for_ever = Wait {
        employer: None,
        permits: Vec::new(),
        awaited: Vec::new(),
        half: None,
        until: Until::Done,
        may_fail: false,
        parker: Parker::new(),
        finding: None,
    };
    let mut graph = GRAPH.lock();
    let sleepers: Vec<_> = graph.values().map(|wait| wait.parker.clone()).collect();
    graph.insert(token, for_ever);
    drop(graph);
    // Each searches the graph again before it goes back to sleep.
    sleepers.into_iter().for_each(Wake::wake);
    true
}

fn tell(mut graph: Guard<'_, Graph>, thread: ThreadToken, finding: Finding) {
    let wait = graph.get_mut(&thread).expect("a stuck thread is registered");
    wait.finding = Some(finding);
    let parker = wait.parker.clone();
    drop(graph);
    parker.wake();
}

/// Lets a submitter go though there is no room. If it is one of the pool's own workers, so may the
/// others for a while, or only one of them would be at work.
fn let_through(Awaited { engine, cell, .. }: &Awaited) {
    let mut state = engine.lock();
    if let Some(limit) = state.line.find(cell).filter(|it| it.may_overdraw).map(|it| it.limit) {
        let excess = state.excess(limit);
        state.line.extend_overdraft(excess);
    }
    engine.admit(state, cell);
}

/// For a task that waits for room: what the graph cannot see, time may show.
pub(super) fn check_progress(awaited: &Awaited, has_waited: bool) {
    let Awaited { engine, cell, .. } = awaited;
    let permits = worker::with(engine, worker::Worker::permits).unwrap_or_default();
    let mut state = engine.lock();
    let Some(&mut Waiter { limit, may_overdraw, .. }) = state.line.find(cell) else { return };
    state.backlog.census();
    // Others may be making room, but for as long as they also use it, the key cannot move.
    let blocker = state.backlog.head().sorted().blocker(cell, &[]);
    if has_waited && matches!(blocker, Some(Blocker::Lane { id, .. }) if permits.contains(&id)) {
        drop(state);
        return let_through(awaited);
    }
    let is_waiting_for_time =
        state.backlog.is_throttled() || state.has_free_worker() && state.is_waiting_for_timers();
    if !is_waiting_for_time && (may_overdraw || state.line_timeout() == Moment::NEVER) {
        let (finished, excess) = (state.backlog.finished(), state.excess(limit));
        state.line.note_progress(finished, excess);
        if !may_overdraw && state.line.may_borrow(excess) {
            return engine.admit(state, cell);
        }
    }
    engine.settle(state);
}

/// The threads that `start` depends on, itself first, if all of them are stuck.
fn knot_of(graph: &Graph, start: ThreadToken) -> Option<Knot> {
    let (mut knot, mut seen) =
        (Knot { threads: vec![start], ..Knot::default() }, BTreeSet::from([start]));
    let mut next = 0;
    while let Some(&thread) = knot.threads.get(next) {
        next += 1;
        let wait = graph.get(&thread).filter(|wait| wait.finding.is_none())?;
        if let Some(half) = &wait.half {
            let thief = (!half.is_finished()).then_some(half.thief)?;
            knot.threads.extend(seen.insert(thief).then_some(thief));
        }
        for awaited in &wait.awaited {
            let (need, can_help) = wait.need(awaited, &mut awaited.engine.lock())?;
            let colleagues = || graph.iter().filter(|(_, other)| other.works_for(&awaited.engine));
            let needed: Vec<_> = match need {
                Need::Thread(thread) => vec![thread],
                Need::Worker { busy, may_grow } => {
                    knot.may_grow =
                        knot.may_grow.or_else(|| may_grow.then(|| awaited.engine.clone()));
                    Some(colleagues().map(|(thread, _)| *thread).collect::<Vec<_>>())
                        .filter(|it| it.len() >= busy)?
                }
                Need::Permit { lane, holders } => {
                    let held = |(thread, wait): (&ThreadToken, &Wait)| {
                        vec![*thread; wait.permits.iter().filter(|&&it| it == lane).count()]
                    };
                    Some(colleagues().flat_map(held).collect::<Vec<_>>())
                        .filter(|it| it.len() >= holders)?
                }
            };
            knot.threads.extend(needed.into_iter().filter(|thread| seen.insert(*thread)));
            knot.helper = knot.helper.or(can_help.then_some(thread));
            knot.has_deadline |=
                awaited.cell.deadline() != Moment::NEVER && !awaited.cell.is_answered();
            if wait.until == Until::Admitted {
                knot.for_room.get_or_insert_with(|| (thread, awaited.clone()));
            }
        }
    }
    Some(knot)
}

impl Wait {
    fn works_for(&self, engine: &Arc<Engine>) -> bool {
        self.employer.as_ref().is_some_and(|employer| Arc::ptr_eq(employer, engine))
    }

    fn is_written_off(&self) -> bool {
        self.awaited.is_empty() && self.half.is_none()
    }

    /// A waiter whose task borrows, or that is a future, can only have an unstarted task revoked.
    fn can_be_told(&self) -> bool {
        self.may_fail || self.awaited.iter().any(|it| !it.cell.is_claimed())
    }

    /// What the wait needs, and whether the waiter could see to that itself.
    fn need(
        &self,
        Awaited { engine, cell, .. }: &Awaited,
        state: &mut State,
    ) -> Option<(Need, bool)> {
        if self.until.is_reached(cell) || cell.is_handed_back() {
            return None;
        }
        if let (Place::Running(thread), Until::Answered | Until::Done) = (cell.place(), self.until)
        {
            return Some((Need::Thread(thread), false));
        }
        state.backlog.census();
        if cell.is_claimed() || state.backlog.is_throttled() && state.backlog.held() > 0 {
            return None;
        }
        let may_grow = state.roster.threads() < state.spec().max
            && state.unserved() > 0
            && engine.may_start(state);
        let worker = Need::Worker { busy: state.active(), may_grow };
        let is_own = self.works_for(engine) && self.until != Until::Admitted;
        let lent = if is_own { &self.permits[..] } else { &[] };
        let blocker = state.backlog.head().sorted().blocker(cell, lent);
        let is_for_queue =
            self.until == Until::Admitted && state.line.find(cell)?.limit == Limit::Queue;
        match (blocker, cell.place()) {
            // With a worker to spare, it is time that will make room.
            _ if is_for_queue && state.has_free_worker() && state.is_waiting_for_timers() => None,
            _ if is_for_queue => Some((worker, false)),
            (Some(Blocker::Lane { id, permits }), _) => {
                Some((Need::Permit { lane: id, holders: permits }, false))
            }
            (_, Place::Forked) if state.has_free_worker() => None,
            (_, Place::Forked) => Some((worker, is_own)),
            (Some(Blocker::Worker), _) | (_, Place::Inbox(_)) => {
                Some((worker, is_own && engine.discipline != Discipline::Strict))
            }
            _ => None,
        }
    }

    fn describe_first(&self) -> Option<String> {
        let half = self.half.as_ref().map(|_| "half of a `join`".to_owned());
        half.or_else(|| Some(self.describe(self.awaited.first()?)))
    }

    fn describe(&self, Awaited { engine, site, cell }: &Awaited) -> String {
        let (pool, function) = (&engine.name, site.name());
        let is_behind_key = || {
            matches!(
                engine.lock().backlog.head().sorted().blocker(cell, &[]),
                Some(Blocker::Lane { .. })
            )
        };
        match cell.place() {
            _ if self.until == Until::Admitted => format!("room in `{pool}`"),
            Place::Running(_) => format!("`{function}`, running on `{pool}`"),
            _ if is_behind_key() => {
                format!("`{function}`, behind a task with the same key or tenant on `{pool}`")
            }
            _ => format!("`{function}`, queued on `{pool}`"),
        }
    }
}

/// What this thread waits for, if it is asleep inside a task.
pub(crate) fn describe_wait(thread: ThreadToken) -> Option<String> {
    let graph = GRAPH.lock();
    let wait = graph.get(&thread)?;
    wait.describe_first()
}

fn describe(graph: &Graph, stuck: &[ThreadToken]) -> String {
    let link = |thread| {
        let wait: &Wait = &graph[thread];
        let Some(awaited) = wait.describe_first() else {
            return "that task is ending the process".to_owned();
        };
        let who = match &wait.employer {
            Some(employer) => format!("a worker of `{}`", employer.name),
            None => "a task run by its caller".to_owned(),
        };
        format!("{who} waits for {awaited}")
    };
    let mut links: Vec<_> = stuck.iter().take(LINKS_SHOWN).map(link).collect();
    if stuck.len() > LINKS_SHOWN {
        links.push(format!("and {} more", stuck.len() - LINKS_SHOWN));
    }
    links.join("; ")
}
