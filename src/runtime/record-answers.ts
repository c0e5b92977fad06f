import { listAgentTree } from "../config/agent-config.js";
import { loadAgent } from "../config/load.js";
import { Variables } from "../config/variables.js";
import type { JournalEntry } from "../core/events.js";
import { namesSecret } from "../core/redact.js";
import type { LockedRun } from "../journal/stored-run.js";
import type { MachineContext } from "./context.js";
import { createRedactor } from "./guards/secrets.js";

/**
 * Records what `buildAnswers` returned without a session, so it needs no key, agent file or root. A reason or an answer is
 * redacted with the secrets that can be known here. Without the agent file, every variable with a secret's name counts.
 * The last argument says where the files are, if not where the run last found them.
 */
export async function recordAnswers(
  run: LockedRun,
  answers: JournalEntry[],
  machine: MachineContext,
  { agentFile = run.latestStart.file, envFile = run.settings.envFile }: { agentFile?: string; envFile?: string } = {},
): Promise<void> {
  const agent = await loadAgent(agentFile, { ...machine, loadPolicy: undefined, envFile }).catch(() => undefined);
  const variables = await Variables.load(machine.env, machine.cwd, envFile).catch(() => Variables.of(machine.env));
  const redactor = createRedactor(agent ? listAgentTree(agent).map(({ config }) => config) : [], variables);
  for (const name of agent ? [] : variables.names.filter(namesSecret))
    for (const value of variables.all(name)) redactor.addVariable(name, value);
  run.record(...answers.map((answer) => redactor.event(answer)));
}
