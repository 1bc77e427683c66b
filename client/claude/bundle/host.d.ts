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
  };
  session: { id(): Promise<string>; cwd(): Promise<string> };
  ui: { log(text: string, options: { to: "debug" }): unknown };
}

export interface Call {
  tool: string;
  tool_use_id: string;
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
  content?: string | Block[];
}

export interface Message {
  role: string;
  text: string;
  toolUses: object[];
  toolResults?: { text: string }[];
}

interface Events {
  "session.start": [{ cwd: string }, unknown];
  "session.append": [{ message: { content: Block[] } }, unknown];
  "session.compact": [{ messages: Message[] }, { messages?: Message[] }];
  "tool.call": [Call, Outcome];
  "tool.check": [{ tool: string }, { decision: string; rule?: string; hook?: string }];
  "tool.list": [object, { value?: object[] }];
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
