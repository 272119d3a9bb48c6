// A table that can be sorted and filtered, and is updated in place.

import { byId, element, field, list, write } from "./dom.js";

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: T) => string | number | null} value What it is sorted and filtered by.
 * @property {(item: T) => string} [text] What it shows, if not the value.
 * @property {(item: T) => string} [tone] A class for the colour.
 * @property {string} [style] `label` or `words` for text, and `minor` to leave it off a phone.
 * @property {(item: T) => string} [link]
 * @property {(item: T) => void} [press] Makes it a button.
 * @property {boolean} [optional] Hides it while no row has a value.
 */

const collator = new Intl.Collator("en", { numeric: true });

/** @param {string | number | null} a @param {string | number | null} b */
function compare(a, b) {
  const isText = typeof a === "string" || typeof b === "string";
  return isText ? collator.compare(`${a ?? ""}`, `${b ?? ""}`) : (a ?? -1) - (b ?? -1);
}

/**
 * Items are shown in the order given, until a heading is pressed.
 * @template T
 * @param {string} id
 * @param {object} options
 * @param {(item: T) => string} options.key
 * @param {Column<T>[]} options.columns
 * @param {string} options.empty
 * @param {string} [options.filter] The id of a search field.
 * @param {(item: T) => boolean} [options.isSelected]
 * @returns {(items: T[]) => void}
 */
export function table(id, { key, columns, empty, filter, isSelected }) {
  /** @type {T[]} */
  let items = [];
  /** @type {{ column: Column<T>, sign: number } | null} */
  let order = null;
  /** @type {boolean[]} */
  let hidden = [];

  const headings = columns.map((column) => {
    if (column.press) return element("th", column.style);
    const button = element("button", "", column.title);
    button.onclick = () => {
      const first = /label|words/.test(column.style ?? "") ? 1 : -1;
      if (order?.column !== column) order = { column, sign: first };
      else order = order.sign === first ? { column, sign: -first } : null;
      show(true);
    };
    return element("th", column.style, button);
  });
  const body = element("tbody");
  const grid = element("table", "", element("thead", "", element("tr", "", ...headings)), body);
  const note = element("p", "faint");
  byId(id).append(grid, note);

  const showRows = list(body, key, (first) => {
    const contents = columns.map(({ link, press }) => {
      if (link) return element("a");
      if (press) return Object.assign(element("button"), { onclick: () => press(first) });
      return element("span");
    });
    const cells = contents.map((content, index) => element("td", columns[index].style, content));
    const row = element("tr", "", ...cells);
    const anchor = row.querySelector("a");
    if (anchor) row.onclick = ({ target }) => target === anchor || anchor.click();
    const update = (/** @type {T} */ item) => {
      row.classList.toggle("selected", isSelected?.(item) ?? false);
      columns.forEach(({ value, text, tone, link }, index) => {
        if (link) contents[index].setAttribute("href", link(item));
        write(contents[index], text?.(item) ?? `${value(item) ?? ""}`, tone?.(item));
        cells[index].hidden = hidden[index];
      });
    };
    return [row, update];
  });

  /** @param {boolean} atOnce */
  function show(atOnce) {
    const wanted = filter ? field(filter).value.trim().toLowerCase() : "";
    const matches = (/** @type {unknown} */ value) =>
      typeof value === "string" && value.toLowerCase().includes(wanted);
    const shown = items.filter((item) => columns.some(({ value }) => matches(value(item))));
    if (order) {
      const { column, sign } = order;
      shown.sort((a, b) => sign * compare(column.value(a), column.value(b)));
    }
    hidden = columns.map(({ optional, value }) => Boolean(optional) && !items.some(value));
    headings.forEach((heading, index) => {
      const direction = order?.sign === 1 ? "ascending" : "descending";
      heading.ariaSort = order?.column === columns[index] ? direction : null;
      heading.hidden = hidden[index];
    });
    showRows(shown, atOnce);
    grid.hidden = !body.hasChildNodes();
    note.hidden = !grid.hidden;
    write(note, items.length ? "Nothing matches the filter." : empty);
  }

  if (filter) field(filter).addEventListener("input", () => show(true));
  return (latest) => {
    items = latest;
    show(false);
  };
}
