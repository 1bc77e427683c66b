// Reads OpenCode's messages as ctxkeep's items. A slot writes a changed copy into the same list.
// Keys go by a message's time, which a fork keeps, and not by its id.

/**
 * @import { Message, Part } from "./host.js"
 * @import { Slot } from "./shared/conversation.js"
 * @typedef {(place: number, change: (part: Part) => object) => void} Rewriter
 * @typedef {{key: string, message: number, step: number, reasoning: unknown[]}} Position
 */

/** @param {Message[]} messages */
export function readHistory(messages) {
  /** @type {Slot[]} */
  const slots = [];
  let overhead = 0;
  let inputTokens = 0;
  for (const [index, { info, parts }] of messages.entries()) {
    /** @type {Rewriter} */
    const rewrite = (place, change) => {
      const now = messages[index].parts;
      messages[index] = { info, parts: now.with(place, { ...now[place], ...change(now[place]) }) };
    };
    if (info.role === "user") {
      overhead += textBytes(parts.filter((part) => part.synthetic));
      slots.push(...input(`u${info.time.created}`, parts, index, rewrite));
    } else if (info.summary) {
      overhead += textBytes(parts);
    } else if (!info.error || info.error.name === "MessageAbortedError") {
      const own = step(`a${info.time.created}`, parts, index, rewrite);
      slots.push(...own.map((slot) => inStep(slot, messages, index)));
      const { input = 0, cache } = info.tokens ?? {};
      inputTokens = input + (cache?.read ?? 0) + (cache?.write ?? 0);
    }
  }
  // A summary can follow the steps that it kept, whose counts are of the history before it.
  const latest = messages.findLast(({ info }) => info.role === "assistant")?.info.id ?? "";
  const stale = messages.some(({ info }) => info.summary === true && info.id >= latest);
  return { slots, overhead, inputTokens: stale ? 0 : inputTokens };
}

/**
 * The user's own text. The host adds synthetic parts, such as reminders, and moves them.
 * @param {string} key
 * @param {Part[]} parts
 * @param {number} index
 * @param {Rewriter} rewrite
 * @returns {Slot[]}
 */
function input(key, parts, index, rewrite) {
  const own = parts.filter((part) => part.type === "text" && !part.synthetic && !part.ignored);
  if (own.length === 0) return [];
  const text = own.map((part) => part.text).join("\n");
  const media = parts.filter(({ mime }) => /^image\/|\/pdf$/.test(mime ?? "")).length;
  /** @type {Slot["write"]} */
  const write = (_part, note) =>
    rewrite(parts.indexOf(own[0]), (part) => ({ text: `${note}\n\n${part.text}` }));
  return [{ item: { kind: "user", key, text, message: index, step: index, media }, write }];
}

/**
 * @param {string} key
 * @param {Part[]} parts
 * @param {number} index
 * @param {Rewriter} rewrite
 */
function step(key, parts, index, rewrite) {
  const reasoning = parts.map(({ metadata }) => metadata);
  /** @type {Slot[]} */
  const slots = [];
  for (const [place, part] of parts.entries()) {
    const position = { key: `${key}.${place}`, message: index, step: index, reasoning };
    const { type, text = "" } = part;
    if (type === "tool") slots.push(...call(part, position, (change) => rewrite(place, change)));
    else if (type === "reasoning" || (type === "text" && text.trim())) {
      slots.push({
        item: { kind: type === "text" ? "reply" : "thinking", text, ...position },
        write: (_part, text) => rewrite(place, () => ({ text })),
      });
    }
  }
  return slots;
}

/**
 * @param {Part} part
 * @param {Position} position
 * @param {(change: (part: Part) => object) => void} rewrite
 * @returns {Slot[]}
 */
function call({ tool = "", state, metadata }, position, rewrite) {
  if (!state) return [];
  const cleared = Boolean(state.time?.compacted);
  const field = state.status === "error" ? "error" : "output";
  const interrupted = state.metadata?.interrupted || state[field] === undefined;
  const fixed = interrupted || metadata?.providerExecuted ? ["result"] : [];
  return [
    {
      item: {
        kind: "tool",
        text: state[field] ?? "",
        ...position,
        tool,
        arguments: JSON.stringify(state.input),
        failed: field === "error" || Boolean(state.metadata?.exit),
        media: state.attachments?.length ?? 0,
        fixed,
        dropped: cleared || undefined, // the host has pruned the result
      },
      write: (part, text) => {
        const change = part === "arguments" ? { input: JSON.parse(text) } : { [field]: text };
        rewrite((now) => ({ state: { ...now.state, ...change } }));
      },
    },
  ];
}

/**
 * The slot, able also to make the edits that concern its whole step.
 * @param {Slot} slot
 * @param {Message[]} messages
 * @param {number} index
 * @returns {Slot}
 */
function inStep({ item, write }, messages, index) {
  return {
    item,
    write: (part, text) => {
      const { info, parts } = messages[index];
      if (part === "signature") messages[index] = { info, parts: parts.map(withoutReasoning) };
      else if (part === "turn") {
        const id = `${info.id}-ctxkeep`;
        const said = [{ id, type: "text", text }];
        messages.splice(index + 1, 0, { info: { ...info, id, role: "user" }, parts: said });
      } else write(part, text);
    },
  };
}

/**
 * Reasoning becomes a type that the host does not send, so that the other parts keep their places.
 * @param {Part} part
 * @returns {Part}
 */
function withoutReasoning(part) {
  if (part.type === "reasoning") return { id: part.id, type: "snapshot" };
  return {
    ...part,
    metadata: part.metadata?.providerExecuted ? { providerExecuted: true } : undefined,
  };
}

/** @param {Part[]} parts */
function textBytes(parts) {
  return parts.reduce((sum, { text = "" }) => sum + Buffer.byteLength(text), 0);
}
