// Has Python put references into a result as the host appends it. That is before any model sees it.

import { contract } from "./contract.js";
import { report } from "./report.js";
import { askWithNews, row } from "./session.js";
import { textOf } from "./shared/content.js";

/** @import { Append, Engine } from "./host.js" */

/**
 * @param {Engine} $
 * @param {Append} event a new result
 * @param {(event: Append) => Promise<unknown>} append
 */
export async function appendWithReferences($, event, append) {
  const [block, ...others] = event.message.content;
  const { content = "", tool_use_id = "", is_error: isError } = block ?? {};
  const text = typeof content === "string" ? content : textOf(content);
  const isPlain = typeof content === "string" || content.every(({ type }) => type === "text");
  if (others.length || !isPlain || text.length < contract.shortestRepeat) return append(event);
  const toolResults = [{ tool_use_id, text, isError }];
  const result = row({ uuid: event.uuid, role: "user", text: "", toolUses: [], toolResults });
  const request = { type: "refer", session: { new: result } };
  const shorter = await askWithNews($, event.agentId, request).catch((error) => report($, error));
  if (!shorter?.text) return append(event);
  const message = { ...event.message, content: [{ ...block, content: shorter.text }] };
  const appended = await append({ ...event, message });
  // The transcript keeps the original in a row that neither the model nor the user sees.
  await $.session.append({
    message: { type: "system", content: [], name: "ctxkeep.abridged", data: shorter.record },
    agentId: event.agentId,
  });
  return appended;
}
