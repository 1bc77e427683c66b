// What OpenCode's database has of a session beyond the messages that it sends.

import { createHash } from "node:crypto";
import { readHistory } from "./history.js";
import { dropped } from "./shared/conversation.js";

/**
 * @import { Client, Message } from "./host.js"
 * @import { Slot } from "./shared/conversation.js"
 * @typedef {object} Past
 * @property {string} conversation an id that the session's forks and subagents share
 * @property {Slot[]} summarised what its latest summary stands for
 * @property {string} [summary] the id of that message
 */

const REMEMBERED = 32; // sessions

export class Sessions {
  /** @type {Map<string, Past>} by session */
  #known = new Map();
  #client;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
  }

  /** The host is asked once for each session and summary. @param {Message[]} messages */
  async pastOf(messages) {
    const id = messages[0].info.sessionID;
    const summary = latestSummary(messages)?.info.id;
    const known = this.#known.get(id);
    if (known && known.summary === summary) return known;
    const all = summary ? await this.#messages(id) : messages;
    const sent = new Set(messages.map(({ info }) => info.id));
    const earlier = all.filter(({ info }) => summary && info.id < summary && !sent.has(info.id));
    const conversation = known?.conversation ?? (await this.#conversation(id, all[0]));
    const past = { conversation, summary, summarised: dropped(readHistory(earlier).slots) };
    this.#known.delete(id);
    this.#known.set(id, past);
    if (this.#known.size > REMEMBERED) this.#known.delete([...this.#known.keys()][0]);
    return past;
  }

  /**
   * A fork has new ids, but its first message has the same time and text.
   * @param {string} id
   * @param {Message} [first]
   * @returns {Promise<string>}
   */
  async #conversation(id, first) {
    const parent = (await this.#client.session.get({ path: { id } })).data?.parentID;
    if (parent) return this.#known.get(parent)?.conversation ?? this.#conversation(parent);
    const { info, parts } = first ?? (await this.#messages(id))[0];
    const said = parts.find(({ type, synthetic }) => type === "text" && !synthetic);
    return createHash("sha256").update(`${info.time.created}/${said?.text}`).digest("hex");
  }

  /** @param {string} id */
  async #messages(id) {
    const { data } = await this.#client.session.messages({ path: { id } });
    if (!data?.length) throw new Error("the host does not give the session's messages");
    return data;
  }
}

/** @param {Message[]} messages */
function latestSummary(messages) {
  return messages.findLast(({ info }) => info.summary === true && !info.error);
}

/**
 * Ends the summary with a note. The host's own message is not changed.
 * @param {Message[]} messages
 * @param {string} note
 */
export function addToSummary(messages, note) {
  const summary = latestSummary(messages);
  if (!summary) return;
  const { info, parts } = summary;
  const added = { id: `${info.id}-ctxkeep`, type: "text", text: `\n\n${note}` };
  messages[messages.indexOf(summary)] = { info, parts: [...parts, added] };
}
