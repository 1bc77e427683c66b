// The part of Claude Code's interface for plugins that ctxkeep uses.

export interface Engine {
  plugin: { root: string };
  env: {
    get(name: string): Promise<string | undefined>;
    set(name: string, value: string | undefined): Promise<unknown>;
  };
  fs: {
    read(path: string): Promise<string>;
    write(path: string, text: string): Promise<void>;
    exists(path: string): Promise<boolean>;
    list(path: string): Promise<{ name: string }[]>;
    remove(path: string): Promise<void>;
  };
  process: {
    run(
      argv: string[],
      options?: { stdin?: string; timeoutMs?: number; sandbox?: true },
    ): Promise<{ exitCode: number; stdout: string; stderr: string }>;
    open(request: { argv: string[] }): Promise<{ token: unknown }>;
    send(request: { token: unknown; text: string }): Promise<void>;
    read(request: { token: unknown }): Promise<{ stream?: string; text?: string; exit?: object }>;
    end(request: { token: unknown }): Promise<void>;
    close(request: { token: unknown }): Promise<void>;
  };
  command: { register(command: { name: string; description: string }): Promise<unknown> };
  clock: { after(ms: number, run: () => unknown): { cancel(): void } };
  session: {
    id(): Promise<string>;
    cwd(): Promise<string>;
    info(): Promise<{ transcriptPath: string }>;
    model(): Promise<string>;
    turns(): Promise<number>;
    append(row: { message: object; agentId?: string }): Promise<unknown>;
    version(): Promise<{ version: string }>;
    messages(which: {
      agentId?: string;
      last?: number;
      after?: string;
    }): Promise<Message[] | { deny: string }>;
    usage(which?: {
      breakdown: "summary";
    }): Promise<{ context: { tokens?: number; breakdown: Breakdown }; promptCache?: PromptCache }>;
  };
  settings: { read(): Promise<{ hooks?: object; enabledPlugins?: object }> };
  state: {
    get(name: { plugin: string; key: string }): Promise<{ value: unknown }>;
    set(name: { plugin: string; key: string }, value: unknown, options: object): Promise<unknown>;
  };
  tool: { list(): Promise<{ name: string }[]> };
  ui: {
    resolve(event: object): { Box: unknown };
    log(text: string, options?: { to: "debug" }): unknown;
  };
}

export interface PromptCache {
  ttl: "5m" | "1h";
  /** In milliseconds; absent if nothing is cached. */
  expiresAt?: number;
}

export interface Append {
  uuid: string;
  agentId?: string;
  message: { role?: string; content: Block[] };
}

interface Breakdown {
  categories: { id: string; kind: string; tokens: number }[];
  messageBreakdown?: { attachmentsByType: { name: string; tokens: number }[] };
  autoCompactThreshold?: number;
  isAutoCompactEnabled: boolean;
  rawMaxTokens: number;
}

export interface Call {
  tool: string;
  tool_use_id: string;
  agentId?: string;
  [argument: string]: unknown;
}

export interface Outcome {
  text?: string;
  isError?: true;
  // biome-ignore lint/suspicious/noExplicitAny: each tool has a record of its own
  result?: any;
  deny?: string;
}

export interface Block {
  type: string;
  text?: string;
  tool_use_id?: string;
  is_error?: boolean;
  content?: string | Block[];
}

export interface Message {
  role: string;
  text: string;
  toolUses: { tool_use_id: string; tool: string; input: object }[];
  toolResults?: { tool_use_id: string; text: string; isError?: boolean }[];
  /** A row's id: the first in a compaction, the second elsewhere. */
  handle?: string;
  uuid?: string;
}

export interface Compaction {
  trigger: "manual" | "auto" | "plugin" | "precompute";
  agentId?: string;
  instructions?: string;
  messages: Message[];
}

export interface Compacted {
  messages?: Message[];
  tokensBefore?: number;
  tokensAfter?: number;
  skip?: string;
}

interface Events {
  "session.start": [{ cwd: string }, unknown];
  "command.run": [{ command: string }, { text?: string; isTextDisplayOnly?: boolean }];
  "session.append": [Append, unknown];
  "prompt.submit": [{ text: string; turnId?: string; command?: object }, { drop?: string }];
  "turn.complete": [{ agentId?: string }, unknown];
  "tool.describe": [{ tool: string }, { description: string; isDeferred?: boolean }];
  "session.compact": [Compaction, Compacted];
  "tool.offer": [{ agentId?: string }, { isOffered: boolean }];
  "tool.call": [Call, Outcome];
  "tool.check": [{ tool: string }, { decision: string; rule?: string; hook?: string }];
  "tool.list": [object, { value?: object[] }];
  "ui.render": [{ props: { text: string } }, unknown];
  "tool.run": [Call, Outcome];
}

type Hook<Name extends keyof Events> = (
  $: Engine,
  event: Events[Name][0],
  next: (event: Events[Name][0]) => Promise<Events[Name][1]>,
) => Promise<Events[Name][1]>;

export interface On {
  <Name extends keyof Events>(name: Name, hook: Hook<Name>): void;
  <Name extends keyof Events>(name: Name, matcher: object, hook: Hook<Name>): void;
}

declare global {
  /** Makes an element to draw. */
  function h(type: unknown, props: object): Promise<unknown>;
}
