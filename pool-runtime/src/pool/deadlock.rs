//! Finds waits that can never end.
//!
//! A thread that runs a task registers here just before an untimed sleep, and at no other time.
//! While the graph is locked no registered thread can move on, so what they hold is stable. A
//! thread is *stuck* if everything that could end its wait needs a stuck thread. Any doubt counts
//! as not stuck, so there are no false alarms.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::engine::wake_all;
use super::lanes::Key;
use super::state::{Route, State};
use super::verdict::Verdict;
use super::{Engine, PoolState, worker};
use crate::spec::Discipline;
use crate::sync::{Clock, Lock, MODELLED, Parker, Turn, per_process};
use crate::task::{self, CellRef, Place, Site, TaskError, ThreadToken};

/// The most links that an error spells out.
const LINKS_SHOWN: usize = 8;

const RECHECK: Duration = Duration::from_secs(1);

type Graph = BTreeMap<ThreadToken, Wait>;

per_process! {
    static GRAPH: Lock<Graph> = Lock::new(BTreeMap::new());
}

pub(super) enum Awaited {
    Task(&'static Site, CellRef),
    Room { turn: Option<Turn>, key: Option<Key> },
}

struct Wait {
    /// The pool that the waiting thread works for.
    employer: Option<Arc<Engine>>,
    engine: Arc<Engine>,
    awaited: Awaited,
    waker: Waker,
}

/// What must happen for a wait to end.
enum Need {
    /// Nothing that a registered thread holds up.
    Nothing,
    Thread(ThreadToken),
    /// Any of the pool's workers must come free.
    Worker,
    /// The pool may start another thread, but has had no reason to.
    NewThread,
}

/// Keeps a thread registered while it sleeps.
pub(super) struct Waiting(Option<ThreadToken>);

impl Waiting {
    /// Sleeps until notified. A registered thread also wakes now and then, since a doubt, such as
    /// a pending timer, can pass with nobody to say so.
    pub fn park(self, parker: &Arc<Parker>) {
        let limit = self.0.filter(|_| !MODELLED).map(|_| RECHECK);
        Clock::System.park_until(parker, Clock::System.after(limit));
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        // Bound to a name, so that the wait is dropped after the graph is unlocked.
        let _wait = self.0.and_then(|thread| GRAPH.lock().remove(&thread));
    }
}

/// Registers this thread's wait, or says why it would never end. A thread that may not fail
/// wakes the others in the cycle instead, and one of them finds it again.
pub(super) fn enter(
    engine: &Arc<Engine>,
    awaited: Awaited,
    waker: &Waker,
    may_fail: bool,
) -> Result<Waiting, Verdict> {
    let employer = worker::current_engine();
    if employer.is_none() && task::running(|task| task.is_none()) {
        return Ok(Waiting(None));
    }
    let thread = ThreadToken::current();
    let waiting = Waiting(Some(thread));
    let mut graph = GRAPH.lock();
    graph.insert(thread, Wait { employer, engine: engine.clone(), awaited, waker: waker.clone() });
    match stuck_with(&graph, thread) {
        Err(rescuer) => {
            drop(graph);
            rescuer.inspect(|engine| engine.start_thread_for_backlog());
            Ok(waiting)
        }
        Ok(stuck) if may_fail => {
            let chain = describe(&graph, &stuck);
            // Leave before unlocking, so that no one else fails for the same cycle.
            let _wait = graph.remove(&thread);
            drop(graph);
            Err(Verdict::new(TaskError::Deadlock, chain))
        }
        Ok(stuck) => {
            let others: Vec<_> =
                stuck[1..].iter().map(|other| graph[other].waker.clone()).collect();
            drop(graph);
            wake_all(others);
            Ok(waiting)
        }
    }
}

/// Every thread that `start` depends on, itself first, if all are stuck. Otherwise an error, with
/// a pool that must start a thread if only that can end the wait.
fn stuck_with(graph: &Graph, start: ThreadToken) -> Result<Vec<ThreadToken>, Option<Arc<Engine>>> {
    let (mut reached, mut seen) = (vec![start], BTreeSet::from([start]));
    let mut rescuer = None;
    for index in 0.. {
        let Some(thread) = reached.get(index) else { break };
        let wait = graph.get(thread).ok_or(None)?;
        let mut state = wait.engine.state.lock();
        state.refresh(&wait.engine.progress);
        let threads = state.threads;
        let need = wait.need(&state);
        drop(state);
        let next = match need {
            Need::Nothing => return Err(None),
            Need::Thread(thread) => vec![thread],
            Need::Worker | Need::NewThread => {
                let workers = graph.iter().filter(|(_, other)| other.works_for(&wait.engine));
                let workers: Vec<_> = workers.map(|(thread, _)| *thread).collect();
                if workers.len() < threads {
                    return Err(None);
                }
                if matches!(need, Need::NewThread) {
                    rescuer.get_or_insert_with(|| wait.engine.clone());
                }
                workers
            }
        };
        reached.extend(next.into_iter().filter(|thread| seen.insert(*thread)));
    }
    if rescuer.is_some() { Err(rescuer) } else { Ok(reached) }
}

impl Wait {
    fn works_for(&self, engine: &Arc<Engine>) -> bool {
        self.employer.as_ref().is_some_and(|employer| Arc::ptr_eq(employer, engine))
    }

    fn need(&self, state: &State) -> Need {
        match &self.awaited {
            Awaited::Task(_, cell) => {
                let can_help =
                    self.works_for(&self.engine) && self.engine.discipline != Discipline::Strict;
                match cell.place() {
                    Place::Queued(_) | Place::Forked if can_help => Need::Nothing,
                    Place::InLane { lane, .. } if !will_end_alone(cell) => {
                        state.lanes.head(lane).map_or(Need::Nothing, |head| need_of(head, state))
                    }
                    _ => need_of(cell, state),
                }
            }
            Awaited::Room { turn, key } => {
                let lane = key.as_ref().is_some_and(|key| state.lanes.is_open(key));
                let room = if lane { state.has_slot() } else { state.route(true) != Route::Full };
                let will_change = state.phase != PoolState::Running
                    || state.timers.has_pending()
                    || turn.is_some_and(|turn| state.blocked.is_notified(turn));
                // With a worker to spare, room depends on which lanes move: a doubt.
                if room || will_change || state.load() < state.threads {
                    Need::Nothing
                } else {
                    need_of_pool(state)
                }
            }
        }
    }
}

fn will_end_alone(cell: &CellRef) -> bool {
    cell.is_claimed() || cell.is_handed_back() || cell.deadline().is_some()
}

fn need_of(cell: &CellRef, state: &State) -> Need {
    match cell.place() {
        Place::Running(thread) if !cell.is_done() => Need::Thread(thread),
        Place::Queued(_) | Place::Forked if !will_end_alone(cell) => need_of_pool(state),
        _ => Need::Nothing,
    }
}

fn need_of_pool(state: &State) -> Need {
    if state.threads < state.spec().max { Need::NewThread } else { Need::Worker }
}

fn describe(graph: &Graph, stuck: &[ThreadToken]) -> String {
    let link = |thread| {
        let wait: &Wait = &graph[thread];
        let who = match &wait.employer {
            Some(employer) => format!("a worker of `{}`", employer.name),
            None => "a task run by its caller".to_owned(),
        };
        let pool = &wait.engine.name;
        let Awaited::Task(site, cell) = &wait.awaited else {
            return format!("{who} waits for room in `{pool}`");
        };
        let place = match cell.place() {
            Place::Running(_) => "running on",
            Place::InLane { .. } => "behind a task with the same key on",
            _ => "queued on",
        };
        format!("{who} waits for `{}`, {place} `{pool}`", site.name())
    };
    let mut links: Vec<_> = stuck.iter().take(LINKS_SHOWN).map(link).collect();
    if stuck.len() > LINKS_SHOWN {
        links.push(format!("and {} more", stuck.len() - LINKS_SHOWN));
    }
    links.join("; ")
}
