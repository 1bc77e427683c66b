// What must be known before Python runs. `python -m ctxkeep.plugin.contract` writes it.

import { readFileSync } from "node:fs";

/**
 * @typedef {"en" | "zh"} Language
 * @typedef {{name: string, description: string, parameters: {properties: object}}} Definition
 * @type {{
 *   protocol: number,
 *   short: number,
 *   outputTools: string,
 *   readOnly: string[],
 *   tools: Record<Language, Definition[]>,
 *   failed: Record<Language, string>,
 *   compaction: Record<Language, import("./compaction.js").Phrases>,
 * }}
 */
export const contract = JSON.parse(readFileSync(new URL("contract.json", import.meta.url), "utf8"));
