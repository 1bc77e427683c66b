// Which program is the bridge, and the language of the tools, from what the installer recorded.

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";

/** @typedef {{host: string, program: string, args: string[], env: NodeJS.ProcessEnv}} Launch */

/**
 * @param {string} host as in `ctxkeep HOST install`
 * @param {string} entry the URL of the plugin's index.js
 * @param {NodeJS.ProcessEnv} env
 * @param {unknown} [chosen] an interpreter that the host's settings name
 * @returns {Launch}
 */
export function launcher(host, entry, env, chosen) {
  const python = String(chosen || env.CTXKEEP_PYTHON_PATH || recorded(entry, "python.txt"));
  if (!python) return { host, program: "ctxkeep", args: [host, "bridge"], env };
  const program = python.replace(/^~(?=[/\\])/, homedir);
  return { host, program, args: ["-P", "-m", `ctxkeep.${host}.bridge`], env };
}

/**
 * @param {string} entry the URL of the plugin's index.js
 * @param {NodeJS.ProcessEnv} env
 * @param {unknown} [chosen] a language that the host's settings name
 * @returns {import("./contract.js").Language}
 */
export function languageOf(entry, env, chosen) {
  return (chosen || env.CTXKEEP_LANGUAGE || recorded(entry, "language.txt")) === "zh" ? "zh" : "en";
}

/**
 * @param {string} entry
 * @param {string} name
 */
function recorded(entry, name) {
  const record = new URL(name, entry);
  return existsSync(record) ? readFileSync(record, "utf8") : "";
}
