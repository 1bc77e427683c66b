// Offers the long results of the host's own tools to Python, which stores and shortens them.

import { textOf, withText } from "./shared/content.js";
import { digest, OUTPUT_TOOLS } from "./shared/results.js";
import { currentFolder } from "./tools.js";

/**
 * @import { Bridge } from "./shared/bridge.js"
 * @import { Context, Execution, Result } from "./host.js"
 */

const SHELLS = /^(bash|pwsh|job_output)$/;
const CUT_BY_THE_HOST = /^(bash|pwsh|grep)$/;

/**
 * @param {Context} ctx
 * @param {Bridge} bridge
 */
export function digestResults(ctx, bridge) {
  ctx.on("tools/post-execute", async (exec, result, next) => {
    const verdict = await next();
    // A call made by a program has a parent, and the model never sees its content.
    if (verdict.kind !== "accept" || "value" in verdict || exec.parent !== undefined)
      return verdict;
    if (!OUTPUT_TOOLS.test(exec.name)) return verdict;
    const content = verdict.content ?? result.content;
    const shorter = await digest(bridge, exec.signal, async () => ({
      tool: exec.name,
      arguments: exec.arguments,
      text: textOf(content),
      failed: result.isError,
      value: CUT_BY_THE_HOST.test(exec.name) ? result.value : undefined,
      jobFiles: jobFiles(ctx, exec, result),
      folder: await currentFolder(ctx, exec),
    }));
    return shorter === null ? verdict : { ...verdict, content: withText(content, shorter) };
  });
}

/**
 * The overflow files of a background job, from the host's registry: a command could print a path.
 * @param {Context} ctx
 * @param {Execution} exec
 * @param {Result} result
 */
function jobFiles(ctx, { name, agent }, result) {
  if (!SHELLS.test(name)) return undefined;
  const value = /** @type {{jobId?: string, job?: {id: string}} | undefined} */ (result.value);
  const id = value?.jobId ?? value?.job?.id;
  return id && ctx.get("jobs")?.get(id, agent?.id).output.spillPaths;
}
