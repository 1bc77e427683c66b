// Offers a long result of one of the host's own tools to Python, which stores and shortens it.

import { warn } from "./bridge.js";
import { contract } from "./contract.js";

/**
 * @import { Bridge } from "./bridge.js"
 * @typedef {object} Result with whatever else the host's results.py reads
 * @property {string} tool
 * @property {unknown} arguments
 * @property {string} text as the model would get it
 * @property {boolean} failed
 * @property {string} [folder]
 * @property {string} [file] where the host says that it keeps what it cut
 */

const DIGEST_TIMEOUT_MS = 20_000;
/** The tools whose results are offered. */
export const OUTPUT_TOOLS = RegExp(contract.outputTools, "i");

/**
 * The text to send in the result's place, or null to leave it. Never throws: in a hook, that would
 * cost the model the tool's output.
 * @param {Bridge} bridge
 * @param {AbortSignal} cancel
 * @param {() => Result | Promise<Result>} describe
 * @returns {Promise<string | null>}
 */
export async function digest(bridge, cancel, describe) {
  try {
    const result = await describe();
    if (result.text.length <= contract.short && !result.file) return null;
    const signal = AbortSignal.any([cancel, AbortSignal.timeout(DIGEST_TIMEOUT_MS)]);
    return await bridge.request({ type: "digest", ...result }, { signal, optional: true });
  } catch (error) {
    if (!cancel.aborted) warn(error);
    return null;
  }
}
