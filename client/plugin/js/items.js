// A session's history, as Python takes it.

/**
 * @typedef {object} Item as in ctxkeep/conversation/items.py
 * @property {"user" | "thinking" | "tool" | "reply"} kind
 * @property {string} key
 * @property {string} text
 * @property {number} message where the host keeps the text
 * @property {number} [step]
 * @property {string} [tool]
 * @property {string} [arguments]
 * @property {boolean} [failed]
 * @property {number} [media]
 * @property {unknown} [reasoning] where its step would have signatures; Python judges whether it does
 * @property {string[]} [fixed]
 * @property {boolean} [late]
 * @property {number} [number] if a stub in the host's own log shows it
 * @property {boolean} [dropped] the host has compacted it away
 * @typedef {{prompt: string, provider: string, model: string}} Completion the screener's request
 */

export const BYTES_PER_TOKEN = 3;

/** An estimate, as Python makes it. @param {string} text */
export function tokensIn(text) {
  return Buffer.byteLength(text) / BYTES_PER_TOKEN;
}

/** The room for the screener's answer. @param {boolean} mustThink the model cannot be told not to */
export function screenerTokens(mustThink) {
  return mustThink ? 8192 : 512;
}

/**
 * Makes a request that carries a session. Only new items go, unless Python lacks the rest.
 * @param {object} state
 * @param {Item[]} items
 * @param {number} shared how many of them Python was given before
 * @param {(session: object) => Promise<any>} request
 */
export async function shareItems(state, items, shared, request) {
  /** @param {number} start */
  const from = (start) => request({ ...state, start, items: items.slice(start) });
  return (await from(shared)) ?? (await from(0));
}
