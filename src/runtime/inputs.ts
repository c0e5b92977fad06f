import { type AgentDefinition, type InputValue, isWorkflow, listAgentTree, listModelAgents } from "../config/agent-config.js";
import { fillInputs } from "../config/fill-variables.js";
import { parseInputs } from "../config/inputs.js";
import { errorMessage, UserError } from "../util/errors.js";
import { type JsonObject, mapValues } from "../util/json.js";
import type { PreparedAgent } from "./prepare.js";

export type Inputs = Record<string, InputValue>;

/** A sub-agent takes those of the inputs above it that it declares too. */
export function inheritInputs({ config }: AgentDefinition, above: Inputs): Inputs {
  const declared = Object.entries(above).filter(([name]) => Object.hasOwn(config.inputs, name));
  try {
    return parseInputs(config.inputs, Object.fromEntries(declared));
  } catch (error) {
    throw new UserError(`For the sub-agent "${config.name}": ${errorMessage(error)}`);
  }
}

/** Gives the inputs of each agent. An input that only a step or a `delegate` call can give is blank until then. */
export function resolveInputs({ top, variables, policy }: PreparedAgent, given: JsonObject): Map<AgentDefinition, Inputs> {
  const own = parseInputs(top.config.inputs, given);
  const direct = new Set([top]);
  for (const agent of direct) if (!isWorkflow(agent)) for (const subAgent of agent.subAgents) direct.add(subAgent);
  const isKnown = (agent: AgentDefinition): boolean =>
    direct.has(agent) && Object.entries(agent.config.inputs).every(([name, input]) => (own[name] ?? input.default) !== undefined);
  const resolve = (agent: AgentDefinition): Inputs =>
    isKnown(agent)
      ? inheritInputs(agent, own)
      : mapValues(agent.config.inputs, (input, name) => own[name] ?? input.default ?? "");
  const inputs = new Map(listAgentTree(top).map((agent) => [agent, agent === top ? own : resolve(agent)]));
  for (const agent of listModelAgents(top).filter(isKnown)) policy?.requireServers(agent, variables, inputs.get(agent) ?? {});
  return inputs;
}

/** Whether a task is the one in the agent's file. It is undefined otherwise, so that events leave it out. */
export const isOwnTask = ({ config }: AgentDefinition, task: string | undefined, inputs: Inputs = {}): true | undefined =>
  (config.task !== undefined && task === fillInputs(config.task, inputs)) || undefined;
