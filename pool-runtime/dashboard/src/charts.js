// A pool's history, with its incidents shaded and each start of the process marked.

import { byId, element, write } from "./dom.js";
import { clock, count, duration } from "./format.js";

const [WIDTH, HEIGHT] = [1000, 100];
/** Points that are further apart than this, in seconds, have a time between them with no work. */
const GAP = 2;

/**
 * @typedef {object} Timeline
 * @property {number} from
 * @property {number} to
 * @property {Point[]} points
 * @property {Incident[]} incidents
 * @property {number[]} starts
 *
 * @typedef {object} Series
 * @property {string} label
 * @property {string} tone
 * @property {(point: Point) => number} read
 * @property {boolean} [lasts] Whether it keeps its value while nothing happens.
 */

/** @param {keyof Point} name @returns {Series["read"]} */
const perSecond = (name) => (point) => point[name] / point.seconds;

/** @type {[string, (value: number) => string, Series[]][]} */
const CHARTS = [
  [
    "Tasks a second",
    count,
    [
      { label: "submitted", tone: "grey", read: perSecond("submitted") },
      { label: "done", tone: "blue", read: perSecond("completed") },
    ],
  ],
  [
    "Trouble a second",
    count,
    [
      { label: "failed", tone: "bad", read: perSecond("failed") },
      { label: "timed out", tone: "blue", read: perSecond("timed_out") },
      { label: "turned away", tone: "warn", read: perSecond("turned_away") },
      { label: "ran on caller", tone: "grey", read: perSecond("ran_on_caller") },
    ],
  ],
  [
    "Threads",
    count,
    [
      { label: "threads", tone: "grey", read: (it) => it.threads, lasts: true },
      { label: "busy", tone: "blue", read: (it) => it.active },
    ],
  ],
  [
    "Queue",
    count,
    [
      { label: "queued", tone: "blue", read: (it) => it.queued, lasts: true },
      { label: "blocked submitters", tone: "warn", read: (it) => it.blocked, lasts: true },
    ],
  ],
  [
    "Queue wait",
    duration,
    [
      { label: "p50", tone: "grey", read: (it) => it.wait_p50 },
      { label: "p99", tone: "blue", read: (it) => it.wait_p99 },
      { label: "oldest", tone: "warn", read: (it) => it.oldest_queued },
    ],
  ],
  [
    "Run time",
    duration,
    [
      { label: "p50", tone: "grey", read: (it) => it.run_p50 },
      { label: "p99", tone: "blue", read: (it) => it.run_p99 },
    ],
  ],
];

/** @type {Timeline} */
let timeline = { from: 0, to: 1, points: [], incidents: [], starts: [] };
/** @type {number | null} Where the pointer is on the time axis, from 0 to 1. */
let cursor = null;

/** @param {number} moment */
function x(moment) {
  const share = (moment - timeline.from) / (timeline.to - timeline.from);
  return (WIDTH * Math.min(1, Math.max(0, share))).toFixed(1);
}

/**
 * The series as steps, each of which holds its value until its `end`. Nothing is known of the
 * time just before a start, so that step has no value.
 * @param {Series} series
 */
function steps({ read, lasts }) {
  const { points, starts, from, to } = timeline;
  /** @type {{ end: number, value: number | null }[]} */
  const all = [];
  /** @type {Point | undefined} */
  let last;
  const rest = (/** @type {number} */ end) => {
    const start = starts.findLast((at) => at > (last?.at ?? -Infinity) && at <= end + GAP);
    if (start !== undefined) all.push({ end: start, value: null }, { end, value: 0 });
    else if (last && end - last.at > GAP) all.push({ end, value: lasts ? read(last) : 0 });
  };
  for (const point of points) {
    rest(point.at - point.seconds);
    all.push({ end: point.at, value: read(point) });
    last = point;
  }
  rest(to);
  return all.filter(({ end }) => end > from);
}

/** @param {string} className */
function path(className) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", "path");
  node.setAttribute("class", className);
  return node;
}

/** @param {(typeof CHARTS)[number]} chart */
function create([title, format, series]) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", `0 -4 ${WIDTH} ${HEIGHT + 6}`);
  svg.setAttribute("preserveAspectRatio", "none");
  Object.assign(svg, { role: "img", ariaLabel: title });
  const [shade, marks, hairline] = [path("incident"), path("start grey"), path("cursor")];
  const lines = series.map(({ tone }) => path(tone));
  svg.append(shade, marks, ...lines, hairline);
  svg.onpointermove = ({ clientX }) => {
    const { left, width } = svg.getBoundingClientRect();
    cursor = (clientX - left) / width;
    showCharts(timeline);
  };
  svg.onpointerleave = () => {
    cursor = null;
    showCharts(timeline);
  };

  const values = series.map(({ tone }) => element("span", tone));
  const [peak, left, middle, right] = Array.from({ length: 4 }, () => element("span", "faint"));
  const caption = element("figcaption", "", element("h3", "", title), peak);
  const [axis, legend] = [
    element("div", "axis", left, middle, right),
    element("div", "legend", ...values),
  ];
  byId("charts").append(element("figure", "", caption, svg, axis, legend));

  return () => {
    const { from, to, incidents, starts } = timeline;
    const moment = from + (cursor ?? 1) * (to - from);
    const all = series.map(steps);
    const top = all.flat().reduce((most, { value }) => Math.max(most, value ?? 0), 0);
    all.forEach((line, index) => {
      let [drawing, start, isJoined] = ["", from, false];
      for (const { end, value } of line) {
        const y = (HEIGHT * (1 - (value ?? 0) / (top || 1))).toFixed(1);
        if (value !== null) drawing += `${isJoined ? "V" : `M${x(start)} `}${y}H${x(end)}`;
        [start, isJoined] = [end, value !== null];
      }
      lines[index].setAttribute("d", drawing);
      const value = (line.find(({ end }) => end >= moment) ?? line.at(-1))?.value ?? null;
      write(values[index], `${series[index].label} ${value === null ? "–" : format(value)}`);
    });
    const upright = (/** @type {number} */ at) => `M${x(at)} -4V${HEIGHT + 2}`;
    const shown = starts.filter((at) => at > from);
    shade.setAttribute(
      "d",
      incidents.map((it) => `${upright(it.since)}H${x(it.until ?? to)}V-4Z`).join(""),
    );
    marks.setAttribute("d", shown.map(upright).join(""));
    hairline.setAttribute("d", cursor === null ? "" : upright(moment));
    write(peak, `peak ${format(top)}`);
    write(left, clock(from));
    write(middle, shown.length ? `┆ started ${clock(Math.max(...shown))}` : "");
    write(right, cursor === null ? clock(to) : `at ${clock(moment)}`);
  };
}

const painters = CHARTS.map(create);

/** @param {Timeline} latest */
export function showCharts(latest) {
  timeline = latest;
  painters.forEach((paint) => paint());
}
