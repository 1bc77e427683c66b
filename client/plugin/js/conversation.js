// For a host that keeps its history untouched and lets a plugin rewrite each request.

import { warn } from "./bridge.js";
import { shareItems, tokensIn } from "./items.js";
import { fitSummary } from "./summary.js";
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
 * @property {string} conversation an id that the session shares with its forks and subagents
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

/** The slots of messages that the host has compacted away. @param {Slot[]} slots @returns {Slot[]} */
export function dropped(slots) {
  return slots.map(({ item }) => ({
    item: { ...item, step: -1 - (item.step ?? 0), dropped: true }, // a step that no later item has
    write: () => {},
  }));
}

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
   * @param {Slot[]} slots the whole history, with what the host has compacted
   * @param {State} state
   * @param {{signal: AbortSignal, answer?: Answerer}} options
   * @returns {Promise<number[] | undefined>} the tokens before and after folds that made room
   */
  async prepare(slots, state, options) {
    const byKey = this.#follow(slots, state);
    let tokens;
    try {
      const request = { type: "plan", fingerprint: this.#plan.fingerprint };
      if (slots.length <= 1) this.#bridge.warm(options.signal);
      else tokens = this.#adopt(await this.#send(request, { ...options, optional: true }));
    } catch (error) {
      if (!options.signal.aborted) warn(error);
    }
    for (const { key, part, text } of this.#plan.edits) byKey.get(key)?.write(part, text);
    this.#lastEdits = this.#plan.fingerprint ?? NO_EDITS;
    return tokens;
  }

  /**
   * Has Python fold in the place of a summary. Later requests get those edits.
   * @param {Slot[]} slots
   * @param {State} state
   * @param {number} limit the tokens at which the host compacts
   * @param {AbortSignal} signal
   * @returns {Promise<{refusal?: string, tokens?: number[]}>}
   */
  async compact(slots, state, limit, signal) {
    this.#follow(slots, state);
    const reply = await this.#send({ type: "compact", limit }, { signal });
    return { refusal: reply.refusal, tokens: this.#adopt(reply) };
  }

  /**
   * Leaves the summary the original text, unless folds have let that outgrow the model's window.
   * @param {Slot[]} slots
   * @param {number | undefined} window
   */
  prepareSummary(slots, window) {
    if (window) fitSummary(keyed(slots), this.#plan.edits, window);
  }

  /** An estimate for these items, with the last request's stubs. @param {Slot[]} slots */
  tokensOf(slots) {
    const stubs = new Map(this.#plan.edits.map(({ key, part, text }) => [`${part} ${key}`, text]));
    const texts = [...keyed(slots)].flatMap(([key, { item }]) => [
      stubs.get(`arguments ${key}`) ?? item.arguments ?? "",
      stubs.get(`result ${key}`) ?? stubs.get(`reply ${key}`) ?? item.text,
    ]);
    return tokensIn(texts.join(""));
  }

  /**
   * Runs one of ctxkeep's tools.
   * @param {{name: string, arguments: unknown, folder: string}} call
   * @param {AbortSignal} signal
   * @returns {Promise<import("./tools.js").Answer>}
   */
  call(call, signal) {
    const request = { type: "call", ...call, conversation: this.#state?.conversation };
    if (call.name === RELEASE && this.#state) return this.#send(request, { signal });
    return this.#bridge.request(request, { signal });
  }

  /**
   * Takes the history, and returns its slots by key. Edits refer to one another, so they all end
   * when it is rewritten.
   * @param {Slot[]} slots
   * @param {State} state
   */
  #follow(slots, state) {
    const byKey = keyed(slots);
    const items = itemsOf(byKey);
    const changed = this.#items.findIndex((item, n) => !items[n] || !isSame(item, items[n]));
    const answers = items.slice(this.#items.length).filter(({ kind }) => kind !== "user");
    if (changed >= 0 || answers[0]?.step !== answers.at(-1)?.step) this.#lastEdits = undefined;
    [this.#items, this.#state] = [items, state];
    if (changed >= 0) {
      this.#shared = Math.min(this.#shared, changed);
      this.#plan = { edits: [] };
    }
    return byKey;
  }

  /** @param {{fingerprint?: string, edits?: Edit[], tokens?: number[], fault?: string}} reply */
  #adopt({ fingerprint, edits, tokens, fault }) {
    if (fault) warn(fault);
    if (edits) this.#plan = { fingerprint, edits };
    return tokens ?? undefined;
  }

  /**
   * @param {object} request
   * @param {import("./bridge.js").Options} options
   */
  async #send(request, options) {
    const items = this.#items;
    const dropped = items.flatMap((item) => (item.dropped ? [item.key] : []));
    const state = { ...this.#state, dropped, lastEdits: this.#lastEdits };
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
    const { key } = slot.item;
    byKey.set(byKey.has(key) ? `${key}/${byKey.size}` : key, slot);
  }
  return byKey;
}

/**
 * The items, with places that stay the same when a compaction moves the host's messages.
 * @param {Map<string, Slot>} byKey
 * @returns {Item[]}
 */
function itemsOf(byKey) {
  /** @type {Item | undefined} */
  let last;
  let step = 0;
  return [...byKey].map(([key, { item }], message) => {
    if (item.step !== last?.step) step = message;
    last = item;
    return { ...item, key, message, step };
  });
}

/**
 * @param {Item} one
 * @param {Item} other
 */
function isSame(one, other) {
  const isSameText = one.text === other.text && one.arguments === other.arguments;
  const isSameState = !one.reasoning === !other.reasoning && one.dropped === other.dropped;
  return one.key === other.key && isSameText && isSameState;
}
