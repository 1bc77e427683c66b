// The state of a session or of a subagent, as ctxkeep/claude/sessions.py takes it.

import { ask, projectOf } from "./bridge.js";

/** @import { Engine, Message } from "./host.js" */

const MOST_ROWS = 4096; // that the host gives at once

/** @type {Map<string | undefined, {state?: object, after?: string}>} What Python has of each agent. */
const shared = new Map();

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
 * Has a later fork find this conversation. Its transcript will lack all before the last compaction.
 * @param {Engine} $
 */
export async function keepLineage($) {
  await $.state.set({ plugin: "ctxkeep", key: "sessions" }, await lineage($), {
    lasts: "transcript",
  });
}

/**
 * Makes a request that carries all of an agent's rows.
 * @param {Engine} $
 * @param {string | undefined} agent
 * @param {{type: string, session?: object} & Record<string, unknown>} request
 * @param {{messages?: Message[], optional?: boolean}} [options] the rows, if an event has them
 */
export async function askWithSession($, agent, request, { messages, optional } = {}) {
  shared.delete(agent);
  const rows = messages ?? (await $.session.messages({ agentId: agent, last: MOST_ROWS }));
  if (!Array.isArray(rows)) throw new Error(rows.deny);
  const sessions = await lineage($);
  const { promptCache } = await $.session.usage();
  const state = {
    id: `${sessions.at(-1)}/${agent ?? ""}`,
    conversation: sessions[0],
    folder: await projectOf($),
    // A subagent's model is not known, and may be one that has to read before it edits.
    model: agent ? "" : await $.session.model(),
    cache: cacheOf(promptCache),
  };
  const { transcriptPath: transcript } = await $.session.info();
  const session = {
    ...state,
    ...request.session,
    sessions,
    agent,
    transcript,
    rows: rows.map(row),
  };
  const reply = await ask($, { ...request, session }, optional);
  if (!messages) shared.set(agent, { state, after: rows.at(-1)?.uuid });
  return reply;
}

/**
 * Makes a request that the step can do without. It carries only the rows that Python lacks.
 * @param {Engine} $
 * @param {string | undefined} agent
 * @param {{type: string, session: object} & Record<string, unknown>} request
 */
export async function askWithNews($, agent, request) {
  const { state, after } = shared.get(agent) ?? {};
  const rows = after && (await $.session.messages({ agentId: agent, after }));
  if (Array.isArray(rows)) {
    const session = { ...state, ...request.session, after, rows: rows.map(row) };
    shared.delete(agent);
    const reply = await ask($, { ...request, session }, true);
    if (reply) {
      shared.set(agent, { state, after: rows.at(-1)?.uuid ?? after });
      return reply;
    }
  }
  return askWithSession($, agent, request, { optional: true });
}

/** Has the next request carry all rows, since they may have changed. @param {string} [agent] */
export function forgetShared(agent) {
  shared.delete(agent);
}

/**
 * When the last request was cached, in seconds, and whether for an hour. The host knows neither
 * after a resume.
 * @param {import("./host.js").PromptCache} [cache]
 */
function cacheOf(cache) {
  if (!cache) return undefined;
  const isLong = cache.ttl === "1h";
  return [cache.expiresAt ? cache.expiresAt / 1000 - (isLong ? 3600 : 300) : null, isLong];
}

/** @param {Message} message */
export function row({ handle, uuid, role, text, toolUses, toolResults = [] }) {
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
