import path from "node:path";
import { type BuiltinName, FILESYSTEM, FILESYSTEM_TOOLS } from "../catalog/tools.js";
import type { AgentFile } from "../generated/agent-file.js";
import { mapValues, unique } from "../util/json.js";
import { resolveAction } from "./actions.js";
import type { CommonConfig, McpConfig, ModelAgentConfig, Route, SandboxConfig, Written } from "./agent-config.js";
import { SELF } from "./agent-config.js";
import type { Reader } from "./reader.js";
import type { Node } from "./yaml/node.js";

function resolveRoute({ provider = {}, model = {} }: Pick<AgentFile, "provider" | "model">): Route {
  return {
    provider: { name: "", retries: 5, idle_timeout: "10m", ...(typeof provider === "string" ? { name: provider } : provider) },
    model: { id: "", ...(typeof model === "string" ? { id: model } : model) },
  };
}

/** A fallback with the same provider and model inherits the price, unless it has its own. */
function inheritPrice(fallback: Route, first: Route): Route {
  const { price } = first.model;
  const isSame = fallback.provider.name === first.provider.name && fallback.model.id === first.model.id;
  return isSame && price && !fallback.model.price ? { ...fallback, model: { ...fallback.model, price } } : fallback;
}

function resolveTool(tool: Written<"tools">[number]): ModelAgentConfig["tools"] {
  if (typeof tool !== "string") return [{ ...tool, parameters: { type: "object", ...tool.parameters } }];
  return tool === FILESYSTEM ? [...FILESYSTEM_TOOLS] : [tool as BuiltinName];
}

/** The `oauth` of .mcp.json becomes `auth`, so that nothing else needs to know it. */
function resolveServer({ oauth, ...server }: Written<"mcp">[string]): McpConfig {
  const { clientId: client_id, callbackPort: callback_port } = oauth ?? {};
  const auth = { ...(client_id && { client_id }), ...(callback_port && { callback_port }) };
  return { ...server, ...(oauth && { auth }), timeout: server.timeout ?? "2m" };
}

/** In .gitignore, `./a` would match nothing. */
const resolvePatterns = (patterns: string[] = []): string[] => patterns.map((pattern) => pattern.replace(/^(!?)\.\//, "$1/"));
const resolveHosts = (hosts: string[]): string[] => unique(hosts.map((host) => host.toLowerCase()));

function resolveSandbox({ network = false, ...written }: Written<"sandbox">, tree: Node, reader: Reader): SandboxConfig {
  const paths = (key: string): string[] => unique(tree.itemsAt("sandbox", key).map((item) => reader.resolveNodePath(item)));
  return {
    root: paths("root")[0] ?? reader.where.cwd,
    isolation: written.isolation ?? "required",
    read_only: written.read_only ?? false,
    read: paths("read"),
    write: paths("write"),
    hide: resolvePatterns(written.hide),
    protect: resolvePatterns(written.protect),
    network: Array.isArray(network) ? network.length > 0 && resolveHosts(network) : network,
    env: written.env ?? [],
    credentials: mapValues(written.credentials ?? {}, resolveHosts),
    timeout: written.timeout ?? "60s",
  };
}

/** Fills in the defaults of the keys that both kinds of file have. `written` is the value of `tree`, which is valid. */
export function resolveCommonKeys(file: string, written: AgentFile, tree: Node, reader: Reader): CommonConfig {
  return {
    name: written.name ?? path.parse(file).name,
    description: written.description,
    task: written.task,
    inputs: mapValues(written.inputs ?? {}, (input) => ({ type: "string", ...input })),
    actions: mapValues(written.actions ?? {}, resolveAction),
    sandbox: resolveSandbox(written.sandbox ?? {}, tree, reader),
    permissions: { deny: [], ask: [], allow: [], ...written.permissions },
    limits: { turns: 100, attempts: 3, ...written.limits },
    checkpoints: written.checkpoints,
    notify: (written.notify ?? []).map((entry) => ({ when: ["waiting", "failed", "limit"], headers: {}, ...entry })),
  };
}

type ModelKeys = Omit<ModelAgentConfig, keyof CommonConfig | "system_prompt">;

export function resolveModelKeys(written: AgentFile, tree: Node, reader: Reader): ModelKeys {
  const { compaction } = written;
  const route = resolveRoute(written);
  return {
    provider: route.provider,
    model: route.model,
    fallback: (written.fallback ?? []).map((fallback) => inheritPrice(resolveRoute(fallback), route)),
    agents_md: written.agents_md ?? false,
    tools: unique(written.tools?.flatMap(resolveTool) ?? []),
    mcp: mapValues(written.mcp ?? {}, resolveServer),
    skills: tree.itemsAt("skills").map((item) => reader.resolveNodePath(item)),
    agents: unique(tree.itemsAt("agents").map((item) => (item.value === SELF ? SELF : reader.resolveNodePath(item)))),
    hooks: { before_tool: [], after_tool: [], ...written.hooks },
    output: written.output,
    checks: (written.checks ?? []).map((check) => ({ timeout: "10m", ...(typeof check === "string" ? { run: check } : check) })),
    compaction: compaction !== false && { strategy: "summary", at: 0.8, ...(compaction !== true && compaction) },
  };
}
