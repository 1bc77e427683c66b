// Starts a compaction at a user's input, when Python finds that its folds lower the bill.
//
// The host has no call for that. It compacts before its next request once its threshold is lowered,
// so this lowers it for a moment.

import { askForFolds } from "./compaction.js";
import { report } from "./report.js";
import { forgetShared, row } from "./session.js";

/** @import { Engine } from "./host.js" */

const IN_FLIGHT_MS = 2000; // a subagent may have looked at the threshold just before it was restored

/** @type {{before: string | undefined} | undefined} While it is lowered: the user's own value. */
let lowered;
let restoredAt = 0;
let hasEffect = true;

/**
 * Never rejects.
 * @param {Engine} $
 * @param {string} text the prompt
 */
export async function foldAtInput($, text) {
  try {
    await restoreThreshold($);
    forgetShared();
    if (!hasEffect || (await $.session.turns()) === 0) return;
    const prompt = row({ uuid: "new", role: "user", text, toolUses: [] });
    if (!(await askForFolds($, { type: "input", new: prompt }))?.folds) return;
    lowered = { before: await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE") };
    await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "1");
  } catch (error) {
    report($, error);
  }
}

/** Whether an agent's compaction may be one that we started. @param {string} [agent] */
export function isLowered(agent) {
  return Boolean(lowered || (agent && Date.now() - restoredAt < IN_FLIGHT_MS));
}

/**
 * Never rejects.
 * @param {Engine} $
 */
export async function restoreThreshold($) {
  if (!lowered) return;
  try {
    await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", lowered.before);
    [lowered, restoredAt] = [undefined, Date.now()];
  } catch (error) {
    report($, error);
  }
}

/**
 * For when the turn is past its first request. If the host has not compacted by then, it will not.
 * @param {Engine} $
 */
export async function giveUpLowering($) {
  hasEffect &&= !lowered;
  await restoreThreshold($);
}
