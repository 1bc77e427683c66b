// The parts of DeepSeek Harness 0.2.1-rc.2 that the plugin uses.

export interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  arguments?: string;
}

export interface Message {
  id: string;
  role: string;
  content: Block[];
  source: { kind: string; anchor?: string; replayState?: unknown };
  toolCallId?: string;
  isError?: boolean;
}

export interface Usage {
  /** Without the cached ones. */
  inputTokens?: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
}

export interface Event {
  type: string;
  seq: number;
  /** A user message is the data itself; the others wrap theirs. */
  data: Message & { message?: Message; usage?: Usage };
  surfaceOp?: "append" | object;
  sourceEventSeqs?: number[];
}

export interface Route {
  provider: string;
  model: string;
  maxTokens?: number;
}

export interface Session {
  id: string;
  seq: number;
  header: { cwd?: string; parentSession?: string };
  surface: { nodes: number[] };
  eventAt(seq: number): Event;
  append(type: string, data: object, placement?: object): Event;
  requestHeader(): { config: Route; tools?: object[] } | undefined;
  requestContext(): { contextWindow?: number } | undefined;
}

export interface Agent {
  id: string;
  session: Session;
  options: Route;
}

export interface Execution {
  name: string;
  arguments: unknown;
  signal: AbortSignal;
  agent?: Agent;
  parent?: unknown;
}

export interface Result {
  content: Block[];
  isError: boolean;
  value?: unknown;
}

export type Verdict =
  { kind: "accept"; content?: Block[]; value?: unknown } | { kind: "block"; feedback: Block[] };

export interface Step {
  agent: Agent;
  messages: Message[];
  step: number;
  signal: AbortSignal;
}

export type Entry = { kind: "enter"; messages: Message[] } | { kind: "reject" };

export interface Policy {
  mode: "read-only" | "workspace-write" | "danger-full-access";
  workspaceRoot: string;
}

interface Services {
  jobs: { get(id: string, owner?: string): { output: { spillPaths?: string[] } } };
  launchEnvironment: { get(name: string): { source: string } | undefined };
  sandbox: {
    confine(
      argv: string[],
      policy: Policy,
      signal: AbortSignal,
    ): Promise<{ argv: string[]; denialSignatures: string[] }>;
  };
  sandboxPolicy: { resolve(scope: { session?: Session }): Policy };
  sessions: { get(id: string): Session | undefined };
  shellEnv: { collect(exec: Execution): Record<string, string> };
  tokenMeter: { estimateMessage(message: Message): number };
  workingDirectory: { ensure(agent: Agent, signal: AbortSignal): Promise<string> };
}

export interface Context {
  tools: { register(tool: object): void; get(name: string, agent?: Agent): object | undefined };
  llm: {
    resolveModelInfo(
      provider: string,
      model: string,
      signal: AbortSignal,
    ): Promise<{ reasoning?: { efforts: { id: string }[] } }>;
    stream(
      request: object,
    ): AsyncIterable<{ type: string; text?: string; reason?: { kind: string } }>;
  };
  get<Name extends keyof Services>(name: Name): Services[Name] | undefined;
  effect(start: () => () => Promise<void>): void;
  on(
    event: "tools/post-execute",
    listener: (exec: Execution, result: Result, next: () => Promise<Verdict>) => Promise<Verdict>,
  ): void;
  on(
    event: "agent/pre-step",
    listener: (step: Step, next: () => Promise<Entry>) => Promise<Entry>,
    options: { prepend: boolean },
  ): void;
}
