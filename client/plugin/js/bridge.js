// The Python process: started on first use, replaced when it dies or hangs.
// ctxkeep/plugin/channel.py describes the messages.

import { spawn } from "node:child_process";
import { parse } from "node:path";
import { createInterface } from "node:readline";
import { contract } from "./contract.js";

/**
 * @import { Launch } from "./launch.js"
 * @typedef {(question: any) => Promise<unknown>} Answerer
 * @typedef {object} Options
 * @property {AbortSignal} signal
 * @property {Answerer} [answer] replies to what Python asks while it works on this request
 * @property {boolean} [optional] the turn can do without it, and must not wait for a sick bridge
 * @typedef {object} Pending
 * @property {(result: any) => void} resolve
 * @property {(error: unknown) => void} reject
 * @property {Options} options
 */

/** For a call that the host gives no way to cancel. */
export const NEVER = new AbortController().signal;

// Time is counted in ticks of the host's own loop, so a suspended laptop kills nothing.
const TICK_MS = 250;
const HUNG = 20;
const SLOW_START = 24;
const FAILED_START = 120;
const REST_MS = 30_000;
const GOODBYE_MS = 800;

/** @type {Set<string>} */
const warned = new Set();
/** Standard output may carry the host's protocol. @type {(text: string) => void} */
let show = (text) => process.stderr.write(`${text}\n`);

/** @param {unknown} error */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}

/** Tells the user of a fault, once. @param {unknown} error */
export function warn(error) {
  const text = `ctxkeep: ${reason(error)}`;
  if (warned.has(text)) return;
  warned.add(text);
  try {
    show(text);
  } catch {
    // The host's display is gone, and a hook must not throw.
  }
}

/** For a host that draws on the terminal. @param {(text: string) => void} display */
export function showWarningsWith(display) {
  show = display;
}

export class Bridge {
  /** @type {BridgeProcess | undefined} */
  #child;
  #closed = false;
  #launch;
  #row;

  /**
   * @param {Launch} launch
   * @param {Record<string, unknown>} [row] settings that the host keeps for the plugin
   */
  constructor(launch, row = {}) {
    this.#launch = launch;
    this.#row = row;
  }

  /**
   * Sent at most once. Settles when the signal fires, whatever Python does.
   * @param {object} request
   * @param {Options} options
   * @returns {Promise<any>}
   */
  async request(request, options) {
    options.signal.throwIfAborted();
    if (this.#closed) throw new Error("the plugin was unloaded");
    if (!this.#child || (this.#child.failure && !(options.optional && this.#child.resting))) {
      this.#child = new BridgeProcess(this.#launch, this.#row);
    }
    return this.#child.request(request, options);
  }

  /** Lets Python start while the model thinks. @param {AbortSignal} signal */
  warm(signal) {
    this.request({ type: "warm" }, { signal, optional: true }).catch(() => {});
  }

  async close() {
    this.#closed = true;
    await this.#child?.close();
  }
}

class BridgeProcess {
  /** @type {Error | undefined} */
  failure;
  /** @type {Map<number, Pending>} */
  #pending = new Map();
  #lastId = 0;
  #ready = false;
  #silence = 0;
  #restUntil = 0;
  #complaint = "";
  #process;
  #watch;
  #ended;

  /**
   * @param {Launch} launch
   * @param {Record<string, unknown>} row
   */
  constructor({ host, program, args, env }, row) {
    const folder = process.cwd();
    // Away from the project, where a program could be planted, and from the terminal's Ctrl-C.
    const apart = { cwd: parse(folder).root, detached: process.platform !== "win32" };
    const child = spawn(program, args, { env, windowsHide: true, ...apart });
    this.#process = child;
    this.#ended = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
    child.on("error", (error) => this.#fail(`${error.message}; run \`ctxkeep ${host} install\``));
    child.on("close", (code, signal) => this.#fail(this.#complaint || `exit ${signal ?? code}`));
    child.stdin.on("error", () => {}); // "close" follows, and knows more
    createInterface(child.stdout).on("line", (line) => this.#receive(line));
    createInterface(child.stderr).on("line", (line) => {
      this.#complaint = line.trim().slice(0, 500) || this.#complaint;
    });
    this.#watch = setInterval(() => this.#tick(), TICK_MS).unref();
    this.#send({ protocol: contract.protocol, folder, row });
  }

  /** One that never started is not tried again at every step. */
  get resting() {
    return performance.now() < this.#restUntil;
  }

  /**
   * @param {object} request
   * @param {Options} options
   */
  async request(request, options) {
    if (this.failure) throw this.failure;
    if (options.optional && this.#slow) throw new Error("the bridge is slow to start");
    const id = ++this.#lastId;
    const abort = () => this.#abandon(id, options.signal.reason);
    options.signal.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, { resolve, reject, options });
        this.#send({ id, request });
      });
    } finally {
      this.#pending.delete(id);
      options.signal.removeEventListener("abort", abort);
    }
  }

  async close() {
    this.failure ??= new Error("the plugin was unloaded");
    this.#process.stdin.end();
    const timer = setTimeout(() => this.#process.kill("SIGKILL"), GOODBYE_MS);
    await this.#ended;
    clearTimeout(timer);
  }

  get #slow() {
    return !this.#ready && this.#silence > SLOW_START;
  }

  /** @param {object} message */
  #send(message) {
    this.#process.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** @param {string} line */
  #receive(line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return; // a launcher's greeting
    }
    this.#ready = true;
    this.#silence = 0;
    const pending = this.#pending.get(message?.id);
    if (!pending) return;
    if ("question" in message) {
      pending.options.answer?.(message.question).then(
        (answer) => this.#send({ id: message.id, answer }),
        (error) => this.#send({ id: message.id, refusal: reason(error) }),
      );
    } else if ("error" in message) pending.reject(new Error(message.error));
    else pending.resolve(message.result);
  }

  #tick() {
    this.#silence += 1;
    if (this.#silence > (this.#ready ? HUNG : FAILED_START)) this.#fail("it does not answer");
    if (!this.#slow) return;
    for (const [id, { options }] of this.#pending) {
      if (options.optional) this.#abandon(id, new Error("the bridge is slow to start"));
    }
  }

  /**
   * @param {number} id
   * @param {unknown} error
   */
  #abandon(id, error) {
    this.#send({ id, cancel: true });
    this.#pending.get(id)?.reject(error);
  }

  /** @param {string} why */
  #fail(why) {
    clearInterval(this.#watch);
    this.#process.kill("SIGKILL");
    if (!this.failure) {
      this.failure = new Error(
        this.#ready
          ? `the bridge stopped (${why}); the outcome of a call under way is unknown`
          : `the bridge cannot start: ${why}`,
      );
      if (!this.#ready) this.#restUntil = performance.now() + REST_MS;
      warn(this.failure);
    }
    for (const { reject } of this.#pending.values()) reject(this.failure);
  }
}
