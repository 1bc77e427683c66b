// Offers the long results of the host's own tools to Python, which stores and shortens them.

import { warn } from "./bridge.js";
import { contract } from "./contract.js";
import { textOf } from "./history.js";
import { currentFolder } from "./tools.js";

/**
 * @import { Bridge } from "./bridge.js"
 * @import { Context, Execution, Result } from "./host.js"
 */

// Skills, plans and subagents' reports are written to be read whole, so tools are named here.
const DIGESTED = /^(bash|pwsh|job_output|grep|web_fetch|web_search|mcp__.+)$/;
const SHELLS = /^(bash|pwsh|job_output)$/;
const CUT_BY_THE_HOST = /^(bash|pwsh|grep)$/;
const DIGEST_TIMEOUT_MS = 20_000;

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
    try {
      const content = verdict.content ?? result.content;
      const text = textOf(content);
      if (!DIGESTED.test(exec.name) || text.length <= contract.short) return verdict;
      const request = {
        type: "digest",
        tool: exec.name,
        arguments: exec.arguments,
        text,
        failed: result.isError,
        value: CUT_BY_THE_HOST.test(exec.name) ? result.value : undefined,
        jobFiles: jobFiles(ctx, exec, result),
        folder: await currentFolder(ctx, exec),
      };
      const signal = AbortSignal.any([exec.signal, AbortSignal.timeout(DIGEST_TIMEOUT_MS)]);
      const digest = await bridge.request(request, { signal, optional: true });
      if (digest === null) return verdict;
      const others = content.filter((block) => block.type !== "text");
      return { ...verdict, content: [{ type: "text", text: digest }, ...others] };
    } catch (error) {
      // A listener that throws costs the model the tool's output.
      if (!exec.signal.aborted) warn(error);
      return verdict;
    }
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
