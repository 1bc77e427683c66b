// ctxkeep for pi. Python decides; this extension translates.

import { answerCompactions } from "./compaction.js";
import { conversationId, keepConversations } from "./conversation.js";
import { digestResults } from "./results.js";
import { Bridge, NEVER, showWarningsWith } from "./shared/bridge.js";
import { contract } from "./shared/contract.js";
import { Conversations } from "./shared/conversation.js";
import { languageOf, launcher } from "./shared/launch.js";
import { answered, lookupTools } from "./shared/tools.js";

/** @import { Api, Context } from "./host.js" */

/** @param {Api} pi */
export default function ctxkeep(pi) {
  const bridge = new Bridge(launcher("pi", import.meta.url, process.env));
  const conversations = new Conversations(bridge);
  pi.on("session_start", (_event, ctx) => {
    if (ctx.hasUI) showWarningsWith((text) => ctx.ui.notify(text, "warning"));
  });
  pi.on("session_shutdown", () => bridge.close());
  const language = languageOf(import.meta.url, process.env);
  registerTools(pi, conversations, language);
  registerCommand(pi, bridge);
  digestResults(pi, bridge);
  keepConversations(pi, conversations, contract.compaction[language]);
  answerCompactions(pi, conversations, contract.compaction[language]);
}

/**
 * @param {Api} pi
 * @param {Bridge} bridge
 */
function registerCommand(pi, bridge) {
  pi.registerCommand("ctxkeep", {
    description: "Show what ctxkeep has done in this conversation",
    handler: async (_args, ctx) => {
      const request = { type: "summary", conversation: conversationId(ctx), folder: ctx.cwd };
      ctx.ui.notify(await bridge.request(request, { signal: NEVER }), "info");
    },
  });
}

/**
 * @param {Api} pi
 * @param {Conversations} conversations
 * @param {import("./shared/contract.js").Language} language
 */
function registerTools(pi, conversations, language) {
  for (const definition of lookupTools(language)) {
    const { name } = definition;
    /** @type {(id: string, args: unknown, signal: AbortSignal | undefined, onUpdate: unknown, ctx: Context) => unknown} */
    const execute = async (_id, args, given, _onUpdate, ctx) => {
      const signal = given ?? NEVER;
      const conversation = conversations.get(conversationId(ctx));
      const call = conversation.call({ name, arguments: args, folder: ctx.cwd }, signal);
      const { text, isError } = await answered(call, language, signal);
      return { content: [{ type: "text", text }], details: {}, isError };
    };
    const annotations = { readOnlyHint: contract.readOnly.includes(name), openWorldHint: false };
    pi.registerTool({ ...definition, label: name, annotations, execute });
  }
}
