// Before each model request: asks Python what to fold and what to add, and does it to the log.
//
// The host accepts changes that make it refuse the session later. So the log changes only here,
// inside a turn, only by the host's own event types, and a result only ever by another result.

import { randomUUID } from "node:crypto";
import { History, isInput, OUR_SOURCE, SUMMARY } from "./history.js";
import { warn } from "./shared/bridge.js";
import { screenerTokens } from "./shared/items.js";

/**
 * @import { Bridge } from "./shared/bridge.js"
 * @import { Agent, Context, Message, Session, Step } from "./host.js"
 * @import { Completion } from "./shared/items.js"
 * @typedef {{message: number, text: string}} Fold
 * @typedef {{anchor: string, text: string}} Note
 */

/**
 * @param {Context} ctx
 * @param {Bridge} bridge
 * @param {string} searchable the note that follows a summary
 */
export function keepConversations(ctx, bridge, searchable) {
  ctx.on(
    "agent/pre-step",
    async (step, next) => {
      const notes = await prepare(ctx, bridge, step);
      const entry = await next();
      if (!step.signal.aborted && (await storeSummarised(ctx, bridge, step)))
        notes.unshift({ anchor: SUMMARY, text: searchable });
      if (entry.kind !== "enter" || notes.length === 0) return entry;
      // With no message and no result to answer, the host ends the turn. A note would prolong it.
      if (entry.messages.length === 0 && !awaitsReply(step)) return entry;
      // Notes go first, so that the user has the last word.
      return { ...entry, messages: [...notes.map(noteMessage), ...entry.messages] };
    },
    { prepend: true }, // before the host's compaction, which our folds can make needless
  );
}

/**
 * Never throws: that would cost the user's input.
 * @param {Context} ctx
 * @param {Bridge} bridge
 * @param {Step} step
 * @returns {Promise<Note[]>}
 */
async function prepare(ctx, bridge, { agent, messages, signal }) {
  const { session } = agent;
  const over = new AbortController();
  try {
    if (!session.requestHeader()) {
      bridge.warm(signal); // there is no history yet
      return [];
    }
    /** @param {Completion} completion */
    const answer = (completion) => complete(ctx, agent, completion, over.signal);
    const options = { signal, answer, optional: true };
    const history = History.of(ctx, session);
    /** @type {{folds: Fold[], notes: Note[]}} */
    const plan = await history.share(messages.filter(isInput), (state) =>
      bridge.request({ type: "plan", session: state }, options),
    );
    signal.throwIfAborted();
    fold(ctx, session, plan.folds);
    return plan.notes;
  } catch (error) {
    if (signal.aborted) keepInput(session, messages);
    else warn(error);
    return [];
  } finally {
    over.abort();
  }
}

/**
 * Stores what a new summary stands for: the host compacts after our plan, and before its request.
 * Results that referred to it become whole. Returns whether there is one. Never throws.
 * @param {Context} ctx
 * @param {Bridge} bridge
 * @param {Step} step
 */
async function storeSummarised(ctx, bridge, { agent: { session }, messages, signal }) {
  try {
    const history = History.of(ctx, session);
    if (!history.lacksSummaryNote()) return false;
    const { folds } = await history.share(messages.filter(isInput), (state) =>
      bridge.request({ type: "store", session: state }, { signal, optional: true }),
    );
    signal.throwIfAborted();
    fold(ctx, session, folds);
    return true;
  } catch (error) {
    if (signal.aborted) keepInput(session, messages);
    else warn(error);
    return false;
  }
}

/**
 * The host logs a step's messages only if no cancel comes before the step begins.
 * @param {Session} session
 * @param {Message[]} messages
 */
function keepInput(session, messages) {
  for (const message of messages) session.append("user/message", message, { surfaceOp: "append" });
}

/**
 * @param {Context} ctx
 * @param {Session} session
 * @param {Fold[]} folds
 */
function fold(ctx, session, folds) {
  if (folds.length === 0) return;
  const surface = History.of(ctx, session).surface();
  const meter = ctx.get("tokenMeter");
  for (const { message, text } of folds) {
    const event = surface.get(message);
    if (event?.type !== "tool/result" || !event.data.message) continue;
    const { seq, data } = event;
    if (meter) {
      session.append("compaction/prune", {
        shadowedRange: { start: seq, end: seq },
        shadowedSeqs: [seq],
        shadowedTokenCount: meter.estimateMessage(event.data.message),
      });
    }
    session.append(
      "tool/result",
      { ...data, message: { ...data.message, content: [{ type: "text", text }] } },
      { surfaceOp: { op: "replace", startSeq: seq, endSeq: seq }, sourceEventSeqs: [seq] },
    );
  }
}

/** @param {Step} step */
function awaitsReply({ agent: { session }, step }) {
  const last = session.surface.nodes.at(-1);
  return step > 1 && last !== undefined && session.eventAt(last).type === "tool/result";
}

/**
 * @param {Note} note
 * @returns {Message}
 */
function noteMessage({ anchor, text }) {
  const content = [{ type: "text", text }];
  return { id: randomUUID(), role: "user", content, source: { kind: OUR_SOURCE, anchor } };
}

/**
 * One completion by the host's model service, which keeps the key to itself.
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {Completion} completion
 * @param {AbortSignal} signal
 */
async function complete(ctx, agent, completion, signal) {
  const route = agent.session.requestHeader()?.config ?? agent.options;
  const provider = completion.provider || route.provider;
  const model = completion.model || route.model;
  // The default is to think at length, and a provider refuses an effort that it does not list.
  const { reasoning } = await ctx.llm.resolveModelInfo(provider, model, signal);
  const effort = reasoning?.efforts.some(({ id }) => id === "off") && { reasoningEffort: "off" };
  const content = [{ type: "text", text: completion.prompt }];
  const messages = [{ id: randomUUID(), role: "user", content, source: { kind: OUR_SOURCE } }];
  const maxTokens = screenerTokens(Boolean(reasoning) && !effort);
  const request = { provider, model, messages, maxTokens, signal, ...effort };
  let text = "";
  for await (const chunk of ctx.llm.stream(request)) {
    if (chunk.type === "text-delta") text += chunk.text;
    if (chunk.type === "finish" && chunk.reason?.kind !== "stop") {
      throw new Error(`the model's answer ended with ${chunk.reason?.kind}`);
    }
  }
  return text;
}
