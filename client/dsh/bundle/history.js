// Reads a session's log as ctxkeep's items, and what has become of them in the request.

import { textOf } from "./shared/content.js";
import { shareItems } from "./shared/items.js";

/**
 * @import { Block, Context, Event, Message, Session } from "./host.js"
 * @import { Item } from "./shared/items.js"
 * @typedef {{kind: "stubbed" | "abridged" | "altered" | "restored", bytes: number}} Rewrite
 */

export const OUR_SOURCE = "ctxkeep";
export const SUMMARY = "summary"; // the anchor of the note that follows one
// Python sees an input before the log has it. So that it is the same item later, none has a place.
const NO_PLACE = -1;
// Only a result's content may change, so a stub is known by its shape. The host's pruner leaves
// several lines.
const STUB = /^\[[^\n]*\]$/;
// A result with references has only lines of the original, and these.
const OUR_LINE = /^\[… .*(\d-|#)\d.*\]$|^…-\d/;

/** @type {WeakMap<Session, History>} */
const histories = new WeakMap();

/** @param {Message} message */
export function isInput(message) {
  return message.source.kind === "user";
}

/** The log only grows, and a fork inherits its seqs, so each process reads the same items. */
export class History {
  /** @type {Item[]} */
  items = [];
  #session;
  #read = 0;
  #shared = 0;
  /** The provider's count for the request that the latest assistant message answered. */
  #inputTokens = 0;
  /** @type {Map<string | undefined, {call: Block, step: number, reasoning: unknown}>} */
  #unanswered = new Map();
  /** @type {Map<number, number>} the first result, by the seq of each that took its place */
  #originals = new Map();
  /** @type {Map<number, Rewrite>} by the seq of each result that took another's place */
  #rewrites = new Map();
  /** @type {Map<number, number>} bytes of the messages that hold no item, by seq */
  #overheads = new Map();

  /**
   * @param {Context} ctx
   * @param {Session} session
   */
  constructor(ctx, session) {
    this.#session = session;
    /** An id that the session shares with its forks and its subagents. */
    this.conversation = firstAncestor(ctx, session);
  }

  /**
   * Up to date with the log.
   * @param {Context} ctx
   * @param {Session} session
   */
  static of(ctx, session) {
    const history = histories.get(session) ?? new History(ctx, session);
    histories.set(session, history);
    for (; history.#read < session.seq; history.#read++) {
      history.#take(session.eventAt(history.#read));
    }
    return history;
  }

  /**
   * Make a request that carries the session's state.
   * @param {Message[]} inputs not in the log yet
   * @param {(session: object) => Promise<any>} request
   */
  async share(inputs, request) {
    const logged = this.items.length;
    const items = [
      ...this.items.map((item) => (item.kind === "user" ? { ...item, message: NO_PLACE } : item)),
      ...inputs.map((message) => input(message, NO_PLACE)),
    ];
    const reply = await shareItems(this.#state(), items, this.#shared, request);
    this.#shared = logged;
    return reply;
  }

  /** Whether the request has a summary of the host's, and after it no note that tells of search. */
  lacksSummaryNote() {
    const events = [...this.surface().values()].filter(({ type }) => type === "user/message");
    const summary = events.findLast(({ data }) => data.source.kind === "compact-checkpoint");
    const note = events.findLast(({ data }) => data.source.anchor === SUMMARY);
    return Boolean(summary && !(note && note.seq > summary.seq));
  }

  /** The event that the request now has for each message, by the seq that it was logged with. */
  surface() {
    const session = this.#session;
    return new Map(
      session.surface.nodes.map((seq) => [this.#originals.get(seq) ?? seq, session.eventAt(seq)]),
    );
  }

  #state() {
    const session = this.#session;
    const header = session.requestHeader();
    const surface = this.surface();
    const events = [...surface.values()];
    const tools = Buffer.byteLength(JSON.stringify(header?.tools ?? []));
    /** The key and the size of each result that is rewritten so. @param {Rewrite["kind"]} kind */
    const rewritten = (kind) =>
      Object.fromEntries(
        [...surface].flatMap(([original, { seq }]) => {
          const rewrite = this.#rewrites.get(seq);
          return rewrite?.kind === kind ? [[`${original}`, rewrite.bytes]] : [];
        }),
      );
    return {
      id: session.id,
      conversation: this.conversation,
      folder: session.header.cwd,
      model: header?.config.model,
      inputTokens: this.#inputTokens,
      window: session.requestContext()?.contextWindow,
      maxTokens: header?.config.maxTokens,
      overhead: events.reduce((sum, { seq }) => sum + (this.#overheads.get(seq) ?? 0), tools),
      dropped: this.items.filter((item) => !surface.has(item.message)).map((item) => item.key),
      stubbed: Object.keys(rewritten("stubbed")),
      altered: Object.keys(rewritten("altered")),
      abridged: rewritten("abridged"),
      noted: events.filter(isNote).map((event) => event.data.source.anchor),
    };
  }

  /** @param {Event} event */
  #take(event) {
    const { type, seq, data, surfaceOp } = event;
    if (!surfaceOp) return;
    const message = data.message ?? data;
    const appended = surfaceOp === "append";
    if (type === "tool/result" && !appended) {
      const [replaced] = event.sourceEventSeqs ?? [];
      const original = this.#originals.get(replaced) ?? replaced;
      const before = textOf(this.#session.eventAt(original).data.message?.content ?? []);
      const text = textOf(message.content);
      this.#originals.set(seq, original);
      const item = STUB.test(text) && this.items.findLast(({ key }) => key === `${original}`);
      if (item) item.number = Number(/^\[#(\d{1,9}) /.exec(text)?.[1] ?? 0);
      this.#rewrites.set(seq, { kind: rewriteKind(before, text), bytes: Buffer.byteLength(text) });
    } else if (type === "tool/result") this.#takeResult(message, seq);
    else if (type === "assistant/message") {
      const { inputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0 } = data.usage ?? {};
      this.#inputTokens = inputTokens + cacheReadTokens + cacheWriteTokens;
      this.#takeAssistant(message, seq);
    } else if (type === "user/message" && appended && isInput(message)) {
      this.items.push(input(message, seq));
    } else if (!isNote(event)) {
      this.#overheads.set(seq, Buffer.byteLength(textOf(message.content ?? [])));
    }
  }

  /**
   * @param {Message} message
   * @param {number} seq
   */
  #takeAssistant(message, seq) {
    const reasoning = message.source.replayState;
    for (const [index, block] of message.content.entries()) {
      if (block.type === "tool-call") {
        this.#unanswered.set(block.id, { call: block, step: seq, reasoning });
      } else if (block.text?.trim()) {
        const kind = block.type === "reasoning" ? "thinking" : "reply";
        this.items.push({
          kind,
          key: `${seq}.${index}`,
          text: block.text,
          message: seq,
          step: seq,
          reasoning,
        });
      }
    }
  }

  /**
   * @param {Message} message
   * @param {number} seq
   */
  #takeResult({ toolCallId, content, isError }, seq) {
    const { call, step = seq, reasoning } = this.#unanswered.get(toolCallId) ?? {};
    this.#unanswered.delete(toolCallId);
    this.items.push({
      kind: "tool",
      key: `${seq}`,
      text: textOf(content),
      message: seq,
      step,
      tool: call?.name,
      arguments: call?.arguments,
      failed: Boolean(isError),
      reasoning,
      // Releasing gives back text alone, so a result with an image in it stays.
      fixed: content.every((block) => block.type === "text") ? [] : ["result"],
    });
  }
}

/**
 * @param {Message} message
 * @param {number} seq
 * @returns {Item}
 */
function input(message, seq) {
  return { kind: "user", key: message.id, text: textOf(message.content), message: seq };
}

/**
 * The id of the session that this one was forked from or started by, as far back as the host knows.
 * @param {Context} ctx
 * @param {Session} session
 * @returns {string}
 */
function firstAncestor(ctx, { id, header: { parentSession } }) {
  if (!parentSession) return id;
  const parent = ctx.get("sessions")?.get(parentSession);
  return parent ? firstAncestor(ctx, parent) : parentSession;
}

/** @param {Event} event */
function isNote(event) {
  return event.type === "user/message" && event.data.source.kind === OUR_SOURCE;
}

/**
 * @param {string} original
 * @param {string} text
 * @returns {Rewrite["kind"]}
 */
function rewriteKind(original, text) {
  if (text === original) return "restored";
  if (STUB.test(text)) return "stubbed";
  const lines = new Set(original.split("\n"));
  const added = text.split("\n").filter((line) => !lines.has(line));
  return added.length > 0 && added.every((line) => OUR_LINE.test(line)) ? "abridged" : "altered";
}
