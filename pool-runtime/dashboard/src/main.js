// Polls the endpoint, and says how far the page can be trusted.

import { Refusal, hasToken, request } from "./api.js";
import { showCharts } from "./charts.js";
import { byId, field, write } from "./dom.js";
import { showEvents } from "./events.js";
import { clock, elapsed } from "./format.js";
import { showIncidents } from "./incidents.js";
import { byUrgency, showPools } from "./pools.js";
import { showRetune } from "./retune.js";
import { showSchedules } from "./schedules.js";
import { linkTo, selectedPool, selectedRange } from "./selection.js";
import { showWork } from "./work.js";

// In milliseconds.
const POLL_EVERY = 1000;
const STALE_AFTER = 2500;
const LONGEST_PRESS = 2000;

const MOST_POINTS = 3600;
/** In seconds. */
const SHORTEST_CHART = 30;

/** @type {Record<Access, [string, string]>} */
const ACCESS = {
  granted: ["Token accepted", "faint"],
  missing: ["Read-only", "faint"],
  wrong: ["Wrong token", "bad"],
  unconfigured: ["Read-only: the program has no token", "faint"],
};

/** @type {number[]} When each process that this page has seen was started. */
const starts = [];
/** @type {{ pool: string | null, points: Point[] }} It outlasts a restart of the process. */
let past = { pool: null, points: [] };
/** @type {number | null} */
let lastAnswer = null;
/** Counts polls, so that a reply which a later request has overtaken is dropped. */
let polls = 0;
let timer = 0;

/** Resolves once no button is held down: a page that moved under it would lose the click. */
let released = Promise.resolve();
addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    const afterClick = () => setTimeout(resolve);
    addEventListener("pointerup", afterClick, { once: true });
    setTimeout(resolve, LONGEST_PRESS);
  });
});

/** @param {string} reason */
function markStale(reason) {
  const text = lastAnswer === null ? reason : `Stale since ${clock(lastAnswer)}: ${reason}`;
  write(byId("connection"), text, "badge bad");
  document.body.classList.add("stale");
  document.title = "Stale: Pools";
}

/** @param {Access} access @param {boolean} isLocked */
function showAccess(access, isLocked) {
  write(byId("access"), ...ACCESS[access]);
  write(byId("connection"), isLocked ? "Locked" : "Live", `badge ${isLocked ? "warn" : "good"}`);
  document.body.classList.remove("stale");
  byId("locked").hidden = !isLocked;
  byId("page").hidden = isLocked;
}

/** @param {Reply} reply */
function show(reply) {
  const { time, started, profile, selected } = reply;
  lastAnswer = time;
  showAccess(reply.access, false);
  write(byId("process"), `up ${elapsed(time - started)}${profile ? `, profile ${profile}` : ""}`);
  if (starts.at(-1) !== started) starts.push(started);
  byId("restart").hidden = starts.length === 1;
  write(
    byId("restart"),
    `The process restarted at ${clock(started)}. Its counts, incidents and overrides began anew.`,
  );

  showIncidents(reply);
  showPools(reply);
  showSchedules(reply);
  showEvents(reply);
  byId("detail").hidden = selected === null;
  if (selected === null) return;

  const { status, tasks, history } = selected;
  const incidents = reply.incidents.filter(({ pool }) => pool === status.name);
  // Points from the future are left over from before the clock was set back.
  past.points = [...past.points, ...history].filter(({ at }) => at <= time).slice(-MOST_POINTS);
  field("range").value = `${selectedRange()}`;
  // A young process gets the whole width.
  const from = Math.max(time - selectedRange(), Math.min(starts[0] - 1, time - SHORTEST_CHART));
  showCharts({ from, to: time, points: past.points, incidents, starts });
  showWork(status, tasks, incidents);
  showRetune(status, reply);
}

async function poll() {
  clearTimeout(timer);
  const [turn, pool] = [++polls, selectedPool()];
  if (pool !== past.pool) past = { pool, points: [] };
  const query = new URLSearchParams(
    pool === null ? {} : { pool, after: `${past.points.at(-1)?.at ?? 0}` },
  );
  const overdue = setTimeout(() => turn === polls && markStale("no answer"), STALE_AFTER);
  /** @type {Reply | Error} */
  const reply = await request(`dashboard?${query}`).catch((error) => error);
  clearTimeout(overdue);
  await released;
  if (turn !== polls) return;
  timer = setTimeout(poll, POLL_EVERY);

  if (reply instanceof Refusal && reply.status === 401) {
    showAccess(hasToken() ? "wrong" : "missing", true);
  } else if (reply instanceof Error) {
    markStale(reply instanceof Refusal ? reply.message : "no answer");
  } else {
    show(reply);
    const [first] = reply.selected ? [] : byUrgency(reply);
    if (first) location.replace(linkTo({ pool: first.name }));
  }
}

field("range").onchange = () => location.replace(linkTo({ range: field("range").value }));
field("token").addEventListener("input", poll);
addEventListener("hashchange", poll);
addEventListener("acted", poll);
poll();
