// The selected pool and time range. They live in the address, so a reload or a link keeps them.

const current = () => new URLSearchParams(location.hash.slice(1));

export const selectedPool = () => current().get("pool");

/** In seconds. */
export const selectedRange = () => Number(current().get("range")) || 300;

/** The address with some of them changed. @param {{ pool?: string, range?: string }} changes */
export const linkTo = (changes) =>
  `#${new URLSearchParams({ ...Object.fromEntries(current()), ...changes })}`;
