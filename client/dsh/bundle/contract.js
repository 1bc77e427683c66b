// What must be known before Python runs. `python -m ctxkeep.dsh.contract` writes the file.

import { readFileSync } from "node:fs";

/**
 * @typedef {"en" | "zh"} Language
 * @typedef {{name: string, description: string, parameters: object}} Definition
 * @type {{
 *   protocol: number,
 *   short: number,
 *   readOnly: string[],
 *   tools: Record<Language, Definition[]>,
 *   failed: Record<Language, string>,
 * }}
 */
export const contract = JSON.parse(readFileSync(new URL("contract.json", import.meta.url), "utf8"));
