// Numbers and times, as people read them.

const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });

/** @type {[string, number, number][]} Each unit, its length, and the least that is shown in it. */
const UNITS = [
  ["d", 86400, 172800],
  ["h", 3600, 7200],
  ["min", 60, 120],
  ["s", 1, 1],
  ["ms", 1e-3, 1e-3],
  ["µs", 1e-6, 1e-6],
];

/** @param {number} n */
export const count = (n) =>
  n < 1e4 ? plain.format(n < 10 ? n : Math.round(n)) : compact.format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number | null} seconds */
export function duration(seconds) {
  if (!seconds) return "–";
  const [unit, length] = UNITS.find(([, , least]) => seconds >= least) ?? ["ns", 1e-9];
  return `${count(seconds / length)} ${unit}`;
}

/** A duration that counts in whole seconds. @param {number} seconds */
export const elapsed = (seconds) => duration(Math.max(1, Math.round(seconds)));

/** @param {number} moment */
export const clock = (moment) => timeOfDay.format(moment * 1000);

/** @param {number | null} moment @param {number} now */
export function relative(moment, now) {
  if (moment === null) return "–";
  return moment > now ? `in ${elapsed(moment - now)}` : `${elapsed(now - moment)} ago`;
}

/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");
