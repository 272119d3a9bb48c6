//! Replays scenarios recorded from Java's ThreadPoolExecutor. `data/README.md` has the format.

mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use pool_runtime::{Pool, Registry, Settings, Task};
use serde_json::{Value, json};
use support::{Gate, settles_to};

struct Replay {
    pool: Pool,
    running: Arc<Mutex<BTreeSet<u64>>>,
    /// Accepted tasks that have been neither finished nor dropped.
    tasks: BTreeMap<u64, (Gate, Task<()>)>,
    ran_on_caller: Arc<Mutex<Vec<u64>>>,
}

impl Replay {
    /// Performs a step, and returns the fields of it that are the pool's answer.
    fn perform(&mut self, step: &Value) -> Value {
        let number = |field: &str| step[field].as_u64().unwrap();
        match step["op"].as_str().unwrap() {
            "submit" => {
                return self.submit(number("task"), step["priority"].as_i64().unwrap_or(0) as i32);
            }
            "finish" => self.tasks.remove(&number("task")).unwrap().0.open(),
            "resize" => {
                let sizes =
                    Settings::new().core(number("core") as usize).max(number("max") as usize);
                self.pool.reconfigure(sizes).unwrap();
            }
            "prestart" => return json!({ "started": self.pool.prestart() }),
            "shutdown" => self.pool.shutdown(),
            "shutdown_now" => {
                // Running a ticket here is how to learn which task it is.
                self.pool.shutdown_now().into_iter().for_each(|ticket| ticket.run());
                self.tasks.retain(|_, (_, task)| !task.is_finished());
                return json!({ "returned": std::mem::take(&mut *self.ran_on_caller.lock().unwrap()) });
            }
            other => panic!("unknown op `{other}`"),
        }
        json!({})
    }

    fn submit(&mut self, id: u64, priority: i32) -> Value {
        let (gate, caller) = (Gate::default(), std::thread::current().id());
        let (held, running, ran_on_caller) =
            (gate.clone(), self.running.clone(), self.ran_on_caller.clone());
        let task = self.pool.task().priority(priority).submit(move || {
            if std::thread::current().id() == caller {
                return ran_on_caller.lock().unwrap().push(id);
            }
            running.lock().unwrap().insert(id);
            held.pass();
            running.lock().unwrap().remove(&id);
        });
        let evicted = self.tasks.extract_if(.., |_, (_, task)| task.is_finished());
        let evicted: Vec<_> =
            evicted.filter_map(|(id, (_, task))| task.join().is_err().then_some(id)).collect();
        let outcome = if !task.is_finished() {
            self.tasks.insert(id, (gate, task));
            "accepted"
        } else if task.join().is_ok() && self.ran_on_caller.lock().unwrap().pop() == Some(id) {
            "ran_on_caller"
        } else {
            "refused"
        };
        json!({ "outcome": outcome, "evicted": evicted })
    }

    fn observe(&self) -> Value {
        let stats = self.pool.stats();
        json!({
            "state": stats.state.to_string(),
            "threads": stats.threads,
            "largest": stats.largest,
            "completed": stats.completed,
            "queued": stats.queued,
            "running": *self.running.lock().unwrap(),
        })
    }
}

#[test]
fn every_scenario_replays_exactly() {
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/jdk-executor.jsonl");
    let path = std::env::var("CONFORMANCE_FILE").unwrap_or_else(|_| default.to_owned());
    let text = std::fs::read_to_string(&path).unwrap();
    let scenarios: Vec<Value> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(!scenarios.is_empty());
    if path == default {
        assert_eq!(scenarios.len(), 203);
    }
    for scenario in &scenarios {
        let registry =
            Registry::from_yaml(&json!({ "pools": { "java": scenario["pool"] } }).to_string())
                .unwrap();
        let (running, tasks, ran_on_caller) = Default::default();
        let mut replay =
            Replay { pool: registry.pool("java").unwrap(), running, tasks, ran_on_caller };
        for (index, step) in scenario["steps"].as_array().unwrap().iter().enumerate() {
            let place = format!("scenario {}, step {}: {step}", scenario["name"], index + 1);
            for (field, actual) in replay.perform(step).as_object().unwrap() {
                assert_eq!(actual, step.get(field).unwrap_or(&json!([])), "`{field}` in {place}");
            }
            settles_to((&place, step["then"].clone()), || (&place, replay.observe()));
        }
        replay.tasks.values().for_each(|(gate, _)| gate.open());
        support::finish(&replay.pool);
    }
}
