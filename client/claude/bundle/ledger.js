// Has Python put a turn's requests on record, which it does not see, and shows their sums.

import { ask, hasStarted, projectOf } from "./bridge.js";
import { report } from "./report.js";
import { askWithNews, lineage } from "./session.js";

/** @import { Engine } from "./host.js" */

/** @type {Map<string | undefined, number>} When each agent's requests were last put on record. */
const recorded = new Map();
let promptedAt = Date.now();

/** Notes when a turn begins. */
export function notePrompt() {
  promptedAt = Date.now();
}

/**
 * For the end of a turn, and for the moment before a compaction. Never rejects.
 * @param {Engine} $
 * @param {string | undefined} agent
 */
export async function recordRequests($, agent) {
  if (!hasStarted()) return;
  try {
    const since = Math.max(promptedAt, recorded.get(agent) ?? 0) / 1000;
    const tokens = agent ? undefined : (await $.session.usage()).context.tokens;
    recorded.set(agent, Date.now());
    await askWithNews($, agent, { type: "record", since, tokens, session: {} });
  } catch (error) {
    report($, error);
  }
}

/** The answer to /ctxkeep. It goes into no request. @param {Engine} $ */
export async function summary($) {
  const [conversation] = await lineage($);
  const folder = await projectOf($);
  const text = await ask($, { type: "summary", conversation, folder }).catch(String);
  return { text, isTextDisplayOnly: true };
}
