// Registers ctxkeep's tools. Python checks their arguments and runs them.

import { commandEnvironment } from "./environment.js";
import { History } from "./history.js";
import { contract } from "./shared/contract.js";
import { answered } from "./shared/tools.js";

/**
 * @import { Bridge } from "./shared/bridge.js"
 * @import { Language } from "./shared/contract.js"
 * @import { Context, Execution } from "./host.js"
 * @import { Answer } from "./shared/tools.js"
 */

const OUTPUT = {
  schema: {
    type: "object",
    properties: { text: { type: "string" }, isError: { type: "boolean" } },
    required: ["text", "isError"],
  },
  /** @type {(args: unknown, answer: Answer) => object[]} */
  render: (_args, { text }) => [{ type: "text", text }],
};

/**
 * @param {Context} ctx
 * @param {Bridge} bridge
 * @param {Language} language
 */
export function registerTools(ctx, bridge, language) {
  /** @type {(args: unknown, exec: Execution) => Promise<Answer>} */
  const execute = (args, exec) => answered(call(ctx, bridge, args, exec), language, exec.signal);
  const definitions = contract.tools[language];
  for (const definition of definitions) {
    const isConcurrencySafe = () => contract.readOnly.includes(definition.name);
    ctx.tools.register({ ...definition, output: OUTPUT, execute, isConcurrencySafe });
  }

  // Throwing would mark the error too, but puts the host's own words before the text.
  ctx.on("tools/post-execute", async (exec, result, next) => {
    const verdict = await next();
    const ours = definitions.some(({ name }) => name === exec.name);
    if (!ours || exec.parent !== undefined || verdict.kind !== "accept") return verdict;
    const answer = /** @type {Answer | undefined} */ (result.value);
    if (!answer?.isError) return verdict;
    return { ...verdict, kind: "block", feedback: verdict.content ?? result.content };
  });
}

/**
 * @param {Context} ctx
 * @param {Execution} exec
 * @returns {Promise<string | undefined>}
 */
export async function currentFolder(ctx, { agent, signal }) {
  if (!agent) return undefined;
  return ctx.get("workingDirectory")?.ensure(agent, signal) ?? agent.session.header.cwd;
}

/**
 * @param {Context} ctx
 * @param {Bridge} bridge
 * @param {unknown} args
 * @param {Execution} exec
 * @returns {Promise<Answer>}
 */
async function call(ctx, bridge, args, exec) {
  const { name, agent, signal } = exec;
  const history = agent && History.of(ctx, agent.session);
  const folder = await currentFolder(ctx, exec);
  const request = {
    type: "call",
    name,
    arguments: args,
    folder,
    conversation: history?.conversation,
  };
  if (name === "context_release" && history) {
    return history.share([], (session) => bridge.request({ ...request, session }, { signal }));
  }
  if (name !== "ctx_exec") return bridge.request(request, { signal });

  // An agent that the host gives no shell gets none from us.
  const hasShell = ["bash", "pwsh"].some((tool) => ctx.tools.get(tool, agent));
  const policy = hasShell && ctx.get("sandboxPolicy")?.resolve({ session: agent?.session });
  if (!policy) return bridge.request(request, { signal });
  const { mode, workspaceRoot } = policy;
  const shell = { mode, workspaceRoot, env: commandEnvironment(ctx, exec) };
  /** @param {string[]} argv */
  const answer = async (argv) => {
    const sandbox = ctx.get("sandbox");
    if (!sandbox) throw new Error("the host has no sandbox service");
    return sandbox.confine(argv, policy, signal);
  };
  return bridge.request({ ...request, shell }, { signal, answer });
}
