import { type AgentDefinition, type InputValue, listAgentTree, type Route } from "../config/agent-config.js";
import { parseInputs } from "../config/inputs.js";
import { Variables } from "../config/variables.js";
import type { RunSettings } from "../core/events.js";
import type { Redactor } from "../core/redact.js";
import { errorMessage, UserError } from "../util/errors.js";
import type { RuntimeContext } from "./context.js";
import { requireCredentials } from "./credentials.js";
import { KeyCommand } from "./key-command.js";
import { openTokenSources, type TokenSources } from "./mcp-oauth.js";
import { resolveServers } from "./mcp-servers.js";
import { type ConnectedModel, connect, requirePrice, resolveRoutes } from "./models.js";
import { listWritable } from "./sandboxes.js";
import { createRedactor } from "./secrets.js";

export type Models = [ConnectedModel, ...ConnectedModel[]];

/** All of a run that does not depend on its task, inputs or root. Many runs can share one. */
export interface PreparedAgent {
  top: AgentDefinition;
  variables: Variables;
  redactor: Redactor;
  models: Map<AgentDefinition, Models>;
  tokenSources: TokenSources;
}

/** Finds every missing key, variable and price, also those of sub-agents and fallbacks, before anything runs. */
export async function prepareAgent(top: AgentDefinition, settings: RunSettings, runtime: RuntimeContext): Promise<PreparedAgent> {
  const variables = await Variables.load(runtime.env, runtime.cwd, settings.envFile);
  requireCredentials(top.config, variables, settings, runtime.doubles !== undefined);
  const agents = listAgentTree(top);
  const redactor = createRedactor(
    agents.map(({ config }) => config),
    variables,
  );
  const connectRoute = ({ config, keyCommandFolders }: AgentDefinition, route: Route, index: number): ConnectedModel =>
    connect(route, {
      variables,
      runtime,
      fileModel: index ? route.model : config.model,
      createKeyCommand: (run) =>
        new KeyCommand(run, keyCommandFolders[index] ?? "", { runtime, redactor, writable: listWritable(top, settings) }),
    });
  const models = new Map<AgentDefinition, Models>();
  for (const agent of agents) {
    models.set(
      agent,
      resolveRoutes(agent.config, top.config, settings).map((route, index) => connectRoute(agent, route, index)) as Models,
    );
  }
  const limited = agents.filter(({ config }) => config.limits.cost !== undefined).flatMap((agent) => listAgentTree(agent));
  for (const agent of limited) for (const model of models.get(agent) ?? []) requirePrice(model);
  const tokenSources = runtime.doubles ? new Map() : await openTokenSources(top, variables, redactor, runtime.cwd);
  runtime.store.prepare();
  return {
    top,
    tokenSources,
    variables,
    models,
    redactor,
  };
}

/** The inputs of each agent. A sub-agent takes those of the top agent that it declares too. */
export function resolveInputs(
  { top, variables }: PreparedAgent,
  given: RunSettings["inputs"],
  runtime: RuntimeContext,
): Map<AgentDefinition, Record<string, InputValue>> {
  const own = parseInputs(top.config.inputs, given ?? {});
  const inherited = (agent: AgentDefinition): Record<string, InputValue> => {
    const declared = agent.config.inputs;
    try {
      return parseInputs(declared, Object.fromEntries(Object.entries(own).filter(([name]) => Object.hasOwn(declared, name))));
    } catch (error) {
      const fix = `Give that input a default, or declare it in "${top.config.name}" too.`;
      throw new UserError(`For the sub-agent "${agent.config.name}": ${errorMessage(error)}`, fix);
    }
  };
  const inputs = new Map(listAgentTree(top).map((agent) => [agent, agent === top ? own : inherited(agent)]));
  for (const [agent, values] of runtime.doubles ? [] : inputs) resolveServers(agent, variables, values);
  return inputs;
}
