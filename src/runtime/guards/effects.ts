// Finds the ways in which the commands of a test or an evaluation could act in the real world.
import { type AgentDefinition, listAgentTree, runsCommands } from "../../config/agent-config.js";
import type { Variables } from "../../config/variables.js";
import type { RunSettings } from "../../core/events.js";
import { namesSecret, suggestsSecret } from "../../core/redact.js";
import { overlapsAny } from "../../sandbox/spec.js";
import { UserError } from "../../util/errors.js";
import { joinWords } from "../../util/words.js";
import { createRedactor } from "./secrets.js";

/** The entries of `sandbox.env` that pass a secret on. A sub-agent is passed only what the top agent is. */
export function listSecretVariables({ config }: AgentDefinition, variables: Variables): string[] {
  const redactor = createRedactor([config], variables);
  return config.sandbox.env.filter((name) => {
    const value = name.includes("=") ? undefined : variables.get(name);
    return value !== undefined && (namesSecret(name) || suggestsSecret(name) || redactor.text(value) !== value);
  });
}

interface Trial {
  settings: RunSettings;
  /** Whether the test or the evaluation runs scripts of its own in the agent's sandbox. */
  hasScripts: boolean;
  /** The variables are undefined if the run gets no real secret. */
  variables?: Variables;
}

/** Throws if commands would get a credential or a secret variable, or if no sandbox keeps them from a writable path. */
export function refuseEffects(top: AgentDefinition, { settings, hasScripts, variables }: Trial): void {
  if (!hasScripts && !listAgentTree(top).some(({ config }) => runsCommands(config))) return;
  const { root, write, isolation, credentials } = top.config.sandbox;
  const secrets = variables ? [...Object.keys(credentials), ...listSecretVariables(top, variables)] : [];
  if (secrets.length) {
    const problem = `The commands of "${top.config.name}" would get the real ${joinWords(secrets, "and")}, and could act with that.`;
    throw new UserError(problem, "Pass --allow-effects to allow it.");
  }
  const outside = write.find((file) => !overlapsAny(file, [root]));
  if (!outside || (settings.isolation ?? isolation) !== "none") return;
  const fix = "Run with isolation, or pass --allow-effects.";
  throw new UserError(`Without isolation, commands would write to the real ${outside}.`, fix);
}
