// Answers pi's compaction with folds, and otherwise lets pi summarise as much as fits.

import { conversationId, readSession, tell } from "./conversation.js";
import { readHistory } from "./history.js";
import { warn } from "./shared/bridge.js";
import { compactionReport } from "./shared/compaction.js";
import { BYTES_PER_TOKEN } from "./shared/items.js";
import { RELEASE } from "./shared/tools.js";

/**
 * @import { Api, Context, Entry, Events } from "./host.js"
 * @import { Conversations } from "./shared/conversation.js"
 */

/**
 * @param {Api} pi
 * @param {Conversations} conversations
 * @param {import("./shared/compaction.js").Phrases} phrases
 */
export function answerCompactions(pi, conversations, phrases) {
  /** @type {{refusal?: string, tokens?: number[]} | undefined} of the compaction under way */
  let outcome;

  pi.on("session_before_compact", async (event, ctx) => {
    outcome = undefined;
    if (!pi.getActiveTools().includes(RELEASE)) return prepareSummary(conversations, event, ctx);
    // Until the model has answered, pi counts the history without our folds.
    if (event.reason === "threshold" && justFolded(event.branchEntries)) return { cancel: true };
    outcome = await fold(conversations, event, ctx).catch((error) => {
      if (!event.signal.aborted) warn(error);
      return { refusal: "failed" };
    });
    if (outcome.refusal) return prepareSummary(conversations, event, ctx);
    const { previousSummary, tokensBefore } = event.preparation;
    const earlier = event.branchEntries.findLast(({ type }) => type === "compaction");
    const compaction = {
      summary: previousSummary ?? phrases.noSummary,
      firstKeptEntryId: earlier?.firstKeptEntryId ?? event.branchEntries[0].id,
      tokensBefore,
      details: { ctxkeep: true },
    };
    return { compaction };
  });

  pi.on("session_compact", ({ compactionEntry, fromExtension }, ctx) => {
    if (!outcome || (fromExtension && !compactionEntry.details?.ctxkeep)) return;
    const after = outcome.tokens?.[1] ?? tokensNow(conversations, ctx);
    const tokens = [compactionEntry.tokensBefore ?? 0, after];
    tell(ctx, compactionReport(phrases, tokens, outcome.refusal));
  });
}

/**
 * Has the history folded, or says why not.
 * @param {Conversations} conversations
 * @param {Events["session_before_compact"]} event
 * @param {Context} ctx
 */
async function fold(conversations, { preparation, customInstructions, reason, signal }, ctx) {
  if (customInstructions?.trim()) return { refusal: "instructions" };
  const { slots, state } = readSession(ctx, messagesOf(ctx));
  const threshold = (state.window ?? Infinity) - preparation.settings.reserveTokens;
  const limit = Math.min(threshold, reason === "overflow" ? preparation.tokensBefore : 1e9);
  return conversations.get(state.id).compact(slots, state, limit, signal);
}

/**
 * Gives pi copies of the messages to summarise, which fit the window.
 * @param {Conversations} conversations
 * @param {Events["session_before_compact"]} event
 * @param {Context} ctx
 */
function prepareSummary(conversations, { preparation }, ctx) {
  preparation.messagesToSummarize = structuredClone(preparation.messagesToSummarize);
  preparation.turnPrefixMessages = structuredClone(preparation.turnPrefixMessages);
  const { slots } = readHistory([
    ...preparation.messagesToSummarize,
    ...preparation.turnPrefixMessages,
  ]);
  conversations.get(conversationId(ctx)).prepareSummary(slots, ctx.model?.contextWindow);
}

/** @param {Conversations} conversations @param {Context} ctx */
function tokensNow(conversations, ctx) {
  const { slots, overhead } = readHistory(messagesOf(ctx));
  return conversations.get(conversationId(ctx)).tokensOf(slots) + overhead / BYTES_PER_TOKEN;
}

/** Whether no request has been answered since we last took a summary's place. @param {Entry[]} branch */
function justFolded(branch) {
  const latest = branch.findLast(
    ({ type, message }) => type === "compaction" || message?.role === "assistant",
  );
  return Boolean(latest?.details?.ctxkeep);
}

/** @param {Context} ctx */
function messagesOf(ctx) {
  return ctx.sessionManager.buildSessionProjection().messages;
}
