// ctxkeep for DeepSeek Harness. Python decides; this bundle translates and guards the host's log.

import { keepConversations } from "./conversation.js";
import { bridgeEnvironment } from "./environment.js";
import { digestResults } from "./results.js";
import { Bridge } from "./shared/bridge.js";
import { contract } from "./shared/contract.js";
import { languageOf, launcher } from "./shared/launch.js";
import { registerTools } from "./tools.js";

export const name = "ctxkeep";
export const inject = ["tools", "llm"];

/**
 * @param {import("./host.js").Context} ctx
 * @param {Record<string, unknown> | null} [config] the plugin's row, which Python checks
 */
export function apply(ctx, config) {
  const row = config ?? {};
  const env = bridgeEnvironment(ctx);
  const bridge = new Bridge(launcher("dsh", import.meta.url, env, row.pythonPath), row);
  ctx.effect(() => () => bridge.close());
  const language = languageOf(import.meta.url, env, row.language);
  registerTools(ctx, bridge, language);
  digestResults(ctx, bridge);
  keepConversations(ctx, bridge, contract.compaction[language].searchable);
}
