// The table of pools, with those in trouble first.

import { count, duration } from "./format.js";
import { TROUBLES, ongoing, rank } from "./incidents.js";
import { linkTo, selectedPool } from "./selection.js";
import { table } from "./table.js";

/** @typedef {PoolSummary & { troubles: Incident[] }} Row */

/**
 * @param {string} title
 * @param {keyof Point} name
 * @param {string} [tone] Its colour when it is not zero.
 * @returns {import("./table.js").Column<Row>}
 */
function rate(title, name, tone = "") {
  const value = (/** @type {Row} */ { latest }) => (latest ? latest[name] / latest.seconds : 0);
  return {
    title,
    value,
    text: (it) => count(value(it)),
    tone: (it) => (value(it) ? tone : ""),
    style: "minor",
  };
}

/** @param {string} title @param {keyof Point} name @returns {import("./table.js").Column<Row>} */
function time(title, name) {
  const value = (/** @type {Row} */ { latest }) => latest?.[name] ?? null;
  return { title, value, text: (it) => duration(value(it)), style: "minor" };
}

/** @param {Row} pool */
function condition({ troubles, state, overridden, active, queued, latest }) {
  const labels = troubles.map(({ trouble }) => TROUBLES[trouble].label.toLowerCase());
  if (state !== "running") labels.push(state);
  if (!labels.length) labels.push(active || queued || latest?.completed ? "ok" : "idle");
  return [...labels, ...(overridden ? ["overridden"] : [])].join(", ");
}

const show = table("pools", {
  key: (/** @type {Row} */ it) => it.name,
  filter: "pool-filter",
  empty: "There are no pools.",
  isSelected: (it) => it.name === selectedPool(),
  columns: [
    {
      title: "Pool",
      value: (it) => it.name,
      link: (it) => linkTo({ pool: it.name }),
      style: "words",
    },
    {
      title: "State",
      value: condition,
      tone: ({ troubles: [worst] }) => (worst ? TROUBLES[worst.trouble].tone : "grey"),
      style: "words",
    },
    { title: "Busy", value: (it) => it.active, text: (it) => `${it.active} / ${it.threads}` },
    {
      title: "Core – max",
      value: (it) => it.max,
      text: (it) => `${it.core} – ${it.max}`,
      style: "minor",
    },
    {
      title: "Queued",
      value: (it) => it.queued,
      text: (it) => `${count(it.queued)} / ${it.capacity === null ? "∞" : count(it.capacity)}`,
    },
    time("Oldest", "oldest_queued"),
    time("Wait p99", "wait_p99"),
    rate("Done/s", "completed"),
    rate("Failed/s", "failed", "bad"),
    rate("Turned away/s", "turned_away", "bad"),
  ],
});

/** The pools in trouble, then those that have had work, each by name. @param {Reply} reply */
export function byUrgency(reply) {
  const troubles = Map.groupBy(ongoing(reply), ({ pool }) => pool);
  const rows = reply.pools.map((pool) => ({ ...pool, troubles: troubles.get(pool.name) ?? [] }));
  const calm = Object.keys(TROUBLES).length;
  const place = (/** @type {Row} */ { troubles: [worst], submitted }) =>
    worst ? rank(worst) : calm + Number(submitted === 0);
  return rows.sort((a, b) => place(a) - place(b));
}

/** @param {Reply} reply */
export const showPools = (reply) => show(byUrgency(reply));
