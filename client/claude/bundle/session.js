// The state of a session or of a subagent, as ctxkeep/claude/history.py takes it.

/** @import { Engine, Message } from "./host.js" */

/**
 * The sessions that this one was forked from, oldest first, and then itself. The first names the
 * conversation.
 * @param {Engine} $
 */
export async function lineage($) {
  const { value } = await $.state.get({ plugin: "ctxkeep", key: "sessions" });
  const earlier = Array.isArray(value) ? value.map(String) : [];
  return [...new Set([...earlier, await $.session.id()])];
}

/**
 * @param {Engine} $
 * @param {string | undefined} agent
 * @param {Message[]} messages
 */
export async function sessionState($, agent, messages) {
  const sessions = await lineage($);
  // A fork copies this, while its transcript lacks all that came before the last compaction.
  await $.state.set({ plugin: "ctxkeep", key: "sessions" }, sessions, { lasts: "transcript" });
  return {
    id: `${sessions.at(-1)}/${agent ?? ""}`,
    conversation: sessions[0],
    sessions,
    agent,
    transcript: (await $.session.info()).transcriptPath,
    rows: messages.map(row),
  };
}

/** @param {Message} message */
function row({ handle, uuid, role, text, toolUses, toolResults = [] }) {
  return {
    id: handle ?? uuid,
    role,
    text,
    calls: toolUses.map(({ tool_use_id, tool, input }) => ({ id: tool_use_id, tool, input })),
    results: toolResults.map(({ tool_use_id, text, isError }) => ({
      id: tool_use_id,
      text,
      failed: Boolean(isError),
    })),
  };
}
