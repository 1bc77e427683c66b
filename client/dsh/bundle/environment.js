// The environments of the bridge and of commands.

/** @import { Context, Execution } from "./host.js" */

const SECRET = /KEY|PASSWORD|SECRET|TOKEN/i;
const MASKED = /KEY|PASS|_PW|SECRET|TOKEN/i; // wider than the host's own rule, above
const PLAIN_OUTPUT = { NO_COLOR: "1", TERM: "dumb", PAGER: "cat", GIT_PAGER: "cat" };

/**
 * What the host's own shell tool gives a command.
 * @param {Context} ctx
 * @param {Execution} exec
 */
export function commandEnvironment(ctx, exec) {
  const kept = environment((name) => !SECRET.test(name) && !/^DSH_/i.test(name));
  return { ...kept, ...PLAIN_OUTPUT, ...ctx.get("shellEnv")?.collect(exec) };
}

/**
 * The host loads the project's `.env`, which may be a stranger's, and the bridge is not confined.
 * So of that file it gets only the secrets, which it has to know in order to mask them.
 * @param {Context} ctx
 */
export function bridgeEnvironment(ctx) {
  const sources = ctx.get("launchEnvironment");
  return environment(
    (name) =>
      sources?.get(name)?.source !== "project-env" ||
      (MASKED.test(name) && !/^CTXKEEP_/i.test(name)),
  );
}

/** @param {(name: string) => boolean} keep */
function environment(keep) {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => keep(name)));
}
