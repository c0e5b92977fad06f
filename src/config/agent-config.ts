import type { RequestTemplate } from "../actions/request.js";
import { type BuiltinName, getAccess } from "../catalog/tools.js";
import type { Skill } from "../core/skill.js";
import type { Access } from "../core/tool.js";
import type { AgentFile } from "../generated/agent-file.js";
import type { Network } from "../net/hosts.js";
import type { Duration } from "../util/duration.js";
import { type JsonObject, unique } from "../util/json.js";
import { formatCommand } from "../util/plain-text.js";
import type { Finding } from "./diagnostic.js";
import { listSteps, type Step } from "./steps.js";
import type { Node } from "./yaml/node.js";

/** The long form of a key, from the types that the build writes from the schema. */
export type Written<Key extends keyof AgentFile> = Exclude<AgentFile[Key], string | boolean | undefined>;
/** A type in which defaults have made these keys certain. */
export type With<Type, Keys extends keyof Type> = Type & Required<Pick<Type, Keys>>;

/** An action has either `use` and `with`, or `description`, `parameters` and `request`. */
export type ActionConfig = With<
  Omit<Written<"actions">[string], "request">,
  "max" | "rerun" | "markdown" | "mentions" | "links"
> & {
  request?: RequestTemplate;
};

export type NotifyConfig = With<Written<"notify">[number], "when" | "headers">;

export type ProviderConfig = With<Written<"provider">, "name" | "retries" | "idle_timeout">;
export type SandboxConfig = Required<Omit<Written<"sandbox">, "network">> & { network: Network };
export type ModelConfig = With<Written<"model">, "id">;
export type InputValue = string | number | boolean;
export type InputConfig = With<Written<"inputs">[string], "type">;
export type McpConfig = With<Omit<Written<"mcp">[string], "oauth">, "timeout">;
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

/** The keys that both kinds of agent file have. */
export interface CommonConfig {
  name: string;
  description?: string;
  task?: string;
  inputs: Record<string, InputConfig>;
  actions: Record<string, ActionConfig>;
  sandbox: SandboxConfig;
  permissions: With<Written<"permissions">, "deny" | "ask" | "allow">;
  limits: With<Written<"limits">, "turns" | "attempts">;
  /** If this is undefined, the front end decides. */
  checkpoints?: boolean;
  notify: NotifyConfig[];
}

/** An agent in which a model chooses what happens next. */
export interface ModelAgentConfig extends CommonConfig, Route {
  fallback: Route[];
  /** The prompt with all its parts, whatever their conditions. */
  system_prompt: string;
  /** The parts are kept only if one of them has a condition. */
  prompt_parts?: PromptPart[];
  agents_md: boolean;
  tools: (BuiltinName | CommandToolConfig)[];
  mcp: Record<string, McpConfig>;
  skills: string[];
  agents: string[];
  hooks: Required<Written<"hooks">>;
  output?: JsonObject;
  checks: { run: string; timeout: Duration }[];
  compaction: Required<Written<"compaction">> | false;
}

/** A workflow has no model: its steps say what happens next. */
export interface WorkflowConfig extends CommonConfig {
  steps: Step[];
  result?: unknown;
}

/**
 * A normalized agent file: bases merged, defaults filled in, paths absolute and prompt files read.
 * It still contains expressions: until `fillVariables` has run, any value of a provider, model or server may be one.
 */
export type AgentConfig = ModelAgentConfig | WorkflowConfig;

export const SELF = "self";

interface CommonDefinition {
  file: string;
  /** The agents that this one delegates to, without `self`. For a workflow, they are the agents of its steps. */
  subAgents: AgentDefinition[];
  /** The folder of the file in which each script is written, in the order of `listScriptConfigs`. */
  scriptFolders: string[];
  /** The missing folders where a package would be found before one that an `npm:` path names. */
  nearerPackages: string[];
  /** The agent, base and prompt files. */
  sources: string[];
  /** The merged files, for the positions of values. */
  tree: Node;
  /** The policies whose limits and rules have been added. */
  policyFiles?: string[];
  /** Warnings to show when the agent runs. */
  warnings: Finding[];
}

export interface ModelAgent extends CommonDefinition {
  config: ModelAgentConfig;
  skills: Skill[];
  /** The folder that each MCP server starts in: that of the file which names its command. */
  mcpFolders: Record<string, string>;
  /** The folder that the key command of the model, and of each fallback, starts in. */
  keyCommandFolders: string[];
}

export interface WorkflowDefinition extends CommonDefinition {
  config: WorkflowConfig;
}

/** An agent file with all that it refers to. Either kind can be run, delegated to, or be a step. */
export type AgentDefinition = ModelAgent | WorkflowDefinition;

export function isWorkflow(agent: AgentDefinition | AgentConfig): agent is WorkflowDefinition | WorkflowConfig {
  return "steps" in ("config" in agent ? agent.config : agent);
}

/** Copies a definition of either kind, with other values for some of the keys that both kinds have. */
export function withConfig<Kind extends AgentDefinition>(agent: Kind, changes: Partial<CommonConfig>): Kind {
  return { ...agent, config: { ...agent.config, ...changes } };
}

export function withoutServers(agent: AgentDefinition): AgentDefinition {
  const subAgents = agent.subAgents.map(withoutServers);
  return isWorkflow(agent) ? { ...agent, subAgents } : { ...agent, subAgents, config: { ...agent.config, mcp: {} } };
}

/** The agent and all that it can reach through `agents`, each once. */
export function listAgentTree(agent: AgentDefinition, seen = new Set<AgentDefinition>()): AgentDefinition[] {
  if (seen.has(agent)) return [];
  seen.add(agent);
  return [agent, ...agent.subAgents.flatMap((subAgent) => listAgentTree(subAgent, seen))];
}

/** The agents of the tree that have a model. */
export const listModelAgents = (top: AgentDefinition): ModelAgent[] =>
  listAgentTree(top).filter((agent): agent is ModelAgent => !isWorkflow(agent));

/** Every step of a workflow, including those in groups. */
export const listAllSteps = (config: AgentConfig): Step[] => (isWorkflow(config) ? listSteps(config.steps) : []);
export const listRoutes = (config: AgentConfig): Route[] => (isWorkflow(config) ? [] : [config, ...config.fallback]);
export const listServers = (config: AgentConfig): [name: string, server: McpConfig][] =>
  isWorkflow(config) ? [] : Object.entries(config.mcp);
export const listSkills = (agent: AgentDefinition): Skill[] => (isWorkflow(agent) ? [] : agent.skills);

export const listCommandTools = (config: ModelAgentConfig): CommandToolConfig[] =>
  config.tools.filter((tool) => typeof tool !== "string");
export const listHooks = ({ hooks }: ModelAgentConfig): HookConfig[] => [...hooks.before_tool, ...hooks.after_tool];

/** Whether a server runs in the sandbox of the agent's commands, where they can read its variables and use its network. */
export const sharesSandbox = ({ isolated, network }: McpConfig): boolean => isolated === true && network === undefined;

export function describeServerLocation(server: McpConfig): string {
  const { url, command, args = [], isolated } = server;
  const place = isolated === false ? "outside the sandbox" : sharesSandbox(server) ? "in the sandbox" : "in its own sandbox";
  return url ?? `${[command, ...args].join(" ")} (${place})`;
}

export interface ScriptConfig {
  run: string | string[];
}

/** The agent's command tools, hooks, checks and `run` steps. */
export function listScriptConfigs(config: AgentConfig): ScriptConfig[] {
  if (isWorkflow(config)) return listSteps(config.steps).filter((step) => step.kind === "run");
  return [...listCommandTools(config), ...listHooks(config), ...config.checks];
}

export const listScripts = (config: AgentConfig): string[] => listScriptConfigs(config).map(({ run }) => formatCommand(run));

/** The agent's tools, except MCP tools, which are known only once the servers start. Rules can name a workflow's actions too. */
export function listToolNames(config: AgentConfig): string[] {
  const actions = Object.keys(config.actions);
  if (isWorkflow(config)) return actions;
  const implied = { skill: config.skills.length, delegate: config.agents.length, submit: config.output };
  const listed = config.tools.map((tool) => (typeof tool === "string" ? tool : tool.name));
  return [...listed, ...actions, ...Object.entries(implied).flatMap(([name, has]) => (has ? [name] : []))];
}

/** The agent's tools, with `SERVER__*` for the tools of each server. */
export const listToolPatterns = (config: AgentConfig): string[] => [
  ...listToolNames(config),
  ...listServers(config).map(([server]) => `${server}__*`),
];

/** The tools that an agent's rules apply to, including those of its sub-agents. */
export const listTreeTools = (agent: AgentDefinition): string[] =>
  unique(listAgentTree(agent).flatMap(({ config }) => listToolPatterns(config)));

/** Whether one of the agent's built-in tools has this access. */
export const hasAccess = (config: AgentConfig, access: Access): boolean =>
  !isWorkflow(config) && config.tools.some((tool) => typeof tool === "string" && getAccess(tool) === access);

/** An isolated server counts, since it has the paths that commands have. */
export function runsCommands(config: AgentConfig): boolean {
  const isIsolated = ({ url, isolated }: McpConfig): boolean => !url && (isolated ?? config.sandbox.isolation !== "none");
  const hasServer = listServers(config).some(([, server]) => isIsolated(server));
  return hasServer || hasAccess(config, "command") || listScriptConfigs(config).length > 0;
}

export const hasWritingTools = (config: AgentConfig): boolean => runsCommands(config) || hasAccess(config, "write");

export type McpAuth = With<Extract<McpConfig["auth"], object>, "grant">;

/** `oauth` is short for a mapping that has only the defaults. */
export function expandAuth(auth: McpConfig["auth"]): McpAuth | undefined {
  return auth === undefined ? undefined : { grant: "authorization_code", ...(typeof auth === "string" ? {} : auth) };
}
