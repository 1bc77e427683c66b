// What holds for one input of a session: its model, and which of our tools its agent may use.

import { READ, RELEASE } from "./shared/tools.js";

/**
 * @import { Client, Info, Message, Rule } from "./host.js"
 * @typedef {object} Turn
 * @property {string} input the id of the user's message
 * @property {string[]} tools
 * @property {{model?: string, window?: number, maxTokens?: number, prices?: number[]}} route
 */

export class Turns {
  /** @type {Map<string, Turn>} by session */
  #turns = new Map();
  #client;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
  }

  /** @param {string} session */
  current(session) {
    return this.#turns.get(session);
  }

  /** The turn of the latest input. The host is asked once for each. @param {Message[]} messages */
  async follow(messages) {
    const inputs = messages.map(({ info }) => info).filter(({ role }) => role === "user");
    // After a compaction, the messages that it kept come later than its own.
    const input = inputs.reduce((latest, info) => (info.id > latest.id ? info : latest));
    const known = this.#turns.get(input.sessionID);
    if (known?.input === input.id) return known;
    const [tools, route] = await Promise.all([this.#tools(input), this.#route(input)]);
    const turn = { input: input.id, tools, route };
    this.#turns.set(input.sessionID, turn);
    return turn;
  }

  /** The window of the model that these messages were last sent to. @param {Message[]} messages */
  async windowOf(messages) {
    const input = messages.findLast(({ info }) => info.role === "user")?.info;
    const known = this.#turns.get(messages[0].info.sessionID)?.route;
    return (known ?? (input && (await this.#route(input))))?.window;
  }

  /** @param {Info} input */
  async #tools({ agent, sessionID, tools }) {
    const [agents, session] = await Promise.all([
      this.#client.app.agents(),
      this.#client.session.get({ path: { id: sessionID } }),
    ]);
    const own = agents.data?.find(({ name }) => name === agent)?.permission;
    if (!own) throw new Error(`the host does not say what the agent ${agent} may do`);
    const rules = [...own, ...(session.data?.permission ?? [])];
    return [READ, RELEASE].filter((tool) => tools?.[tool] !== false && !isDenied(tool, rules));
  }

  /** @param {Info} input */
  async #route({ model: chosen }) {
    const { data } = await this.#client.config.providers();
    const provider = data?.providers.find(({ id }) => id === chosen?.providerID);
    const model = provider?.models[chosen?.modelID ?? ""];
    if (!model) return { model: chosen?.modelID };
    const { context, input, output } = model.limit;
    const prices = model.cost && [model.cost.input, model.cost.cache.read, model.cost.cache.write];
    return { model: model.api.id, window: input || context, maxTokens: output, prices };
  }
}

/**
 * The last rule that matches decides, as in the host.
 * @param {string} tool
 * @param {Rule[]} rules
 */
function isDenied(tool, rules) {
  const rule = rules.findLast(
    ({ permission, pattern }) => pattern === "*" && matches(permission, tool),
  );
  return rule?.action === "deny";
}

/**
 * @param {string} wildcard
 * @param {string} name
 */
function matches(wildcard, name) {
  const literal = wildcard.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${literal.replaceAll("*", ".*").replaceAll("?", ".")}$`).test(name);
}
