import { type BuiltinName, getAccess } from "../catalog/tools.js";
import type { Isolation } from "../core/events.js";
import type { Skill } from "../core/skill.js";
import type { Access } from "../core/tool.js";
import type { AgentFile } from "../generated/agent-file.js";
import type { Network } from "../net/hosts.js";
import type { Duration } from "../util/duration.js";
import { type JsonObject, unique } from "../util/json.js";
import type { Finding } from "./diagnostic.js";
import { listSteps, type Step } from "./steps.js";
import type { Node } from "./yaml/node.js";

type Written<Key extends keyof AgentFile> = Exclude<AgentFile[Key], string | boolean | undefined>;
type With<Type, Keys extends keyof Type> = Type & Required<Pick<Type, Keys>>;

export type ProviderConfig = With<Written<"provider">, "name" | "retries" | "idle_timeout">;
export type ModelConfig = With<Written<"model">, "id">;
export type InputValue = string | number | boolean;
export type InputConfig = With<Written<"inputs">[string], "type">;
export type McpConfig = With<Written<"mcp">[string], "timeout">;
export type CommandToolConfig = With<Exclude<Written<"tools">[number], string>, "parameters">;
export type HookConfig = NonNullable<Written<"hooks">["before_tool"]>[number];

export interface PromptPart {
  text: string;
  if?: string;
}

export interface Route {
  provider: ProviderConfig;
  model: ModelConfig;
}

export interface SandboxConfig {
  root: string;
  isolation: Isolation;
  read_only: boolean;
  read: string[];
  write: string[];
  hide: string[];
  protect: string[];
  network: Network;
  env: string[];
  /** The hosts of each variable. */
  credentials: Record<string, string[]>;
  timeout: Duration;
}

/**
 * A normalized agent file: bases merged, defaults filled in, paths absolute and prompt files read.
 * It still contains expressions: until `fillVariables` has run, any value of a provider, model or server may be one.
 */
export interface AgentConfig extends Route {
  name: string;
  description?: string;
  fallback: Route[];
  /** With all its parts, whatever their conditions. */
  system_prompt: string;
  /** Only if a part of the prompt has a condition. */
  prompt_parts?: PromptPart[];
  agents_md: boolean;
  task?: string;
  inputs: Record<string, InputConfig>;
  tools: (BuiltinName | CommandToolConfig)[];
  mcp: Record<string, McpConfig>;
  skills: string[];
  agents: string[];
  sandbox: SandboxConfig;
  permissions: With<Written<"permissions">, "deny" | "ask" | "allow">;
  hooks: Required<Written<"hooks">>;
  output?: JsonObject;
  checks: { run: string; timeout: Duration }[];
  limits: With<Written<"limits">, "turns" | "attempts">;
  /** Undefined leaves it to the front end. */
  checkpoints?: boolean;
  compaction: Required<Written<"compaction">> | false;
  /** Only a workflow has steps. Its keys about a model are at their defaults, and are not used. */
  steps?: Step[];
  result?: unknown;
}

export const SELF = "self";

/** An agent with all that its file refers to. */
export interface AgentDefinition {
  file: string;
  config: AgentConfig;
  skills: Skill[];
  /** Without `self`. Those of a workflow are the agents of its steps. */
  subAgents: AgentDefinition[];
  /** The folder that each MCP server starts in: that of the file which names its command. */
  mcpFolders: Record<string, string>;
  /** The same for the key command of the model, and of each fallback. */
  keyCommandFolders: string[];
  /** The folder of the file in which each script is written, in the order of `listScriptConfigs`. */
  scriptFolders: string[];
  /** The missing folders where a package would be found before one that an `npm:` path names. */
  nearerPackages: string[];
  /** The agent, base and prompt files. */
  sources: string[];
  /** The merged files, for the positions of values. */
  tree: Node;
  /** The original root, if `sandbox.root` is a copy. */
  copiedFrom?: string;
  /** Where `read` and `write` led before the root was replaced by a copy. */
  originalPaths?: Record<"read" | "write", string[]>;
  /** The policies whose limits and rules have been added. */
  policyFiles?: string[];
  /** Warnings to show when the agent runs. */
  warnings: Finding[];
}

/** The agent and all that it can reach through `agents`, each once. */
export function listAgentTree(agent: AgentDefinition, seen = new Set<AgentDefinition>()): AgentDefinition[] {
  if (seen.has(agent)) return [];
  seen.add(agent);
  return [agent, ...agent.subAgents.flatMap((subAgent) => listAgentTree(subAgent, seen))];
}

export const isWorkflow = ({ config }: AgentDefinition): boolean => config.steps !== undefined;

export const listCommandTools = (config: AgentConfig): CommandToolConfig[] =>
  config.tools.filter((tool) => typeof tool !== "string");
export const listHooks = ({ hooks }: AgentConfig): HookConfig[] => [...hooks.before_tool, ...hooks.after_tool];

export function describeServerLocation({ url, command, args = [], isolated }: McpConfig): string {
  return url ?? `${[command, ...args].join(" ")} (${isolated ? "in" : "outside"} the sandbox)`;
}

export interface ScriptConfig {
  run: string | string[];
}

/** The agent's command tools, hooks, checks and `run` steps. */
export function listScriptConfigs(config: AgentConfig): ScriptConfig[] {
  const steps = listSteps(config.steps).filter((step) => step.kind === "run");
  return [...listCommandTools(config), ...listHooks(config), ...config.checks, ...steps];
}

export const listScripts = (config: AgentConfig): string[] => listScriptConfigs(config).map(({ run }) => [run].flat().join(" "));

/** The agent's tools, except MCP tools, which are known only once the servers start. */
export function listToolNames(config: AgentConfig): string[] {
  const implied = { skill: config.skills.length, delegate: config.agents.length, submit: config.output };
  const listed = config.tools.map((tool) => (typeof tool === "string" ? tool : tool.name));
  return [...listed, ...Object.entries(implied).flatMap(([name, has]) => (has ? [name] : []))];
}

/** The same, with `SERVER__*` for the tools of each server. */
export const listToolPatterns = (config: AgentConfig): string[] => [
  ...listToolNames(config),
  ...Object.keys(config.mcp).map((server) => `${server}__*`),
];

/** The tools that an agent's rules apply to, including those of its sub-agents. */
export const listTreeTools = (agent: AgentDefinition): string[] =>
  unique(listAgentTree(agent).flatMap(({ config }) => listToolPatterns(config)));

/** Whether one of the agent's built-in tools has this access. */
export const hasAccess = ({ tools }: AgentConfig, access: Access): boolean =>
  tools.some((tool) => typeof tool === "string" && getAccess(tool) === access);

export function runsCommands(config: AgentConfig): boolean {
  return (
    hasAccess(config, "command") || listScripts(config).length > 0 || Object.values(config.mcp).some((server) => server.isolated)
  );
}

export function hasWritingTools(config: AgentConfig): boolean {
  return runsCommands(config) || hasAccess(config, "write");
}
