// Lists of content blocks, as every host has them.

/** @typedef {{type: string, text?: string}} Block */

/** @param {Block[]} content */
export function textOf(content) {
  return content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
}

/**
 * The content with this text in place of its own. Images and files stay.
 * @param {Block[]} content
 * @param {string} text
 * @returns {Block[]}
 */
export function withText(content, text) {
  return [{ type: "text", text }, ...content.filter((block) => block.type !== "text")];
}
