import { type AgentConfig, type AgentDefinition, listAgentTree, listAllSteps } from "../../config/agent-config.js";
import type { Variables } from "../../config/variables.js";
import type { RunSettings } from "../../core/events.js";
import type { Credential } from "../../sandbox/spec.js";
import { UserError } from "../../util/errors.js";

export function resolveCredentials({ sandbox }: AgentConfig, variables: Variables): Credential[] {
  return Object.entries(sandbox.credentials).map(([name, hosts]) => ({ name, hosts, value: variables.get(name)?.trim() }));
}

/** Whether the agent, or one below it, has a step that names a credential. */
export const hasCredentialStep = (agent: AgentDefinition): boolean =>
  listAgentTree(agent).some(({ config }) => listAllSteps(config).some((step) => step.kind === "run" && step.credentials?.length));

/** Throws unless the top agent's credentials can be used. A sub-agent has no others. */
export function requireCredentials(top: AgentConfig, variables: Variables, { isolation }: RunSettings): void {
  for (const { name, value } of resolveCredentials(top, variables)) {
    if (isolation && isolation !== "required") {
      const fix = "Run it with isolation, or take sandbox.credentials out of the agent file.";
      throw new UserError(`The credential ${name} needs isolation: with "${isolation}", a command could read it.`, fix);
    }
    if (!value)
      throw new UserError(`${name} is not set, and sandbox.credentials names it.`, "Set it in the environment, or in .env.");
    const problem = `${name} holds a line break or a control character, so it cannot go into a header.`;
    if (/\p{Cc}/u.test(value)) throw new UserError(problem, "Set it to the token alone.");
  }
}
