// Puts digests in the place of the long results of OpenCode's own tools.

import { NEVER } from "./shared/bridge.js";
import { textOf, withText } from "./shared/content.js";
import { digest, OUTPUT_TOOLS } from "./shared/results.js";

// The id of a call in code mode. The script needs the data, and the model never sees it.
const MADE_BY_A_SCRIPT = /\/\d+$/;

/**
 * @param {import("./shared/bridge.js").Bridge} bridge
 * @param {import("./host.js").Call} call
 * @param {import("./host.js").Output} output changed in place
 * @param {string} folder
 */
export async function digestResult(bridge, { tool, callID, args }, output, folder) {
  if (MADE_BY_A_SCRIPT.test(callID)) return;
  const fromMcp = output.output === undefined ? output.content : undefined;
  if (!fromMcp && !OUTPUT_TOOLS.test(tool)) return;
  // A server may put anything in its own metadata.
  const { exit, outputPath } = (fromMcp ? undefined : output.metadata) ?? {};
  const shorter = await digest(bridge, NEVER, () => ({
    tool,
    arguments: args,
    text: fromMcp ? textOf(fromMcp) : (output.output ?? ""),
    failed: Boolean(output.isError) || (exit !== undefined && exit !== 0),
    exit,
    folder,
    file: outputPath,
  }));
  if (shorter === null) return;
  if (fromMcp) output.content = withText(fromMcp, shorter);
  else output.output = shorter;
}
