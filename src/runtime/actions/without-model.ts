// Lets a run that has come to sending its actions continue where no model can be reached, as in a job that only approves.
import { type AgentDefinition, type Route, withConfig, withoutServers } from "../../config/agent-config.js";
import type { Model } from "../../core/model.js";
import { UserError } from "../../util/errors.js";
import type { Connections } from "../context.js";

const NO_MODEL = new UserError("This run was opened only to send its actions.", "Give odd resume a message to continue it.");

/** The model is never paid, so it also passes a limit on cost. */
function createAbsentModel({ provider, model }: Route, error: UserError = NO_MODEL): Model {
  return {
    label: `${provider.name}/${model.id}`,
    facts: { contextWindow: Number.MAX_SAFE_INTEGER, computeCost: () => 0 },
    complete: () => Promise.reject(error),
  };
}

/** A missing key is then an error only once a model is called. */
export const WITH_OPTIONAL_MODELS: Connections = { replaceModel: createAbsentModel };

/** No key is read, and no key command runs. */
export const WITHOUT_MODELS: Connections = { connectModel: (route) => createAbsentModel(route) };

/** Takes out what only the agent's own work needs, and may need secrets for: its MCP servers and credentials. */
export const withoutServices = (agent: AgentDefinition): AgentDefinition =>
  withConfig(withoutServers(agent), { sandbox: { ...agent.config.sandbox, credentials: {} } });
