// ctxkeep for DeepSeek Harness. Python decides; this bundle translates and guards the host's log.

import { Bridge } from "./bridge.js";
import { keepConversations } from "./conversation.js";
import { launcher } from "./launch.js";
import { digestResults } from "./results.js";
import { registerTools } from "./tools.js";

export const name = "ctxkeep";
export const inject = ["tools", "llm"];

/**
 * @param {import("./host.js").Context} ctx
 * @param {Record<string, unknown> | null} [config] the plugin's row, which Python checks
 */
export function apply(ctx, config) {
  const row = config ?? {};
  const launch = launcher(ctx, row);
  const bridge = new Bridge(launch, row);
  ctx.effect(() => () => bridge.close());
  registerTools(ctx, bridge, (row.language ?? launch.env.CTXKEEP_LANGUAGE) === "zh" ? "zh" : "en");
  digestResults(ctx, bridge);
  keepConversations(ctx, bridge);
}
