// What `ctxkeep claude install` recorded, which the plugin has to know without starting Python.

import { report } from "./report.js";

/**
 * @type {{
 *   argv: string[], protocol: number, timeoutMs: number, tools: {name: string}[],
 *   short: number, shortestRepeat: number, rarelyUsed: string[], saved: string, outputTools: string,
 *   compaction: import("./shared/compaction.js").Phrases,
 * }}
 */
export let contract;

/** @param {import("./host.js").Engine} $ */
export async function loadContract($) {
  try {
    contract ??= JSON.parse(await $.fs.read(`${$.plugin.root}/contract.json`));
  } catch (error) {
    report($, error);
  }
}
