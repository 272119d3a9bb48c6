// The schedules, with those that failed first.

import { act } from "./api.js";
import { byId } from "./dom.js";
import { duration, relative, words } from "./format.js";
import { hasFailed } from "./incidents.js";
import { table } from "./table.js";

let now = 0;

/** @param {Schedule} schedule */
function outcome({ running, outcome, error }) {
  const last = outcome && words(outcome) + (error === null ? "" : `: ${error}`);
  return running
    ? ["running", last].filter(Boolean).join("; before that, ")
    : (last ?? "has not run");
}

/** @param {Schedule} schedule */
const run = ({ name }) =>
  act(byId("schedule-answer"), "run", { schedule: name }, () => `Asked ${name} to run now.`);

const show = table("schedules", {
  key: (/** @type {Schedule} */ it) => it.name,
  empty: "There are no schedules.",
  columns: [
    { title: "Schedule", value: (it) => it.name, style: "words" },
    { title: "Pool", value: (it) => it.pool, style: "label minor" },
    { title: "Timing", value: (it) => it.timing ?? "off", style: "label minor" },
    {
      title: "Outcome",
      value: outcome,
      tone: (it) => (hasFailed(it) ? "bad" : ""),
      style: "words",
    },
    {
      title: "Took",
      value: (it) => it.duration,
      text: (it) => duration(it.duration),
      style: "minor",
    },
    {
      title: "Last run",
      value: (it) => it.last_run,
      text: (it) => relative(it.last_run, now),
      style: "minor",
    },
    {
      title: "Last success",
      value: (it) => it.last_success,
      text: (it) => relative(it.last_success, now),
      style: "minor",
    },
    { title: "Next run", value: (it) => it.next_run, text: (it) => relative(it.next_run, now) },
    { title: "", value: () => null, text: () => "Run now", press: run },
  ],
});

/** @param {Reply} reply */
export function showSchedules({ schedules, time }) {
  now = time;
  byId("schedule-section").hidden = schedules.length === 0;
  show(schedules.toSorted((a, b) => +hasFailed(b) - +hasFailed(a)));
}
