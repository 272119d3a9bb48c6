// Updates the page in place, so that a poll never takes away a click, the focus or a scroll
// position. Whatever the server sent goes in as text, never as markup.

/** For this many milliseconds after the pointer has moved over a list, its rows keep their places. */
const AIMING = 1500;

/** @type {{ target: EventTarget | null, at: number }} */
let pointer = { target: null, at: -Infinity };
for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, ({ target }) => (pointer = { target, at: performance.now() }));
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/**
 * Leaves equal text alone, which keeps a selection in it.
 * @param {Element} node
 * @param {string} text
 * @param {string} [className]
 */
export function write(node, text, className) {
  if (node.textContent !== text) node.textContent = text;
  if (className !== undefined) node.className = className;
}

/**
 * Keeps one child of `parent` for each item, which lasts as long as the item's key does.
 * @template T
 * @param {HTMLElement} parent
 * @param {(item: T) => string} keyOf
 * @param {(item: T) => [HTMLElement, (item: T) => void]} create Gives a node, and its updater.
 * @returns {(items: T[], atOnce?: boolean) => void}
 */
export function list(parent, keyOf, create) {
  /** @type {Map<string, [HTMLElement, (item: T) => void]>} */
  const rows = new Map();
  return (items, atOnce = false) => {
    const wanted = new Map(items.map((item) => [keyOf(item), item]));
    const isAimedAt = pointer.target instanceof Node && parent.contains(pointer.target);
    const isHeld = !atOnce && isAimedAt && performance.now() - pointer.at < AIMING;
    for (const [key, [node, update]] of rows) {
      const item = wanted.get(key);
      node.classList.toggle("gone", item === undefined);
      if (item !== undefined) update(item);
      else if (!isHeld && rows.delete(key)) node.remove();
    }
    if (isHeld) return;

    const focused = document.activeElement;
    let next = parent.firstChild;
    for (const [key, item] of wanted) {
      let row = rows.get(key);
      if (!row) {
        row = create(item);
        row[1](item);
        rows.set(key, row);
      }
      if (row[0] === next) next = next.nextSibling;
      else parent.insertBefore(row[0], next);
    }
    if (focused instanceof HTMLElement && focused !== document.activeElement) {
      focused.focus({ preventScroll: true });
    }
  };
}
