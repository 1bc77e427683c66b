// Rewrites each of pi's requests, and lends its model to the screener. Its session file is untouched.

import { readHistory } from "./history.js";
import { NEVER, warn } from "./shared/bridge.js";
import { compactionReport } from "./shared/compaction.js";
import { textOf } from "./shared/content.js";
import { dropped } from "./shared/conversation.js";
import { screenerTokens } from "./shared/items.js";
import { RELEASE } from "./shared/tools.js";

/**
 * @import { Api, Context, Entry, Message } from "./host.js"
 * @import { Slot } from "./shared/conversation.js"
 * @import { Completion } from "./shared/items.js"
 */

/**
 * @param {Api} pi
 * @param {import("./shared/conversation.js").Conversations} conversations
 * @param {import("./shared/compaction.js").Phrases} phrases
 */
export function keepConversations(pi, conversations, phrases) {
  // After a change in `context`, pi would merge later system messages into the first, and so
  // forfeit the cache.
  pi.on("context_with_system", async ({ messages }, ctx) => {
    const over = new AbortController();
    try {
      if (!pi.getActiveTools().includes(RELEASE)) return undefined;
      const { slots, state } = readSession(ctx, messages);
      /** @param {Completion} completion */
      const answer = (completion) => complete(ctx, completion, over.signal);
      const signal = ctx.signal ?? NEVER;
      const tokens = await conversations.get(state.id).prepare(slots, state, { signal, answer });
      if (tokens) tell(ctx, compactionReport(phrases, tokens));
      const summary = messages.find(({ role }) => role === "compactionSummary");
      if (summary && slots[0]?.item.dropped) summary.summary += `\n\n${phrases.searchable}`;
      return { messages };
    } catch (error) {
      warn(error);
      return undefined;
    } finally {
      over.abort();
    }
  });
}

/**
 * The session's whole history, of which pi would send these messages, and its state.
 * @param {Context} ctx
 * @param {Message[]} messages
 */
export function readSession(ctx, messages) {
  const { slots, ...measures } = readHistory(messages, ctx.model);
  const cost = ctx.model?.cost;
  const id = conversationId(ctx);
  const state = {
    ...measures,
    id,
    conversation: id,
    folder: ctx.cwd,
    model: ctx.model?.id,
    window: ctx.model?.contextWindow,
    longCache: measures.longCache || process.env.PI_CACHE_RETENTION === "long",
    refreshed: lastRefresh(ctx),
    prices: cost && [cost.input, cost.cacheRead, cost.cacheWrite],
  };
  return { slots: [...summarised(ctx), ...slots], state };
}

/** @param {Context} ctx @param {string} line */
export function tell(ctx, line) {
  if (ctx.hasUI) ctx.ui.notify(`ctxkeep: ${line}`, "info");
}

/** @type {WeakMap<Entry, Slot[]>} by a compaction's entry */
const summarisedBy = new WeakMap();

/** What the latest summary stands for. pi's session file still has it. @param {Context} ctx */
function summarised({ sessionManager }) {
  const branch = sessionManager.getBranch();
  const latest = branch.findLast(({ type }) => type === "compaction");
  if (!latest) return [];
  if (!summarisedBy.has(latest)) {
    const end = branch.findIndex(({ id }) => id === latest.firstKeptEntryId || id === latest.id);
    const messages = branch.slice(0, end).flatMap(({ message }) => message ?? []);
    summarisedBy.set(latest, dropped(readHistory(messages).slots));
  }
  return summarisedBy.get(latest) ?? [];
}

/**
 * A fork copies the session's first entry. So it gets the same name, and goes on with the same edits.
 * @param {Context} ctx
 */
export function conversationId({ sessionManager }) {
  const [first] = sessionManager.getBranch();
  return first ? `${first.timestamp}/${first.id}` : sessionManager.getSessionId();
}

/**
 * When pi last renewed the cache of the idle session. It does so only where that pays by its rule.
 * @param {Context} ctx
 */
function lastRefresh({ sessionManager }) {
  const entry = sessionManager.getBranch().findLast(({ kind }) => kind === "cache_warm");
  return entry && Date.parse(entry.timestamp) / 1000;
}

/**
 * One completion by pi's model registry, which keeps the key to itself.
 * @param {Context} ctx
 * @param {Completion} completion
 * @param {AbortSignal} signal
 */
async function complete({ model: own, modelRegistry }, completion, signal) {
  const provider = completion.provider || own?.provider || "";
  const id = completion.model || own?.id || "";
  const model = modelRegistry.find(provider, id);
  if (!model) throw new Error(`pi has no model ${provider}/${id}`);
  const messages = [{ role: "user", content: completion.prompt, timestamp: Date.now() }];
  const maxTokens = screenerTokens(model.thinkingLevelMap?.off === null);
  const options = { maxTokens, cacheRetention: "none", maxRetries: 0, signal };
  const reply = await modelRegistry.streamSimple(model, { messages }, options).result();
  if (reply.stopReason !== "stop") {
    throw new Error(`the model's answer ended with ${reply.stopReason}`);
  }
  return textOf(reply.content);
}
