// Makes ctxkeep-shell the host's shell prefix for as long as any Bash call is under way.
// Between calls the host's environment is the user's own, and no copy of any output is on disk.

import { report } from "./report.js";

/** @import { Engine } from "./host.js" */

const WRAPPER = "ctxkeep-shell";

let calls = 0;
/** @type {Promise<string | undefined>} The folder for copies, once the changes so far are made. */
let folder = Promise.resolve(undefined);
/** @type {Promise<string> | undefined} */
let temp;

/**
 * Returns the folder in which the call's output will be if it fails, or nothing. Never rejects.
 * @param {Engine} $
 */
export function beginCapture($) {
  if (calls++ === 0) folder = folder.then(() => setUp($)).catch((error) => report($, error));
  return folder;
}

/**
 * Follows each `beginCapture`, once the call's result has been handled. Never rejects.
 * @param {Engine} $
 */
export function endCapture($) {
  if (--calls === 0)
    folder = folder.then((path) => tearDown($, path)).catch((error) => report($, error));
  return folder;
}

/** @param {Engine} $ */
async function setUp($) {
  const wrapper = `${$.plugin.root}/hooks/${WRAPPER}`;
  const usersPrefix = await $.env.get("CLAUDE_CODE_SHELL_PREFIX");
  // The host would take what follows " -" for options.
  if (wrapper.includes(" -") || !(await $.fs.exists(wrapper))) return undefined;
  temp ??= tryWrapper($, wrapper);
  const path = `${await temp}/ctxkeep-${crypto.randomUUID()}`;
  await $.fs.write(`${path}/waiting`, "");
  await $.env.set("CLAUDE_CTXKEEP_COPIES", path);
  await $.env.set("CLAUDE_CTXKEEP_USER_PREFIX", usersPrefix);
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
  if ((await $.env.get("CLAUDE_CODE_SHELL_PREFIX"))?.endsWith(WRAPPER)) {
    await $.env.set("CLAUDE_CODE_SHELL_PREFIX", await $.env.get("CLAUDE_CTXKEEP_USER_PREFIX"));
  }
  await $.env.set("CLAUDE_CTXKEEP_USER_PREFIX", undefined);
  await $.env.set("CLAUDE_CTXKEEP_COPIES", undefined);
  // After Esc the host refuses a hook's work on files, but not a timer's.
  await removeFolder($, path).catch(() => {
    $.clock.after(0, () => removeFolder($, path).catch((error) => report($, error)));
  });
  return undefined;
}

/**
 * @param {Engine} $
 * @param {string} path
 */
async function removeFolder($, path) {
  if (await $.fs.exists(`${path}/waiting`)) await $.fs.remove(`${path}/waiting`);
  // A confined command can put a link in the folder's place, so only names of ours are removed.
  for (const { name } of await $.fs.list(path)) {
    if (/^output\.\w{8}$/.test(name)) await $.fs.remove(`${path}/${name}`);
  }
  await $.fs.remove(path);
}
