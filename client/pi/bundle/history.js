// Reads pi's messages as ctxkeep's items. A slot writes into the message that it was read from.

import { textOf, withText } from "./shared/content.js";

/**
 * @import { Block, Message, Model } from "./host.js"
 * @import { Slot } from "./shared/conversation.js"
 * @typedef {{block: Block, key: string, step: number, reasoning?: object[]}} Call
 */

/**
 * @param {Message[]} messages
 * @param {Model} [model] the one that is to read them
 */
export function readHistory(messages, model) {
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
      unanswered = readStep(message, index, slots, model);
      const { input = 0, cacheRead = 0, cacheWrite = 0, cacheWrite1h } = message.usage ?? {};
      inputTokens = input + cacheRead + cacheWrite;
      longCache ||= Boolean(cacheWrite1h);
    } else if (message.role === "toolResult") {
      const place = unanswered.findIndex(({ block }) => block.id === message.toolCallId);
      if (place >= 0) slots.push(result(messages, index, unanswered.splice(place, 1)[0]));
    } else if (message.role === "bashExecution") slots.push(usersCommand(message, index));
    else overhead += Buffer.byteLength(JSON.stringify({ ...message, details: undefined }));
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
 * A command that the user ran with `!`. It is an item so that a summary does not lose it.
 * @param {Message} message
 * @param {number} index
 * @returns {Slot}
 */
function usersCommand({ command, output = "", timestamp }, index) {
  const call = { tool: "user_bash", arguments: JSON.stringify({ command }), late: true };
  const place = { key: `b${timestamp}`, message: index, step: index };
  const fixed = ["result", "arguments"];
  return { item: { kind: "tool", text: output, ...call, ...place, fixed }, write: () => {} };
}

/**
 * Adds the step's thinking and replies to `slots`, and returns its calls.
 * @param {Message} message
 * @param {number} step
 * @param {Slot[]} slots
 * @param {Model} [model]
 */
function readStep(message, step, slots, model) {
  const content = blocksOf(message);
  const reasoning = isFor(message, model) ? content.map(signatures) : undefined;
  /** @type {Call[]} */
  const calls = [];
  for (const [place, block] of content.entries()) {
    const key = `a${message.timestamp}.${place}`;
    const common = { key, message: step, step, reasoning };
    /** @type {Slot["write"]} */
    const write = (part, text) => {
      if (part === "signature") leaveOutReasoning(message);
      else block.text = text;
    };
    if (block.type === "toolCall") calls.push({ block, key, step, reasoning });
    else if (block.type === "thinking") {
      slots.push({ item: { kind: "thinking", text: block.thinking ?? "", ...common }, write });
    } else if (block.text?.trim()) {
      slots.push({ item: { kind: "reply", text: block.text, ...common }, write });
    }
  }
  return calls;
}

/**
 * @param {Message[]} messages
 * @param {number} index
 * @param {Call} call
 * @returns {Slot}
 */
function result(messages, index, { block, key, step, reasoning }) {
  const message = messages[index];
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
      reasoning,
    },
    write: (part, text) => {
      if (part === "arguments") block.arguments = JSON.parse(text);
      else if (part === "signature") leaveOutReasoning(messages[step]);
      else if (part === "turn") {
        let end = index;
        while (messages[end]?.role === "toolResult") end++;
        const said = [{ type: "text", text }];
        messages.splice(end, 0, { role: "user", content: said, timestamp: message.timestamp });
      } else message.content = withText(content, text);
    },
  };
}

/**
 * pi sends a message's signatures only to the model that made them. A virtual model can be any.
 * @param {Message} message
 * @param {Model} [model]
 */
function isFor(message, model) {
  if (!model || model.api === "pi-virtual") return true;
  return message.model === model.id && message.provider === model.provider;
}

/** @param {Block} block */
function signatures({ redacted, thinkingSignature, thoughtSignature, textSignature }) {
  return { redacted, thinkingSignature, thoughtSignature, textSignature };
}

/**
 * From another model's message, pi removes the signatures and ids that each provider would check.
 * @param {Message} message
 */
function leaveOutReasoning(message) {
  message.content = blocksOf(message).filter((block) => block.type !== "thinking");
  message.model = "";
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
