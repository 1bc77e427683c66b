// ctxkeep's tools, as OpenCode takes them.

import { answered, lookupTools } from "./shared/tools.js";

/** @import { Output, ToolContext } from "./host.js" */

/**
 * @param {import("./shared/conversation.js").Conversations} conversations
 * @param {import("./shared/contract.js").Language} language
 * @param {string} folder
 */
export function hostTools(conversations, language, folder) {
  const tools = lookupTools(language).map(({ name, description, parameters }) => {
    /** @type {(args: unknown, context: ToolContext) => Promise<Output>} */
    const execute = async (args, { sessionID, abort, ask }) => {
      // The host leaves it to a plugin's tool to apply the user's `ask` rules.
      await ask({ permission: name, patterns: ["*"], always: ["*"], metadata: {} });
      const call = conversations.get(sessionID).call({ name, arguments: args, folder }, abort);
      const { text, isError } = await answered(call, language, abort);
      if (isError) throw new Error(text);
      return { output: text, metadata: { answer: text } };
    };
    return [name, { description, args: parameters.properties, execute }];
  });
  return Object.fromEntries(tools);
}

/**
 * Undoes the host's cut of an answer, which has limits of its own and ends by saying how to go on.
 * @param {Output} output
 */
export function restoreAnswer(output) {
  if (output.metadata?.answer === undefined) return;
  output.output = output.metadata.answer;
  output.metadata = { truncated: false };
}
