// Recent events, the latest first.

import { clock, count, words } from "./format.js";
import { table } from "./table.js";

/** @type {Record<string, string>} */
const TONES = {
  stuck: "bad",
  failed: "bad",
  rejected: "bad",
  reload_refused: "bad",
  saturated: "warn",
  action: "blue",
  changed: "blue",
};

const show = table("events", {
  key: (/** @type {PoolEvent} */ it) => `${it.since} ${it.kind} ${it.pool}`,
  filter: "event-filter",
  empty: "Nothing has happened.",
  columns: [
    {
      title: "Time",
      value: (it) => it.at,
      text: (it) => clock(it.at),
      tone: () => "grey",
      style: "label",
    },
    { title: "Pool", value: (it) => it.pool, style: "label" },
    {
      title: "Kind",
      value: (it) => words(it.kind),
      tone: (it) => TONES[it.kind] ?? "",
      style: "label",
    },
    { title: "Function", value: (it) => it.function, optional: true, style: "label minor" },
    { title: "Message", value: (it) => it.message, style: "words" },
    {
      title: "Repeats",
      value: (it) => it.count,
      text: (it) => (it.count > 1 ? `${count(it.count)} since ${clock(it.since)}` : ""),
      style: "minor",
    },
  ],
});

/** @param {Reply} reply */
export const showEvents = ({ events }) => show(events.toReversed());
