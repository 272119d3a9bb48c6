// The form that overrides the selected pool's keys.

import { act } from "./api.js";
import { byId, element, field, list, write } from "./dom.js";

/** The keys that matter in an incident. Any other is listed while it is overridden. */
const KEYS = [
  "core",
  "max",
  "growth",
  "keep_alive",
  "queue.capacity",
  "rejection.policy",
  "rejection.timeout",
  "rejection.to",
  "queue_timeout",
  "timeout",
  "stuck_after",
];

/** @type {PoolStatus} */
let pool;
let isFileRefused = false;

const edited = () =>
  [...byId("fields").querySelectorAll("input")].filter((it) => it.value !== it.defaultValue);

const showFields = list(
  byId("fields"),
  (/** @type {Setting} */ { key }) => `${key} ${pool.name}`,
  ({ key }) => {
    const input = Object.assign(element("input"), {
      name: key,
      autocomplete: "off",
      autocapitalize: "off",
    });
    const source = element("span");
    const update = (/** @type {Setting} */ setting) => {
      const isEdited = input.value !== input.defaultValue;
      input.defaultValue = setting.value;
      if (!isEdited && input.value !== setting.value) input.value = setting.value;
      write(source, setting.source, setting.is_override ? "warn" : "grey");
      source.title = setting.source;
    };
    return [element("label", "", key, input, source), update];
  },
);

function enableButtons() {
  field("apply").disabled = field("dry-run").disabled = edited().length === 0;
  field("clear").disabled = !pool.settings?.some((it) => it.is_override);
}

/** @param {string} heading @param {Change[]} changes */
const describe = (heading, changes) =>
  [heading, ...changes.map((it) => `${it.key}: ${it.old ?? "unset"} → ${it.new ?? "unset"}`)].join(
    "\n",
  );

/** @param {boolean} dry_run */
function set(dry_run) {
  const sent = edited().map((input) => ({ input, text: input.value }));
  // An emptied field clears that key's override.
  const values = Object.fromEntries(
    sent.map(({ input, text }) => [input.name, text.trim() || null]),
  );
  act(byId("answer"), "change", { pool: pool.name, set: values, dry_run }, ({ changes }) => {
    if (dry_run)
      return changes.length
        ? describe("Would change:", changes)
        : "Every value would stay as it is.";
    sent.forEach(({ input, text }) => (input.defaultValue = text));
    enableButtons();
    return changes.length
      ? describe("Changed:", changes)
      : "Applied. The pool already had these values.";
  });
}

byId("retune").oninput = enableButtons;
byId("retune").onsubmit = (event) => {
  event.preventDefault();
  set(false);
};
byId("dry-run").onclick = () => set(true);
byId("clear").onclick = () =>
  act(byId("answer"), "change", { pool: pool.name, clear: true }, ({ changes }) => {
    field("clear").disabled = true;
    const answer = changes.length
      ? describe("Cleared:", changes)
      : "Cleared. The overrides had the configured values.";
    const caveat = "\nThese are the values that were last accepted, not those of the refused file.";
    return isFileRefused ? answer + caveat : answer;
  });

/** @param {PoolStatus} status @param {Reply} reply */
export function showRetune(status, reply) {
  const isAnother = pool?.name !== status.name;
  if (isAnother) write(byId("answer"), "");
  pool = status;
  isFileRefused = reply.refused_reload !== null;
  const settings = new Map(pool.settings?.map((it) => [it.key, it]));
  const overridden = [...settings.values()].filter((it) => it.is_override).map((it) => it.key);
  const unset = { value: "", source: "", is_override: false };
  showFields(
    [...KEYS, ...overridden].map((key) => settings.get(key) ?? { key, ...unset }),
    isAnother,
  );
  enableButtons();
}
