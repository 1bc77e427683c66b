// For a host that keeps its history untouched and lets a plugin rewrite each request.

import { warn } from "./bridge.js";
import { shareItems } from "./items.js";
import { RELEASE } from "./tools.js";

/**
 * @import { Answerer, Bridge } from "./bridge.js"
 * @import { Item } from "./items.js"
 * @typedef {"result" | "arguments" | "reply" | "note" | "signature" | "turn"} Part
 * @typedef {{key: string, part: Part, text: string}} Edit
 * @typedef {object} Slot an item, and the way to change it in the request
 * @property {Item} item
 * @property {(part: Part, text: string) => void} write a note goes before the user's own text;
 *   "signature" leaves the step's reasoning out; "turn" is a user's message after the step's results
 * @typedef {object} State as ctxkeep/plugin/sessions.py reads it
 * @property {string} id
 * @property {string} folder
 * @property {number} overhead
 * @property {string} [model]
 * @property {number} [window]
 * @property {number} [maxTokens]
 * @property {number} [inputTokens]
 * @property {boolean} [longCache]
 * @property {number} [refreshed] when the host last renewed the cache by itself, in seconds
 * @property {number[]} [prices] of input, of a cache hit and of a cache write
 */

const REMEMBERED = 32; // sessions
const NO_EDITS = "0"; // as a fingerprint

/** The conversations of one host process. */
export class Conversations {
  /** @type {Map<string, Conversation>} */
  #open = new Map();
  #bridge;

  /** @param {Bridge} bridge */
  constructor(bridge) {
    this.#bridge = bridge;
  }

  /** @param {string} id */
  get(id) {
    const conversation = this.#open.get(id) ?? new Conversation(this.#bridge);
    this.#open.delete(id);
    this.#open.set(id, conversation);
    if (this.#open.size > REMEMBERED) this.#open.delete([...this.#open.keys()][0]);
    return conversation;
  }
}

class Conversation {
  /** @type {Item[]} */
  #items = [];
  #shared = 0;
  /** @type {State | undefined} */
  #state;
  /** @type {{fingerprint?: string, edits: Edit[]}} */
  #plan = { edits: [] };
  /** @type {string | undefined} the last request's fingerprint, if this process made that request */
  #lastEdits;
  #bridge;

  /** @param {Bridge} bridge */
  constructor(bridge) {
    this.#bridge = bridge;
  }

  /**
   * Makes the request that Python decides on. If Python fails, the request extends the last one,
   * which keeps the provider's cache and its signed reasoning valid.
   * @param {Slot[]} slots
   * @param {State} state
   * @param {{signal: AbortSignal, answer?: Answerer}} options
   */
  async prepare(slots, state, options) {
    const byKey = keyed(slots);
    this.#follow(slots.map(({ item }) => item));
    this.#state = state;
    if (slots.length <= 1) return this.#bridge.warm(options.signal);
    try {
      const request = { type: "plan", fingerprint: this.#plan.fingerprint };
      const plan = await this.#send(request, { ...options, optional: true });
      if (plan.edits) this.#plan = plan;
    } catch (error) {
      if (!options.signal.aborted) warn(error);
    }
    for (const { key, part, text } of this.#plan.edits) byKey.get(key)?.write(part, text);
    this.#lastEdits = this.#plan.fingerprint ?? NO_EDITS;
  }

  /**
   * Shortens the results that the host is about to summarise, as the last request did. The whole
   * history may have outgrown the model's window.
   * @param {Slot[]} slots
   */
  prepareSummary(slots) {
    const byKey = keyed(slots);
    for (const { key, part, text } of this.#plan.edits) {
      if (part === "result") byKey.get(key)?.write(part, text);
    }
  }

  /**
   * Runs one of ctxkeep's tools.
   * @param {{name: string, arguments: unknown, folder: string}} call
   * @param {AbortSignal} signal
   * @returns {Promise<import("./tools.js").Answer>}
   */
  call(call, signal) {
    const request = { type: "call", ...call };
    if (call.name === RELEASE && this.#state) return this.#send(request, { signal });
    return this.#bridge.request(request, { signal });
  }

  /** Edits refer to one another, so they all end when the history is rewritten. @param {Item[]} items */
  #follow(items) {
    const changed = this.#items.findIndex((item, n) => !items[n] || !isSame(item, items[n]));
    const answers = items.slice(this.#items.length).filter(({ kind }) => kind !== "user");
    if (changed >= 0 || answers[0]?.step !== answers.at(-1)?.step) this.#lastEdits = undefined;
    this.#items = items;
    if (changed < 0) return;
    this.#shared = Math.min(this.#shared, changed);
    this.#plan = { edits: [] };
  }

  /**
   * @param {object} request
   * @param {import("./bridge.js").Options} options
   */
  async #send(request, options) {
    const items = this.#items;
    const state = { ...this.#state, lastEdits: this.#lastEdits };
    const reply = await shareItems(state, items, this.#shared, (session) =>
      this.#bridge.request({ ...request, session }, options),
    );
    if (items === this.#items) this.#shared = items.length;
    return reply;
  }
}

/** The slots by their keys, which this makes unique. @param {Slot[]} slots */
function keyed(slots) {
  /** @type {Map<string, Slot>} */
  const byKey = new Map();
  for (const slot of slots) {
    if (byKey.has(slot.item.key)) slot.item.key += `/${byKey.size}`;
    byKey.set(slot.item.key, slot);
  }
  return byKey;
}

/**
 * @param {Item} one
 * @param {Item} other
 */
function isSame(one, other) {
  const isSameText = one.text === other.text && one.arguments === other.arguments;
  return one.key === other.key && isSameText && !one.reasoning === !other.reasoning;
}
