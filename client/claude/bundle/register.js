// Translates Claude Code's events into requests to the bridge, which makes the decisions.
// Whatever fails here leaves the host's own result in place.

import { ask, keepProject, projectOf, setProject, warm } from "./bridge.js";
import { beginCapture, endCapture } from "./capture.js";
import {
  canRelease,
  compact,
  compactAtInput,
  isKept,
  rewritten,
  upToDate,
  withSummaryNote,
} from "./compaction.js";
import { contract, loadContract } from "./contract.js";
import { chooseDeferred, noteCall, placed } from "./deferral.js";
import { foldAtInput, giveUpLowering, isLowered, restoreThreshold } from "./input.js";
import { notePrompt, recordRequests, summary } from "./ledger.js";
import { appendWithReferences } from "./references.js";
import { report } from "./report.js";
import { askWithSession, forgetShared, keepLineage, lineage } from "./session.js";

/** @import { Block, Call, Engine, On, Outcome } from "./host.js" */

/** @type {Map<string, {before: string, after: string}>} By call, until its result is appended. */
const replacements = new Map();
/** @type {Set<string>} Calls that ran. The result of any other is a refusal, perhaps the user's. */
const allowed = new Set();

/** @param {On} on */
export const register = (on) => {
  on("session.start", async ($, event, next) => {
    setProject(event.cwd);
    await loadContract($);
    if (contract) chooseDeferred($);
    const description = "Show what ctxkeep has done in this conversation";
    await $.command.register({ name: "ctxkeep", description }).catch((error) => report($, error));
    return next(event);
  });

  on("command.run", { command: "ctxkeep" }, ($) => summary($));

  on("tool.describe", async ($, event, next) => placed($, event.tool, await next(event)));

  on("prompt.submit", async ($, event, next) => {
    if (!event.turnId) notePrompt();
    if (contract && !event.turnId && !event.command) {
      await keepProject($);
      await foldAtInput($, event.text);
    }
    const submitted = await next(event);
    if (submitted.drop !== undefined) await restoreThreshold($);
    return submitted;
  });

  on("turn.complete", async ($, event, next) => {
    if (!event.agentId) await giveUpLowering($);
    await endCapture($, event.agentId);
    await recordRequests($, event.agentId);
    return next(event);
  });

  // Unlike a registered tool, one that is added here keeps its name and works in plan mode.
  on("tool.list", async ($, event, next) => {
    const listed = await next(event);
    await loadContract($);
    return contract && listed.value ? { value: [...listed.value, ...contract.tools] } : listed;
  });

  // Our tools touch only the store, so they need no permission unless a rule or a hook says so.
  on("tool.check", { tool: /^(ctx|context)_/ }, async (_, call, next) => {
    const verdict = await next(call);
    const isDefault = verdict.decision === "ask" && !verdict.rule && !verdict.hook;
    return isOurs(call.tool) && isDefault ? { decision: "allow" } : verdict;
  });

  on("tool.run", ($, call, next) => {
    if (isOurs(call.tool)) return answer($, call);
    if (givesOutput(call.tool)) allowed.add(call.tool_use_id);
    return next(call);
  });

  on("tool.call", async ($, call, next) => {
    if (!call.agentId) await giveUpLowering($);
    if (contract) warm($);
    await noteCall($, call.tool);
    if (!givesOutput(call.tool)) return next(call);
    const [cwd, copies] = await Promise.all([
      $.session.cwd().catch(() => ""),
      call.tool === "Bash" ? beginCapture($, call.agentId) : undefined,
    ]);
    const outcome = await next(call);
    if (!allowed.delete(call.tool_use_id)) return outcome;
    await digest($, call, outcome, { cwd, copies }).catch((error) => report($, error));
    return outcome;
  });

  // Only here can the text of a failure be replaced, and that of a result that a compaction keeps.
  on("session.append", { door: "tool-result" }, ($, event, next) => {
    const isNew = contract && !event.message.content.some(isKept);
    const content = event.message.content.map(isNew ? replaced : rewritten);
    const changed = { ...event, message: { ...event.message, content } };
    return isNew ? appendWithReferences($, changed, next) : next(changed);
  });

  on("session.append", { door: "compaction" }, (_, event, next) => {
    forgetShared(event.agentId);
    if (!canRelease.has(event.agentId) || event.message.role !== "user") return next(event);
    const content = withSummaryNote(event.message.content, event.agentId);
    return next({ ...event, message: { ...event.message, content } });
  });

  // The note that starts a new turn is a row of the user's, and would be drawn as their prompt.
  on("ui.render", { component: "UserMessage" }, ($, event, next) =>
    event.props.text.startsWith("<ctxkeep>\n") ? h($.ui.resolve(event).Box, {}) : next(event),
  );

  on("tool.offer", { tool: "context_release" }, async (_, event, next) => {
    const offer = await next(event);
    if (offer.isOffered) canRelease.add(event.agentId);
    return offer;
  });

  on("session.compact", async ($, event, next) => {
    if (!contract) return next(event);
    // A summary that is made ahead of time would be paid for, and most likely never used.
    if (event.trigger === "precompute") return { skip: "ctxkeep folds instead" };
    const wasStarted = event.trigger === "auto" && isLowered(event.agentId);
    if (!event.agentId) await restoreThreshold($);
    if (!wasStarted) await recordRequests($, event.agentId);
    return wasStarted ? compactAtInput($, event) : compact($, event, next);
  });
};

/** @param {string} tool */
function isOurs(tool) {
  return contract?.tools.some(({ name }) => tool === name);
}

/** @param {string} tool */
function givesOutput(tool) {
  return contract && RegExp(contract.outputTools, "i").test(tool);
}

/**
 * Runs one of ctxkeep's tools.
 * @param {Engine} $
 * @param {Call} call
 * @returns {Promise<Outcome>}
 */
async function answer($, { tool, tool_use_id, agentId, requestMeta, ...input }) {
  try {
    const [conversation] = await lineage($);
    const folder = await projectOf($);
    const request = { type: "call", name: tool, arguments: input, conversation, folder };
    // With the session, Python also stores what a compaction took while it was not running.
    const needsSession =
      tool === "context_release" || (tool === "ctx_search" && !upToDate.has(agentId));
    if (needsSession) await keepLineage($);
    const { text, isError } = await (needsSession
      ? askWithSession($, agentId, request)
      : ask($, request));
    if (needsSession) upToDate.add(agentId);
    return isError ? { deny: text } : { result: text };
  } catch (error) {
    return { deny: `ctxkeep does not run: ${error}` };
  }
}

/**
 * Has a long result stored, and remembers what is to take its place.
 * @param {Engine} $
 * @param {Call} call
 * @param {Outcome} outcome
 * @param {{cwd: string, copies?: string}} places
 */
async function digest($, call, { text, isError, result }, places) {
  if (!text || (text.length <= contract.short && !RegExp(contract.saved).test(text))) return;
  const after = await ask($, {
    type: "digest",
    tool: call.tool,
    arguments: call,
    text,
    failed: Boolean(isError),
    stdout: result?.stdout,
    fullSize: result?.persistedOutputSize,
    session: await $.session.id(),
    folder: await projectOf($),
    ...places,
  });
  if (after) replacements.set(call.tool_use_id, { before: text, after });
}

/**
 * The block with its digest. Images stay, and so does text that another plugin has rewritten.
 * @param {Block} block
 * @returns {Block}
 */
function replaced(block) {
  const id = block.tool_use_id ?? "";
  const replacement = replacements.get(id);
  if (!replacements.delete(id) || !replacement || !block.content) return block;
  const { content } = block;
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const text = parts.flatMap((part) => part.text ?? []).join("\n");
  if (!text.includes(replacement.before)) return block;
  const shorter = text.replace(replacement.before, () => replacement.after);
  const others = parts.filter((part) => part.type !== "text");
  return {
    ...block,
    content: others.length ? [{ type: "text", text: shorter }, ...others] : shorter,
  };
}
