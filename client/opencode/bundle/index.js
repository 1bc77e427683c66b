// ctxkeep for OpenCode. Python decides; this plugin translates.
//
// The host takes every export for a plugin, and a hook that throws ends the run or costs a result.

import { readHistory } from "./history.js";
import { digestResult } from "./results.js";
import { addToSummary, Sessions } from "./sessions.js";
import { Bridge, NEVER, showWarningsWith, warn } from "./shared/bridge.js";
import { compactionReport } from "./shared/compaction.js";
import { contract } from "./shared/contract.js";
import { Conversations } from "./shared/conversation.js";
import { languageOf, launcher } from "./shared/launch.js";
import { lookupTools, READ, RELEASE } from "./shared/tools.js";
import { hostTools, restoreAnswer } from "./tools.js";
import { Turns } from "./turns.js";

/** @import { Call, Client, Message, Output } from "./host.js" */

/** @param {{client: Client, directory: string}} host */
export async function ctxkeep({ client, directory }) {
  /** @type {(variant: "info" | "warning", message: string) => void} */
  const tell = (variant, message) => {
    const level = variant === "info" ? "info" : "warn";
    client.app.log({ body: { service: "ctxkeep", level, message } }).catch(() => {});
    client.tui.showToast({ body: { variant, message } }).catch(() => {});
  };
  showWarningsWith((message) => tell("warning", message));
  const bridge = new Bridge(launcher("opencode", import.meta.url, process.env));
  const conversations = new Conversations(bridge);
  const turns = new Turns(client);
  const language = languageOf(import.meta.url, process.env);
  const phrases = contract.compaction[language];
  const sessions = new Sessions(client);
  const schemas = new Map(lookupTools(language).map(({ name, parameters }) => [name, parameters]));
  /** @type {Set<string>} sessions whose next messages are those that the host will summarise */
  const compacting = new Set();

  /** @param {Message[]} messages */
  async function prepare(messages) {
    // With nothing to summarise there is no message to name the session.
    if (messages.length === 0) return compacting.clear();
    const id = messages[0].info.sessionID;
    const { slots, ...measures } = readHistory(messages);
    if (compacting.delete(id)) {
      return conversations.get(id).prepareSummary(slots, await turns.windowOf(messages));
    }
    const { tools, route } = await turns.follow(messages);
    if (!tools.includes(RELEASE)) return tools.includes(READ) && bridge.warm(NEVER);
    const { conversation, summarised } = await sessions.pastOf(messages);
    const state = { id, conversation, folder: directory, ...route, ...measures };
    const whole = [...summarised, ...slots];
    const tokens = await conversations.get(id).prepare(whole, state, { signal: NEVER });
    addToSummary(messages, phrases.searchable);
    if (tokens) tell("info", `ctxkeep: ${compactionReport(phrases, tokens)}`);
  }

  return {
    tool: hostTools(conversations, language, directory),
    dispose: () => bridge.close(),

    /** The host would make every argument required. @type {(tool: {toolID: string}, definition: {jsonSchema?: object}) => Promise<void>} */
    "tool.definition": async ({ toolID }, definition) => {
      if (schemas.has(toolID)) definition.jsonSchema = structuredClone(schemas.get(toolID));
    },

    /** @type {(call: Call, output?: Output) => Promise<void>} */
    "tool.execute.after": async (call, output) => {
      if (!output) return; // a subagent that the user started has failed
      try {
        if (schemas.has(call.tool)) restoreAnswer(output);
        else if (turns.current(call.sessionID)?.tools.includes(READ)) {
          await digestResult(bridge, call, output, directory);
        }
      } catch (error) {
        warn(error);
      }
    },

    /** @param {{sessionID: string}} session */
    "experimental.session.compacting": async ({ sessionID }) => {
      compacting.add(sessionID);
    },

    /** @type {(input: unknown, request: {messages: Message[]}) => Promise<void>} */
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      await prepare(messages).catch(warn);
    },
  };
}
