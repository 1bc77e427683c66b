// Makes a history fit the request for its summary. It needs no Python, which may be what has failed.

import { tokensIn } from "./items.js";

/**
 * @import { Edit, Part, Slot } from "./conversation.js"
 * @import { Item } from "./items.js"
 */

const SHARE = 0.7; // of the window
const RESULT_CHARS = 2000; // pi and OpenCode read so much of each result
const CUT = "[…]";

/**
 * Shortens the oldest texts until the rest fits: first those that have stubs, then any but the
 * user's. The host's own record keeps them whole.
 * @param {Map<string, Slot>} slots by key
 * @param {Edit[]} edits of the last request, if it is known
 * @param {number} window
 */
export function fitSummary(slots, edits, window) {
  /** @type {Map<string, number>} */
  const tokens = new Map();
  for (const [key, { item }] of slots) {
    for (const [part, text] of textsOf(item)) tokens.set(`${part} ${key}`, tokensIn(text));
  }
  let excess = [...tokens.values()].reduce((sum, count) => sum + count, -SHARE * window);
  const byKey = Map.groupBy(edits, ({ key }) => key);
  const stubs = [...slots.keys()].flatMap((key) => byKey.get(key) ?? []);
  for (const { key, part, text } of [...stubs, ...[...slots].flatMap(cuts)]) {
    const gain = (tokens.get(`${part} ${key}`) ?? 0) - tokensIn(text);
    if (excess <= 0 || gain <= 0 || part === "note") continue;
    slots.get(key)?.write(part, text);
    tokens.set(`${part} ${key}`, tokensIn(text));
    excess -= gain;
  }
}

/**
 * What the summary reads of an item, by the part that changes it.
 * @param {Item} item
 * @returns {[Part, string][]}
 */
function textsOf({ kind, text, arguments: given = "", dropped }) {
  if (kind === "user") return [["note", text]];
  if (kind !== "tool") return [[kind === "reply" ? "reply" : "signature", text]];
  return [
    ["result", dropped ? "" : text.slice(0, RESULT_CHARS)],
    ["arguments", given],
  ];
}

/**
 * The edits that leave only the start of an item's texts.
 * @param {[string, Slot]} entry
 * @returns {Edit[]}
 */
function cuts([key, { item }]) {
  const parts = textsOf(item).filter(([part]) => !item.fixed?.includes(part));
  return parts.map(([part, whole]) => {
    const start = `${whole.slice(0, 80).toWellFormed()}${CUT}`;
    return { key, part, text: part === "arguments" ? JSON.stringify({ _folded: start }) : start };
  });
}
