// Answers the host's compaction with the rows that Python decides on, or else lets it summarise.

import { warm } from "./bridge.js";
import { contract } from "./contract.js";
import { report } from "./report.js";
import { askWithSession, keepLineage } from "./session.js";
import { compactionReport } from "./shared/compaction.js";
import { textOf, withText } from "./shared/content.js";

/** @import { Block, Compacted, Compaction, Engine, Message } from "./host.js" */

const BYTES_PER_TOKEN = 3;

/** @type {Map<string, string | undefined>} The host appends each kept result again: its new text. */
const kept = new Map();
/** @type {Set<string | undefined>} The agents whose summary passed our hook, and is yet to be added. */
const expectSummary = new Set();
/** @type {Set<string | undefined>} The agents that have context_release. The main one has no id. */
export const canRelease = new Set();
/** @type {Set<string | undefined>} The agents of which all that has left the request is stored. */
export const upToDate = new Set();

/**
 * @param {Engine} $
 * @param {Compaction} event
 * @param {(event: Compaction) => Promise<Compacted>} summarise
 */
export async function compact($, event, summarise) {
  warm($);
  const reply = await fold($, event, false);
  if (!reply.refusal) return folded($, event, reply);
  if (!reply.stored) upToDate.delete(event.agentId);
  expectSummary.add(event.agentId);
  const summary = await summarise(event);
  const { messages, tokensBefore, tokensAfter } = summary;
  if (!messages || !reply.results) expectSummary.delete(event.agentId);
  if (tokensBefore && tokensAfter) {
    // The host's second figure lacks the prompt, which its first has.
    const prompt = (await measures($).catch(() => undefined))?.prompt ?? 0;
    const tokens = [tokensBefore, tokensAfter + prompt];
    $.ui.log(compactionReport(contract.compaction, tokens, reply.refusal));
  }
  return messages ? { ...summary, messages: restored(messages, reply.results ?? {}) } : summary;
}

/**
 * Answers a compaction that we started. It never ends in a summary.
 * @param {Engine} $
 * @param {Compaction} event
 * @returns {Promise<Compacted>}
 */
export async function compactAtInput($, event) {
  const skip = { skip: "ctxkeep has nothing to fold" };
  const reply = event.agentId ? undefined : await fold($, event, true);
  return !reply || reply.refusal ? skip : folded($, event, reply).catch(() => skip);
}

/**
 * Asks Python, with all that it needs to know of the host. Nothing, if the host never compacts by
 * itself and the question is of an input.
 * @param {Engine} $
 * @param {{type: string, new?: object, atInput?: boolean, instructions?: string}} question
 * @param {Partial<Compaction>} [event]
 */
export async function askForFolds($, { new: prompt, ...question }, { agentId, messages } = {}) {
  const { limit, overhead, isAutomatic } = await measures($);
  if (prompt && !isAutomatic) return undefined;
  const { hooks = {}, enabledPlugins: plugins = {} } = await $.settings.read();
  // The host offers no tool before a first request, and `/compact` can come earlier.
  if ((await $.tool.list()).some(({ name }) => name === "context_release"))
    canRelease.add(undefined);
  const { version } = await $.session.version();
  const host = { limit, version, hasRelease: canRelease.has(agentId), hooks, plugins };
  const request = { ...question, ...host, session: { overhead, new: prompt } };
  return askWithSession($, agentId, request, { messages, optional: Boolean(prompt) });
}

/**
 * Never rejects.
 * @param {Engine} $
 * @param {Compaction} event
 * @param {boolean} atInput
 */
async function fold($, event, atInput) {
  try {
    await keepLineage($);
    const instructions = event.instructions?.trim();
    return await askForFolds($, { type: "compact", atInput, instructions }, event);
  } catch (error) {
    report($, error);
    return { refusal: "failed" };
  }
}

/**
 * @param {Engine} $
 * @param {Compaction} event
 * @param {{rows: (number | Message)[], results: Record<string, string>, tokens: number[]}} reply
 * @returns {Promise<Compacted>}
 */
async function folded($, event, { rows, results, tokens }) {
  const { context } = await $.session.usage();
  const tokensBefore = (event.agentId ? 0 : context.tokens) || tokens[0];
  $.ui.log(compactionReport(contract.compaction, [tokensBefore, tokens[1]]));
  const messages = rows.map((row) => (typeof row === "number" ? event.messages[row] : row));
  expectAgain(messages, results);
  return { messages, tokensBefore, tokensAfter: tokens[1] };
}

/**
 * A summary's rows, with the results that it keeps made whole: their references' sources are gone.
 * The host appends them again only if the list is not its own, so a note is added.
 * @param {Message[]} messages
 * @param {Record<string, string>} originals
 */
function restored(messages, originals) {
  if (!callsIn(messages).some((call) => call in originals)) return messages;
  expectAgain(messages, originals);
  const note = { role: "user", text: contract.compaction.restored, toolUses: [] };
  return [messages[0], note, ...messages.slice(1)];
}

/**
 * @param {Message[]} messages
 * @param {Record<string, string>} texts the new ones, by call
 */
function expectAgain(messages, texts) {
  for (const call of callsIn(messages)) kept.set(call, texts[call]);
}

/** @param {Message[]} messages */
function callsIn(messages) {
  return messages.flatMap(({ toolResults = [] }) =>
    toolResults.map(({ tool_use_id }) => tool_use_id),
  );
}

/** Whether this is a result that a compaction keeps, and no new one. @param {Block} block */
export function isKept(block) {
  return kept.has(block.tool_use_id ?? "");
}

/**
 * A kept result with its new text, if it has one. Images and loaded tools stay.
 * @param {Block} block
 * @returns {Block}
 */
export function rewritten(block) {
  const text = kept.get(block.tool_use_id ?? "");
  kept.delete(block.tool_use_id ?? "");
  if (text === undefined) return block;
  return { ...block, content: Array.isArray(block.content) ? withText(block.content, text) : text };
}

/**
 * The content of a row that a compaction adds. A summary gets our note, which is then no prompt.
 * @param {Block[]} content
 * @param {string} [agent]
 */
export function withSummaryNote(content, agent) {
  const text = textOf(content);
  // The other rows are in tags. A summary that a later compaction keeps comes by again.
  if (!text || text.startsWith("<") || text.endsWith("</ctxkeep>")) return content;
  // "Summarize up to here" passes no hook, so the results that it keeps cannot be made whole.
  const { searchable, mayRefer } = contract.compaction;
  return withText(content, `${text}\n\n${expectSummary.delete(agent) ? searchable : mayRefer}`);
}

/**
 * The tokens at which the host compacts and those of its prompt, and the bytes that no folds free.
 * @param {Engine} $
 */
async function measures($) {
  const { breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  const prompt = breakdown.categories.filter(
    ({ kind, id }) => kind === "used" && id !== "messages",
  );
  const attached = breakdown.messageBreakdown?.attachmentsByType ?? [];
  const sent = attached.filter(({ name }) => name !== "prompt_snapshot");
  return {
    isAutomatic: breakdown.isAutoCompactEnabled,
    limit: breakdown.autoCompactThreshold ?? breakdown.rawMaxTokens,
    prompt: total(prompt),
    overhead: BYTES_PER_TOKEN * total([...prompt, ...sent]),
  };
}

/** @param {{tokens: number}[]} parts */
function total(parts) {
  return parts.reduce((sum, { tokens }) => sum + tokens, 0);
}
