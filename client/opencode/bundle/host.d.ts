// The parts of OpenCode 1.19.5 that the plugin uses.

export interface Part {
  id: string;
  type: string;
  text?: string;
  synthetic?: boolean;
  ignored?: boolean;
  mime?: string;
  tool?: string;
  metadata?: { providerExecuted?: boolean };
  state?: {
    status: string;
    input: object;
    output?: string;
    error?: string;
    attachments?: object[];
    metadata?: Metadata;
    time?: { compacted?: number };
  };
}

export interface Info {
  id: string;
  sessionID: string;
  role: "user" | "assistant";
  agent: string;
  time: { created: number };
  model?: { providerID: string; modelID: string };
  tools?: Record<string, boolean>;
  /** On an assistant's message: it is a compaction's summary. */
  summary?: unknown;
  error?: { name: string };
  tokens?: { input: number; cache: { read: number; write: number } };
}

export interface Message {
  info: Info;
  parts: Part[];
}

export interface Metadata {
  exit?: number | null;
  outputPath?: string;
  truncated?: boolean;
  interrupted?: boolean;
  output?: string;
  answer?: string;
}

/** An MCP tool has `content`, and any other has `output`. */
export interface Output {
  output?: string;
  metadata?: Metadata;
  content?: { type: string; text?: string }[];
  isError?: boolean;
}

export interface Call {
  tool: string;
  callID: string;
  sessionID: string;
  args: unknown;
}

export interface ToolContext {
  sessionID: string;
  abort: AbortSignal;
  ask(request: object): Promise<void>;
}

export interface Rule {
  permission: string;
  pattern: string;
  action: string;
}

interface Model {
  api: { id: string };
  limit: { context: number; input?: number; output: number };
  cost?: { input: number; cache: { read: number; write: number } };
}

type Reply<Data> = Promise<{ data?: Data }>;

export interface Client {
  app: {
    agents(): Reply<{ name: string; permission: Rule[] }[]>;
    log(request: object): Reply<true>;
  };
  config: {
    providers(): Reply<{
      providers: { id: string; models: Record<string, Model> }[];
    }>;
  };
  session: {
    get(request: { path: { id: string } }): Reply<{ parentID?: string; permission?: Rule[] }>;
    messages(request: { path: { id: string } }): Reply<Message[]>;
  };
  tui: { showToast(request: object): Reply<true> };
}
