// Puts digests in the place of the long results of pi's own tools.

import { NEVER } from "./shared/bridge.js";
import { textOf, withText } from "./shared/content.js";
import { digest, OUTPUT_TOOLS } from "./shared/results.js";
import { READ } from "./shared/tools.js";

/**
 * @param {import("./host.js").Api} pi
 * @param {import("./shared/bridge.js").Bridge} bridge
 */
export function digestResults(pi, bridge) {
  // The result of a command that timed out names its file only in text, which a command can print.
  /** @type {Map<string, string>} */
  const files = new Map();
  pi.on("tool_execution_update", ({ toolCallId, partialResult }) => {
    const file = partialResult?.details?.fullOutputPath;
    if (file) files.set(toolCallId, file);
  });

  pi.on("tool_result", async (event, ctx) => {
    const { toolName, toolCallId, content, structuredContent } = event;
    const file = event.details?.fullOutputPath ?? files.get(toolCallId);
    files.delete(toolCallId);
    // A call made by a script has a parent, and the model never sees its content.
    if (event.parentToolCallId || !OUTPUT_TOOLS.test(toolName)) return undefined;
    if (!pi.getActiveTools().includes(READ)) return undefined;
    const shorter = await digest(bridge, ctx.signal ?? NEVER, () => ({
      tool: toolName,
      arguments: event.input,
      text: textOf(content),
      failed: event.isError,
      folder: ctx.cwd,
      file,
    }));
    return shorter === null
      ? undefined
      : { content: withText(content, shorter), structuredContent };
  });
}
