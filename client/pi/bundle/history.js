// Reads pi's messages as ctxkeep's items. A slot writes into the message that it was read from.

import { textOf, withText } from "./shared/content.js";

/**
 * @import { Block, Message } from "./host.js"
 * @import { Slot } from "./shared/conversation.js"
 * @typedef {{block: Block, key: string, step: number, signed: boolean}} Call
 */

// These refuse a copy of a folded call. Another tool might run it, or need its input as free text.
const FOLDABLE_ARGUMENTS = ["bash", "powershell", "edit", "write", "ctx_index"];

/** @param {Message[]} messages */
export function readHistory(messages) {
  /** @type {Slot[]} */
  const slots = [];
  /** @type {Call[]} */
  let unanswered = [];
  let overhead = 0;
  let inputTokens = 0;
  let longCache = false;
  for (const [index, message] of messages.entries()) {
    if (!isSent(message)) continue;
    if (message.role === "user") slots.push(input(message, index));
    else if (message.role === "assistant") {
      unanswered = readStep(message, index, slots);
      const { input = 0, cacheRead = 0, cacheWrite = 0, cacheWrite1h } = message.usage ?? {};
      inputTokens = input + cacheRead + cacheWrite;
      longCache ||= Boolean(cacheWrite1h);
    } else if (message.role === "toolResult") {
      const place = unanswered.findIndex(({ block }) => block.id === message.toolCallId);
      if (place >= 0) slots.push(result(message, index, unanswered.splice(place, 1)[0]));
    } else overhead += Buffer.byteLength(JSON.stringify({ ...message, details: undefined }));
  }
  return { slots, overhead, inputTokens, longCache };
}

/** @param {Message} message */
function isSent({ stopReason, excludeFromContext }) {
  return stopReason !== "error" && stopReason !== "aborted" && !excludeFromContext;
}

/**
 * @param {Message} message
 * @param {number} index
 * @returns {Slot}
 */
function input(message, index) {
  const content = blocksOf(message);
  const text = textOf(content);
  const key = `u${message.timestamp}`;
  return {
    item: { kind: "user", key, text, message: index, step: index, media: mediaIn(content) },
    write: (_part, note) => {
      message.content = withText(content, `${note}\n\n${text}`);
    },
  };
}

/**
 * Adds the step's thinking and replies to `slots`, and returns its calls.
 * @param {Message} message
 * @param {number} step
 * @param {Slot[]} slots
 */
function readStep(message, step, slots) {
  const content = blocksOf(message);
  const signed = content.some((block) => isSigned(block, message));
  /** @type {Call[]} */
  const calls = [];
  for (const [place, block] of content.entries()) {
    const key = `a${message.timestamp}.${place}`;
    const common = { key, message: step, step, signed };
    /** @type {Slot["write"]} */
    const write = (_part, text) => {
      block.text = text;
    };
    if (block.type === "toolCall") calls.push({ block, key, step, signed });
    else if (block.type === "thinking") {
      slots.push({ item: { kind: "thinking", text: block.thinking ?? "", ...common }, write });
    } else if (block.text?.trim()) {
      slots.push({ item: { kind: "reply", text: block.text, ...common }, write });
    }
  }
  return calls;
}

/**
 * @param {Message} message
 * @param {number} index
 * @param {Call} call
 * @returns {Slot}
 */
function result(message, index, { block, key, step, signed }) {
  const content = blocksOf(message);
  const tool = block.name ?? "";
  return {
    item: {
      kind: "tool",
      key,
      text: textOf(content),
      message: index,
      step,
      tool,
      arguments: JSON.stringify(block.arguments),
      failed: Boolean(message.isError),
      media: mediaIn(content),
      signed,
      fixed: FOLDABLE_ARGUMENTS.includes(tool) ? [] : ["arguments"],
    },
    write: (part, text) => {
      if (part === "arguments") block.arguments = JSON.parse(text);
      else message.content = withText(content, text);
    },
  };
}

/**
 * For chat completions, `thinkingSignature` is only the name of the field that held the thinking.
 * `textSignature` is a message's id, except with Google.
 * @param {Block} block
 * @param {Message} message
 */
function isSigned({ redacted, thinkingSignature, thoughtSignature, textSignature }, { api }) {
  const thinking = thinkingSignature && !/^reasoning(_[a-z]+)?$/.test(thinkingSignature);
  const text = textSignature && api?.startsWith("google");
  return Boolean(redacted || thinking || thoughtSignature || text);
}

/**
 * @param {Message} message
 * @returns {Block[]}
 */
function blocksOf({ content }) {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

/** @param {Block[]} content */
function mediaIn(content) {
  return content.filter((block) => block.type === "image").length;
}
