import { type AgentDefinition, familyOf, type InputValue } from "../config/agent-config.js";
import { settleInputs } from "../config/inputs.js";
import { Variables } from "../config/variables.js";
import type { Launch } from "../core/events.js";
import type { Redactor } from "../core/redact.js";
import { messageOf, UserError } from "../util/errors.js";
import type { Host } from "./context.js";
import { serversOf } from "./mcp-servers.js";
import { type ConnectedModel, connect, requirePrice, routesOf } from "./models.js";
import { redactorFor } from "./secrets.js";

export type Models = [ConnectedModel, ...ConnectedModel[]];

/** All of a run that does not depend on its task, inputs or root. Many runs can share one. */
export interface Plan {
  top: AgentDefinition;
  variables: Variables;
  redactor: Redactor;
  models: Map<AgentDefinition, Models>;
}

/** Finds every missing key, variable and price, also those of sub-agents and fallbacks, before anything runs. */
export async function makePlan(top: AgentDefinition, launch: Launch, host: Host): Promise<Plan> {
  const variables = await Variables.load(host.env, host.cwd, launch.envFile);
  const family = familyOf(top);
  const models = new Map<AgentDefinition, Models>();
  for (const agent of family) {
    models.set(agent, routesOf(agent.config, top.config, launch).map((route) => connect(route, variables, host)) as Models);
  }
  const limited = family.filter(({ config }) => config.limits.cost !== undefined).flatMap((agent) => familyOf(agent));
  for (const agent of limited) for (const model of models.get(agent) ?? []) requirePrice(model);
  host.store.prepare();
  return {
    top,
    variables,
    models,
    redactor: redactorFor(
      family.map(({ config }) => config),
      variables,
    ),
  };
}

/** The inputs of each agent. A sub-agent takes those of the top agent that it declares too. */
export function inputsOf(
  { top, variables }: Plan,
  given: Launch["inputs"],
  host: Host,
): Map<AgentDefinition, Record<string, InputValue>> {
  const own = settleInputs(top.config.inputs, given ?? {});
  const inherited = (agent: AgentDefinition): Record<string, InputValue> => {
    const declared = agent.config.inputs;
    try {
      return settleInputs(declared, Object.fromEntries(Object.entries(own).filter(([name]) => Object.hasOwn(declared, name))));
    } catch (error) {
      const fix = `Give that input a default, or declare it in "${top.config.name}" too.`;
      throw new UserError(`For the sub-agent "${agent.config.name}": ${messageOf(error)}`, fix);
    }
  };
  const inputs = new Map(familyOf(top).map((agent) => [agent, agent === top ? own : inherited(agent)]));
  for (const [agent, values] of host.standIn ? [] : inputs) serversOf(agent, variables, values);
  return inputs;
}
