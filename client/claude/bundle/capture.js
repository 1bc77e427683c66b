// Makes ctxkeep-shell the host's shell prefix from a turn's first Bash call to its end.
// Between turns the host's environment is the user's own, and no copy of any output is on disk.

import { report } from "./report.js";

/** @import { Engine } from "./host.js" */

const WRAPPER = "ctxkeep-shell";

/** @type {Set<string | undefined>} The agents whose turn has had a Bash call. */
const agents = new Set();
/** @type {Promise<string | undefined>} The folder for copies, once the changes so far are made. */
let folder = Promise.resolve(undefined);
/** @type {Promise<string> | undefined} */
let temp;

/**
 * Returns the folder in which the call's output will be if it fails, or nothing. Never rejects.
 * @param {Engine} $
 * @param {string} [agent]
 */
export function beginCapture($, agent) {
  if (agents.size === 0) folder = folder.then(() => setUp($)).catch((error) => report($, error));
  agents.add(agent);
  return folder;
}

/**
 * For the end of an agent's turn. Never rejects.
 * @param {Engine} $
 * @param {string} [agent]
 */
export function endCapture($, agent) {
  if (agents.delete(agent) && agents.size === 0) {
    folder = folder.then((path) => tearDown($, path)).catch((error) => report($, error));
  }
  return folder;
}

/** @param {Engine} $ */
async function setUp($) {
  const wrapper = `${$.plugin.root}/hooks/${WRAPPER}`;
  const [usersPrefix, exists] = await Promise.all([
    $.env.get("CLAUDE_CODE_SHELL_PREFIX"),
    $.fs.exists(wrapper),
  ]);
  // The host would take what follows " -" for options.
  if (wrapper.includes(" -") || !exists) return undefined;
  temp ??= tryWrapper($, wrapper);
  const path = `${await temp}/ctxkeep-${crypto.randomUUID()}`;
  await Promise.all([
    $.fs.write(`${path}/waiting`, ""),
    $.env.set("CLAUDE_CTXKEEP_COPIES", path),
    $.env.set("CLAUDE_CTXKEEP_USER_PREFIX", usersPrefix),
  ]);
  await $.env.set("CLAUDE_CODE_SHELL_PREFIX", wrapper);
  return path;
}

/**
 * Returns the host's temporary folder. Rejects if the wrapper does not run, here or in the sandbox,
 * since as the prefix it would then fail every command.
 * @param {Engine} $
 * @param {string} wrapper
 */
async function tryWrapper($, wrapper) {
  const free = await $.process.run([wrapper, "--temp"]);
  // This rejects where there is no sandbox.
  const confined = await $.process.run([wrapper, "true"], { sandbox: true }).catch(() => free);
  if (free.exitCode !== 0 || confined.exitCode !== 0) throw new Error(`${wrapper} does not run`);
  return free.stdout;
}

/**
 * @param {Engine} $
 * @param {string | undefined} path
 */
async function tearDown($, path) {
  if (!path) return undefined;
  const [prefix, usersPrefix] = await Promise.all([
    $.env.get("CLAUDE_CODE_SHELL_PREFIX"),
    $.env.get("CLAUDE_CTXKEEP_USER_PREFIX"),
  ]);
  await Promise.all([
    prefix?.endsWith(WRAPPER) && $.env.set("CLAUDE_CODE_SHELL_PREFIX", usersPrefix),
    $.env.set("CLAUDE_CTXKEEP_USER_PREFIX", undefined),
    $.env.set("CLAUDE_CTXKEEP_COPIES", undefined),
  ]);
  await $.fs.remove(`${path}/waiting`);
  // A confined command can put a link in the folder's place, so only names of ours are removed.
  for (const { name } of await $.fs.list(path)) {
    if (/^output\.\w{8}$/.test(name)) await $.fs.remove(`${path}/${name}`);
  }
  await $.fs.remove(path);
  return undefined;
}
