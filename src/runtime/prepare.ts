import { type AgentDefinition, isWorkflow, listAgentTree, listModelAgents, type Route } from "../config/agent-config.js";
import type { AgentPolicy, ReachedPaths } from "../config/agent-policy.js";
import { Variables } from "../config/variables.js";
import type { RunSettings } from "../core/events.js";
import type { Redactor } from "../core/redact.js";
import { KeyCommand } from "./connections/key-command.js";
import { openTokenSources, type TokenSources } from "./connections/mcp-oauth.js";
import { type ConnectedModel, connect, requirePrice, resolveRoutes } from "./connections/models.js";
import type { RuntimeContext } from "./context.js";
import { requireCredentials } from "./guards/credentials.js";
import { listWritable } from "./guards/sandboxes.js";
import { createRedactor } from "./guards/secrets.js";

export type Models = [ConnectedModel, ...ConnectedModel[]];

/** All of a run that does not depend on its task, inputs or root. Many runs can share one. */
export interface PreparedAgent {
  top: AgentDefinition;
  variables: Variables;
  redactor: Redactor;
  models: Map<AgentDefinition, Models>;
  tokenSources: TokenSources;
  /** `top` is within this policy, and has its limits and rules. */
  policy?: AgentPolicy;
  /** Throws if a run would reach more than the policy allows. */
  requirePaths?(reached: ReachedPaths): void;
}

/**
 * Finds every missing key, variable and price, also those of sub-agents and fallbacks, before anything runs.
 * A run that is under way gives its `earlier` preparation, to keep its variables, secrets and logins.
 */
export async function prepareAgent(
  definition: AgentDefinition,
  settings: RunSettings,
  runtime: RuntimeContext,
  earlier?: PreparedAgent,
): Promise<PreparedAgent> {
  const policy = await runtime.loadPolicy?.();
  const top = policy && !earlier ? policy.apply(definition) : definition;
  const variables = earlier?.variables ?? (await Variables.load(runtime.env, runtime.cwd, settings.envFile));
  requireCredentials(top.config, variables, settings);
  const agents = listAgentTree(top);
  const configs = agents.map(({ config }) => config);
  const redactor = earlier?.redactor ?? createRedactor(configs, variables);
  // A workflow has no model, and `--provider` and `--model` reach all of its agents.
  const listRoutes = ({ config }: AgentDefinition): Route[] =>
    isWorkflow(config) ? [] : resolveRoutes(config, isWorkflow(top) ? config : top.config, settings);
  policy?.requireRun(top, { variables: runtime.connectModel ? undefined : variables, settings, listRoutes });
  const models = new Map<AgentDefinition, Models>();
  for (const agent of listModelAgents(top)) {
    const connected = listRoutes(agent).map((route, index) => {
      const createKeyCommand = (run: string[]): KeyCommand =>
        new KeyCommand(run, agent.keyCommandFolders[index] ?? "", { runtime, redactor, writable: listWritable(top, settings) });
      return connect(route, { variables, runtime, fileModel: index ? route.model : agent.config.model, createKeyCommand });
    });
    models.set(agent, connected as Models);
  }
  const limited = agents.filter(({ config }) => config.limits.cost !== undefined).flatMap((agent) => listAgentTree(agent));
  for (const agent of limited) for (const model of models.get(agent) ?? []) requirePrice(model);
  const tokenSources = earlier?.tokenSources ?? (await openTokenSources(top, variables, redactor, runtime.cwd, policy));
  runtime.store.prepare();
  const requirePaths = (reached: ReachedPaths): void => policy?.requirePaths(top, settings, reached);
  return { top, tokenSources, variables, models, redactor, policy, requirePaths: policy && requirePaths };
}
