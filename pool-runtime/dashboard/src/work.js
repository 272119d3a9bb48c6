// The selected pool's tasks and functions, and the controls that pause and cancel them.

import { act } from "./api.js";
import { byId, write } from "./dom.js";
import { count, duration, plural } from "./format.js";
import { table } from "./table.js";

/** @type {PoolStatus} */
let pool;
/** @type {Set<string | null>} The functions that an incident names. */
let culprits = new Set();

byId("pause").onclick = ({ detail: clicks }) => {
  // The second half of a double click would undo the first.
  if (clicks > 1) return;
  const [action, done] = pool.paused ? ["resume", "Resumed."] : ["pause", "Paused."];
  act(byId("pause-answer"), action, { pool: pool.name }, () => done);
};

/**
 * @param {string} output
 * @param {string} what
 * @param {{ task: string } | { function: string }} target
 */
function cancel(output, what, target) {
  if (!confirm(`Cancel ${what} on ${pool.name}?`)) return;
  act(byId(output), "cancel", { pool: pool.name, ...target }, ({ cancelled }) =>
    cancelled
      ? `Cancelled ${plural(cancelled, "task")}. One that is running stops when it next checks.`
      : "Nothing was left to cancel.",
  );
}

/** @param {string} name */
const blame = (name) => (culprits.has(name) ? "bad" : "");

const showTasks = table("tasks", {
  key: (/** @type {Task} */ it) => `${it.id} ${pool.name}`,
  filter: "task-filter",
  empty: "No task is running or waiting.",
  columns: [
    { title: "Id", value: (it) => it.id, tone: () => "grey", style: "label minor" },
    {
      title: "Function",
      value: (it) => it.function,
      tone: (it) => blame(it.function),
      style: "words",
    },
    {
      title: "State",
      value: (it) => it.state,
      tone: (it) => (it.running ? "" : "grey"),
      style: "words",
    },
    { title: "Key", value: (it) => it.key, optional: true, style: "words" },
    { title: "Tenant", value: (it) => it.tenant, optional: true, style: "words" },
    { title: "Age", value: (it) => it.age, text: (it) => duration(it.age) },
    {
      title: "",
      value: () => null,
      text: () => "Cancel",
      press: (it) => cancel("task-answer", `task ${it.id} (${it.function})`, { task: it.id }),
    },
  ],
});

/**
 * @param {string} title
 * @param {string[]} outcomes
 * @param {Partial<import("./table.js").Column<FunctionStats>>} options
 * @returns {import("./table.js").Column<FunctionStats>}
 */
function total(title, outcomes, options) {
  const value = (/** @type {FunctionStats} */ it) =>
    outcomes.reduce((sum, name) => sum + (it.outcomes[name] ?? 0), 0);
  return { title, value, text: (it) => count(value(it)), ...options };
}

/**
 * @param {string} title
 * @param {(it: FunctionStats) => number | null} value
 * @returns {import("./table.js").Column<FunctionStats>}
 */
const time = (title, value) => ({
  title,
  value,
  text: (it) => duration(value(it)),
  style: "minor",
});

const showFunctions = table("functions", {
  key: (/** @type {FunctionStats} */ it) => it.name,
  filter: "function-filter",
  empty: "The pool has had no task.",
  columns: [
    { title: "Function", value: (it) => it.name, tone: (it) => blame(it.name), style: "words" },
    total("Done", ["completed", "ran_on_caller"], {}),
    total("Failed", ["failed", "panicked"], {}),
    total("Timed out", ["timed_out"], { optional: true, style: "minor" }),
    total("Retried", ["retried"], { optional: true, style: "minor" }),
    total("Turned away", ["rejected", "discarded", "expired"], { optional: true, style: "minor" }),
    time("Total", (it) => it.run_time.sum),
    time("Run p50", (it) => it.run_time.p50),
    time("Run p99", (it) => it.run_time.p99),
    { title: "Last failure", value: (it) => it.last_failure, optional: true, style: "words minor" },
    {
      title: "",
      value: () => null,
      text: () => "Cancel all",
      press: (it) => cancel("function-answer", `every task of ${it.name}`, { function: it.name }),
    },
  ],
});

/**
 * A function has no counts until one of its tasks has started, but may fill the queue before that.
 * @param {FunctionStats[]} functions
 * @param {Task[]} tasks
 * @returns {FunctionStats[]}
 */
function withUncounted(functions, tasks) {
  const names = new Set(tasks.map((it) => it.function));
  functions.forEach(({ name }) => names.delete(name));
  const none = { sum: 0, p50: null, p99: null };
  const counts = { outcomes: {}, last_failure: null, queue_wait: none, run_time: none };
  return [...functions, ...[...names].map((name) => ({ name, ...counts }))];
}

/**
 * @param {PoolStatus} status
 * @param {Task[]} tasks
 * @param {Incident[]} incidents The pool's own.
 */
export function showWork(status, tasks, incidents) {
  if (pool?.name !== status.name) {
    ["pause-answer", "task-answer", "function-answer"].forEach((id) => write(byId(id), ""));
  }
  pool = status;
  culprits = new Set(incidents.filter(({ until }) => until === null).map((it) => it.function));

  write(byId("pool-name"), pool.name);
  write(byId("pause"), pool.paused ? "Resume" : "Pause", pool.paused ? "primary" : "");
  const size = pool.suggested_size;
  write(
    byId("advice"),
    size === null ? "" : `The recent load needs about ${plural(size, "thread")}.`,
  );

  const waiting = tasks.filter(({ running }) => !running).length;
  const more = pool.queued > waiting ? `, of which the oldest ${waiting} are listed` : "";
  write(
    byId("task-count"),
    `${tasks.length - waiting} running, ${count(Math.max(pool.queued, waiting))} waiting${more}`,
  );
  showTasks(tasks.toSorted((a, b) => +b.running - +a.running || (b.age ?? 0) - (a.age ?? 0)));
  const isCulprit = (/** @type {FunctionStats} */ it) => +culprits.has(it.name);
  showFunctions(
    withUncounted(pool.functions, tasks).sort(
      (a, b) => isCulprit(b) - isCulprit(a) || b.run_time.sum - a.run_time.sum,
    ),
  );
}
