// Rewrites each of pi's requests, and lends its model to the screener. Its session file is untouched.

import { readHistory } from "./history.js";
import { NEVER, warn } from "./shared/bridge.js";
import { textOf } from "./shared/content.js";
import { SCREENER_TOKENS } from "./shared/items.js";
import { RELEASE } from "./shared/tools.js";

/**
 * @import { Api, Context } from "./host.js"
 * @import { Completion } from "./shared/items.js"
 */

const KEPT_WARM = 1800; // seconds for which pi refreshes an idle session's cache, by default

/**
 * @param {Api} pi
 * @param {import("./shared/conversation.js").Conversations} conversations
 */
export function keepConversations(pi, conversations) {
  // After a change in `context`, pi would merge later system messages into the first, and so
  // forfeit the cache.
  pi.on("context_with_system", async ({ messages }, ctx) => {
    const over = new AbortController();
    try {
      if (!pi.getActiveTools().includes(RELEASE)) return undefined;
      const { slots, ...measures } = readHistory(messages);
      const state = {
        ...measures,
        id: ctx.sessionManager.getSessionId(),
        folder: ctx.cwd,
        model: ctx.model?.id,
        window: ctx.model?.contextWindow,
        longCache: measures.longCache || process.env.PI_CACHE_RETENTION === "long",
        keptWarm: ctx.hasUI ? KEPT_WARM : 0,
      };
      /** @param {Completion} completion */
      const answer = (completion) => complete(ctx, completion, over.signal);
      const signal = ctx.signal ?? NEVER;
      await conversations.get(state.id).prepare(slots, state, { signal, answer });
      return { messages };
    } catch (error) {
      warn(error);
      return undefined;
    } finally {
      over.abort();
    }
  });

  pi.on("session_before_compact", ({ preparation }, ctx) => {
    try {
      const conversation = conversations.get(ctx.sessionManager.getSessionId());
      for (const part of /** @type {const} */ (["messagesToSummarize", "turnPrefixMessages"])) {
        preparation[part] = structuredClone(preparation[part]);
        conversation.prepareSummary(readHistory(preparation[part]).slots);
      }
    } catch (error) {
      warn(error);
    }
  });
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
  const options = { maxTokens: SCREENER_TOKENS, cacheRetention: "none", maxRetries: 0, signal };
  const reply = await modelRegistry.streamSimple(model, { messages }, options).result();
  if (reply.stopReason !== "stop") {
    throw new Error(`the model's answer ended with ${reply.stopReason}`);
  }
  return textOf(reply.content);
}
