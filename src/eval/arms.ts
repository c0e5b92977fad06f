// The arms of an evaluation: the versions of the agent that are compared.
import { computeFingerprint } from "../batch/fingerprint.js";
import type { Row } from "../batch/rows.js";
import { RowRunner, type RowRunnerOptions } from "../batch/runner.js";
import { type AgentDefinition, listAgentTree } from "../config/agent-config.js";
import type { Evaluation } from "../config/eval-file.js";
import type { RunSettings } from "../core/events.js";
import { UserError } from "../util/errors.js";
import { createFolderHasher } from "./hash-folder.js";
import { buildCaseRows } from "./read.js";

export const CURRENT = "current";
export const BASE = "base";

export interface ArmDefinition {
  name: string;
  agent: AgentDefinition;
  /** In place of the agent's own. */
  model?: string;
}

export interface Arm {
  name: string;
  runner: RowRunner;
  /** One for each case. */
  rows: Row[];
  fingerprint: string;
}

/** Changes with all that a batch's fingerprint does, and with the other files of the agent's skills. */
export function fingerprintAgent(agent: AgentDefinition, settings: RunSettings): string {
  const skillFolders = listAgentTree(agent).flatMap(({ skills }) => skills.map(({ folder }) => folder));
  return [computeFingerprint(agent, settings), ...skillFolders.map(createFolderHasher())].join(" ");
}

/** Rejects if a key is missing, or if the agent cannot take the cases. */
export async function openArm(
  { name, agent, model }: ArmDefinition,
  { cases }: Evaluation,
  options: Omit<RowRunnerOptions, "agent">,
): Promise<Arm> {
  const settings = { ...options.settings, model };
  try {
    const rows = await buildCaseRows(cases, agent, options.runtime);
    const runner = await RowRunner.open({ ...options, agent, settings });
    return { name, runner, rows, fingerprint: fingerprintAgent(agent, settings) };
  } catch (error) {
    throw error instanceof UserError && name !== CURRENT ? new UserError(`For the arm ${name}: ${error.message}`) : error;
  }
}
