// Every value from the server goes into the page as a text node, never as markup.
const POINTS = 60;
const ROWS = 8;
const TUNABLE = ["core", "max", "growth", "keep_alive", "queue.capacity", "rejection.policy",
  "rejection.timeout", "rejection.to", "queue_timeout", "stuck_after"];

const $ = (id) => document.getElementById(id);
const base = location.pathname.replace(/\/?$/, "/");
const history = new Map();
let latest = { pools: [] };
let selected;
let formShows;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const count = (n) => n.toLocaleString("en", { maximumSignificantDigits: n < 1e4 ? 4 : 3, notation: n < 1e4 ? "standard" : "compact" });
const rate = (n) => count(n < 10 ? Math.round(n * 10) / 10 : Math.round(n));

function time(seconds) {
  if (!seconds) return "–";
  if (seconds > 1e9) return "> 700 s";
  const [unit, scale] = [["s", 1], ["ms", 1e3], ["µs", 1e6]].find(([, scale]) => seconds * scale >= 1) ?? ["ns", 1e9];
  return `${+(seconds * scale).toPrecision(3)} ${unit}`;
}

async function request(path, body) {
  const headers = { "Content-Type": "application/json" };
  if ($("token").value) headers.Authorization = `Bearer ${$("token").value.trim()}`;
  const response = await fetch(base + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// A quantile of the tasks between two readings of a histogram.
function quantile(before, now, share) {
  const earlier = new Map(before.buckets);
  let left = (now.count - before.count) * share;
  return left > 0 ? now.buckets.find(([bound, n]) => (left -= n - (earlier.get(bound) ?? 0)) <= 0)?.[0] ?? 0 : 0;
}

function record(status) {
  const seconds = status.time - latest.time;
  for (const pool of status.pools) {
    const before = latest.pools.find((it) => it.name === pool.name);
    // A lower count means that the program has restarted.
    if (!before || seconds <= 0 || before.submitted > pool.submitted) continue;
    const each = (...names) => names.reduce((sum, name) => sum + pool.outcomes[name] - before.outcomes[name], 0) / seconds;
    const point = {
      threads: pool.threads, active: pool.active, queued: pool.queued, blocked: pool.blocked,
      completed: each("completed"), failed: each("failed", "panicked"),
      rejected: each("rejected", "discarded"), expired: each("expired"),
      p50: quantile(before.queue_wait, pool.queue_wait, 0.5), p99: quantile(before.queue_wait, pool.queue_wait, 0.99),
    };
    history.set(pool.name, [...(history.get(pool.name) ?? []).slice(1 - POINTS), point]);
  }
  latest = status;
}

// A column is [heading, read, class].
function table(id, items, columns, decorate) {
  const heading = element("tr", "", ...columns.map(([title, , style]) => element("th", style ?? "", title)));
  const rows = items.map((item) => {
    const row = element("tr", "", ...columns.map(([, read, style]) => element("td", style ?? "", read(item))));
    decorate?.(row, item);
    return row;
  });
  $(id).replaceChildren(...(rows.length ? [heading, ...rows] : [element("tr", "", element("th", "", "none"))]));
}

function chart(points, title, format, ...series) {
  const svg = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
    return node;
  };
  const peak = Math.max(0, ...series.flatMap((name) => points.map((point) => point[name])));
  const plot = svg("svg", { viewBox: `0 -3 ${POINTS - 1} 106`, preserveAspectRatio: "none", role: "img", "aria-label": title });
  const legend = element("div", "legend");
  series.forEach((name, index) => {
    const colour = ["first", "second"][index];
    const line = points.map((point, x) => `${POINTS - points.length + x},${100 - 100 * point[name] / (peak || 1)}`);
    plot.append(svg("polyline", { class: colour, points: line.join(" ") }));
    legend.append(element("span", colour, `${name} ${format(points.at(-1)?.[name] ?? 0)}`));
  });
  return element("section", "", element("h3", "", `${title} `, element("small", "", `peak ${format(peak)}`)), plot, legend);
}

function showPools() {
  const now = (pool, name) => history.get(pool.name)?.at(-1)[name] ?? 0;
  const alarming = (value) => element("span", value > 0 ? "bad" : "", rate(value));
  const focused = $("pools").contains(document.activeElement) && document.activeElement.textContent;
  table("pools", latest.pools, [
    ["pool", (it) => element("button", "", it.name)],
    ["state", (it) => it.state + (it.settings?.some((setting) => setting.is_override) ? ", overridden" : ""), "words"],
    ["active", (it) => it.active],
    ["threads", (it) => it.threads],
    ["core – max", (it) => `${it.core} – ${it.max}`],
    ["queued", (it) => `${count(it.queued)} of ${it.capacity === null ? "∞" : count(it.capacity)}`],
    ["oldest", (it) => time(it.oldest_queued)],
    ["wait p99", (it) => time(now(it, "p99"))],
    ["done/s", (it) => rate(now(it, "completed"))],
    ["turned away/s", (it) => alarming(now(it, "rejected") + now(it, "expired"))],
  ], (row, pool) => {
    row.classList.toggle("selected", pool.name === selected);
    row.onclick = () => {
      selected = pool.name;
      $("answer").textContent = "";
      show();
    };
  });
  [...$("pools").querySelectorAll("button")].find((button) => button.textContent === focused)?.focus();
}

// Rebuilt only when the settings change, so that it does not wipe what is being typed.
function showForm(pool) {
  const shows = JSON.stringify([pool.name, pool.settings]);
  if (shows === formShows) return;
  formShows = shows;
  $("fields").replaceChildren(...TUNABLE.map((key) => {
    const setting = pool.settings?.find((it) => it.key === key);
    const input = Object.assign(element("input", ""), { name: key, defaultValue: setting?.value ?? "" });
    return element("label", "", key, input, element("span", setting?.is_override ? "source override" : "source", setting?.source ?? ""));
  }));
}

function show() {
  const busiest = latest.pools.toSorted((a, b) => b.queued - a.queued || b.submitted - a.submitted)[0];
  const pool = latest.pools.find((it) => it.name === selected) ?? busiest;
  selected = pool.name;
  showPools();
  $("pool-name").textContent = pool.name;
  $("advice").textContent = pool.wait_ratio === null ? "" :
    `tasks wait ${count(+pool.wait_ratio.toPrecision(2))} times as long as they compute; ${count(pool.suggested_size)} threads would keep the CPUs busy`;
  const points = history.get(pool.name) ?? [];
  $("charts").replaceChildren(
    chart(points, "Threads", count, "threads", "active"),
    chart(points, "Queue depth", count, "queued", "blocked"),
    chart(points, "Tasks/s", rate, "completed", "failed"),
    chart(points, "Queue wait", time, "p50", "p99"),
    chart(points, "Turned away/s", rate, "rejected", "expired"),
  );
  table("functions", pool.functions.toSorted((a, b) => b.run_time.sum - a.run_time.sum).slice(0, ROWS), [
    ["function", (it) => it.name, "words"],
    ["done", (it) => count(it.outcomes.completed)],
    ["total time", (it) => time(it.run_time.sum)],
    ["run p50", (it) => time(it.run_time.p50)],
    ["run p99", (it) => time(it.run_time.p99)],
    ["failed", (it) => count(it.outcomes.failed + it.outcomes.panicked)],
    ["last failure", (it) => it.last_failure ?? "", "words"],
  ]);
  table("running", pool.workers.filter((it) => it.function).toSorted((a, b) => b.running_for - a.running_for).slice(0, ROWS), [
    ["thread", (it) => it.name],
    ["function", (it) => it.function, "words"],
    ["for", (it) => time(it.running_for)],
  ]);
  $("sizing").hidden = !pool.resizes.length;
  table("resizes", pool.resizes.toReversed().slice(0, ROWS), [
    ["time", (it) => new Date(it.time * 1000).toLocaleTimeString()],
    ["threads", (it) => `${it.from} → ${it.to}`],
    ["reason", (it) => it.reason, "words"],
  ]);
  showForm(pool);
}

function say(id, text, bad) {
  $(id).textContent = text;
  $(id).className = bad ? "bad" : "";
}

async function refresh() {
  try {
    record(await request("api/status"));
    show();
    say("connection", `live, last ${POINTS} s${latest.profile ? `, profile ${latest.profile}` : ""}`);
  } catch (error) {
    say("connection", error.message, true);
  }
  setTimeout(refresh, 1000);
}

async function change(body) {
  if (body.set && !Object.keys(body.set).length) return say("answer", "Edit a value first.");
  try {
    const { changes, dry_run } = await request("api/change", { pool: selected, ...body });
    const lines = changes.map((it) => `${it.key}: ${it.old ?? "unset"} → ${it.new ?? "unset"}`);
    say("answer", [dry_run ? "Would change:" : "Changed:", ...(lines.length ? lines : ["nothing"])].join("\n"));
  } catch (error) {
    say("answer", error.message, true);
  }
}

// An emptied field clears that key's override.
function edits() {
  const edited = [...$("fields").querySelectorAll("input")].filter((input) => input.value !== input.defaultValue);
  return Object.fromEntries(edited.map((input) => [input.name, input.value.trim() || null]));
}

$("retune").onsubmit = (event) => {
  event.preventDefault();
  change({ set: edits() });
};
$("dry-run").onclick = () => change({ set: edits(), dry_run: true });
$("clear").onclick = () => change({ clear: true });
refresh();
