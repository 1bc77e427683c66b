// Translates Claude Code's events into requests to ctxkeep.claude.hook, which makes the decisions.
// Whatever fails here leaves the host's own result in place.

import { beginCapture, endCapture } from "./capture.js";
import { report } from "./report.js";

/** @import { Block, Call, Engine, Message, On, Outcome } from "./host.js" */

/**
 * What `ctxkeep claude install` recorded.
 * @type {{
 *   argv: string[], timeoutMs: number, tools: {name: string}[],
 *   short: number, saved: string, outputTools: string,
 * }}
 */
let contract;
let project = "";
/** @type {Map<string, {before: string, after: string}>} By call, until its result is appended. */
const replacements = new Map();
/** @type {Set<string>} Calls that ran. The result of any other is a refusal, perhaps the user's. */
const allowed = new Set();

/** @param {On} on */
export const register = (on) => {
  on("session.start", async ($, event, next) => {
    project = event.cwd;
    await loadContract($);
    return next(event);
  });

  // Unlike a registered tool, one that is added here keeps its name and works in plan mode.
  on("tool.list", async ($, event, next) => {
    const listed = await next(event);
    await loadContract($);
    return contract && listed.value ? { value: [...listed.value, ...contract.tools] } : listed;
  });

  // Our tools touch only the store, so they need no permission unless a rule or a hook says so.
  on("tool.check", { tool: /^ctx_/ }, async (_, call, next) => {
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
    if (!givesOutput(call.tool)) return next(call);
    const cwd = await $.session.cwd().catch(() => project);
    const copies = call.tool === "Bash" ? await beginCapture($) : undefined;
    try {
      const outcome = await next(call);
      if (!allowed.delete(call.tool_use_id)) return outcome;
      await digest($, call, outcome, { cwd, copies }).catch((error) => report($, error));
      return outcome;
    } finally {
      if (call.tool === "Bash") await endCapture($);
    }
  });

  // Only here can the text of a failure be replaced.
  on("session.append", { door: "tool-result" }, (_, event, next) =>
    next({ ...event, message: { ...event.message, content: event.message.content.map(replaced) } }),
  );

  on("session.compact", async ($, event, next) => {
    const compacted = await next(event);
    if (!contract || !compacted.messages) return compacted;
    const note = await refsNote($, event.messages).catch((error) => report($, error));
    if (!note) return compacted;
    const [summary, ...kept] = compacted.messages;
    return {
      ...compacted,
      messages: [summary, { role: "user", text: note, toolUses: [] }, ...kept],
    };
  });
};

/** @param {Engine} $ */
async function loadContract($) {
  try {
    contract ??= JSON.parse(await $.fs.read(`${$.plugin.root}/contract.json`));
  } catch (error) {
    report($, error);
  }
}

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
    const { text, isError } = await ask($, { type: "tool", name: tool, input });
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
    type: "result",
    tool: call.tool,
    arguments: call,
    text,
    failed: Boolean(isError),
    stdout: result?.stdout,
    fullSize: result?.persistedOutputSize,
    session: await $.session.id(),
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

/**
 * The note that lists the refs of messages that are being compacted away, if they have any.
 * @param {Engine} $
 * @param {Message[]} messages
 * @returns {Promise<string | null>}
 */
async function refsNote($, messages) {
  const texts = messages.flatMap((message) => [message, ...(message.toolResults ?? [])]);
  const lines = texts.flatMap(({ text }) => text.split("\n").filter((line) => /\bref /.test(line)));
  return lines.length ? ask($, { type: "compacted", lines }) : null;
}

/**
 * Runs Python for one request.
 * @param {Engine} $
 * @param {object} request
 */
async function ask($, request) {
  const stdin = JSON.stringify({ project, ...request });
  const done = await $.process.run(contract.argv, { stdin, timeoutMs: contract.timeoutMs });
  if (done.exitCode !== 0) throw new Error(done.stderr.trim().split("\n").at(-1));
  return JSON.parse(done.stdout);
}
