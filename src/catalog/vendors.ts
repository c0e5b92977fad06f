export const APIS = ["chat", "responses", "messages"] as const;
export type Api = (typeof APIS)[number];

export interface Vendor {
  /** A cloud's `baseUrl` is only the form of its address: see `clouds.ts`. */
  baseUrl: string;
  cloud?: "azure" | "bedrock" | "vertex";
  /** The protocol at the vendor's own endpoint, and at any other if that differs. */
  api: Api;
  apiElsewhere?: Api;
  keyVariable?: string;
  urlVariable: string;
  /** The vendor's name in the catalogue of prices. */
  catalogId?: string;
  /** Whether the vendor refuses a history that holds reasoning. */
  refusesReasoning?: boolean;
  /** The fields that turn thinking off over Chat Completions, if `reasoning_effort` does not. */
  thinkingOff?: object;
  /** The format that the vendor requires for call ids, if any. */
  callId?: RegExp;
  /** The models whose prompts the vendor caches only if a request asks for that. */
  cachesOnRequest?: RegExp;
}

function chat(prefix: string, baseUrl: string, more: Partial<Vendor> = {}): Vendor {
  return { baseUrl, api: "chat", keyVariable: `${prefix}_API_KEY`, urlVariable: `${prefix}_BASE_URL`, ...more };
}

const THINKING_DISABLED = { thinkingOff: { thinking: { type: "disabled" } } };
const QWEN = { keyVariable: "DASHSCOPE_API_KEY", thinkingOff: { enable_thinking: false } };

/** A new compatible vendor is a row here and a name in `schemas/agent.schema.json`. */
export const VENDORS: Readonly<Record<string, Vendor>> = {
  anthropic: chat("ANTHROPIC", "https://api.anthropic.com", { api: "messages", catalogId: "anthropic" }),
  openai: chat("OPENAI", "https://api.openai.com/v1", { api: "responses", apiElsewhere: "chat", catalogId: "openai" }),
  deepseek: chat("DEEPSEEK", "https://api.deepseek.com/v1", { catalogId: "deepseek", ...THINKING_DISABLED }),
  openrouter: chat("OPENROUTER", "https://openrouter.ai/api/v1", { catalogId: "openrouter", cachesOnRequest: /^~?anthropic\// }),
  gemini: chat("GEMINI", "https://generativelanguage.googleapis.com/v1beta/openai", { catalogId: "google" }),
  groq: chat("GROQ", "https://api.groq.com/openai/v1", { catalogId: "groq", refusesReasoning: true }),
  mistral: chat("MISTRAL", "https://api.mistral.ai/v1", {
    catalogId: "mistral",
    refusesReasoning: true,
    callId: /^[a-zA-Z0-9]{9}$/,
  }),
  xai: chat("XAI", "https://api.x.ai/v1", { catalogId: "x-ai" }),
  moonshot: chat("MOONSHOT", "https://api.moonshot.ai/v1", { catalogId: "moonshotai", ...THINKING_DISABLED }),
  "moonshot-cn": chat("MOONSHOT", "https://api.moonshot.cn/v1", THINKING_DISABLED),
  qwen: chat("QWEN", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", QWEN),
  "qwen-cn": chat("QWEN", "https://dashscope.aliyuncs.com/compatible-mode/v1", QWEN),
  minimax: chat("MINIMAX", "https://api.minimax.io/v1", { catalogId: "minimax" }),
  "minimax-cn": chat("MINIMAX", "https://api.minimaxi.com/v1"),
  ollama: chat("OLLAMA", "http://localhost:11434/v1", { keyVariable: undefined }),
  llamacpp: chat("LLAMACPP", "http://localhost:8080/v1", { keyVariable: undefined }),
  azure: chat("AZURE_OPENAI", "https://RESOURCE.openai.azure.com/openai/v1", {
    cloud: "azure",
    api: "responses",
    urlVariable: "AZURE_OPENAI_ENDPOINT",
    catalogId: "azure",
  }),
  bedrock: chat("BEDROCK", "https://bedrock-mantle.REGION.api.aws/anthropic", {
    cloud: "bedrock",
    api: "messages",
    keyVariable: "AWS_BEARER_TOKEN_BEDROCK",
    catalogId: "aws",
  }),
  vertex: chat("VERTEX", "https://REGION-aiplatform.googleapis.com/v1", {
    cloud: "vertex",
    api: "messages",
    keyVariable: undefined,
    catalogId: "google",
  }),
};

/** The provider that needs no server. */
export const ECHO = "echo";
export const PROVIDER_NAMES = [...Object.keys(VENDORS), ECHO];
export const KEY_VARIABLES = [...new Set(Object.values(VENDORS).flatMap((vendor) => vendor.keyVariable ?? []))];
/** Requests to Bedrock are signed with variables, and these are the secret ones. */
export const AWS_SECRET_VARIABLES = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

export const findVendor = (name: string): Vendor | undefined => (Object.hasOwn(VENDORS, name) ? VENDORS[name] : undefined);

export function isOwnEndpoint(vendor: Vendor, baseUrl: string): boolean {
  return URL.canParse(baseUrl) && new URL(baseUrl).origin === new URL(vendor.baseUrl).origin;
}

export function defaultApi(vendor: Vendor, baseUrl = vendor.baseUrl): Api {
  if (vendor.cloud === "azure" && /[^/]\/anthropic(\/|$)/.test(baseUrl)) return "messages";
  return isOwnEndpoint(vendor, baseUrl) ? vendor.api : (vendor.apiElsewhere ?? vendor.api);
}

/** Returns the version in a Claude model's id, such as 4.5. Other ids give NaN, which fails every comparison. */
export function readClaudeVersion(id: string): number {
  const [, major, minor = 0] = /claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?/i.exec(id) ?? [];
  return Number(`${major}.${minor}`);
}
