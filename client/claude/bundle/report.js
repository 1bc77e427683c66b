/**
 * Writes a failure to the host's debug log, which `claude --debug` shows.
 * @param {import("./host.js").Engine} $
 * @param {unknown} error
 * @returns {undefined}
 */
export function report($, error) {
  $.ui.log(`ctxkeep: ${error}`, { to: "debug" });
}
