// Answers pi's compaction with folds, and otherwise lets pi summarise the original text.

import { readSession, tell } from "./conversation.js";
import { readHistory } from "./history.js";
import { warn } from "./shared/bridge.js";
import { compactionReport } from "./shared/compaction.js";
import { tokensIn } from "./shared/items.js";
import { RELEASE } from "./shared/tools.js";

/**
 * @import { Api, Context, Entry, Events } from "./host.js"
 * @import { Conversations } from "./shared/conversation.js"
 */

const SUMMARISED_CHARS = 2000; // pi's summary reads so much of each result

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
    if (!pi.getActiveTools().includes(RELEASE)) return undefined;
    // Until the model has answered, pi counts the history without our folds.
    if (event.reason === "threshold" && justFolded(event.branchEntries)) return { cancel: true };
    outcome = await fold(conversations, event, ctx).catch((error) => {
      if (!event.signal.aborted) warn(error);
      return { refusal: "failed" };
    });
    if (outcome.refusal) return undefined;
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
    const after = outcome.tokens?.[1] ?? tokensIn(JSON.stringify(messagesOf(ctx)));
    const tokens = [compactionEntry.tokensBefore ?? 0, after];
    tell(ctx, compactionReport(phrases, tokens, outcome.refusal));
  });
}

/**
 * Has the history folded. If that is refused, prepares what pi is to summarise.
 * @param {Conversations} conversations
 * @param {Events["session_before_compact"]} event
 * @param {Context} ctx
 */
async function fold(conversations, { preparation, customInstructions, reason, signal }, ctx) {
  const { slots, state } = readSession(ctx, messagesOf(ctx));
  const conversation = conversations.get(state.id);
  const threshold = (state.window ?? Infinity) - preparation.settings.reserveTokens;
  const limit = Math.min(threshold, reason === "overflow" ? preparation.tokensBefore : 1e9);
  let outcome;
  try {
    outcome = customInstructions?.trim()
      ? { refusal: "instructions" }
      : await conversation.compact(slots, state, limit, signal);
    return outcome;
  } finally {
    if (!outcome || outcome.refusal) {
      preparation.messagesToSummarize = structuredClone(preparation.messagesToSummarize);
      preparation.turnPrefixMessages = structuredClone(preparation.turnPrefixMessages);
      const messages = [...preparation.messagesToSummarize, ...preparation.turnPrefixMessages];
      conversation.prepareSummary(readHistory(messages).slots, SUMMARISED_CHARS);
    }
  }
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
