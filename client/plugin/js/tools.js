// ctxkeep's tools. Python checks their arguments and runs them.

import { reason } from "./bridge.js";
import { contract } from "./contract.js";

/**
 * @import { Language } from "./contract.js"
 * @typedef {{text: string, isError: boolean}} Answer
 */

// A digest points to the first, and a stub to the second. An agent that lacks one gets none.
export const READ = "ctx_read";
export const RELEASE = "context_release";
const RUN_COMMANDS = ["ctx_exec", "ctx_job"];

/** The tools for a host whose own shell runs every command. @param {Language} language */
export function lookupTools(language) {
  return contract.tools[language].filter(({ name }) => !RUN_COMMANDS.includes(name));
}

/**
 * A call's answer, or else the reason that there is none. Only a cancel throws.
 * @param {Promise<Answer>} call
 * @param {Language} language
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export async function answered(call, language, signal) {
  try {
    return await call;
  } catch (error) {
    signal.throwIfAborted();
    const text = contract.failed[language].replace("{error}", () => `ctxkeep: ${reason(error)}`);
    return { text, isError: true };
  }
}
