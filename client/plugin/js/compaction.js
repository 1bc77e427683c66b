// The line that tells the user what a compaction did. It needs no Node, so Claude Code can load it.

/**
 * @typedef {object} Phrases as in ctxkeep/plugin/compaction.py
 * @property {string} folded
 * @property {string} summarised
 * @property {Record<string, string>} reasons
 * @property {string} searchable the note for the model after a summary
 * @property {string} mayRefer the same, where later results stay as they are
 * @property {string} restored
 * @property {string} noSummary
 */

/**
 * @param {Phrases} phrases
 * @param {number[]} tokens before and after
 * @param {string} [refusal] why the host had to summarise
 */
export function compactionReport(phrases, [before, after], refusal) {
  const line = refusal
    ? phrases.summarised.replace("{reason}", phrases.reasons[refusal])
    : phrases.folded;
  return line.replace("{before}", grouped(before)).replace("{after}", grouped(rounded(after)));
}

/** @param {number} estimate */
function rounded(estimate) {
  return Number(estimate.toPrecision(2));
}

/** @param {number} count */
function grouped(count) {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}
