// The parts of pi 1.11.0 that the plugin uses.

export interface Block {
  type: string;
  text?: string;
  thinking?: string;
  redacted?: boolean;
  textSignature?: string;
  thinkingSignature?: string;
  thoughtSignature?: string;
  id?: string;
  name?: string;
  arguments?: object;
}

export interface Message {
  role: string;
  timestamp: number;
  content: string | Block[];
  provider?: string;
  model?: string;
  stopReason?: string;
  usage?: { input: number; cacheRead: number; cacheWrite: number; cacheWrite1h?: number };
  toolCallId?: string;
  toolName?: string;
  isError?: boolean;
  excludeFromContext?: boolean;
  summary?: string;
  command?: string;
  output?: string;
}

export interface Model {
  id: string;
  provider: string;
  api: string;
  contextWindow?: number;
  cost?: { input: number; cacheRead: number; cacheWrite: number };
  /** A level that is null cannot be chosen. */
  thinkingLevelMap?: { off?: string | null };
}

export interface Entry {
  type: string;
  id: string;
  message?: Message;
  firstKeptEntryId?: string;
  tokensBefore?: number;
  details?: { ctxkeep?: boolean };
  timestamp: string;
  kind?: string;
}

export interface Context {
  cwd: string;
  hasUI: boolean;
  model?: Model;
  signal?: AbortSignal;
  ui: { notify(text: string, level: "info" | "warning"): void };
  sessionManager: {
    getSessionId(): string;
    getBranch(): Entry[];
    buildSessionProjection(): { messages: Message[] };
  };
  modelRegistry: {
    find(provider: string, id: string): Model | undefined;
    streamSimple(
      model: Model,
      request: { messages: Message[] },
      options: object,
    ): { result(): Promise<Message & { content: Block[] }> };
  };
}

interface Details {
  fullOutputPath?: string;
}

export interface Events {
  session_start: object;
  session_shutdown: object;
  session_before_compact: {
    preparation: {
      messagesToSummarize: Message[];
      turnPrefixMessages: Message[];
      previousSummary?: string;
      tokensBefore: number;
      settings: { reserveTokens: number };
    };
    branchEntries: Entry[];
    customInstructions?: string;
    reason: "manual" | "threshold" | "overflow";
    signal: AbortSignal;
  };
  session_compact: { compactionEntry: Entry; fromExtension: boolean };
  context_with_system: { messages: Message[] };
  tool_execution_update: { toolCallId: string; partialResult?: { details?: Details } };
  tool_result: {
    toolName: string;
    toolCallId: string;
    parentToolCallId?: string;
    input: unknown;
    content: Block[];
    details?: Details;
    structuredContent?: unknown;
    isError: boolean;
  };
}

export interface Api {
  on<Name extends keyof Events>(
    name: Name,
    handler: (event: Events[Name], ctx: Context) => unknown,
  ): void;
  registerCommand(
    name: string,
    command: { description: string; handler(args: string, ctx: Context): Promise<void> },
  ): void;
  registerTool(tool: object): void;
  getActiveTools(): string[];
}
