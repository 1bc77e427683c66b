// Has the host's large, rarely used tools load on demand, through its own tool search.

import { ask } from "./bridge.js";
import { contract } from "./contract.js";
import { report } from "./report.js";

/** @import { Engine } from "./host.js" */

const SEARCH = "ToolSearch";

/** @type {Promise<string[]> | undefined} */
let chosen;

/**
 * Lets Python start and choose while the host starts.
 * @param {Engine} $
 */
export function chooseDeferred($) {
  chosen ??= ask($, { type: "deferred" }, true).catch((error) => report($, error) ?? []);
  return chosen;
}

/**
 * How the host is to list a tool. Its own list of deferred tools lacks ours in the first request, so
 * the description of its search names them.
 * @param {Engine} $
 * @param {string} tool
 * @param {{description: string, isDeferred?: boolean}} described
 */
export async function placed($, tool, described) {
  if (tool !== SEARCH && !contract?.rarelyUsed.includes(tool)) return described;
  const listed = (await $.tool.list()).map(({ name }) => name);
  const deferred = (await chooseDeferred($)).filter((name) => listed.includes(name));
  if (!listed.includes(SEARCH) || deferred.length === 0) return described;
  if (tool !== SEARCH)
    return deferred.includes(tool) ? { ...described, isDeferred: true } : described;
  const description = `${described.description}\n\nThese tools are deferred too: ${deferred.join(", ")}`;
  return { ...described, description };
}

/**
 * A tool that is called stays in the prompt of later conversations.
 * @param {Engine} $
 * @param {string} tool
 */
export async function noteCall($, tool) {
  if (!contract?.rarelyUsed.includes(tool)) return;
  await ask($, { type: "called", tool }, true).catch((error) => report($, error));
  chosen = chosen?.then((tools) => tools.filter((other) => other !== tool));
}
