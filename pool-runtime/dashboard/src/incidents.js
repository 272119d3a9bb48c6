// What is wrong, since when, and what can be done about it.

import { byId, element, field, list, write } from "./dom.js";
import { clock, elapsed, plural } from "./format.js";
import { linkTo } from "./selection.js";

const HOUR = 3600;

/** @type {Record<Trouble, { label: string, tone: string, remedy: string }>} The worst is first. */
export const TROUBLES = {
  stuck: {
    label: "Stuck",
    tone: "bad",
    remedy: "Cancel it under Tasks, or raise max so that other work gets past.",
  },
  turning_away: {
    label: "Turning away",
    tone: "bad",
    remedy: "Raise max or queue.capacity, or cancel what holds the threads.",
  },
  failing: {
    label: "Failing",
    tone: "bad",
    remedy: "If what it calls is down, pause the pool until that is back.",
  },
  timing_out: {
    label: "Timing out",
    tone: "bad",
    remedy: "See under Run time and Queue wait where the time goes.",
  },
  blocked: {
    label: "Blocking",
    tone: "warn",
    remedy: "Raise max or queue.capacity, or set rejection.timeout.",
  },
  backlog: {
    label: "Backlog",
    tone: "warn",
    remedy: "Raise core and max, or cancel what holds the threads.",
  },
  caller_runs: {
    label: "Caller runs",
    tone: "warn",
    remedy: "Callers are slowed by doing the pool's work. Raise max.",
  },
  paused: { label: "Paused", tone: "warn", remedy: "Open the pool to resume it." },
};

/** Lower is worse. @param {Incident} incident */
export const rank = ({ trouble }) => Object.keys(TROUBLES).indexOf(trouble);

/** The incidents that have not ended, the worst first. @param {Reply} reply */
export const ongoing = ({ incidents }) =>
  incidents.filter(({ until }) => until === null).sort((a, b) => rank(a) - rank(b));

/** @param {Schedule} schedule */
export const hasFailed = ({ outcome }) => outcome !== null && outcome !== "succeeded";

let now = 0;

/** @param {string} id */
function incidentList(id) {
  const key = (/** @type {Incident} */ it) => `${it.trouble} ${it.since} ${it.pool}`;
  return list(byId(id), key, ({ pool, trouble }) => {
    const { label, tone, remedy } = TROUBLES[trouble];
    const [badge, link] = [element("span", "", label), element("a", "", pool)];
    const [summary, culprit, error] = [element("span"), element("code"), element("span", "grey")];
    const [when, advice] = [element("span", "when faint"), element("span", "remedy faint", remedy)];
    const what = element("span", "what", link, ": ", summary, " ", culprit, " ", error);
    link.onclick = () => byId("detail").scrollIntoView();
    const update = (/** @type {Incident} */ it) => {
      const range = [...byId("range").querySelectorAll("option")].find(
        ({ value }) => +value >= Math.max(now - it.since, +field("range").value),
      );
      link.href = linkTo({ pool, range: range?.value ?? `${HOUR}` });
      badge.className = `badge ${it.until === null ? tone : "grey"}`;
      write(summary, it.summary);
      write(culprit, it.function ?? "");
      write(error, it.error === null ? "" : `(${it.error})`);
      const span =
        it.until === null ? `since ${clock(it.since)}` : `${clock(it.since)} to ${clock(it.until)}`;
      write(when, `${span}, ${elapsed((it.until ?? now) - it.since)}`);
      advice.hidden = it.until !== null;
    };
    return [element("li", "", badge, what, when, advice), update];
  });
}

const [showOngoing, showPast] = [incidentList("troubles"), incidentList("past")];

/** @param {Reply} reply */
export function showIncidents(reply) {
  now = reply.time;
  const current = ongoing(reply);
  const past = reply.incidents.filter(({ until }) => until !== null && until > now - HOUR);
  showOngoing(current);
  showPast(past.sort((a, b) => b.since - a.since));
  byId("earlier").hidden = past.length === 0;
  write(byId("earlier-count"), `${plural(past.length, "incident")} ended in the last hour`);

  const pools = new Set(current.map(({ pool }) => pool)).size;
  const schedules = reply.schedules.filter(hasFailed).length;
  const refusal = reply.refused_reload;
  const problems = [
    pools && `${pools} of ${plural(reply.pools.length, "pool")} in trouble`,
    schedules && `${plural(schedules, "schedule")} failing`,
    refusal && "1 reload refused",
  ].filter(Boolean);
  write(
    byId("verdict"),
    problems.join(", ") || "Nothing is wrong now",
    problems.length ? "bad" : "good",
  );
  document.title = problems.length ? "⚠ Pools" : "Pools";

  byId("refusal").hidden = refusal === null;
  const event = reply.events.findLast(({ kind }) => kind === "reload_refused");
  const heading = `A reload was refused${event ? ` at ${clock(event.at)}` : ""}.`;
  write(
    byId("refusal-heading"),
    `${heading} The pools keep the last configuration that was accepted.`,
  );
  write(byId("refusal-error"), refusal ?? "");
}
