// The Python process: started on first use, and replaced when it dies or hangs.
//
// ctxkeep/plugin/channel.py describes the messages. They pass through pipes that only this plugin
// holds. The host gives plugins no Node, so the other hosts' bridge.js cannot be loaded here.

import { contract } from "./contract.js";
import { report } from "./report.js";

/**
 * @import { Engine } from "./host.js"
 * @typedef {object} Child
 * @property {unknown} token
 * @property {Map<number, object | undefined>} replies by request; none yet while it is awaited
 * @property {string} unread the start of a line
 * @property {string} complaint its last words on standard error
 * @property {Promise<void>} [reading]
 * @property {boolean} [answered] it has replied to a request
 * @property {boolean} [hung]
 * @property {boolean} [ended]
 */

const PIECE = 1 << 20; // characters; the host takes 4 MiB at once

const OPTIONAL_MS = 8000; // for a request that the turn can do without
const REST_MS = 30_000; // such requests are not made for so long after a failure

/** @type {Promise<Child> | undefined} */
let current;
let project = "";
let lastId = 0;
let restUntil = 0;
let warmed = false;

/** @param {string} folder where the session started */
export function setProject(folder) {
  project = folder;
}

/**
 * Pins a conversation to the folder where it began. A resume or a fork may run in another, such as
 * a work tree, and must still find its text. Never rejects.
 * @param {Engine} $
 */
export async function keepProject($) {
  try {
    if (await pinned($)) return;
    await $.state.set({ plugin: "ctxkeep", key: "project" }, project, { lasts: "transcript" });
  } catch (error) {
    report($, error);
  }
}

/** The folder whose project owns this conversation's text. @param {Engine} $ */
export async function projectOf($) {
  return (await pinned($)) ?? project;
}

/** @param {Engine} $ */
async function pinned($) {
  const { value } = await $.state.get({ plugin: "ctxkeep", key: "project" });
  const exists = typeof value === "string" && (value === project || (await $.fs.exists(value)));
  return exists ? value : undefined;
}

/**
 * The result of one request. Any may be sent twice, so it is if the process had died meanwhile.
 * @param {Engine} $
 * @param {object} request
 * @param {boolean} [optional] the turn can do without it, and must not wait for a sick bridge
 * @returns {Promise<any>}
 */
export async function ask($, request, optional) {
  if (optional && Date.now() < restUntil) throw new Error("the bridge has just failed");
  const ms = optional ? OPTIONAL_MS : contract.timeoutMs;
  const child = await running($);
  const wasSound = child.answered;
  try {
    return await exchange($, child, request, ms);
  } catch (error) {
    if (child.ended && wasSound && !child.hung) return exchange($, await running($), request, ms);
    if (child.ended) restUntil = Date.now() + REST_MS;
    throw error;
  }
}

/** Whether anything has needed Python yet. */
export function hasStarted() {
  return Boolean(current);
}

/** Lets Python start its cluster, once, while the host works. @param {Engine} $ */
export function warm($) {
  if (!warmed) ask($, { type: "warm" }).catch(() => {});
  warmed = true;
}

/** @param {Engine} $ */
async function running($) {
  const known = current;
  const child = await known?.catch(() => undefined);
  if (child && !child.ended) return child;
  if (current === known || !current) current = start($);
  return current;
}

/**
 * @param {Engine} $
 * @returns {Promise<Child>}
 */
async function start($) {
  const { token } = await $.process.open({ argv: contract.argv });
  const child = { token, replies: new Map(), unread: "", complaint: "" };
  await send($, child, { protocol: contract.protocol, folder: project, row: {} });
  return child;
}

/**
 * @param {Engine} $
 * @param {Child} child
 * @param {object} request
 * @param {number} ms after which the process counts as hung
 */
async function exchange($, child, request, ms) {
  const id = ++lastId;
  const watch = $.clock.after(ms, () => {
    Object.assign(child, { ended: true, hung: true, complaint: "it does not answer" });
    $.process.close({ token: child.token }).catch(() => {});
  });
  child.replies.set(id, undefined);
  try {
    await send($, child, { id, request });
    while (!child.replies.get(id)) {
      if (child.ended) throw new Error(child.complaint || "the bridge stopped");
      await receive($, child);
    }
    child.answered = true;
    const reply = /** @type {{result?: unknown, error?: string}} */ (child.replies.get(id));
    if (reply.error !== undefined) throw new Error(reply.error);
    return reply.result;
  } finally {
    child.replies.delete(id);
    watch.cancel();
  }
}

/**
 * A message that fails leaves half a line, so the process is then told to end.
 * @param {Engine} $
 * @param {Child} child
 * @param {object} message
 */
async function send($, { token }, message) {
  const line = `${JSON.stringify(message)}\n`;
  const pieces = line.match(RegExp(`.{1,${PIECE}}`, "gsu")) ?? [];
  await Promise.all(pieces.map((text) => $.process.send({ token, text }))).catch(() =>
    $.process.end({ token }).catch(() => {}),
  );
}

/**
 * Waits for more output. One request reads for all, and another takes over if it is interrupted.
 * @param {Engine} $
 * @param {Child} child
 */
function receive($, child) {
  if (child.reading) return child.reading.catch(() => {});
  child.reading = read($, child).finally(() => {
    child.reading = undefined;
  });
  return child.reading;
}

/**
 * @param {Engine} $
 * @param {Child} child
 */
async function read($, child) {
  const {
    stream,
    text = "",
    exit,
  } = await $.process.read({ token: child.token }).catch((error) => {
    child.ended ||= !/abort/i.test(String(error));
    throw child.complaint ? new Error(child.complaint) : error;
  });
  if (exit) child.ended = true;
  if (stream === "stderr") child.complaint = text.trim().split("\n").at(-1) || child.complaint;
  if (stream !== "stdout") return;
  const lines = (child.unread + text).split("\n");
  child.unread = lines.pop() ?? "";
  for (const line of lines.filter((line) => line.startsWith('{"id"'))) {
    const reply = JSON.parse(line);
    if (child.replies.has(reply.id)) child.replies.set(reply.id, reply);
  }
}
