// Answers the host's compaction with the rows that Python decides on, or else lets it summarise.

import { ask } from "./bridge.js";
import { contract } from "./contract.js";
import { report } from "./report.js";
import { sessionState } from "./session.js";
import { compactionReport } from "./shared/compaction.js";
import { textOf, withText } from "./shared/content.js";

/** @import { Block, Compacted, Compaction, Engine } from "./host.js" */

const BYTES_PER_TOKEN = 3;

/** @type {Map<string, string>} By call. The host appends each kept result again. */
const stubs = new Map();
/** @type {Set<string | undefined>} The agents that have context_release. The main one has no id. */
export const canRelease = new Set();
/** @type {Set<string | undefined>} The agents of which all that has left the request is stored. */
export const upToDate = new Set();

/**
 * @param {Engine} $
 * @param {Compaction} event
 * @param {(event: Compaction) => Promise<Compacted>} summarise
 * @returns {Promise<Compacted>}
 */
export async function compact($, event, summarise) {
  ask($, { type: "warm" }).catch(() => {}); // Python starts while the rows are gathered
  const { context } = await $.session.usage();
  const reply = await fold($, event).catch((error) => {
    report($, error);
    return { refusal: "failed" };
  });
  if (reply.refusal) {
    if (!reply.stored) upToDate.delete(event.agentId);
    const summary = await summarise(event);
    const { tokensBefore, tokensAfter } = summary;
    if (tokensBefore && tokensAfter) {
      $.ui.log(compactionReport(contract.compaction, [tokensBefore, tokensAfter], reply.refusal));
    }
    return summary;
  }
  for (const [call, stub] of Object.entries(reply.results)) stubs.set(call, stub);
  const tokensBefore = (event.agentId ? 0 : context.tokens) || reply.tokens[0];
  $.ui.log(compactionReport(contract.compaction, [tokensBefore, reply.tokens[1]]));
  /** @type {(number | import("./host.js").Message)[]} */
  const rows = reply.rows;
  const messages = rows.map((row) => (typeof row === "number" ? event.messages[row] : row));
  return { messages, tokensBefore, tokensAfter: reply.tokens[1] };
}

/**
 * The result with its stub, if the last compaction gave it one. Images and loaded tools stay.
 * @param {Block} block
 * @returns {Block}
 */
export function stubbed(block) {
  const stub = stubs.get(block.tool_use_id ?? "");
  if (stub === undefined) return block;
  stubs.delete(block.tool_use_id ?? "");
  return { ...block, content: Array.isArray(block.content) ? withText(block.content, stub) : stub };
}

/**
 * The content of a row that a compaction adds. A summary gets our note, which is then no prompt.
 * @param {Block[]} content
 */
export function withSummaryNote(content) {
  const isSummary = content[0]?.text?.startsWith("<") === false; // the other rows are in tags
  const note = contract.compaction.searchable;
  const lacksNote = isSummary && !content.some(({ text }) => text?.includes(note));
  return lacksNote ? withText(content, `${textOf(content)}\n\n${note}`) : content;
}

/**
 * @param {Engine} $
 * @param {Compaction} event
 */
async function fold($, { agentId, instructions, messages }) {
  const { hooks = {}, enabledPlugins = {} } = await $.settings.read();
  // The host offers no tool before a first request, and `/compact` can come earlier.
  if ((await $.tool.list()).some(({ name }) => name === "context_release"))
    canRelease.add(undefined);
  const { limit, overhead } = await measures($);
  return ask($, {
    type: "compact",
    session: { ...(await sessionState($, agentId, messages)), overhead },
    limit,
    instructions: instructions?.trim(),
    version: (await $.session.version()).version,
    hasRelease: canRelease.has(agentId),
    hooks,
    plugins: enabledPlugins,
  });
}

/** The tokens at which the host compacts, and the bytes that no compaction frees. @param {Engine} $ */
async function measures($) {
  const { breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  const prompt = breakdown.categories.filter(
    ({ kind, id }) => kind === "used" && id !== "messages",
  );
  const attached = breakdown.messageBreakdown?.attachmentsByType ?? [];
  const sent = attached.filter(({ name }) => name !== "prompt_snapshot");
  return {
    limit: breakdown.autoCompactThreshold ?? breakdown.rawMaxTokens,
    overhead: BYTES_PER_TOKEN * [...prompt, ...sent].reduce((sum, { tokens }) => sum + tokens, 0),
  };
}
